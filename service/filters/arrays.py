"""Tukey's filters on a whole array."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ..inputs import Numbers, as_floats, one_dimensional
from ..jit import Floats, kernel
from .hanning import hanning
from .median import checked_width, median
from .notation import split
from .repeated import repeated_median

Filter = Callable[[Floats, Floats], None]


def tukey(y: Numbers, filters: str = "3RH") -> Floats:
    """Apply any sequence of "3" (median of three), "3R" (repeated until nothing changes), "H" and wider medians.

    The end rules are those of Marošević, "Nonparametric regression: some approaches": medians copy the ends, and H
    averages an end with its neighbour. A value that is not finite is skipped, and gives NaN.

    >>> tukey([20, 20, 99, 21, 21], "3").tolist()
    [20.0, 20.0, 21.0, 21.0, 21.0]
    >>> tukey([30, 42, 53, 62, 33, 68, 72], "3RH").tolist()
    [36.0, 41.75, 50.25, 55.25, 61.25, 67.5, 70.0]
    """
    if not isinstance(filters, str):
        raise ValueError('filters must be text such as "3RH"')
    chain, values = _chain(filters), one_dimensional(as_floats(y, "y"), "y")
    if _all_finite(values):
        return _apply(chain, values)
    present = np.isfinite(values)
    out = np.full(len(values), np.nan)
    out[present] = _apply(chain, values[present])
    return out


@lru_cache
def _chain(filters: str) -> list[Filter]:
    words = [split(word.strip()) for word in filters.split(",")]
    if not all(words):
        raise ValueError(f'filters must be a sequence of 3, 3R, H and odd widths, such as "3RH", not {filters!r}')
    return [_filter(name) for word in words for name in word]


def _filter(name: str) -> Filter:
    if not name.isdigit():
        return hanning if name == "H" else repeated_median
    width = checked_width(int(name))
    return lambda values, out: median(values, out, width)


def _apply(chain: list[Filter], values: Floats) -> Floats:
    for apply in chain:
        out = np.empty(len(values))
        if len(values):
            apply(values, out)
        values = out
    return values


@kernel
def _all_finite(values: Floats) -> bool:
    """Several times faster than NumPy on short arrays."""
    finite = 0
    for i in range(len(values)):
        finite += abs(values[i]) < np.inf
    return finite == len(values)
