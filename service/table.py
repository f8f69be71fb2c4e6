"""Per-series state: arrays whose first axis is the series. A row of zeros is a series that has seen nothing."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from .jit import Ints, Records

Columns = tuple[Records, ...]

_LARGEST_GROWTH = 1024  # rows at a time: enough to be rare, few enough to be quick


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
        return sum(column.itemsize * int(np.prod(column.shape[1:])) for column in self._columns)

    @property
    def layout(self) -> str:
        """Differs between any two tables whose rows cannot be exchanged."""
        return repr([(column.dtype.descr, column.shape[1:]) for column in self._columns])

    def clear(self, rows: Ints) -> None:
        for column in self._columns:
            self._bytes(column)[rows] = 0

    def dump(self, rows: Ints) -> list[memoryview]:
        return [self._bytes(column)[rows].data for column in self._columns]

    def load(self, rows: Ints, dumped: Sequence[memoryview]) -> None:
        """Undo `dump`. A shorter list fills the leading columns."""
        for column, data in zip(self._columns, dumped, strict=False):
            self._bytes(column)[rows] = np.frombuffer(data, np.uint8).reshape(len(rows), -1)

    def _bytes(self, column: Records) -> Records:
        # NumPy copies records field by field, and plain bytes much faster.
        return column.reshape(self.capacity, -1).view(np.uint8)
