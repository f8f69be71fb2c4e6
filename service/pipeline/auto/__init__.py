"""The default stage: no tuning, no delay, spikes removed and steps kept."""

from .stage import Auto

__all__ = ["Auto"]
