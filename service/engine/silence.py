"""How long a quiet sensor is waited for, before its output settles and before it counts as dead."""

import math

import numpy as np

from ..jit import Ints, Record, Records, inline, kernel
from ..pipeline.stage import SAMPLE, Flag
from .pace import BURST, is_always_fast, note_arrival
from .records import Presence
from .schedule import OFTEN, ONE_WAKING, is_quiet, last_jump, period_if_due

_INTERVALS_TO_SETTLE = 5
_FIRST_SETTLE = 10.0  # seconds, while a lone sample gives no interval
_SOONEST_NEWS = 10.0  # seconds for which a device that is mostly quiet may take a reported change back
_LATEST_NEWS = 65.0  # the same if it has shown no short gaps: few devices look at their sensor less than once a minute
_LONGEST_HOLD = 118.0  # seconds, so that a reported change shows within two minutes
_BLURRED = 0.25  # periods; among all fields' messages, a looser schedule is only several timers mixed
_INTERVALS_TO_EXPIRE = 20
_SAMPLES_TO_EXPIRE = 8
_SOONEST_EXPIRY = 15 * 60.0
_LATEST_EXPIRY = 25 * 3600.0  # long enough for a daily report
_WEEK = 7 * 86400.0


@inline
def _settle_after(policy: Record, status: Record, series: Record) -> float:
    usual = _INTERVALS_TO_SETTLE * max(series.arrivals.interval, BURST) if series.samples > 1 else _FIRST_SETTLE
    settle = min(usual, status.expire_at - status.heard) if math.isnan(policy.settle) else policy.settle
    return float(max(settle, policy.min_interval))


@inline
def _expire_after(status: Record, series: Record) -> float:
    interval: float = series.arrivals.interval
    at_rest = series.raw == 0  # like a solar panel at night
    if at_rest or status.on_change or series.samples < _SAMPLES_TO_EXPIRE:
        return max(_LATEST_EXPIRY, 3 * interval)
    usual: float = max(_SOONEST_EXPIRY, _INTERVALS_TO_EXPIRE * interval, 3 * series.longest_gap)
    return min(usual, max(_LATEST_EXPIRY, 3 * interval))


@inline
def is_cached_copy(policy: Record, status: Record, series: Record, value: float, now: float) -> bool:
    """A bridge republishes a reading whenever any other field changes, so the same value again confirms nothing."""
    interval = max(series.arrivals.interval, series.news.interval)
    waited_out = policy.settle == np.inf and now > series.sampled + max(_INTERVALS_TO_SETTLE * interval, _LONGEST_HOLD)
    return bool(status.cached and series.unsettled and value == series.raw and not waited_out)


@inline
def _note_waking(status: Record, series: Record, change: float, arrival: float) -> None:
    """A device behind a cache reports its fields one by one. A change within their usual time is on its beat."""
    pace, wakings = series.arrivals, series.wakings
    since = arrival - (pace.arrival or series.arrival)
    is_usual = since <= 1.25 * min(wakings[1], wakings[2]) + status.repeat_window and not pace.changes[0]
    if since > ONE_WAKING or (change and not (is_usual and pace.count)):
        note_arrival(pace, since, arrival, change)
        wakings[0], wakings[1], wakings[2] = 0, wakings[0], wakings[1]
    else:
        wakings[0], pace.changes[0] = since, change or pace.changes[0]


@inline
def note_message(status: Record, series: Record, change: float, arrival: float, now: float) -> None:
    """Learn the pace from a sample or a cached copy, which came at `arrival`, or `now` in listening time."""
    if not series.samples or status.presence == Presence.UNKNOWN:  # a retained message may be of any age
        series.arrivals.arrival = series.news.arrival = arrival
        return
    silence = now - status.heard
    series.longest_gap = max(silence, series.longest_gap * (1 - max(silence, 0) / _WEEK))
    if not status.cached:
        note_arrival(series.arrivals, arrival - series.arrival, arrival, change)
        return
    _note_waking(status, series, change, arrival)
    if change:
        note_arrival(series.news, arrival - (series.news.arrival or series.arrival), arrival, change)


@inline
def restart_timers(policy: Record, status: Record, series: Record, now: float, is_sample: bool) -> None:
    """A cached copy is a sign of life, but does not put off settling."""
    status.heard = now
    status.expire_at = now + (_expire_after(status, series) if math.isnan(policy.expire) else policy.expire)
    if is_sample:
        series.sampled = now
    status.settle_at = series.sampled + _settle_after(policy, status, series)


@inline
def _speaks_often(pace: Record, back: int, size: float) -> bool:
    """Whether it did before the jump that lies `back` arrivals ago, even with nothing to report."""
    frequent = 0
    for i in range(back + 1, pace.count):
        frequent += is_quiet(pace, i, size) and pace.gaps[i] < OFTEN
    return bool(4 * frequent >= pace.count - back)


