"""Whether a jump in a series' readings came on the sensor's schedule, or was sent because something changed."""

import math

import numpy as np

from ..jit import Floats, Record, inline, kernel
from .pace import GAPS, SLOW_BURST

_JITTERS = tuple(0.2 / 1.6**step for step in range(16))  # deviations of a gap that are tried, in periods
_SPANS = 0.72, 0.13, 0.04, 0.01  # on a schedule, the chances that a gap spans 1, 2, 3 or 4 periods
_STRAYS = 0.1  # the chance that it is of any other length, as around an outage
_BY_CHANCE = 0.65  # with no schedule, the probability density of a gap's logarithm
_PROOF = 1.0  # the log odds from which a schedule is believed
OFTEN = 110.0  # seconds; a device with shorter gaps speaks again before a change must be shown
ONE_WAKING = 30.0  # seconds between the messages that a device sends when it wakes, at most
_WAKING_JITTER = 0.1  # periods
_LEEWAY = 0.25  # seconds by which even the most punctual sensor may be early


@kernel
def last_jump(pace: Record, size: float) -> int:
    """How many arrivals ago the readings last moved by `size` or more; 0 if they never did."""
    for back in range(pace.count):
        if abs(pace.changes[back]) >= size:
            return back
    return 0


@inline
def is_quiet(pace: Record, back: int, size: float) -> bool:
    """Whether a gap lies away from jumps, whose reports may cut short the gaps on either side."""
    return bool(back + 1 < GAPS and max(abs(pace.changes[back]), abs(pace.changes[back + 1])) < size)


@kernel
def period_if_due(pace: Record, size: float, unseen: float, loosest: float) -> float:
    """The sensor's period, if it keeps a schedule and its last jump by `size` came on it or late; else 0.

    A gap may hold `unseen` periods whose messages are not in `pace`, so only beyond those does it count as late.
    A schedule is not believed if it lets a message be early by over `loosest` periods.
    """
    back = last_jump(pace, size)
    if _only_switches(pace, back, size):
        return 0.0
    of_wakings = _period_of_wakings(pace, size)
    if of_wakings:
        return of_wakings
    period, leeway = _likeliest_schedule(pace, back, size)
    if not period or leeway > loosest * period + _LEEWAY:
        return 0.0
    gaps = pace.gaps[back : pace.count]
    if abs(gaps[0] - period * max(np.rint(gaps[0] / period), 1)) <= leeway:
        return period
    # A device that reports often while it runs begins each run off its beat, and its next readings agree.
    begins_a_run = back > 0 and period < OFTEN
    return period if not begins_a_run and _was_due(gaps, period, leeway, unseen) else 0.0


@inline
def _only_switches(pace: Record, back: int, size: float) -> bool:
    """Whether nearly every earlier message took the reading up, or down again. Such gaps may be regular by nature."""
    switches = 0
    for i in range(back + 1, pace.count):
        switches += abs(pace.changes[i]) >= size and pace.changes[i] * pace.changes[i - 1] < 0
    return bool(4 * switches > 3 * (pace.count - back - 1))


@inline
def _waking(pace: Record, back: int) -> tuple[float, int]:
    """The seconds of the run of messages that ended `back` arrivals ago, and the place of the gap before it."""
    length = 0.0
    while back < pace.count and pace.gaps[back] <= ONE_WAKING:
        length, back = length + pace.gaps[back], back + 1
    return length, back


@kernel
def _period_of_wakings(pace: Record, size: float) -> float:
    """Of a sensor that sends a few readings each time it wakes, if the newest is one of those; else 0."""
    length, sleep = _waking(pace, 0)
    last_length, last_sleep = _waking(pace, sleep + 1)
    first_length, _ = _waking(pace, last_sleep + 1)
    if last_sleep >= pace.count or not is_quiet(pace, last_sleep - 1, size):
        return 0.0
    period, before = last_length + pace.gaps[sleep], first_length + pace.gaps[last_sleep]
    is_within = 0 < length <= min(2 * min(last_length, first_length), period / 4)
    return float(period) if is_within and abs(period - before) < _WAKING_JITTER * period else 0.0


@inline
def _likeliest_schedule(pace: Record, back: int, size: float) -> tuple[float, float]:
    """The period that explains the gaps best, and how early a message may then be. Zeros if chance does as well."""
    quiet = 0
    for i in range(pace.count):
        quiet += is_quiet(pace, i, size)
    best, best_period, leeway = _PROOF, 0.0, 0.0
    for tried in range(pace.count):
        if tried == back or (quiet >= 2 and not is_quiet(pace, tried, size)):
            continue
        period = float(pace.gaps[tried])
        for jitter in _JITTERS:
            odds = 0.0
            for i in range(pace.count):
                if i != tried and pace.gaps[i] >= min(SLOW_BURST, period / 10):
                    odds += _log_odds(pace.gaps[i] / period, jitter)
            if odds > best:
                deviations = 4 + 16 / pace.count  # a few gaps can agree by luck, so they earn less trust
                best, best_period, leeway = odds, period, period * min(deviations * jitter, 0.75) + _LEEWAY
    return best_period, leeway


@inline
def _log_odds(periods: float, jitter: float) -> float:
    """How much likelier a gap of so many periods is on a schedule than by chance."""
    span = int(min(max(np.rint(periods), 1), len(_SPANS)))
    miss = (periods - span) / jitter
    if abs(miss) > 5:
        return math.log(_STRAYS)
    density = _SPANS[span - 1] * math.exp(-(miss**2) / 2) / math.sqrt(2 * math.pi) * periods / jitter
    return math.log(_STRAYS + density / _BY_CHANCE)


@inline
def _was_due(gaps: Floats, period: float, leeway: float, unseen: float) -> bool:
    """Whether the first gap, which is the newest, is no shorter than the schedule asks. Only news is ever early.

    A short gap is excused if it makes up for a late message, or if it ends a period that an extra message split.
    """
    elapsed = 0.0
    for messages, gap in enumerate(gaps, 1):
        elapsed += gap
        if elapsed >= (messages + unseen) * period - leeway or (abs(elapsed - period) <= leeway < gaps[0] / 2):
            return True
        if gap >= period - leeway:
            break
    return False
