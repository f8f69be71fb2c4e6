"""Decides which readings become samples, and at what time."""

import math

import numpy as np
from numpy.typing import NDArray

from ..jit import Floats, Ints, Record, Records, inline, kernel
from ..payloads.readings import BACK, OFFLINE
from .records import CHANGED, ROW_BITS, ROW_MASK, Presence, Tally
from .silence import is_cached_copy, note_message, restart_timers

_WILD = 3600.0  # seconds by which a lone stamp may stray before it is disbelieved
_SHORTEST_PROOF = 0.5  # seconds between two arrivals that can show how fast a clock runs


def columns_for(admitted: Floats) -> tuple[Records, ...]:
    """The arguments of `Pipeline.feed`, with a place for each reading, for `take_in` to complete."""
    count = len(admitted)
    return np.empty(count, np.int64), np.empty(count), admitted, np.empty(count, np.int64), np.empty(count, bool)


@inline
def _is_echo(status: Record, series: Record, value: float, stamp: float, trusted: bool, arrival: float) -> bool:
    """The same reading again: a publisher's resend, a radio's repeat, or a burst from a bridge's cache."""
    window = status.repeat_window
    if not series.samples or value != series.raw or abs(stamp - series.stamp) > window:
        return False
    if not window:  # two true readings often share a whole second, but hardly a fraction of one
        return bool(trusted and stamp == series.stamp and stamp % 1)
    return bool((trusted and not math.isnan(series.stamp)) or abs(arrival - series.arrival) <= window)


@inline
def _is_uptime(series: Record, stamp: float, arrival: float) -> bool:
    """From day 11 to day 47 an uptime in milliseconds has the size of an epoch time, but runs 1,000 times too fast."""
    advance, waited = stamp - series.stamp, arrival - series.arrival
    if series.was_uptime:
        return bool(30 * waited <= advance < 1000 * (waited + _WILD))
    recorded = stamp % 60 == 0  # and perhaps replayed at that very speed
    return bool(waited >= _SHORTEST_PROOF and abs(advance / 1000 - waited) < waited / 20 and not recorded)


@inline
def _is_wild(series: Record, stamp: float, arrival: float) -> bool:
    """A stamp far in the future, or far in the past of a clock that was right. A second one means it really moved."""
    was_right = abs(series.ts - series.arrival) < _WILD
    strays = stamp > max(arrival, series.ts) + _WILD or (was_right and stamp < series.ts - _WILD)
    wild = strays and series.samples > 0 and not series.was_wild
    series.was_wild = strays
    return bool(wild)


@inline
def _is_old_news(status: Record, series: Record, value: float, stamp: float) -> bool:
    """A retained message counts once: to seed a series, or to tell of a change that was missed."""
    is_known = value == series.raw or (series.had_retained and value == series.retained) or math.isnan(value)
    series.retained, series.had_retained = value, True
    if status.presence == Presence.UNKNOWN and (not series.samples or stamp > series.stamp):
        return False
    return bool(is_known or stamp <= series.stamp)


@inline
def _word(stamp: float) -> tuple[int, int, int]:
    """The three bytes of `Source.stamp_for`."""
    return int(stamp) & 0xFF, int(stamp) >> 8 & 0xFF, int(stamp) >> 16


@kernel
def take_in(
    group: int,
    policies: Records,
    state: tuple[Records, Records, NDArray[np.uint8]],
    readings: Records,
    messages: tuple[Floats, NDArray[np.uint8], NDArray[np.uint8]],
    disconnected_seconds: float,
    samples: tuple[Records, ...],
    changes: Ints,
    tally: Ints,
) -> tuple[int, float]:
    """Make samples of this group's readings, and fill `changes` with `(row, presence)` where a series comes or goes.

    Each sample is tagged with its QoS. Any other reading becomes missing, and one of another group gets the row -1.
    Returns how many changes there are, and the earliest deadline that was set.
    """
    policy, (statuses, all_series, marks) = policies[0], state
    arrivals, qos, retained = messages
    rows, times, raws, tags, stamps = samples
    taken, changed, earliest = 0, 0, np.inf
    for i, reading in enumerate(readings):
        value, raws[i], rows[i] = raws[i], np.nan, -1
        if reading.series >> ROW_BITS != group:
            continue
        row = rows[i] = reading.series & ROW_MASK
        message, stamp = reading.message, reading.stamp
        status, series, arrival = statuses[row], all_series[row], arrivals[message]
        presence, now = status.presence, arrival - disconnected_seconds
        marks[row] |= CHANGED
        if not status.heard:
            status.heard = now
        if reading.value == OFFLINE:
            will, speaker, everyone = _word(stamp)
            status.absent |= speaker
            if status.absent & everyone == everyone:
                if status.wills or presence == Presence.ONLINE:
                    status.wills |= will
                presence = Presence.OFFLINE.value
        elif reading.value == BACK:
            will, speaker, _ = _word(stamp)
            status.absent &= ~speaker
            if status.wills == will:
                presence = Presence.ONLINE.value
                restart_timers(policy, status, series, now, False)
                earliest = min(earliest, status.settle_at, status.expire_at)
            status.wills &= ~will
        elif retained[message] and _is_old_news(status, series, value, stamp):
            tally[Tally.RETAINED.value] += 1
        elif math.isnan(value):
            tally[Tally.MISSING.value] += 1
            series.missing = min(series.missing + 1, policy.missing)
            if series.missing == policy.missing:
                presence = Presence.OFFLINE.value
        elif _is_echo(status, series, value, stamp, reading.trusted, arrival):
            tally[Tally.REPEATS.value] += 1
        elif is_cached_copy(policy, status, series, value, now):
            tally[Tally.REPEATS.value] += 1
            note_message(status, series, 0.0, arrival, now)
            restart_timers(policy, status, series, now, False)
            earliest = min(earliest, status.settle_at, status.expire_at)
            series.missing, presence = 0, presence if retained[message] else Presence.ONLINE.value
        else:
            stamped = reading.trusted and not (policy.sized_clock and _is_uptime(series, stamp, arrival))
            ts, series.was_uptime = stamp if stamped else arrival, not stamped
            if stamped and _is_wild(series, stamp, arrival):
                tally[Tally.WILD_STAMPS.value] += 1
                ts = series.ts + arrival - series.arrival
            note_message(status, series, value - series.raw, arrival, now)
            series.unsettled = series.samples > 0 and value != series.raw
            series.missed = series.unsettled and retained[message]
            series.ts, series.raw, series.stamp, series.arrival = ts, value, stamp, arrival
            series.samples, series.missing = series.samples + 1, 0
            series.qos = min(qos[message], 1) if policy.qos < 0 else policy.qos
            restart_timers(policy, status, series, now, True)
            earliest = min(earliest, status.settle_at, status.expire_at)
            if not retained[message]:
                presence = Presence.ONLINE.value
            times[i], raws[i], tags[i], stamps[i] = ts, value, series.qos, stamped
            taken += 1
        if presence != status.presence:
            status.presence = changes[changed, 1] = presence
            changes[changed, 0] = row
            changed += 1
            if presence == Presence.OFFLINE:
                status.settle_at = status.expire_at = np.inf
            else:
                status.wills = 0
    tally[Tally.SAMPLES.value] += taken
    return changed, earliest
