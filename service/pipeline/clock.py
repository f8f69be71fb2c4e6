"""Turns the times that samples come with into a time that filters can rely on."""

import numpy as np

from ..jit import Record, inline

CLOCK = np.dtype(
    [
        ("gaps", "i8"),  # how many have been measured
        ("started", "?"),
        ("stamped", "?"),
        ("t", "f8"),
        ("shift", "f8"),  # t - ts, which changes only when the clock jumps
        ("newest", "f8"),
        ("newest_raw", "f8"),
        ("late", "?"),  # the last sample was older than the newest
        ("interval", "f8"),  # the typical gap
    ],
    align=True,
)

_FIRST_INTERVAL = 1e-3  # between unstamped samples that arrive together before any gap is known
_BUNCHED = 4  # arrivals this many times closer than usual were queued, not measured, that close together
_LATE = 4  # a sample at most this many intervals old is late; an older one means that a clock has moved
_MEMORY = 16


@inline
def _learn(clock: Record, gap: float) -> None:
    """Move the typical interval towards `gap`, by a bounded factor so that one outage barely counts."""
    if gap > 0:
        clock.gaps += 1
        if clock.gaps == 1:
            clock.interval = gap
        else:
            contrast = (gap - clock.interval) / (gap + clock.interval)
            clock.interval *= 1 + 2 * contrast / min(clock.gaps + 1, _MEMORY)


@inline
def _usual_gap(clock: Record) -> float:
    return clock.interval if clock.gaps else _FIRST_INTERVAL


@inline
def _follow(clock: Record, ts: float, stamped: bool) -> None:
    gap, was_late, clock.late = ts - clock.newest, clock.late, False
    if stamped != clock.stamped:
        true_gap = False
    elif not stamped:
        true_gap = gap > 0 and gap * _BUNCHED >= clock.interval
        _learn(clock, gap)
    elif gap >= 0:
        true_gap = True
        _learn(clock, gap)
    elif -gap <= _LATE * clock.interval and not was_late:
        clock.late = True  # it joins the newest sample, and the clock stands
        return
    else:
        true_gap = False
    if true_gap:
        clock.t = max(clock.t, ts + clock.shift)
    else:
        clock.t += _usual_gap(clock)
        clock.shift = clock.t - ts
    clock.newest = ts


@inline
def keep_time(clock: Record, ts: float, raw: float, stamped: bool) -> float:
    """Note a sample's time, and return the time to filter it by."""
    if clock.started:
        _follow(clock, ts, stamped)
    else:
        clock.started, clock.newest, clock.shift = True, ts, -ts
    clock.stamped = stamped
    if not clock.late:
        clock.newest_raw = raw
    return float(clock.t)
