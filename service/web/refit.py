"""The smoothing spline through a series' recent samples, with hindsight: outliers left out, and broken at steps."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..engine.view import Recent
from ..jit import Floats, Records
from ..pipeline.angle import Angle
from ..pipeline.stage import Flag
from ..spline.smoothing import smoothing_spline

_FEWEST_TIMES = 5  # with fewer, noise cannot be told from signal


class Refit(NamedTuple):
    ts: Floats
    value: Floats
    slope: Floats
    low: Floats
    high: Floats


def refit(recent: Recent, at: Floats) -> Refit:
    """The curve and its 95% band at any times. NaN where nothing is known."""
    samples = recent.points[recent.points["flag"] != Flag.SETTLED]
    samples = samples[np.argsort(samples["ts"], kind="stable")]
    period = next((stage.period for stage in recent.stages if isinstance(stage, Angle)), None)
    pieces = [piece for piece in _pieces(samples) if len(piece)]
    owners = np.searchsorted([piece["ts"][0] for piece in pieces[1:]], at, side="right")
    value, slope, margin = fitted = np.full((3, len(at)), np.nan)
    with np.errstate(all="ignore"):
        for position, piece in enumerate(pieces):
            y = np.unwrap(piece["raw"], period=period) if period else piece["raw"]
            fitted[:, owners == position] = _fit(piece["ts"], y, at[owners == position])
        if period:
            lowest = -period / 2 if (samples["raw"] < 0).any() else 0.0
            value = (value - lowest) % period + lowest
        return Refit(at, value, slope, value - margin, value + margin)


def _pieces(samples: Records) -> list[Records]:
    """The trusted samples between one step and the next."""
    raw, trusted, starts = samples["raw"].tolist(), samples["flag"] != Flag.OUTLIER, []
    for step in np.flatnonzero(samples["flag"] == Flag.STEP).tolist():
        # Until a step is proven, its first readings pass for outliers.
        before = start = step
        while before > 0 and not trusted[before - 1]:
            before -= 1
        level = raw[before - 1] if before else raw[0]
        while start > before and abs(raw[start - 1] - raw[step]) <= abs(raw[step] - level) / 2:
            start -= 1
        trusted[start:step] = True
        starts.append(start)
    return [samples[start:end][trusted[start:end]] for start, end in pairwise([0, *starts, len(samples)])]


def _fit(t: Floats, y: Floats, at: Floats) -> Floats:
    """Rows of value, slope and the band's half-width."""
    if len(np.unique(t)) < _FEWEST_TIMES:
        return np.array([[y.mean()], [0.0], [np.nan]])
    fit = smoothing_spline(t, y)
    low, high = fit.band(at)
    return np.array([fit(at), fit(at, nu=1), (high - low) / 2])
