"""The path of one sample through `auto`: predict it, weigh it, and then take it or hold it back."""

from math import isfinite, sqrt

from ...filters.median import middle
from ...jit import Floats, Record, Records, inline, kernel
from ...spline.solver import newest, uncertainty
from ..stage import Flag
from . import bank, counts, noise, swing
from .changes import DOUBTFUL_FIT, OUTLIER_FIT, change_course, is_new_event
from .series import WINDOW, begin, in_intervals, keep_pace, predict, remember, trusted_range

_CALIBRATION = 0.93  # smooth signals are a little more predictable than the random curves that the models assume
_FEWEST_TO_REVIEW = 7  # so that two spikes cannot reach the median


@inline
def _weigh(series: Record, reading: float) -> tuple[float, float]:
    """The noise's deviation, and how well the models expected the reading."""
    size = noise.deviation(series.noise, reading, series.bank.reading)
    return size, bank.weigh(series.bank, reading, size)


@inline
def _learn(series: Record, times: Floats, values: Floats, size: float, value: float, slope: float) -> None:
    """Update the noise and the swing from a reading that was taken, and the estimates that it gave."""
    if series.held:
        counts.note_spike(series, abs(values[-2] - values[-1]))
    elif not series.left_out & 0b111:
        noise.measure(series.noise, times, values, size, series.count)
    gap = in_intervals(series, times[-1] - series.t)
    if gap > 0:
        acceleration = (slope - series.slope) * series.interval / gap
        swing.learn(series.swing, value / 2 + series.value / 2, acceleration, gap, size)


@inline
def _take(series: Record, times: Floats, values: Floats, size: float, fit: float) -> None:
    previous, reading = series.bank.reading, values[-1]
    bank.take(series.bank, reading, fit)
    blended = bank.blend(series.bank, size)
    bank.renew(series.bank, blended, series.seen)
    value = reading + newest(blended)
    slope = blended.slope / series.interval if series.interval else 0.0
    if series.age > 2:  # the last three readings lie on this side of any step
        _learn(series, times, values, size, value, slope)
    if series.age > 1:
        counts.note_move(series, previous, reading)
    if reading == previous:  # a sensor that has come to rest must not be overshot
        low, high = trusted_range(series, values)
        value = min(max(value, low), high)
    series.t, series.value, series.slope, series.held = times[-1], value, slope, 0
    series.sigma = _CALIBRATION * size * sqrt(uncertainty(blended))


@inline
def _hold(series: Record, times: Floats, values: Floats, burst: int) -> float:
    """Leave the newest reading out, and return what to publish instead."""
    series.held = 1 if is_new_event(series, values) else series.held + 1
    series.spikes += 1
    series.left_out |= 1
    lately = 0
    for back in range(WINDOW):
        lately += series.left_out >> back & 1
    if len(values) >= _FEWEST_TO_REVIEW and lately >= burst + len(values) // 3:
        noise.review(series.noise, values)
    # The slope is trusted only about as far as the readings have lately moved, which matters after a long gap.
    low, high = trusted_range(series, values)
    move = series.slope * (times[-1] - series.t)
    expected: float = series.value + (move if abs(move) <= 2 * (high - low) else 0.0)
    # A run this long may well be a turn, so stop heading away from the readings.
    return middle(series.value, expected, values[-1]) if series.held > burst else expected


@inline
def _filter(series: Record, t: float, reading: float, burst: int) -> tuple[float, Flag]:
    times, values = remember(series, t, reading)
    gap = t - times[-2]
    predict(series, gap, keep_pace(series, gap))
    if series.seen == 2:  # either reading could be junk, and only a third can tell
        series.held, series.left_out, series.sigma = 1, 1, abs(reading / 2 - series.value / 2)
        return series.value, Flag.OK
    if series.seen <= WINDOW // 2:
        noise.guess(series.noise, times, values)

    size, fit = _weigh(series, reading)
    flag = Flag.OK
    if fit < DOUBTFUL_FIT:
        if counts.put_down_to_rounding(series, times, values):
            size, fit = _weigh(series, reading)
        elif reading == series.bank.reading:  # a repeat is never a spike
            if fit < OUTLIER_FIT:
                bank.turn(series.bank, reading, 0.0)
                size, fit = _weigh(series, reading)
        elif change_course(series, times, values, size, fit, burst):
            size, fit = _weigh(series, reading)
            flag = Flag.STEP if series.seen > 3 else Flag.OK
        elif fit < OUTLIER_FIT or series.seen == 3:  # when the noise is still only a guess
            return _hold(series, times, values, burst), Flag.OUTLIER
    _take(series, times, values, size, fit)
    return series.value, flag


@kernel
def follow(table: Records, samples: Records, burst: int) -> None:
    """Set the value, slope and sigma of each sample, and the flag of each outlier and step."""
    for sample in samples:
        series, reading = table[sample.row], sample.value
        value, flag = _filter(series, sample.t, reading, burst) if series.seen else (reading, Flag.OK)
        # Readings near the largest float can overflow the models, which then start again.
        if not (series.seen and isfinite(value) and isfinite(series.slope) and isfinite(series.sigma)):
            begin(series, sample.t, reading)
            value, flag = reading, Flag.OK
        sample.value, sample.slope, sample.sigma = value, series.slope, series.sigma
        if flag != Flag.OK:
            sample.flag = flag
