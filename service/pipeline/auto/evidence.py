"""What the readings and their times say by themselves, as numbers without a unit of value for the cell to weigh."""

from math import log, sqrt
from typing import NamedTuple

import numpy as np

from ... import ring
from ...filters.median import middle
from ...jit import Floats, Record, inline
from . import scale
from .curves import compress

WINDOW = 16
CLUES = 44
IN_LINE = 10  # the clue that a reading lies exactly on the slope of the two before

_LAGS = (1, 2, 3, 5, 8, 15)
_AVERAGED = 11  # the first clues, whose mean sizes are clues too
_MEMORY = 64
_INTERVAL_MEMORY = 128
_OUTAGE = 30.0  # intervals; a longer gap moves the mean interval no further than this one does
_LONGEST_GAP = 200.0  # intervals
_BLOCK = 256  # readings; the series' span is that of the last one or two blocks
_MATURE = 2000  # readings; the cell cannot tell an older series from one of this age
_EXACT = 1e-4  # a line that misses by this part of the change has only rounding errors

EVIDENCE = np.dtype(
    [
        ("values", ring.layout(WINDOW)),
        ("scale", scale.SCALE),
        ("seen", "i8"),
        ("repeats", "i8"),  # of the newest reading, in a row
        ("t", "f8"),
        ("gap", "f8"),  # the last one, in seconds
        ("interval", "f8"),  # the mean gap; 0 while all times tie
        ("lowest", "f8", (2,)),  # the median of three readings, in this block and the one before
        ("highest", "f8", (2,)),
        ("means", "f4", (_AVERAGED,)),
    ],
    align=True,
)


class Move(NamedTuple):
    """What the splines need to know of a sample. Times are in mean intervals."""

    reading: float
    unit: float
    gap: float
    stretch: float  # how much longer the mean interval has just become
    trend: float  # the slope of the last three readings, less any jump among them
    spread: float  # the range of the window
    rise: float  # from the reading before
    mature: bool  # the window is full
    first_change: bool  # nothing is known of the noise, so it could be junk


@inline
def begin(evidence: Record, t: float, reading: float) -> None:
    evidence.values[:] = evidence.lowest[:] = evidence.highest[:] = reading
    evidence.seen, evidence.t, evidence.scale.unit = 1, t, 1.0


@inline
def window(evidence: Record) -> Floats:
    """The last readings, oldest first. The first one stands in for those before it."""
    return ring.contents(evidence.values, evidence.seen + WINDOW)


@inline
def _keep_pace(evidence: Record, gap: float) -> float:
    """Update the mean interval, and return the factor by which it grew."""
    if evidence.interval == 0:
        evidence.interval = gap
        return 1.0
    stretch: float = 1 + (min(gap / evidence.interval, _OUTAGE) - 1) / min(evidence.seen, _INTERVAL_MEMORY)
    if evidence.interval * stretch < 1e-9:  # endless ties must not wear it down to nothing
        return 1.0
    evidence.interval *= stretch
    return stretch


@inline
def _span(evidence: Record, median: float) -> tuple[float, float]:
    lowest, highest = evidence.lowest, evidence.highest
    if evidence.seen % _BLOCK == 0:
        lowest[1], highest[1] = lowest[0], highest[0]
        lowest[0] = highest[0] = median
    elif evidence.seen == 3:  # the first reading may have been junk
        lowest[0] = lowest[1] = highest[0] = highest[1] = median
    lowest[0], highest[0] = min(lowest[0], median), max(highest[0], median)
    return min(lowest[0], lowest[1]), max(highest[0], highest[1])


