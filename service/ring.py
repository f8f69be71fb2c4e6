"""A ring buffer that stores each value twice, so that its contents always lie in order in one unbroken slice."""

from numpy.typing import DTypeLike

from .jit import Floats, inline


def layout(size: int) -> DTypeLike:
    """A table column of rings that each keep the last `size` values."""
    return float, (2 * size,)


@inline
def push(ring: Floats, seen: int, value: float) -> None:
    """Add a value to a ring that has taken `seen` before."""
    size = len(ring) // 2
    slot = seen % size
    ring[slot] = ring[slot + size] = value


@inline
def contents(ring: Floats, seen: int) -> Floats:
    """The values still kept, oldest first."""
    size = len(ring) // 2
    end = seen % size + size
    return ring[end - min(seen, size) : end]
