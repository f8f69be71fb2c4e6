"""3R: the limit of repeating the median of three, found without passes.

The limit at a sample is the level of the nearest two neighbours that agree. So intersect the ranges of the pairs of
neighbours, going outwards on both sides with the ends repeated, until a single value is left.
"""

import numpy as np

from ..jit import Floats, inline, kernel


@inline
def _intersect(low: float, high: float, a: float, b: float) -> tuple[float, float]:
    return max(low, min(a, b)), min(high, max(a, b))


@inline
def narrow(values: Floats, at: int, radius: int, reach: int, low: float, high: float) -> tuple[int, float, float]:
    """Narrow the bounds left by `radius` pairs on each side of `at`, using up to `reach` pairs.

    Returns the largest radius that leaves a choice, and the new bounds. They are equal once the limit is known.
    """
    last = len(values) - 1
    while radius < reach:
        left, right, ceiling = at - radius, at + radius, high
        low, high = _intersect(low, high, values[max(left - 1, 0)], values[left])
        low, high = _intersect(low, high, values[right], values[min(right + 1, last)])
        if low >= high:
            limit = min(low, ceiling)
            return radius, limit, limit
        radius += 1
    return radius, low, high


@kernel
def repeated_median(values: Floats, out: Floats) -> None:
    """Linear in the worst case, since the radius changes by at most one from a sample to the next.

    The pairs inside it thus form a sliding window, whose bounds are kept in two parts: from each pair up to `pivot`
    in `lows` and `highs`, and from `pivot` up to `end` in `new_low` and `new_high`.
    """
    lows, highs = np.empty_like(values), np.empty_like(values)
    new_low, new_high = -np.inf, np.inf
    radius = pivot = end = 0
    for at in range(len(values)):
        radius = max(radius - 1, 0)
        low, high = -np.inf, np.inf
        if radius:
            first = at - radius
            if first >= pivot:
                new_low, new_high = low, high
                pivot = end = at + radius
                for pair in range(pivot - 1, first - 1, -1):
                    low, high = _intersect(low, high, values[pair], values[pair + 1])
                    lows[pair], highs[pair] = low, high
            while end < at + radius:
                new_low, new_high = _intersect(new_low, new_high, values[end], values[end + 1])
                end += 1
            low, high = max(lows[first], new_low), min(highs[first], new_high)
        radius, out[at], _ = narrow(values, at, radius, len(values), low, high)
