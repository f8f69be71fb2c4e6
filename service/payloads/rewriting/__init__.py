"""A payload with other numbers in the places of its readings, and all else as it was."""

from .stencil import Stencil, Trace, subject_of

__all__ = ["Stencil", "Trace", "subject_of"]
