"""Fewer points that draw the same picture: the spikes, the steps, the extremes and the edges of gaps stay."""

import numpy as np

from ..jit import Ints, Records, inline, kernel
from ..pipeline.stage import Flag
from .records import POINT

THINNED = 0x80  # a bit in a point's flag: some points just before it were dropped
FEWEST = 6  # points to which a run can be thinned: its two ends and four extremes
_PER_BUCKET = 5  # points that a stretch of time keeps, as a rule


@inline
def _telling(points: Records, start: int, end: int) -> tuple[int, int, int, int, int]:
    """The lowest and highest reading, among the outliers if there are any; likewise output; and the largest step."""
    low = high = least = most = start
    step, largest, has_outlier = -1, -1.0, False
    for i in range(start, end):
        point, flag = points[i], points[i].flag & (THINNED - 1)
        if flag == Flag.OUTLIER and not has_outlier:
            low, high, has_outlier = i, i, True
        if flag == Flag.OUTLIER or not has_outlier:
            low = i if point.raw < points[low].raw else low
            high = i if point.raw > points[high].raw else high
        least = i if point.value < points[least].value else least
        most = i if point.value > points[most].value else most
        if flag == Flag.STEP:
            jump = abs(point.value - points[max(i - 1, start)].value)
            if jump > largest:
                step, largest = i, jump
    return low, high, least, most, step


@kernel
def thin(points: Records, wanted: int) -> int:
    """Thin one series' points in place, evenly in time, to about as many as are wanted. Returns how many are left."""
    count = len(points)
    if count <= max(wanted, FEWEST):
        return count
    # Time is measured along the points, and each adds a little, so clocks that stand still or turn back do no harm.
    span = 0.0
    for i in range(1, count):
        span += abs(points[i].ts - points[i - 1].ts)
    least_gap = span / count / 100 or 1.0
    width = (span + count * least_gap) / max(wanted // _PER_BUCKET, 1)
    start, kept, after_gap, dropped = 0, 0, True, False
    while start < count:
        end, passed, gap = start + 1, 0.0, np.inf
        while end < count:
            gap = abs(points[end].ts - points[end - 1].ts) + least_gap
            passed += gap
            if passed >= width:
                break
            end += 1
        before_gap = end == count or gap >= width
        low, high, least, most, step = _telling(points, start, end)
        for i in range(start, end):
            is_edge = (after_gap and i == start) or (before_gap and i == end - 1)
            if is_edge or i in (low, high, least, most, step, step - 1):
                points[kept] = points[i]
                points[kept].flag |= THINNED * dropped
                kept, dropped = kept + 1, False
            else:
                dropped = True
        start, after_gap = end, before_gap
    return kept


@kernel
def pair_up(older: Ints, starts: Ints, newer: Ints, later_starts: Ints) -> tuple[Ints, Ints]:
    """Merge two blocks' rising serials. Also returns where each series' points start and end, in each block."""
    serials, runs = np.empty(len(older) + len(newer), np.int64), np.empty((len(older) + len(newer), 4), np.int64)
    i = j = count = 0
    while i < len(older) or j < len(newer):
        serial = serials[count] = older[i] if j == len(newer) or (i < len(older) and older[i] < newer[j]) else newer[j]
        runs[count, 0], runs[count, 2] = starts[i], later_starts[j]
        i += i < len(older) and older[i] == serial
        j += j < len(newer) and newer[j] == serial
        runs[count, 1], runs[count, 3] = starts[i], later_starts[j]
        count += 1
    return serials[:count].copy(), runs[:count]


@kernel
def join(older: Records, newer: Records, runs: Ints, wanted: int, age: float, out: Records, starts: Ints) -> None:
    """Put each series' two runs of points together and thin them. `runs` has their starts and ends in its columns."""
    at = 0
    for series in range(len(runs)):
        start, end, later_start, later_end = runs[series]
        newest = newer[later_end - 1].ts if later_end > later_start else older[end - 1].ts
        while start < end and older[start].ts < newest - age:
            start += 1
        first = starts[series] = at
        for i in range(start, end):
            out[at] = older[i]
            at += 1
        for i in range(later_start, later_end):
            out[at] = newer[i]
            at += 1
        at = first + thin(out[first:at], wanted)
    starts[len(runs)] = at


def joined(runs: list[Records]) -> Records:
    """A copy of these points, end to end. np.concatenate is slow on records."""
    return np.frombuffer(bytearray().join(run.tobytes() for run in runs), POINT)


def fair_share(counts: Ints, total: int) -> int:
    """The most points that each series may keep, if all together may keep `total`. A slow one needs less."""
    counts = np.sort(counts)
    shares = (total - np.cumsum(counts) + counts) // np.arange(len(counts), 0, -1)
    return int(shares.max())
