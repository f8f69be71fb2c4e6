"""Arrays as they are stored. Each describes itself, so a later release can add, remove and reorder fields."""

from ast import literal_eval
from functools import cache
from typing import Any

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from ..jit import Ints, Records
from ..table import as_bytes


@cache
def _describe(dtype: np.dtype[Any]) -> str:
    return repr(dtype_to_descr(dtype))


@cache
def _described(text: str) -> np.dtype[Any]:
    return descr_to_dtype(literal_eval(text))


class Array(msgspec.Struct, array_like=True):
    fields: str  # as in the header of a .npy file
    row_shape: tuple[int, ...]
    data: memoryview

    @classmethod
    def of(cls, column: Records, rows: Ints | None = None) -> "Array":
        data = memoryview(column.tobytes()) if rows is None else as_bytes(column)[rows].data
        return cls(_describe(column.dtype), column.shape[1:], data)

    def read(self) -> Records:
        return np.frombuffer(self.data, _described(self.fields)).reshape(-1, *self.row_shape)

    def read_as(self, dtype: np.dtype[Any]) -> Records:
        """A copy with these fields. One that was not stored is zero."""
        saved = self.read()
        records = np.zeros(len(saved), dtype)
        copy_by_name(records, np.arange(len(saved)), saved)
        return records


def _shared_fields(column: Records, saved: Records) -> set[str]:
    return set(column.dtype.names or ()) & set(saved.dtype.names or ())


def _is_alike(column: Records, saved: Records) -> bool:
    return column.shape[1:] == saved.shape[1:] and bool(column.dtype.names) == bool(saved.dtype.names)


def fits(column: Records, saved: Records) -> bool:
    """Whether each field that both have has kept its shape."""
    return _is_alike(column, saved) and all(fits(column[name], saved[name]) for name in _shared_fields(column, saved))


def copy_by_name(column: Records, rows: Ints, saved: Records) -> None:
    """Fill these rows. A field keeps its value if it was not saved, or had another shape."""
    if not _is_alike(column, saved):
        return
    if not column.dtype.names:
        column[rows] = saved
    elif column.dtype == saved.dtype and column.flags.c_contiguous and saved.flags.c_contiguous:
        as_bytes(column)[rows] = as_bytes(saved)
    else:
        for name in _shared_fields(column, saved):
            copy_by_name(column[name], rows, saved[name])
