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

_EARLY_OUTLIER = 9.99  # times the first change
_NEARER = 0.999  # so that a reading just halfway is on neither side, in any unit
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
def _stands_out(values: Floats, seen: int) -> bool:
    """Whether to flag a held reading. At the very start, many ordinary ones are held back to be safe."""
    return seen > 3 or (seen == 3 and abs(values[-1] - values[-3]) > _EARLY_OUTLIER * abs(values[-2] - values[-3]))


@inline
def _new_level(series: Record, values: Floats, value: float, course: float) -> int:
    """After a leap, a bit for the reading, and one for the nearest of those held before it if that is on its side."""
    nearest, bits = _NEARER * abs(value - course), 1
    for back in range(1, min(series.held + 1, WINDOW)):
        if abs(value - values[-1 - back]) < nearest:
            nearest, bits = abs(value - values[-1 - back]), 1 << back | 1
    return bits


@inline
def _filter(series: Record, t: float, reading: float, burst: int, net: Record) -> Flag:
    values, course = evidence.window(series.evidence), series.value + series.slope * (t - series.t)
    is_alike = abs(reading - values[-1]) < _NEARER * abs(reading - course)
    if 0 < series.held < burst and series.evidence.seen > 2 and is_alike:
        series.held, series.value = series.held + 1, _on_course(series, values, course)
        return Flag.OUTLIER  # the network sees a burst as one reading

    move = evidence.gather(series.evidence, t, reading, net.clues)
    values, seen, interval = evidence.window(series.evidence), series.evidence.seen, series.evidence.interval
    was_foretold = not series.held and net.clues[evidence.IN_LINE] > 0  # so only the splines can have lagged
    value, slope, sigma, held, leapt, exact = estimate.estimate(series.model, move, net)
    slope, sigma = slope / interval if interval else 0.0, min(sigma, _LARGEST)
    if not (isfinite(value) and isfinite(slope) and isfinite(sigma)):  # readings near the largest float overflow
        estimate.begin(series.model, reading)
        value, slope, sigma, held = reading, 0.0, 0.0, False

    flag, series.sigma = Flag.OK, sigma if series.evidence.scale.seen else 0.0
    series.trusted = (series.trusted << 1) % (1 << WINDOW)
    if held:
        series.held += 1
        value = _on_course(series, values, value)
        flag = Flag.OUTLIER if _stands_out(values, seen) else Flag.OK
    else:
        value = reading if exact or series.evidence.scale.seen < 2 else value
        series.trusted = _new_level(series, values, value, course) if leapt else series.trusted | 1
        series.held = 0
        low, high = _range(values, series.trusted)
        value = _confined(series, low, value, high)
        flag = Flag.STEP if leapt and seen > 3 and not was_foretold else Flag.OK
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
