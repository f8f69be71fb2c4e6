"""The promises of `auto`, kept by plain code whatever the network says."""

from math import isfinite

import numpy as np

from ...filters.median import middle
from ...jit import Floats, Record, Records, inline, kernel
from ..stage import Flag
from . import estimate, evidence
from .evidence import WINDOW

SERIES = np.dtype(
    [
        ("model", estimate.MODEL),
        ("evidence", evidence.EVIDENCE),
        ("recent", "f8", (WINDOW,)),  # the last readings, in no order. The evidence lacks those of bursts.
        ("seen", "i8"),
        ("trusted", "i8"),  # a bit for each reading in the window that was taken since the last step, the newest lowest
        ("held", "i8"),  # readings in a row, with those of a burst that the network never saw
        ("t", "f8"),  # the last output
        ("value", "f8"),
        ("slope", "f8"),
        ("sigma", "f8"),
    ],
    align=True,
)

_LEAP = 12.0  # units
_LARGEST = np.finfo(float).max


@inline
def _range(values: Floats, chosen: int) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for back in range(WINDOW):
        reading, counts = values[WINDOW - 1 - back], chosen >> back & 1
        low, high = min(low, reading if counts else np.inf), max(high, reading if counts else -np.inf)
    return low, high


@inline
def _confined(series: Record, low: float, value: float, high: float) -> float:
    """The value within these bounds. `sigma` grows so that two of it still reach the estimate."""
    confined = middle(low, value, high)
    series.sigma = min(series.sigma + abs(confined / 2 - value / 2), _LARGEST)
    return confined


@inline
def _on_course(series: Record, values: Floats, value: float) -> float:
    """What to publish for a held reading: it may carry on beyond the trusted readings, about as far as they moved."""
    low, high = _range(values, series.trusted)
    return middle(low - 2 * (high - low), value, high + 2 * (high - low)) if series.trusted else value


@inline
def _stands_out(series: Record, values: Floats, value: float, unit: float) -> bool:
    """A held reading is no outlier if it lies among the trusted ones, and close to the value."""
    low, high = _range(values, series.trusted)
    return not (low <= values[-1] <= high and abs(values[-1] - value) < min(unit, 0.74 * (high - low)))


@inline
def _find_step(series: Record, values: Floats, value: float, course: float, unit: float) -> int:
    """If the value has left its course, a bit for each reading on the new level, and otherwise 0."""
    nearest, step = 0.999 * abs(value - course), 0  # a reading just halfway is no step, in any unit
    for back in range(1, min(series.held + 1, WINDOW)):
        if abs(value - values[-1 - back]) < nearest:
            nearest, step = abs(value - values[-1 - back]), 1 << back | 1
    rise = values[-1] - values[-2]
    leap = min(nearest, abs(value - series.value), abs(rise - (values[-2] - values[-3])))
    return step or int(leap > _LEAP * unit)


@inline
def _filter(series: Record, t: float, reading: float, burst: int, net: Record) -> Flag:
    values, course = evidence.window(series.evidence), series.value + series.slope * (t - series.t)
    if 0 < series.held < burst and series.evidence.seen > 2 and abs(reading - values[-1]) < abs(reading - course):
        series.held, series.value = series.held + 1, _on_course(series, values, course)
        return Flag.OUTLIER  # the network sees a burst as one reading

    move = evidence.gather(series.evidence, t, reading, net.clues)
    values, seen, interval = evidence.window(series.evidence), series.evidence.seen, series.evidence.interval
    value, slope, sigma, unit, held, leapt, exact = estimate.estimate(series.model, move, net)
    slope = slope / interval if interval else 0.0
    if not (isfinite(value) and isfinite(slope) and isfinite(sigma)):  # readings near the largest float overflow
        estimate.begin(series.model, reading)
        value, slope, sigma, held = reading, 0.0, 0.0, False

    flag, series.sigma = Flag.OK, sigma if series.evidence.scale.seen else 0.0
    series.trusted = (series.trusted << 1) % (1 << WINDOW)
    if held:
        series.held += 1
        value = _on_course(series, values, value)
        flag = Flag.OUTLIER if seen > 2 and _stands_out(series, values, value, unit) else Flag.OK
    else:
        value = reading if exact or series.evidence.scale.seen < 2 else value
        step = _find_step(series, values, value, course, unit) or int(leapt)
        series.held, series.trusted = 0, step or series.trusted | 1
        low, high = _range(values, series.trusted)
        value = _confined(series, low, value, high)
        flag = Flag.STEP if step and seen > 3 else Flag.OK
    series.value, series.slope = value, slope
    return flag


@kernel
def follow(table: Records, samples: Records, burst: int, nets: Records) -> None:
    """Set the value, slope and sigma of each sample, and the flag of each outlier and step."""
    for sample in samples:
        series, reading = table[sample.row], sample.value
        if series.seen:
            flag = _filter(series, sample.t, reading, burst, nets[0])
            if flag != Flag.OK:
                sample.flag = flag
        else:
            evidence.begin(series.evidence, sample.t, reading)
            estimate.begin(series.model, reading)
            series.trusted, series.value, series.recent[:] = 1, reading, reading
        series.recent[series.seen % WINDOW] = reading
        low, high = _range(series.recent, -1)
        series.seen, series.t, series.value = series.seen + 1, sample.t, _confined(series, low, series.value, high)
        sample.value, sample.slope, sample.sigma = series.value, series.slope, series.sigma
