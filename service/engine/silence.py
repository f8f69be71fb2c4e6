"""How long a quiet sensor is waited for, before its output settles and before it counts as dead."""

import math

import numpy as np

from ..filters.median import nth_smallest
from ..jit import Ints, Record, Records, inline, kernel
from .records import RECENT_GAPS, Presence

_BURST = 0.2  # seconds; closer arrivals say more about queues than about the sensor
_INTERVALS_TO_SETTLE = 5
_FIRST_SETTLE = 10.0  # seconds, while a lone sample gives no interval
_INTERVALS_TO_EXPIRE = 20
_SOONEST_EXPIRY = 15 * 60.0
_LATEST_EXPIRY = 25 * 3600.0  # long enough for a daily report
_WEEK = 7 * 86400.0


@inline
def _short_gap(series: Record) -> float:
    """The third shortest of eight recent gaps: a sensor that reports on change has long pauses, which are no guide."""
    count = min(series.gaps_seen, RECENT_GAPS)
    return nth_smallest(series.gaps[:count], (count - 1) * 3 // RECENT_GAPS)


@inline
def _learn_pace(series: Record, gap: float, now: float) -> None:
    if now - series.paced_at >= _BURST:
        series.gaps[series.gaps_seen % RECENT_GAPS] = gap
        series.gaps_seen += 1
        series.paced_at, series.pace = now, _short_gap(series)
        series.longest_gap = max(gap, series.longest_gap * (1 - gap / _WEEK))


@inline
def _settle_after(series: Record) -> float:
    return _INTERVALS_TO_SETTLE * max(series.pace, _BURST) if series.samples > 1 else _FIRST_SETTLE


@inline
def _expire_after(watch: Record, series: Record) -> float:
    at_rest = series.raw == 0  # like a solar panel at night
    if at_rest or watch.on_change or series.samples < RECENT_GAPS:
        return max(_LATEST_EXPIRY, 3 * series.pace)
    usual = max(_SOONEST_EXPIRY, _INTERVALS_TO_EXPIRE * series.pace, 3 * series.longest_gap)
    return min(usual, max(_LATEST_EXPIRY, 3 * series.pace))


@inline
def restart_timers(policy: Record, watch: Record, series: Record, now: float) -> None:
    """Note a sample, which `series` already holds."""
    if series.samples > 1 and watch.presence != Presence.UNKNOWN:
        _learn_pace(series, now - watch.heard, now)
    else:
        series.paced_at = now
    expire = _expire_after(watch, series) if math.isnan(policy.expire) else policy.expire
    settle = min(_settle_after(series), expire) if math.isnan(policy.settle) else policy.settle
    watch.heard, watch.settle_at, watch.expire_at = now, now + max(settle, policy.min_interval), now + expire


@kernel
def find_due(watches: Records, now: float, idle: float) -> tuple[Ints, float]:
    """The rows with a timer that has run out, and the earliest deadline of the others."""
    rows, count, earliest = np.empty(len(watches), np.int64), 0, np.inf
    for row in range(len(watches)):
        watch = watches[row]
        if watch.serial:
            deadline = min(watch.settle_at, watch.expire_at, watch.heard + idle)
            if deadline <= now:
                rows[count] = row
                count += 1
            else:
                earliest = min(earliest, deadline)
    return rows[:count], earliest
