"""H: the weighted mean (1, 2, 1) / 4."""

from ..jit import Floats, inline, kernel


@inline
def _weigh(before: float, centre: float, after: float) -> float:
    return before / 4 + centre / 2 + after / 4  # divided first, so that it cannot overflow


@inline
def hanning_at(values: Floats, at: int) -> float:
    """An end is averaged with its one neighbour."""
    last = len(values) - 1
    if 0 < at < last:
        return _weigh(values[at - 1], values[at], values[at + 1])
    return float(values[max(at - 1, 0)] / 2 + values[min(at + 1, last)] / 2)


@kernel
def hanning(values: Floats, out: Floats) -> None:
    for i in range(len(values) - 2):
        out[i + 1] = _weigh(values[i], values[i + 1], values[i + 2])
    out[0], out[-1] = hanning_at(values, 0), hanning_at(values, len(values) - 1)
