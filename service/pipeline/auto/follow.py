"""The path of one sample through `auto`: predict it, weigh it, and then take it or hold it back."""

from math import isfinite

from ...filters.median import middle
from ...jit import Floats, Record, Records, inline, kernel
from ...spline.solver import newest
from ..stage import Flag
from . import bank, counts, noise, swing, ties
from .changes import change_course, is_far, is_new_event
from .series import WINDOW, begin, expected, in_intervals, keep_pace, miss, predict, remember, trusted_range

_DOUBTFUL_FIT = 0.03  # a miss of about 2.7 deviations
_DOUBT_MEMORY = 8  # readings
_SOME_DOUBT = 0.15  # more than one outlier causes
_MUCH_DOUBT = 0.3  # more than spikes alone are likely to cause
_FEWEST_TO_REVIEW = 7  # so that two spikes cannot reach the median


@inline
def _weigh(series: Record, reading: float) -> tuple[float, float]:
    """The noise's deviation, and how well the models expected the reading."""
    size = noise.deviation(series.noise, reading, series.bank.reading, series.count)
    return size, bank.weigh(series.bank, reading, size)


@inline
def _take(series: Record, times: Floats, values: Floats, size: float, fit: float) -> None:
    previous, reading = series.bank.reading, values[-1]
    bank.take(series.bank, reading, fit)
    blended = bank.blend(series.bank, size)
    series.sigma = size * bank.error(series.bank, blended)
    bank.renew(series.bank, blended, series.seen)
    value, interval = reading + newest(blended), series.interval
    slope = blended.slope / interval if interval else 0.0
    if series.age > 1:
        counts.note_move(series, previous, reading)
    if series.age > 2:  # the last three readings lie on this side of any step
        if series.held:
            counts.note_spike(series, abs(values[-2] - reading))
        gap = in_intervals(series, times[-1] - series.t)
        if gap > 0:
            swing.learn(series.swing, value / 2 + series.value / 2, (slope - series.slope) * interval / gap, gap, size)
    if reading == previous:  # a sensor that has come to rest must not be overshot
        low, high = trusted_range(series, values)
        value = middle(low, value, high)
    series.t, series.value, series.slope, series.held = times[-1], value, slope, 0


@inline
def _hold(series: Record, times: Floats, values: Floats, burst: int) -> float:
    """Leave the newest reading out, and return what to publish instead."""
    series.held = 1 if is_new_event(series, times, values) else series.held + 1
    series.spikes += 1
    series.left_out |= 1
    if len(values) >= _FEWEST_TO_REVIEW and series.doubt > _MUCH_DOUBT:
        noise.review(series.noise, values)
    # Do not run past a reading that may be the end of a ramp, or away from growing misses that may be a turn.
    onward = expected(series, times, values)
    checked = middle(series.value, onward, values[-1])
    ending = series.held == 1 and checked == values[-1]
    turning = series.held > burst and miss(series, times, values, 0) / miss(series, times, values, 1) > 1
    return checked if ending or turning else onward


@inline
def _judge(series: Record, times: Floats, values: Floats, burst: int) -> tuple[float, Flag]:
    """Take the newest reading or hold it back, and return what to publish."""
    reading = values[-1]
    size, fit = _weigh(series, reading)
    flag = Flag.OK
    if fit < _DOUBTFUL_FIT:
        far = is_far(series, times, values, size)
        if counts.put_down_to_rounding(series, times, values):
            size, fit = _weigh(series, reading)
        elif reading == series.bank.reading:  # a repeat is never a spike
            if far:
                bank.turn(series.bank, reading, 0.0)
                size, fit = _weigh(series, reading)
        elif change_course(series, times, values, size, far, burst):
            size, fit = _weigh(series, reading)
            flag = Flag.STEP if series.seen > 3 else Flag.OK
        elif far or series.seen == 3:  # when the noise is still only a guess
            return _hold(series, times, values, burst), Flag.OUTLIER
    _take(series, times, values, size, fit)
    return series.value, flag


@inline
def _filter(series: Record, t: float, reading: float, burst: int) -> tuple[float, Flag]:
    t = ties.place(series.ties, t, reading, series.value, series.noise.size)
    times, values = remember(series, t, reading)
    gap = times[-1] - times[-2]
    predict(series, gap, keep_pace(series, gap))
    if series.seen == 2:  # either reading could be junk, and only a third can tell
        series.held, series.left_out, series.sigma = 1, 1, abs(reading / 2 - series.value / 2)
        return series.value, Flag.OK
    if series.seen <= WINDOW // 2:
        noise.guess(series.noise, times, values)
    value, flag = _judge(series, times, values, burst)
    series.doubt += ((flag == Flag.OUTLIER) - series.doubt) / _DOUBT_MEMORY
    trusted = not series.left_out & 0b111
    if series.age > 2 and (trusted or series.doubt > _SOME_DOUBT):
        size = noise.deviation(series.noise, reading, series.bank.reading, series.count)
        noise.measure(series.noise, times, values, size, series.count, trusted)
    return middle(series.floor, value, series.ceiling), flag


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
