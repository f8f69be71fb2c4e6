"""One series, sample by sample: is a reading ordinary, a spike, or the proof of a step or a turn?"""

from math import isfinite, sqrt

import numpy as np

from ... import ring
from ...jit import Floats, Record, Records, inline, kernel
from ...spline.solver import newest, uncertainty
from ..stage import Flag
from . import bank, noise, swing

WINDOW = 16

SERIES = np.dtype(
    [
        ("bank", bank.BANK),
        ("noise", noise.NOISE),
        ("swing", swing.SWING),
        ("times", ring.layout(WINDOW)),
        ("values", ring.layout(WINDOW)),
        ("seen", "i8"),
        ("left_out", "i8"),  # a bit for each reading in the window, the newest lowest
        ("held", "i8"),  # how many in a row were left out
        ("age", "i8"),  # readings since the last step or turn
        ("interval", "f8"),  # the mean gap
        ("t", "f8"),  # of the last reading taken, and what was published for it
        ("value", "f8"),
        ("slope", "f8"),
        ("sigma", "f8"),
    ]
)

_OUTLIER_FIT = 2e-4  # a miss of about 4.7 deviations
_DOUBTFUL_FIT = 0.03  # of about 2.7
_AGREEMENT = 3.5  # deviations
_LIKENESS = 0.1  # readings also agree if they differ by this part of their jump, as noise often changes with the level
_INTERVAL_MEMORY = 64
_LONGEST_GAP = 1e9  # intervals
_LARGEST = np.finfo(float).max


@inline
def _keep_pace(series: Record, gap: float) -> float:
    """Update the mean interval, by a bounded factor so that an outage barely counts, and return that factor."""
    if series.interval == 0:
        series.interval = gap
        return 1.0
    stretch = 1 + (min(gap / series.interval, 30.0) - 1) / min(series.seen, _INTERVAL_MEMORY) if gap > 0 else 1.0
    series.interval *= stretch
    return stretch


@inline
def _intervals(series: Record, duration: float) -> float:
    return min(duration / series.interval, _LONGEST_GAP) if duration > 0 else 0.0


@inline
def _predict(series: Record, gap: float, stretch: float) -> None:
    push, pull = swing.spring(series.swing, stretch, series.bank.reading)
    bank.predict(series.bank, _intervals(series, gap), stretch, push, pull)


@inline
def _find_step(series: Record, times: Floats, values: Floats, size: float, burst: int) -> tuple[int, float]:
    """If `burst` held readings agree with the newest: how far back the last of them is, and by how much they differ."""
    tolerance = max(_AGREEMENT * size, _LIKENESS * abs(values[-1] - series.value) / sqrt(2))
    agreeing, nearest, difference = 0, 0, 0.0
    for back in range(series.held, 0, -1):
        rise = values[-1] - values[-1 - back]
        apart = min(abs(rise), abs(rise - series.slope * (times[-1] - times[-1 - back]))) / sqrt(2)
        if apart <= tolerance:
            agreeing, nearest, difference = agreeing + 1, back, apart
    return nearest if agreeing >= burst else 0, difference


@inline
def _has_turned(series: Record, rough: float, move: float, size: float, burst: int) -> bool:
    """Readings that keep missing without agreeing show a new slope: soon if they are in line, and later regardless."""
    in_line = rough <= _AGREEMENT * size + _LIKENESS * abs(move)
    return bool(series.held > burst + 1 or (in_line and series.held >= min(burst + 1, series.seen - 2)))


@kernel
def _change_course(series: Record, times: Floats, values: Floats, size: float, fit: float, burst: int) -> bool:
    """Restart the models from the held readings if the newest bears them out."""
    back, disagreement = _find_step(series, times, values, size, burst)
    if back:
        bank.jump(series.bank, values[-1 - back])
    else:
        back, disagreement, move = 1, noise.roughness(times, values), values[-1] - values[-3]
        if fit >= _OUTLIER_FIT or not _has_turned(series, disagreement, move, size, burst):
            return False
        span = _intervals(series, times[-1] - times[-3])
        bank.turn(series.bank, values[-2], move / span if span > 0 else 0.0)
    if disagreement > _AGREEMENT * size:
        noise.reset(series.noise, disagreement)
    noise.note_change(series.noise, abs(values[-1] - series.value))
    swing.forget(series.swing)
    _predict(series, times[-1] - times[-1 - back], 1.0)
    series.left_out &= -1 << (series.held + 1)
    series.age = 1
    return True


