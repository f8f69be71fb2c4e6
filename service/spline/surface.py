"""The smoothing spline in two dimensions (Marošević, Remark 3)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from ..inputs import Numbers, as_floats, finite, non_negative, observed
from ..jit import Floats

MOST_POINTS = 2000  # time grows with the cube of their number, and memory with the square

_STIFFEST = 1e12  # times the total weight: a plane, to twelve digits
_TRIALS = 1000
_FINEST = 1e-7  # of the extent: the kernel cannot tell closer points apart


class ThinPlateSpline:
    """What `thin_plate_spline` returns: call it with any points. It has `lam`, `df`, `gcv` and `fitted`."""

    def __init__(self, points: Floats, y: Numbers, weights: Numbers | None, lam: float | None) -> None:
        known, y, w = observed(points, y, weights, "points")
        if np.linalg.matrix_rank(known - known[0], rtol=1e-9) < 2:
            raise ValueError("nothing to fit: y needs values at three points that are not on one line")
        self._centre, self._size, self._level = known.mean(axis=0), np.ptp(known, axis=0).max(), y.mean()
        self._unit = float(np.ptp(y)) or 1.0  # keeps squares within range
        sites = _pool(self._scaled(known), (y - self._level) / self._unit, w)
        if len(sites.y) > MOST_POINTS:
            raise ValueError(f"points must hold at most {MOST_POINTS} distinct positions, but holds {len(sites.y)}")
        per_lam = 8 * math.pi / self._size**2  # scipy's kernel is 8 pi times the penalty's Green function
        modes = _Modes(sites)
        self.lam = modes.best_smoothing() / per_lam if lam is None else lam
        smoothing = min(self.lam * per_lam, _STIFFEST * w.sum())
        self.df, gcv = modes.df_and_gcv(smoothing)
        self.gcv = gcv * self._unit * self._unit
        self._surface = RBFInterpolator(
            sites.points, sites.y, smoothing=smoothing / sites.w, kernel="thin_plate_spline"
        )
        self.fitted = self(points)

    def __call__(self, points: Numbers) -> Floats:
        """The surface at points whose last axis holds the two coordinates."""
        points = as_floats(points, "points")
        if points.shape[-1:] != (2,):
            raise ValueError(f"points must have two coordinates each, but has shape {points.shape}")
        scaled = self._surface(self._scaled(points).reshape(-1, 2)).reshape(points.shape[:-1])
        values: Floats = scaled * self._unit + self._level
        return values

    def _scaled(self, points: Floats) -> Floats:
        return np.asarray((points - self._centre) / self._size)


class _Sites(NamedTuple):
    """Distinct positions, each with the mean and the total weight of its samples."""

    points: Floats
    y: Floats
    w: Floats
    samples: int
    scatter: float  # the weighted sum of squares about those means


def _pool(points: Floats, y: Floats, w: Floats) -> _Sites:
    _, first, site = np.unique(np.rint(points / _FINEST), axis=0, return_index=True, return_inverse=True)
    site = site.ravel()
    total = np.asarray(np.bincount(site, w), float)
    mean = y[first] + np.bincount(site, w * (y - y[first][site])) / total
    return _Sites(points[first], mean, total, len(y), float(w @ (y - mean[site]) ** 2))


class _Modes:
    """The data as a sum of the plate's bending modes, in which trying a smoothness costs only O(n)."""

    def __init__(self, sites: _Sites) -> None:
        points, y, w, self._samples, self._scatter = sites
        roots = np.sqrt(w)[:, None]
        planes = roots * np.column_stack([np.ones(len(y)), points])
        bent = roots * np.linalg.qr(planes, "complete").Q[:, 3:]
        squares = cdist(points, points, "sqeuclidean")
        softness, shapes = np.linalg.eigh(bent.T @ (xlogy(squares, squares) / 2) @ bent)
        self._sites, self._energy = len(y), (y @ bent @ shapes) ** 2
        self._softness = np.maximum(softness, 1e-14 * w.sum())

    def df_and_gcv(self, smoothing: float) -> tuple[float, float]:
        left = smoothing / (smoothing + self._softness)  # the share of each mode that stays in the residuals
        freedom = self._samples - self._sites + float(left.sum())
        rss = self._scatter + float(left**2 @ self._energy)
        return self._samples - freedom, self._samples * rss / freedom**2 if freedom else math.nan

    def best_smoothing(self) -> float:
        if self._samples <= 4 or not self._energy.any():  # GCV is then flat
            return math.inf
        trials = np.geomspace(self._softness[0] / 100, self._softness[-1] * 1e4, _TRIALS)
        return float(min(trials, key=lambda smoothing: self.df_and_gcv(smoothing)[1]))


def thin_plate_spline(
    points: Numbers, y: Numbers, weights: Numbers | None = None, lam: float | None = None
) -> ThinPlateSpline:
    """The surface g that minimises `sum weights (y - g(point))^2 + lam * integral (g_uu^2 + 2 g_uv^2 + g_vv^2)`.

    `points` has a row of two coordinates for each value, at up to 2,000 positions. Without `lam`, GCV chooses it.

    >>> room = thin_plate_spline([[0, 0], [4, 0], [0, 4], [4, 4], [1, 2]], [20, 22, 21, 23, 21])
    >>> room([[2, 2], [4, 2]]).round(6).tolist()
    [21.5, 22.5]
    """
    points = finite(as_floats(points, "points"), "points")
    if points.shape[1:] != (2,):
        raise ValueError(f"points must have a row of two coordinates for each value, but has shape {points.shape}")
    return ThinPlateSpline(points, y, weights, None if lam is None else non_negative(lam, "lam"))
