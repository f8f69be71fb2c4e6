"""Running medians. Towards an end the window narrows on both sides, so the end itself is copied."""

import numpy as np

from ..jit import Floats, inline, kernel

WIDEST = 1001


def checked_width(width: int) -> int:
    if width % 2 == 0 or not 3 <= width <= WIDEST:
        raise ValueError(f"a median's width must be odd and from 3 to {WIDEST}, not {width}")
    return width


@inline
def middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@inline
def median_at(values: Floats, at: int, radius: int, previous: float) -> float:
    """The median around `at`, given the one around `at - 1`: it is that value, or the next above or below."""
    radius = min(radius, at, len(values) - 1 - at)
    window = values[at - radius : at + radius + 1]
    below = above = 0
    for i in range(len(window)):
        below += window[i] < previous
        above += window[i] > previous
    if max(below, above) <= radius:
        return previous
    side = 1.0 if above > radius else -1.0
    nearest = np.inf
    for i in range(len(window)):
        nearest = min(nearest, side * window[i] if side * window[i] > side * previous else np.inf)
    return side * nearest


@kernel
def median(values: Floats, out: Floats, width: int) -> None:
    if width == 3:
        for i in range(len(values) - 2):
            out[i + 1] = middle(values[i], values[i + 1], values[i + 2])
        out[0], out[-1] = values[0], values[-1]
    else:
        previous = values[0]
        for at in range(len(values)):
            out[at] = previous = median_at(values, at, width // 2, previous)


@inline
def nth_smallest(values: Floats, rank: int) -> float:
    """Counting from 0. For a handful of values, which it leaves in place; a sort would take seconds to compile."""
    chosen = np.inf
    for value in values:
        no_larger = 0
        for other in values:
            no_larger += other <= value
        if no_larger > rank:
            chosen = min(chosen, value)
    return chosen
