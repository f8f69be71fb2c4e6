"""Quantised sensors. Their readings can look free of noise for long stretches, and then miss by a whole count."""

from math import hypot, sqrt

from ...jit import Floats, Record, inline
from .series import WINDOW

_SLACK = 0.3  # counts, as readings are often rounded a second time to be printed
_RARE_FLICKER = 1 / 128  # the weight in the noise's variance of one flicker between only two levels


@inline
def note_move(series: Record, before: float, after: float) -> None:
    """Learn the count and the range from two trusted readings in a row."""
    change = abs(after - before)
    if change > 0 and (change < series.count or series.count == 0):
        series.count = change
    series.lowest, series.highest = min(series.lowest, after), max(series.highest, after)


@inline
def _has_many_levels(series: Record) -> bool:
    """A series with only two levels may be a switch, whose every change is one count and must stay sharp."""
    return bool(series.highest - series.lowest > 1.5 * series.count)


@inline
def note_spike(series: Record, height: float) -> None:
    """A spike of one count is flicker, which shows that the noise is at least that of rounding."""
    if abs(height - series.count) < _SLACK * series.count:
        if _has_many_levels(series):
            series.noise.size = max(series.noise.size, series.count / sqrt(12))
        else:
            series.noise.size = hypot(series.noise.size, height * sqrt(_RARE_FLICKER))


@inline
def put_down_to_rounding(series: Record, times: Floats, values: Floats) -> bool:
    """A sensor on the move misses by up to a count. If this is such a miss, raise the noise to cover it."""
    miss = abs(values[-1] - series.value - series.slope * (times[-1] - series.t))
    moving = series.age <= WINDOW or abs(series.slope) * series.interval * WINDOW > series.count / 2
    if moving and miss < (1 + _SLACK) * series.count and _has_many_levels(series):
        series.noise.size = max(series.noise.size, miss / 3)
        return True
    return False
