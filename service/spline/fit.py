"""A fitted smoothing spline, and everything that can be asked of it."""

import math
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..inputs import Times, as_seconds, finite, non_negative
from ..jit import Floats, Ints
from .criteria import reml
from .curve import Curve, solve
from .solver import flexibility_of

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

PerColumn = Any  # a float, or an array with one for each column of y


class Column(NamedTuple):
    """Sorted samples and their curve. A missing sample has no weight. Several columns stack along a first axis."""

    y: Floats
    w: Floats
    lam: PerColumn
    curve: Curve


class SmoothingSpline:
    """What `smoothing_spline` returns. Each result is computed when it is first asked for.

    Results for each sample come in the caller's order. If y has columns, so has every result, as its last axis.

    >>> from planish import smoothing_spline
    >>> line = smoothing_spline([0, 1, 2, 3], [1, 2, 6, 7], lam=float("inf"))
    >>> line.fitted.round(9).tolist(), round(line.df, 9), round(line.rss, 9)
    ([0.7, 2.9, 5.1, 7.3], 2.0, 1.8)
    """

    def __init__(self, t: Floats, order: Ints | None, columns: Column) -> None:
        """Take the times as `order` sorted them, or None if they came in order."""
        self._t, self._order = t, order
        self._y, self._w, self.lam, self._curve = columns

    def __repr__(self) -> str:
        return f"SmoothingSpline(samples={len(self._t)}, lam={self.lam}, df={np.round(self.df, 2)})"

    def __call__(self, x: Times, nu: int = 0) -> Floats:
        """The curve, or its derivative of order `nu`, at any times. Beyond the samples it is a straight line.

        >>> from planish import smoothing_spline
        >>> arch = smoothing_spline([0, 1, 2], [0, 1, 0], lam=0)
        >>> arch([0.5, 3]).round(9).tolist(), arch([0.5, 3], nu=1).round(9).tolist()
        ([0.6875, -1.5], [1.125, -1.5])
        """
        if nu not in (0, 1, 2, 3):
            raise ValueError(f"nu must be 0, 1, 2 or 3, but is {nu!r}")
        values: Floats = self.ppoly(as_seconds(x, "x"), int(nu))[()]
        return values

    @cached_property
    def ppoly(self) -> "PPoly":
        """The curve as scipy's piecewise polynomial. A straight piece at each end makes it extrapolate as ours does."""
        from scipy.interpolate import PPoly  # slow to import, and not needed for `fitted`

        first = np.flatnonzero(np.diff(self._t, prepend=-np.inf))
        knots = self._t[first]
        span = knots[-1] - knots[0]
        breaks = np.concatenate([[knots[0] - span], knots, [knots[-1] + span]])
        value, slope, bend = (
            part[..., first] for part in (self._y - self._curve.residual, self._curve.slope, self._curve.bend)
        )
        pieces = np.zeros((4, *value.shape[:-1], len(knots) + 1))
        pieces[0, ..., 1:-1] = np.diff(bend) / (6 * np.diff(knots))
        pieces[1:, ..., 1:] = bend / 2, slope, value
        pieces[2:, ..., 0] = slope[..., 0], value[..., 0] - slope[..., 0] * (knots[0] - breaks[0])
        return PPoly(np.moveaxis(pieces, -1, 1), breaks)

    @cached_property
    def fitted(self) -> Floats:
        """The curve at each sample's time, also where y is missing."""
        return self._per_sample(self._y - self._curve.residual)

    @cached_property
    def weights(self) -> Floats:
        """The weights that were used: zero where y is missing, and lowered for outliers in a robust fit."""
        return self._per_sample(self._w.copy())

    @cached_property
    def leverage(self) -> Floats:
        """How much each fitted value moves with its own y."""
        return self._per_sample(self._curve.leverage(self._w))

    @cached_property
    def df(self) -> PerColumn:
        """The degrees of freedom: the sum of the leverages."""
        return _total(self._curve.leverage(self._w))

    @cached_property
    def rss(self) -> PerColumn:
        """The weighted sum of squared residuals."""
        return _total(self._w * self._curve.residual**2)

    @cached_property
    def roughness(self) -> PerColumn:
        """The integral of the squared second derivative."""
        left, right = self._curve.bend[..., :-1], self._curve.bend[..., 1:]
        return _total(np.diff(self._t) * (left * left + left * right + right * right) / 3)

    @cached_property
    def sigma(self) -> PerColumn:
        """The noise's standard deviation at weight one, `sqrt(rss / (n - df))`. NaN if there are only two samples."""
        return (self.rss / self._freedom) ** 0.5

    @cached_property
    def gcv(self) -> PerColumn:
        """Generalised cross-validation: `n rss / (n - df)^2`."""
        return _total(self._w > 0) * self.sigma**2 / self._freedom

    @cached_property
    def loocv(self) -> PerColumn:
        """The weighted mean square error of predicting each sample from the others."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return _total(self._w * self._curve.miss(self._w) ** 2) / _total(self._w > 0)

    @cached_property
    def reml(self) -> PerColumn:
        """Minus twice the restricted log-likelihood, up to a constant. Only differences across lam mean anything."""
        scores = np.empty(np.shape(self.lam))
        for column, lam in np.ndenumerate(self.lam):
            t, y, w = (part[self._w[column] > 0] for part in (self._t, self._y[column], self._w[column]))
            log_lam = -math.log(flexibility_of(lam, t[-1] - t[0], w.max())) if lam < math.inf else lam
            (scores[column],) = reml(t, y, w, np.array([log_lam]))
        return scores if scores.ndim else float(scores)

    def standard_error(self, x: Times | None = None) -> Floats:
        """The Bayesian standard error of the curve at any times, by default those of the samples.

        >>> from planish import smoothing_spline
        >>> smoothing_spline([0, 1, 2, 3], [1, 2, 6, 7], df=2).standard_error([1.5, 3]).round(3).tolist()
        [0.474, 0.794]
        """
        sigma: Floats = np.asarray(self.sigma)
        if x is None:
            return sigma * self._per_sample((self._w + self._curve.certainty) ** -0.5)
        # A sample without weight changes nothing, and learns how well the others know its value.
        x = finite(as_seconds(x, "x"), "x")
        times = np.append(x, self._t)
        order = np.argsort(times, kind="stable")
        errors = np.empty((len(times), *sigma.shape))
        for column, lam in np.ndenumerate(self.lam):
            w = np.append(np.zeros(x.size), self._w[column])[order]
            errors[order, *column] = (w + solve(times[order], w, w, lam).certainty) ** -0.5
        return sigma * errors[: x.size].reshape(x.shape + sigma.shape)

    def band(self, x: Times | None = None, level: float = 0.95) -> tuple[Floats, Floats]:
        """The lower and upper edge of a band that holds the true curve at about `level` of the times.

        >>> from planish import smoothing_spline
        >>> [round(float(edge), 2) for edge in smoothing_spline([0, 1, 2, 3], [1, 2, 6, 7], df=2).band(1.5)]
        [3.07, 4.93]
        """
        if not 0 < non_negative(level, "level") < 1:
            raise ValueError(f"level must lie between 0 and 1, but is {level}")
        centre = self.fitted if x is None else self(x)
        margin = NormalDist().inv_cdf((1 + level) / 2) * self.standard_error(x)
        return centre - margin, centre + margin

    @cached_property
    def _freedom(self) -> PerColumn:
        """`n - df`, summed so that it keeps its digits near interpolation. NaN where there is none."""
        freedom = _total((self._w > 0) * self._curve.certainty / (self._w + self._curve.certainty))
        return np.where(freedom > 0, freedom, np.nan)[()]

    def _per_sample(self, values: Floats) -> Floats:
        if self._order is None:
            return values.T
        unsorted = np.empty_like(values.T)
        unsorted[self._order] = values.T
        return unsorted


def _total(values: Any) -> PerColumn:
    total = values.sum(axis=-1)
    return total if total.ndim else float(total)
