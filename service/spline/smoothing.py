"""`smoothing_spline`: from the caller's samples and options to a fit."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from ..inputs import Numbers, Times, as_floats, as_times, as_weights, check_scale, same_length
from ..jit import Floats
from .curve import Curve, solve
from .fit import Column, SmoothingSpline
from .robust import robust_weights
from .selection import CRITERIA, best_lam, lam_for_df

_Chooser = Callable[[Floats, Floats, Floats], float]  # t, y and positive w give lam


def smoothing_spline(
    t: Times,
    y: Numbers,
    weights: Numbers | None = None,
    lam: Numbers | None = None,
    df: float | None = None,
    select: Literal["reml", "gcv", "loocv"] = "reml",
    *,
    robust: bool = False,
) -> SmoothingSpline:
    """The curve g that minimises `sum weights (y - g(t))^2 + lam * integral g''(t)^2 dt` (Marošević, equation 7).

    Times may be unsorted or tied; dates count in seconds. A value of `y` that is NaN or infinite is missing.
    Each column of a two-dimensional `y` is fitted on its own.

    Give `lam`, from 0 (interpolation) to infinity (the least-squares line), or the degrees of freedom `df`.
    With neither, `select` chooses lam. `robust` takes weight away from outliers.

    >>> t, y = [0, 2, 3, 5, 8, 11, 12, 16, 20], [10, 8, 5, 4, 3.5, 6, 7, 8, 8.5]
    >>> fit = smoothing_spline(t, y, lam=10)
    >>> fit.fitted.round(1).tolist()
    [9.6, 7.1, 6.0, 4.5, 4.2, 5.7, 6.3, 7.9, 8.6]
    >>> round(fit.df, 2)
    4.35
    >>> smoothing_spline([1, 2, 3, 4], [10, 20, None, 40])([3, 5]).round(9).tolist()
    [30.0, 50.0]
    """
    t, y = as_times(t), as_floats(y, "y")
    if y.ndim not in (1, 2):
        raise ValueError(f"y must have one or two dimensions, but has shape {y.shape}")
    same_length(t=t, y=y)
    if not y.size:
        raise ValueError("y is empty, so there is nothing to fit")
    w = as_weights(weights, len(t))
    choosers = _choosers(lam, df, select, y[0].size)

    # Either way these are copies, so a fit outlives any change to the caller's arrays.
    order = np.argsort(t, kind="stable") if (t[1:] < t[:-1]).any() else None
    t, y, w = (array.copy() if order is None else array[order] for array in (t, y, w))
    if y.ndim == 1:
        return SmoothingSpline(t, order, _fit(t, y, w, choosers[0], robust, "y"))
    columns = [_fit(t, y[:, k].copy(), w, chooser, robust, f"column {k} of y") for k, chooser in enumerate(choosers)]
    ys, ws, lams, curves = (np.array(part) for part in zip(*columns, strict=True))
    return SmoothingSpline(t, order, Column(ys, ws, lams, Curve(*curves.swapaxes(0, 1))))


def _choosers(lam: Numbers | None, df: float | None, select: str, columns: int) -> list[_Chooser | float]:
    """For each column, its lam or the way to find it."""
    if not isinstance(select, str) or select not in CRITERIA:
        raise ValueError(f"select must be one of {', '.join(map(repr, CRITERIA))}, but is {select!r}")
    if lam is not None and df is not None:
        raise ValueError("lam and df each set the smoothness: give only one of them")
    if lam is not None:
        lams = as_floats(lam, "lam")
        if lams.shape not in ((), (columns,)) or not (lams >= 0).all():
            raise ValueError(f"lam must be a number of at least 0, or one for each column of y, but is {lam}")
        return list(np.full(columns, lams).tolist())
    if df is not None:
        wanted = as_floats(df, "df")
        if wanted.ndim:
            raise ValueError(f"df must be one number, but has shape {wanted.shape}")
        return [lambda t, y, w: lam_for_df(t, w, float(wanted))] * columns
    return [partial(best_lam, criterion=CRITERIA[select])] * columns


def _fit(t: Floats, y: Floats, w: Floats, chooser: _Chooser | float, robust: bool, name: str) -> Column:
    used = np.isfinite(y) & (w > 0)
    known = (t, y, w) if used.all() else (t[used], y[used], w[used])
    times, values, _ = known
    if not len(times) or times[0] == times[-1]:
        raise ValueError(f"nothing to fit: {name} needs finite values with positive weights at two distinct times in t")
    check_scale(times[-1] - times[0], "the span of t")
    if robust:
        fit = partial(_fit, chooser=chooser, robust=False, name=name)
        w = np.zeros(len(t))
        w[used] = robust_weights(*known, partial(fit, times, values))
        return fit(t, y, w)
    if len(times) < len(t):
        # The solver measures from each y in turn, so even one without weight has to lie near the others.
        y, w = np.where(used, y, np.interp(t, times, values)), np.where(used, w, 0.0)
    lam = chooser(*known) if callable(chooser) else chooser
    return Column(y, w, lam, solve(t, y, w, lam))
