"""The library's entrance: whatever a caller passes becomes the one kind of array that kernels are compiled for.

A result may be the caller's own array, so never write to it.
"""

import sys
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .jit import Floats

Numbers = Any  # a number, a list, a NumPy array or a pandas object
Times = Any  # the same, or datetime64, datetime or timedelta values

_EPOCH = np.datetime64(0, "s")
_SECOND = np.timedelta64(1, "s")
_LARGEST_SCALE = 1e50  # lam is a weight times a time cubed, and its search has to stay within a float's range


def as_floats(values: Numbers, name: str) -> Floats:
    """Numbers of any shape. None, pandas' NA and masked entries become NaN."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"it holds {array.dtype.type.__name__.rstrip('_')}")
        if array.dtype.kind == "O" and (pandas := sys.modules.get("pandas")):
            array = np.where(pandas.isna(array), np.nan, array)
        array = np.asarray(array, np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None
    return _unmasked(array if array.flags.carray else array.copy(), values)


def as_seconds(times: Times, name: str) -> Floats:
    """Times of any shape. Numbers keep their unit, dates become epoch seconds (UTC if zoneless), and NaT is NaN."""
    try:
        zoned = hasattr(getattr(times, "dtype", None), "tz")  # pandas would hand these over as one object each
        array = np.asarray(times, times.dtype.base if zoned else None)
        if array.dtype.kind in "OMm":
            array = np.vectorize(_one_in_seconds, "d")(array) if array.dtype.kind == "O" else _in_seconds(array)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold numbers, dates or durations: {error}") from None
    return _unmasked(as_floats(array, name), times)


def _unmasked(array: Floats, given: object) -> Floats:
    return np.where(given.mask, np.nan, array) if isinstance(given, np.ma.MaskedArray) else array


def _in_seconds(times: NDArray[Any]) -> Any:
    return (times - _EPOCH if times.dtype.kind == "M" else times) / _SECOND


def _one_in_seconds(time: Any) -> Any:
    if time is None or time != time:
        return np.nan
    if isinstance(time, datetime):
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    if isinstance(time, timedelta):
        return time.total_seconds()
    return _in_seconds(np.asarray(time, "datetime64")) if isinstance(time, date | np.datetime64) else time


def one_dimensional(array: Floats, name: str) -> Floats:
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but has shape {array.shape}")
    return array


def finite(array: Floats, name: str) -> Floats:
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, but holds {array[~np.isfinite(array)][0]}")
    return array


def as_times(times: Times, name: str = "t") -> Floats:
    """A one-dimensional run of finite times."""
    return finite(one_dimensional(as_seconds(times, name), name), name)


def as_weights(weights: Numbers | None, length: int) -> Floats:
    """One finite weight of at least 0 for each sample. None means all 1."""
    if weights is None:
        return np.ones(length)
    array = finite(one_dimensional(as_floats(weights, "weights"), "weights"), "weights")
    if len(array) != length:
        raise ValueError(
            f"weights must have one entry for each of the {length} samples, but its length is {len(array)}"
        )
    if (array < 0).any():
        raise ValueError(f"weights must not be negative, but holds {array.min()}")
    check_scale(array.max(initial=0), "the largest of the weights")
    return array


def check_scale(scale: float, name: str) -> None:
    if scale and not 1 / _LARGEST_SCALE <= scale <= _LARGEST_SCALE:
        raise ValueError(f"{name} must lie between {1 / _LARGEST_SCALE:g} and {_LARGEST_SCALE:g}, but is {scale:g}")


def same_length(**arrays: Floats) -> None:
    """Refuse arrays whose first axes differ, naming them: `same_length(t=t, y=y)`."""
    if len({array.shape[:1] for array in arrays.values()}) > 1:
        shapes = " and ".join(str(array.shape) for array in arrays.values())
        raise ValueError(f"{' and '.join(arrays)} must have the same length, but have shapes {shapes}")


def observed(x: Floats, y: Numbers, weights: Numbers | None, name: str = "x") -> tuple[Floats, Floats, Floats]:
    """Copies of `x`, `y` and the weights, for the samples that have both a value and some weight."""
    y = one_dimensional(as_floats(y, "y"), "y")
    same_length(**{name: x, "y": y})
    w = as_weights(weights, len(y))
    used = np.isfinite(y) & (w > 0)
    if not used.any():
        raise ValueError("nothing to fit: y has no finite value with a positive weight")
    return x[used], y[used], w[used]


def whole_number(value: object, name: str) -> int:
    if not isinstance(value, int | np.integer) or value < 0:
        raise ValueError(f"{name} must be a whole number of at least 0, but is {value!r}")
    return int(value)


def non_negative(value: Numbers, name: str) -> float:
    number = as_floats(value, name)
    if number.ndim or not number >= 0:
        raise ValueError(f"{name} must be one number of at least 0, but is {value!r}")
    return float(number)
