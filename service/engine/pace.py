"""The pace at which a series' messages arrive."""

import numpy as np

from ..filters.median import nth_smallest
from ..jit import Floats, Record, inline

GAPS = 16

PACE = np.dtype(
    [
        ("gaps", "f4", (GAPS,)),  # seconds between arrivals, newest first
        ("changes", "f4", (GAPS,)),  # by how much the reading moved over each gap
        ("count", "i8"),  # how many gaps are known
        ("arrival", "f8"),  # the end of the newest gap
        ("interval", "f8"),  # a short gap: the long pauses of a sensor that reports on change are no guide
        ("backlog", "f8"),  # how many messages the newest gap may have left in a queue
    ],
    align=True,
)

BURST = 0.2  # seconds; closer arrivals say more about queues than about the sensor
SLOW_BURST = 2.0  # seconds; the same for a sensor that is usually ten times slower


@inline
def note_arrival(pace: Record, gap: float, arrival: float, change: float) -> None:
    """Learn from a message that came `gap` seconds after the one before. A burst counts as one arrival."""
    queued = pace.backlog >= 1 and gap < min(SLOW_BURST, pace.interval / 4)
    if queued or abs(arrival - pace.arrival) < BURST:
        pace.backlog -= 1
        if abs(change) > abs(pace.changes[0]):
            pace.changes[0] = change
        return
    for back in range(GAPS - 1, 0, -1):
        pace.gaps[back], pace.changes[back] = pace.gaps[back - 1], pace.changes[back - 1]
    pace.gaps[0], pace.changes[0] = max(gap, BURST), change
    pace.count, pace.arrival = min(pace.count + 1, GAPS), arrival
    pace.interval = _interval(pace.gaps[: pace.count])
    pace.backlog = gap / pace.interval if gap > 2.5 * pace.interval else 0


@inline
def is_always_fast(pace: Record) -> bool:
    return bool(pace.count > 0 and pace.gaps.max() < SLOW_BURST)


@inline
def _interval(gaps: Floats) -> float:
    """The third shortest of the last eight gaps, unless that is only a burst among far longer ones."""
    recent = gaps[: GAPS // 2]
    short = nth_smallest(recent, (len(recent) - 1) * 3 // 8)
    far_longer = 0
    for gap in gaps:
        far_longer += gap > 10 * short
    return nth_smallest(gaps, len(gaps) // 2) if short < SLOW_BURST and 2 * far_longer > len(gaps) else short
