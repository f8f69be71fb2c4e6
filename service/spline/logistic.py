"""Logistic models whose log-odds are a line, a regression spline or a smoothing spline."""

import math
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

from ..inputs import Numbers, Times, as_floats, as_times, check_scale, finite, non_negative, observed
from ..jit import Floats
from .criteria import sweep
from .curve import solve
from .fit import SmoothingSpline
from .regression import RegressionSpline, determined_space
from .reweighting import Estimate, LeastSquares, deviance, improve, most_likely
from .smoothing import smoothing_spline
from .space import SplineSpace

_GRID_STEP = 2.5  # in log lam: it about doubles the bandwidth
_ROUGHLY = 1e-2  # the tolerance while lam is being chosen


class LinearLogit:
    """The log-odds `intercept + features @ coef`."""

    def __init__(self, intercept: float, coef: Floats, df: int) -> None:
        self.intercept, self.coef, self.df = intercept, coef, df

    def __call__(self, features: Numbers) -> Floats:
        features = as_floats(features, "features")
        if features.shape[-1:] != self.coef.shape:
            raise ValueError(f"features must have {len(self.coef)} columns, but has shape {features.shape}")
        logits: Floats = self.intercept + features @ self.coef
        return logits


Logit = TypeVar("Logit", LinearLogit, RegressionSpline, SmoothingSpline)


class LogisticFit(Generic[Logit]):
    """Call it for the probability anywhere. `logit` is the model of the log-odds, and `fitted` holds probabilities."""

    def __init__(self, logit: Logit, x: Floats, deviance: float) -> None:
        self.logit: Logit = logit
        self.fitted, self.df, self.deviance = self(x), float(logit.df), deviance

    def __call__(self, x: Times) -> Floats:
        probabilities: Floats = expit(self.logit(x))
        return probabilities


def logistic_regression(
    features: Numbers, y: Numbers, weights: Numbers | None = None, *, knots: Numbers | None = None
) -> LogisticFit[LinearLogit]:
    """Maximum likelihood with an intercept, on a row of features for each sample, such as a basis or a spectrum.

    With `knots` (column numbers, or how many) the coefficients form a natural cubic spline across the columns,
    `coef = H theta`, so the model is fitted on the few features `H^T x` (Guillot's phoneme example).

    >>> fit = logistic_regression([[0]] * 4 + [[1]] * 4, [0, 0, 0, 1, 0, 1, 1, 1])
    >>> fit([[0], [1]]).round(9).tolist(), fit.logit.coef.round(3).tolist()
    ([0.25, 0.75], [2.197])
    """
    features = finite(as_floats(features, "features"), "features")
    if features.ndim != 2 or not features.shape[1]:
        raise ValueError(f"features must have a row for each sample, and columns, but has shape {features.shape}")
    known, y, w = observed(features, y, weights, "features")
    columns = np.arange(known.shape[1], dtype=float)
    curves = np.eye(len(columns)) if knots is None else SplineSpace(columns, knots, 3, True).design.toarray()
    shifted = known - known[0]  # first, or the rounding of a large mean would pass for another feature
    centre = known[0] + shifted.mean(axis=0)
    basis, to_coef = _orthonormal((shifted - shifted.mean(axis=0)) @ curves)
    basis = np.column_stack([np.ones(len(y)), basis])

    def theta(response: Floats, w: Floats) -> Floats:
        roots = np.sqrt(w)  # near separation they differ too widely for the normal equations
        return np.asarray(np.linalg.lstsq(basis * roots[:, None], response * roots)[0], float)

    estimate = most_likely(lambda response, w: basis @ theta(response, w), y, w)
    best = theta(*estimate.working())
    coef = curves @ (to_coef @ best[1:])
    return LogisticFit(LinearLogit(best[0] - centre @ coef, coef, len(best)), features, deviance(estimate.logit, y, w))


def _orthonormal(features: Floats) -> tuple[Floats, Floats]:
    """Orthonormal columns that span the features, whatever their units, and the matrix that makes them."""
    scales = np.abs(features).max(axis=0)
    scales[scales == 0] = 1
    basis, sizes, directions = np.linalg.svd(features / scales, full_matrices=False)
    kept = sizes > 1e-12 * sizes[0]
    return basis[:, kept], directions[kept].T / sizes[kept] / scales[:, None]