@kernel
def _trusted_range(series: Record, values: Floats) -> tuple[float, float]:
    """Of the readings in the window that were taken since the last step."""
    low = high = series.bank.reading
    for back in range(min(series.age, len(values))):
        if not series.left_out >> back & 1:
            low, high = min(low, values[-1 - back]), max(high, values[-1 - back])
    return low, high


@inline
def _take(series: Record, times: Floats, values: Floats, size: float, fit: float) -> None:
    t, reading = times[-1], values[-1]
    change = abs(reading - series.bank.reading)
    bank.take(series.bank, reading, fit)
    blended = bank.blend(series.bank, size)
    bank.renew(series.bank, blended, series.seen)
    value, slope = reading + newest(blended), blended.slope / series.interval if series.interval else 0.0

    if series.age > 2:
        if series.held:
            noise.note_spike(series.noise, abs(values[-2] - reading))
        elif not series.left_out & 0b100:
            noise.measure(series.noise, noise.roughness(times, values), size)
        gap = _intervals(series, t - series.t)
        if gap > 0:
            acceleration = (slope - series.slope) * series.interval / gap
            swing.learn(series.swing, value / 2 + series.value / 2, acceleration, gap, size)
    noise.note_change(series.noise, change)

    if change == 0:  # a sensor that has come to rest must not be overshot
        low, high = _trusted_range(series, values)
        value = min(max(value, low), high)
    series.t, series.value, series.slope, series.sigma = t, value, slope, size * sqrt(uncertainty(blended))
    series.held = 0


@inline
def _hold(series: Record, times: Floats, values: Floats, burst: int) -> float:
    """Leave the newest reading out. Returns what to publish instead."""
    series.held += 1
    series.left_out |= 1
    recent = 0
    for back in range(WINDOW):
        recent += series.left_out >> back & 1
    if recent >= burst + 2 + len(values) // 4:
        noise.review(series.noise, values)
    # The slope is trusted only as far as the readings have lately moved, which matters after a long gap.
    low, high = _trusted_range(series, values)
    move = series.slope * (times[-1] - series.t)
    return float(series.value + (move if abs(move) <= 2 * (high - low) else 0.0))


@kernel
def _begin(series: Record, t: float, reading: float) -> None:
    bank.turn(series.bank, reading, 0.0)
    for k in range(len(series.bank.habit)):
        series.bank.habit[k] = series.bank.share[k]
    swing.forget(series.swing)
    noise.reset(series.noise, 0.0)
    ring.push(series.times, 0, t)
    ring.push(series.values, 0, reading)
    series.seen, series.age, series.left_out, series.held = 1, 1, 0, 0
    series.t, series.value = t, reading
    series.slope = series.sigma = series.interval = series.noise.count = 0.0


@inline
def _follow(series: Record, t: float, reading: float, burst: int) -> tuple[float, Flag]:
    ring.push(series.times, series.seen, t)
    ring.push(series.values, series.seen, reading)
    series.seen, series.age = series.seen + 1, series.age + 1
    series.left_out = series.left_out << 1 & (1 << WINDOW) - 1
    times, values = ring.contents(series.times, series.seen), ring.contents(series.values, series.seen)
    gap = t - times[-2]
    _predict(series, gap, _keep_pace(series, gap))
    if series.seen == 2:  # either reading could be junk, and only a third can tell
        series.held, series.left_out, series.sigma = 1, 1, abs(reading / 2 - series.value / 2)
        return series.value, Flag.OK
    if series.seen == 3:
        noise.guess(series.noise, times, values)

    size = noise.deviation(series.noise, reading, series.bank.reading)
    fit, flag = bank.weigh(series.bank, reading, size), Flag.OK
    if reading != series.bank.reading:
        if series.held and fit < _DOUBTFUL_FIT and _change_course(series, times, values, size, fit, burst):
            size = noise.deviation(series.noise, reading, series.bank.reading)
            fit, flag = bank.weigh(series.bank, reading, size), Flag.STEP
        elif fit < _OUTLIER_FIT:
            return _hold(series, times, values, burst), Flag.OUTLIER
    _take(series, times, values, size, fit)
    return series.value, flag


@kernel
def follow(table: Records, samples: Records, burst: int) -> None:
    """Set the value, slope, sigma and flag of each sample."""
    for sample in samples:
        series, reading = table[sample.row], sample.value
        if series.seen:
            sample.value, sample.flag = _follow(series, sample.t, reading, burst)
        # Readings at the edge of what a float can hold may overflow the models.
        if not (series.seen and isfinite(sample.value) and isfinite(series.slope) and isfinite(series.sigma)):
            _begin(series, sample.t, reading)
            sample.value, sample.flag = reading, Flag.OK
        sample.slope, sample.sigma = series.slope, series.sigma
