"""Choosing lam: score a grid that runs from interpolation to a straight line, then look closer at its dips."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..jit import Floats, inline, kernel
from .criteria import LANES, log_gcv, reml, sweep
from .curve import solve

Criterion = Callable[[Floats, Floats, Floats, Floats], Floats]  # t, y, w and values of log lam give scores

FEWEST_TO_CHOOSE = 4  # with three samples every criterion is flat

_WIDEST_RANGE = 140.0  # of log lam: bandwidths that differ by fifteen digits
_BEYOND = 30.0  # this far past the candidates, only rounding parts a fit from its limit
_SPACING = 1.5  # of the first candidates for log lam: at 2, one narrow dip in a thousand is missed
_CLOSEST = np.linspace(-0.05, 0.05, LANES)  # the last grid, around the bottom of the one before
_ROUNDING = 2.0**-52  # of values below one


@inline
def _spread(low: float, high: float, count: int) -> Floats:
    grid = np.empty(count)  # np.linspace is slow to compile
    for k in range(count):
        grid[k] = low + (high - low) * k / (count - 1)
    return grid


@kernel
def candidates(t: Floats, w: Floats, spacing: float) -> Floats:
    """Values of log lam at most `spacing` apart. They follow the units of `t` and `w`. The times must not all tie."""
    span = t[-1] - t[0]
    shortest, lightest, total = span, w[0], w[0]
    for i in range(1, len(t)):
        if t[i] > t[i - 1]:
            shortest = min(shortest, t[i] - t[i - 1])
        lightest, total = min(lightest, w[i]), total + w[i]
    high = np.log(100 * total) + 3 * np.log(span)
    low = max(np.log(1e-5 * lightest) + 3 * np.log(shortest), high - _WIDEST_RANGE)
    return _spread(low, high, LANES * math.ceil(((high - low) / spacing + 1) / LANES))


@kernel
def around(grid: Floats, k: int) -> Floats:
    """A finer grid between the neighbours of `grid[k]`."""
    return _spread(grid[max(k - 1, 0)], grid[min(k + 1, len(grid) - 1)], LANES)


@inline
def lowest(scores: Floats) -> int:
    """The place of the first lowest score, passing over NaN."""
    place, least = 0, np.inf
    for k in range(len(scores)):
        if scores[k] < least:
            place, least = k, scores[k]
    return place


@kernel
def bottom(grid: Floats, scores: Floats) -> float:
    """Where on an even grid the scores are lowest, by the parabola through the best and its neighbours."""
    k = lowest(scores)
    if 0 < k < len(grid) - 1:
        left, right = scores[k - 1] - scores[k], scores[k + 1] - scores[k]
        if left + right < np.inf:
            return float(grid[k] + (grid[1] - grid[0]) * (left - right) / (2 * (left + right)))
    return float(grid[k])


def loocv(t: Floats, y: Floats, w: Floats, log_lams: Floats) -> Floats:
    """The weighted mean square error of predicting each sample from the others."""
    return np.array([np.mean(w * solve(t, y, w, lam).miss(w) ** 2) for lam in np.exp(log_lams)])


CRITERIA: dict[str, Criterion] = {"reml": reml, "gcv": log_gcv, "loocv": loocv}


def best_lam(t: Floats, y: Floats, w: Floats, criterion: Criterion = reml) -> float:
    """The criterion's global optimum, for samples in order of time with positive weights."""
    y = np.ldexp(y, -math.frexp(np.abs(y).max())[1])  # exact, and keeps squares within range
    if len(t) < FEWEST_TO_CHOOSE or _is_straight(t, y, w):
        return math.inf
    score = partial(criterion, t, y, w)
    grid = candidates(t, w, _SPACING)
    with np.errstate(all="ignore"):  # scores may be infinite
        scores = score(grid)
        if lowest(scores) == 0:
            # Still falling, as when tied samples show that there is hardly any noise.
            grid = np.linspace(grid[0] - _BEYOND, grid[1], 2 * LANES)
            scores = score(grid)
        return math.exp(min(_zoom(score, grid, k) for k in _dips(scores))[1])


def _is_straight(t: Floats, y: Floats, w: Floats) -> bool:
    """Whether a line leaves only rounding, which a criterion would take for signal."""
    (log_rss,), _ = sweep(t, y, w, np.array([math.inf]))
    return bool(math.exp(log_rss) <= len(t) * w.min() * _ROUNDING**2)


def _dips(scores: Floats) -> set[int]:
    """The best place, and any other local minimum that could be lower between the grid's points."""
    best = lowest(scores)
    left, right = scores[:-2] - scores[1:-1], scores[2:] - scores[1:-1]
    rivals = (left > 0) & (right > 0) & (scores[1:-1] - (left + right) / 2 < scores[best])
    return {best, *(np.flatnonzero(rivals) + 1).tolist()}


def _zoom(score: Callable[[Floats], Floats], grid: Floats, k: int) -> tuple[float, float]:
    """The score and log lam at the bottom of the dip around `grid[k]`."""
    grid = around(grid, k)
    grid = bottom(grid, score(grid)) + _CLOSEST
    scores = score(grid)
    return scores[lowest(scores)], bottom(grid, scores)


def lam_for_df(t: Floats, w: Floats, df: float) -> float:
    """The lam whose fit has `df` degrees of freedom, for samples in order of time with positive weights."""
    from scipy.optimize import brentq  # slow to import, and the daemon never needs it

    distinct = 1 + np.count_nonzero(np.diff(t))
    if not 2 <= df <= distinct:
        raise ValueError(f"df must lie between 2 and the {distinct} distinct times left to fit, but is {df}")

    def excess(log_lam: float) -> float:
        return float(solve(t, t, w, math.exp(log_lam)).leverage(w).sum() - df)

    grid = candidates(t, w, _WIDEST_RANGE)
    low, high = grid[0] - _BEYOND, grid[-1] + _BEYOND
    if df == 2 or excess(high) >= 0:
        return math.inf
    if df == distinct or excess(low) <= 0:
        return 0.0
    return math.exp(brentq(excess, low, high))
