"""The smoothing spline through a series' recent samples, with hindsight: outliers left out, and broken at steps."""

from typing import NamedTuple

import numpy as np

from ..engine.view import Recent
from ..jit import Floats
from ..pipeline.angle import Angle, wrap_like
from ..pipeline.hindsight import move_steps_back, stretches
from ..pipeline.stage import Flag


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
    ts, raw, flag = samples["ts"], samples["raw"].copy(), samples["flag"]
    value, slope, margin = np.full((3, len(at)), np.nan)
    with np.errstate(all="ignore"):
        move_steps_back(raw, flag)
        if period:
            raw[flag != Flag.OUTLIER] = np.unwrap(raw[flag != Flag.OUTLIER], period=period)
        found = stretches(ts, raw, flag)
        owners = np.searchsorted([ts[stretch.start] for stretch in found[1:]], at, side="right")
        for position, (_, _, kept, spline) in enumerate(found):
            own = owners == position
            if spline:
                low, high = spline.band(at[own])
                value[own], slope[own], margin[own] = spline(at[own]), spline(at[own], nu=1), (high - low) / 2
            else:
                value[own], slope[own] = np.interp(at[own], ts[kept], raw[kept]), 0.0
        if period:
            value = wrap_like(samples["raw"], value, period)
        return Refit(at, value, slope, value - margin, value + margin)
