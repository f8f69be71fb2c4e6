"""The smooth functions of `auto`. They need only square roots, which vectorise and are exact on every processor."""

from math import copysign, sqrt
from typing import cast

import numpy as np

from ...jit import inline


def single(constant: float) -> float:
    """Any other constant would turn single precision into double, at half the speed."""
    return cast(float, np.float32(constant))


_ONE = single(1)
_HALF = single(0.5)
_HUGE = single(1e15)
_MOST = single(20)


@inline
def compress(x: float) -> float:
    """Like a logarithm, with the sign of x and at most 1. An overflow counts as huge."""
    size = abs(x) if abs(x) < _HUGE else _HUGE
    return copysign(_ONE - _ONE / sqrt(sqrt(_ONE + size)), x)


@inline
def saturate(x: float) -> float:
    """From -1 to 1."""
    return x / sqrt(_ONE + x * x)


@inline
def fraction(x: float) -> float:
    """From 0 to 1, with fine control near 0."""
    root = _HALF + _HALF * saturate(x)
    return root * root


@inline
def positive(x: float) -> float:
    """Like `exp(8 x)` near 0, and from about 1e-13 to 1e13."""
    size = min(x if x > 0 else -x, _MOST)
    root = size + sqrt(_ONE + size * size)
    root = root if x > 0 else _ONE / root
    root *= root
    root *= root
    return root * root