@inline
def gather(evidence: Record, t: float, reading: float, clues: Floats) -> Move:
    """Take a sample, and fill in the first `CLUES` clues."""
    ring.push(evidence.values, evidence.seen, reading)
    evidence.seen += 1
    values, seen, seconds = window(evidence), evidence.seen, t - evidence.t
    stretch = _keep_pace(evidence, seconds)
    interval = evidence.interval
    gap = min(seconds / interval, _LONGEST_GAP) if interval else 1.0
    gap_before = min(evidence.gap / interval, _LONGEST_GAP) if interval else 1.0
    evidence.t, evidence.gap = t, seconds

    rise, rise_before = reading - values[-2], values[-2] - values[-3]
    slope, slope_before = rise / max(gap, 1e-3), rise_before / max(gap_before, 1e-3)
    bend, even_bend = rise - slope_before * gap, rise - rise_before
    in_line = min(abs(bend), abs(even_bend)) < _EXACT * abs(rise)
    evidence.repeats = evidence.repeats + 1 if rise == 0 else 0
    size, growth, first_change = 0.0, 0.0, rise != 0 and not evidence.scale.seen
    if rise != 0 and not in_line:  # a reading that could be foretold exactly says nothing of the noise
        least = min(abs(rise), abs(bend), abs(even_bend), abs(reading - values[-3]) or abs(rise))
        size, growth = scale.measure(evidence.scale, least, np.sign(rise))
    unit = evidence.scale.unit
    per_unit, sign = 1 / unit, np.sign(unit)

    low = high = values[0]
    equal = near = 0
    for i in range(WINDOW - 1):
        low, high = min(low, values[i]), max(high, values[i])
        equal += values[i] == reading
        near += abs(values[i] - reading) < 3.99 * abs(unit)
    lowest, highest = _span(evidence, middle(values[-3], values[-2], reading))
    span = highest - lowest + abs(unit)

    for i, lag in enumerate(_LAGS):
        clues[i] = (reading - values[-1 - lag]) * per_unit
    clues[6] = bend * per_unit
    clues[7] = even_bend * per_unit
    clues[8] = 4 * (gap - 1)
    clues[9] = 4.0 * (rise == 0)
    clues[IN_LINE] = 4.0 * in_line
    clues[11] = rise_before * per_unit
    clues[12] = (reading - middle(low, reading, high)) * per_unit
    clues[13] = (high - low) * abs(per_unit)
    clues[14] = 4 * (reading - middle(lowest, reading, highest)) / span * sign
    clues[15] = 8 * (reading - lowest / 2 - highest / 2) / span * sign
    clues[16] = span * abs(per_unit)
    clues[17] = 16 * rise / span * sign
    # How much closer the reading is to one of the last two than they are to each other, whatever the scale.
    clues[18] = abs(rise_before) / (abs(rise) + 0.01 * abs(rise_before)) if rise_before else 0.0
    clues[19] = abs(rise) / (abs(reading - values[-3]) + 0.01 * abs(rise)) if rise else 0.0
    clues[20] = abs(rise) / (abs(bend) + 0.01 * abs(rise)) if rise else 0.0
    clues[21] = evidence.repeats
    clues[22] = equal
    clues[23] = near
    clues[24] = size
    clues[25] = 8 * growth
    clues[26] = 1 / (gap + 0.01)
    clues[27] = 16 * (gap - gap_before) / (gap + gap_before + 0.01)
    clues[28] = 32 / min(seen, _MATURE)
    clues[29] = 32 / min(evidence.scale.seen + 1, _MATURE)
    clues[30] = seconds / 10
    for i in range(31):
        clues[i] = compress(clues[i])
    rate = np.float32(1 / min(seen - 1, _MEMORY))
    for i in range(_AVERAGED):
        evidence.means[i] += (abs(clues[i]) - evidence.means[i]) * rate
        clues[31 + i] = 2 * evidence.means[i]
    clues[42] = middle(-1.0, log(interval / 3) / 7, 1.0) if interval else 0.0
    clues[43] = 4 / sqrt(min(seen, _MATURE) + 15)
    trend = slope if abs(slope) < 0.499 * abs(slope_before) else middle(slope, 0.0, slope_before)
    mature = seen > WINDOW
    return Move(reading, unit, gap, stretch, trend if gap > 1e-3 else 0.0, high - low, rise, mature, first_change)
