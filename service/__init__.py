"""Smoothing for sensor series: spikes gone, steps kept, no lag, no tuning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .filters.arrays import tukey as tukey
    from .pipeline.smoother import Smoother as Smoother
    from .pipeline.smoother import smooth as smooth
    from .pipeline.smoother import smooth_details as smooth_details
    from .spline.fit import SmoothingSpline as SmoothingSpline
    from .spline.smoothing import smoothing_spline as smoothing_spline

# Loaded on first use, so that `planish --help` does not wait for numba.
_HOMES = {
    "Smoother": ".pipeline.smoother",
    "smooth": ".pipeline.smoother",
    "smooth_details": ".pipeline.smoother",
    "tukey": ".filters.arrays",
    "SmoothingSpline": ".spline.fit",
    "smoothing_spline": ".spline.smoothing",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name], __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
