"""Runs kernels as plain Python under NUMBA_DISABLE_JIT=1, for debuggers and coverage."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import numpy as np


class _Fields:
    """A record or an array of them, whose fields are attributes, as they are in compiled code.

    NumPy's own record arrays will not do: there a field named `size` or `mean` loses to the attribute of that name.
    """

    def __init__(self, data: Any) -> None:
        self.__dict__["_data"] = data

    def __getattr__(self, name: str) -> Any:
        return _wrapped(self._data[name]) if name in self._data.dtype.names else getattr(self._data, name)

    def __getitem__(self, index: Any) -> Any:
        return _wrapped(self._data[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        self._data[index] = value._data if isinstance(value, _Fields) else value

    __setattr__ = __setitem__

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Any]:
        return map(_wrapped, self._data)


def _wrapped(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_wrapped, value))
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        return _Fields(value)
    return np.float64(value) if type(value) is float else value  # which can be divided by zero


def as_python(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def run(*arguments: Any, **named: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*map(_wrapped, arguments), **named)

    return run