@kernel
def is_last_word(pace: Record, size: float, on_change: bool) -> bool:
    """Whether the newest reading, a jump by `size`, is a report of change that nothing need follow soon."""
    if not pace.count or is_always_fast(pace) or last_jump(pace, size):
        return False
    period, gap = period_if_due(pace, size, 0.0, 1.0), float(pace.gaps[0])
    if on_change:  # such a device is never merely late
        return gap > 1.5 * period
    return not period and (gap >= OFTEN or not _speaks_often(pace, 0, size))


@kernel
def _time_to_take_back(pace: Record, size: float) -> float:
    """How long to wait after the last sample, when a jump by `size` came off any schedule."""
    back = last_jump(pace, size)
    waited, shortest = 0.0, np.inf
    for i in range(pace.count):
        if i < back:
            waited += pace.gaps[i]
        elif i > back:
            shortest = min(shortest, pace.gaps[i])
    if _speaks_often(pace, back, size):  # so wait for its next word
        wait = min(_INTERVALS_TO_SETTLE * pace.interval, _LONGEST_HOLD - waited)
    else:
        wait = min(max(2 * shortest, _SOONEST_NEWS), _LATEST_NEWS) - waited
    return float(max(wait, _INTERVALS_TO_SETTLE * BURST))


@inline
def held_by(policy: Record, samples: int, pace: Record, output: Record) -> float:
    """How far the output stayed from a reading that the filters held back, with or without a flag; else 0.

    A second reading cannot be judged yet, and counts if it leaps from or to about 0. A slow sensor's later ones count
    if they were averaged away, as the switches of a load would be by a filter that takes them for noise.
    """
    distance: float = abs(output.unfiltered - output.value)
    is_slow = _INTERVALS_TO_SETTLE * pace.interval > _LONGEST_HOLD and not policy.is_rate
    share = 0.9 if samples == 2 else 0.1 if is_slow else np.inf
    is_far = distance > share * max(abs(output.unfiltered), abs(output.value))
    return distance if output.flag == Flag.OUTLIER or is_far else 0.0


@kernel
def time_held_readings(
    policies: Records, statuses: Records, all_series: Records, rows: Ints, outputs: Records
) -> float:
    """Set the settle timer anew where the filters held a series' newest reading back. Returns the earliest deadline.

    On schedule such a reading is likely a spike, and the next one will tell. Off it, the device is reporting a change.
    """
    policy, earliest = policies[0], np.inf
    for output in outputs:
        series = all_series[output.row]
        pace = series.news if statuses[output.row].cached else series.arrivals  # which later copies leave alone
        series.held_by = held_by(policy, series.samples, pace, output)
    if not math.isnan(policy.settle) or policy.never_falls:
        return earliest
    for row in rows:
        if row < 0:
            continue
        status, series = statuses[row], all_series[row]
        # Finding a schedule takes some microseconds, and a fast sensor's usual timer is short already.
        if series.held_by and status.settle_at < np.inf and not is_always_fast(series.arrivals):
            size = series.held_by / policy.gain / 2
            if status.cached:
                # The schedule may show among all messages, where other fields' reports blur it, or only among those
                # with news, where it lacks every heartbeat that repeated the reading.
                pace = series.news
                period = max(
                    period_if_due(series.arrivals, size, 1.0, _BLURRED), period_if_due(pace, size, np.inf, 1.0)
                )
            else:
                pace, period = series.arrivals, period_if_due(series.arrivals, size, 0.0, 1.0)
            wait = _INTERVALS_TO_SETTLE * period if period else _time_to_take_back(pace, size)
            status.settle_at = min(series.sampled + max(wait, policy.min_interval), status.expire_at)
            earliest = min(earliest, status.settle_at)
    return earliest


def last_readings(all_series: Records, clocks: Records, rows: Ints) -> Records:
    """The samples that these series settle on: the newest by their own time, since the last may have come late."""
    samples, series, clocks = np.zeros(len(rows), SAMPLE), all_series[rows], clocks[rows]
    samples["row"], samples["flag"], samples["tag"] = rows, Flag.SETTLED, series["qos"]
    samples["ts"] = np.where(clocks["late"], clocks["newest"], series["ts"])
    raw = np.where(clocks["late"], clocks["newest_raw"], series["raw"])
    samples["raw"] = samples["unfiltered"] = samples["value"] = raw
    samples["sigma"] = samples["trail"] = np.nan
    return samples


@kernel
def find_due(statuses: Records, now: float, idle: float) -> tuple[Ints, float]:
    """The rows with a timer that has run out, and the earliest deadline of the others."""
    rows, count, earliest = np.empty(len(statuses), np.int64), 0, np.inf
    for row in range(len(statuses)):
        status = statuses[row]
        if status.serial:
            deadline = min(status.settle_at, status.expire_at, status.close_at, status.heard + idle)
            if deadline <= now:
                rows[count] = row
                count += 1
            else:
                earliest = min(earliest, deadline)
    return rows[:count], earliest
