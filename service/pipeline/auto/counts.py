"""Quantised sensors. Their readings can look free of noise for long stretches, and then miss by a whole count."""

from math import hypot, inf, sqrt

from ...jit import Floats, Record, inline
from .series import miss

_SLACK = 0.33  # counts, as readings are often rounded a second time to be printed
_EXACT = 1e-6  # counts
_REST = 8  # readings; a sensor that keeps its count for longer is not on the move
_RARE_FLICKER = 1 / 128  # the weight in the noise's variance of one flicker between only two levels


@inline
def note_move(series: Record, before: float, after: float) -> None:
    """Learn the count, the range and its stops from two trusted readings in a row."""
    change = abs(after - before)
    if change == 0 or abs(change - series.count) < _EXACT * series.count:
        series.confirmed = True
    elif change < series.count or series.count == 0:
        series.count, series.confirmed = change, False
    if after <= series.lowest:
        series.lowest, series.floor = after, after if after == series.lowest else -inf
    if after >= series.highest:
        series.highest, series.ceiling = after, after if after == series.highest else inf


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
    move = abs(values[-1] - series.bank.reading)
    counted = move == 0 or (series.confirmed and move > (1 - _SLACK) * series.count)
    moving = series.age <= _REST or abs(series.slope) * series.interval * _REST > series.count / 2
    error = abs(miss(series, times, values, 0))
    if counted and moving and error < (1 + _SLACK) * series.count and _has_many_levels(series):
        series.noise.size = max(series.noise.size, error / 3)
        return True
    return False
