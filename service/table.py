"""Per-series state: arrays whose first axis is the series. A row of zeros is a series that has seen nothing."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from .jit import Ints, Records

Columns = tuple[Records, ...]

_LARGEST_GROWTH = 1024  # rows at a time: enough to be rare, few enough to be quick


def as_bytes(column: Records) -> Records:
    """A view with a line of bytes for each row. NumPy copies records field by field, and plain bytes much faster."""
    return column.reshape(len(column), math.prod(column.shape[1:])).view(np.uint8)


def clear(columns: Iterable[Records], rows: Ints) -> None:
    for column in columns:
        as_bytes(column)[rows] = 0


class Table:
    def __init__(self) -> None:
        self.capacity = 0
        self._columns: list[Records] = []

    def add(self, layout: Iterable[DTypeLike]) -> Columns:
        """Add a column for each type; `(float, (8,))` holds eight numbers a series."""
        columns = tuple(np.zeros(self.capacity, dtype) for dtype in layout)
        self._columns += columns
        return columns

    def reserve(self, rows: int) -> None:
        """Grow in place, which copies nothing and keeps each column's identity. Never keep a view of a column."""
        if rows > self.capacity:
            self.capacity = max(rows, self.capacity + min(self.capacity, _LARGEST_GROWTH))
            for column in self._columns:
                column.resize((self.capacity, *column.shape[1:]), refcheck=False)

    @property
    def row_bytes(self) -> int:
        return sum(column.itemsize * math.prod(column.shape[1:]) for column in self._columns)

    def clear(self, rows: Ints) -> None:
        clear(self._columns, rows)