def logistic_regression_spline(
    x: Times, y: Numbers, knots: Times, weights: Numbers | None = None, *, degree: int = 3, natural: bool = True
) -> LogisticFit[RegressionSpline]:
    """Maximum likelihood, with log-odds that are a spline in x. The options are those of `regression_spline`.

    >>> x, y = [0, 1, 2] * 4, [0, 1, 0, 0, 1, 0, 0, 1, 1, 1, 0, 1]
    >>> logistic_regression_spline(x, y, knots=3)([0, 1, 2]).round(9).tolist()
    [0.25, 0.75, 0.5]
    """
    x = as_times(x, "x")
    known, y, w = observed(x, y, weights)
    space = determined_space(known, w, knots, degree, natural)
    estimate = most_likely(lambda response, w: space.design @ space.least_squares(response, w), y, w)
    return LogisticFit(RegressionSpline(space, x, *estimate.working()), x, deviance(estimate.logit, y, w))


def logistic_smoothing_spline(
    x: Times, y: Numbers, weights: Numbers | None = None, lam: float | None = None
) -> LogisticFit[SmoothingSpline]:
    """The log-odds f that maximise `sum weights * loglik(y, f(x)) - lam / 2 * integral f''(x)^2 dx`, in O(n).

    Without `lam`, Laplace's approximation of REML chooses it. It is then `fit.logit.lam`.

    >>> occupied = [0, 0, 1, 0, 0, 0, 1, 1, 0, 1, 1, 1, 1, 1, 0, 1, 0, 0, 0, 0]
    >>> logistic_smoothing_spline(range(20), occupied, lam=10)([0, 10, 19]).round(1).tolist()
    [0.1, 0.8, 0.0]
    """
    x = as_times(x, "x")
    t, y, w = observed(x, y, weights)
    order = np.argsort(t, kind="stable")
    t, y, w = t[order], y[order], w[order]
    if t[0] == t[-1]:
        raise ValueError("nothing to fit: y needs values at two distinct x")
    check_scale(t[-1] - t[0], "the span of x")
    lam = _best_lam(t, y, w) if lam is None else non_negative(lam, "lam")
    estimate = most_likely(_spline(t, lam), y, w)
    return LogisticFit(smoothing_spline(t, *estimate.working(), lam=lam), x, deviance(estimate.logit, y, w))


def _spline(t: Floats, lam: float) -> LeastSquares:
    return lambda response, w: response - solve(t, response, w, lam).residual


class _Trial(NamedTuple):
    score: float
    log_lam: float
    estimate: Estimate


def _best_lam(t: Floats, y: Floats, w: Floats) -> float:
    """Walk from a straight line to a bandwidth of one sample, each fit starting from the last. Then look closer."""

    def refit(log_lam: float, near: _Trial) -> _Trial:
        start = near.estimate._replace(strain=near.estimate.strain * math.exp(log_lam - near.log_lam))
        estimate = improve(_spline(t, math.exp(log_lam)), start, _ROUGHLY)
        _, (log_determinant,) = sweep(t, *estimate.working(), np.array([log_lam]))
        return _Trial(estimate.cost + log_determinant, log_lam, estimate)

    gaps = np.diff(t)
    high = math.log(w.sum()) + 3 * math.log(t[-1] - t[0])
    low = math.log(w.mean() / 100) + 3 * math.log(np.median(gaps[gaps > 0]))
    best = last = _Trial(math.inf, high, most_likely(_spline(t, math.inf), y, w))
    for log_lam in np.arange(high, low, -_GRID_STEP):
        last = refit(log_lam, last)
        best = min(best, last, key=lambda trial: trial.score)
    bounds = best.log_lam - _GRID_STEP, best.log_lam + _GRID_STEP
    closer = minimize_scalar(lambda log_lam: refit(log_lam, best).score, bounds=bounds, options={"xatol": 0.02})
    return math.exp(closer.x)
