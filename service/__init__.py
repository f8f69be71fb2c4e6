"""Smoothing for sensor series: spikes gone, steps kept, no lag, no tuning."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that `planish --help` does not wait for numba.
_HOMES: dict[str, str] = {}

__all__: list[str] = []


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name], __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
