"""The core: messages and the time in, publications out. It owns no socket and no clock."""

from .core import Engine
from .settings import EngineSettings

__all__ = ["Engine", "EngineSettings"]
