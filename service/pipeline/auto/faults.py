"""The memory of readings that were held back. The training runs these functions, so they hold only expressions."""

from math import copysign
from typing import NamedTuple

from ...jit import inline
from .evidence import Move

CLUES = 9
DOUBTS = 8

_LONGEST_HOLD = 15
# Limits are not round, or rounded readings would fall exactly on them, and a change of unit could tip them over.
_ALIKE = 0.099  # of the distance from the expected value
_LOOSELY_ALIKE = 0.249
_HALF = 0.499
_MOST_CREDIT = 8.0
_MEMORY = 64
_COLD = 0.25  # the heat of a lone spike some 90 readings later
_JUMP = 5.99  # units
_BEYOND_NOISE = 11.99  # usual misses
_BRIEF = 12  # readings; a jump that is undone sooner may have been a run of faults


class Faults(NamedTuple):
    run: float  # how many readings in a row have been held back
    share: float  # the part of the recent readings that were
    suspect: float  # the reading that keeps being held back, such as a device's error code
    credit: float  # rises when it comes again, and falls when another does
    heat: float  # the same, fading with time
    jump: float  # the last one that was followed, until it has lasted or been undone
    age: float  # readings since then
    undone: float  # how many jumps in a row have been
    height: float  # of the last of those, until they are forgotten


@inline
def _is_back(faults: Faults, miss: float) -> bool:
    return abs(miss + faults.jump) < _LOOSELY_ALIKE * abs(faults.jump)


@inline
def _is_suspect(faults: Faults, reading: float, miss: float) -> bool:
    return faults.credit > 0 and abs(reading - faults.suspect) < _ALIKE * abs(miss)


@inline
def _bears_out(faults: Faults, miss: float, rise: float) -> bool:
    """Whether the reading before was held back, and this one is like it."""
    return faults.run > 0 and abs(rise) < _LOOSELY_ALIKE * abs(miss)


@inline
def verdict(faults: Faults, move: Move, miss: float, usual_miss: float, hold: bool, leap: bool) -> tuple[bool, bool]:
    """Whether a reading is held back, and whether the series leaps to it: what the judge says, within bounds.

    A reading that undoes a jump at once is never held, since the jump was likely the fault. If that was far beyond
    the noise, the series leaps back, so that no trace of it stays. A young series has shown the judge too little to
    doubt two like readings.
    """
    undoes = _is_back(faults, miss) and faults.age < _BRIEF / 2
    outvoted = not move.mature and _bears_out(faults, miss, move.rise)
    held = hold and faults.run < _LONGEST_HOLD and not undoes and not outvoted
    forced = outvoted or (move.mature and undoes and abs(miss) > _BEYOND_NOISE * usual_miss)
    return held, not held and (leap or forced)


@inline
def describe(faults: Faults, reading: float, miss: float) -> tuple[float, ...]:
    """The clues, before they are compressed. `miss` is how far the reading lies from the expected value."""
    known, apart = faults.credit > 0 and miss != 0, abs(reading - faults.suspect)
    again, jumped = _is_suspect(faults, reading, miss), faults.jump != 0
    return (
        4 * faults.run,
        32 * faults.share,
        abs(miss) / (apart + 1e-3 * abs(miss)) if known else 0.0,
        faults.credit if again else 0.0,
        2 * faults.heat if again else 0.0,
        faults.credit,
        16 / (1 + faults.age) if jumped else 0.0,
        16.0 if _is_back(faults, miss) else 0.0,
        4 * faults.undone,
    )


@inline
def doubts(faults: Faults, miss: float, last_miss: float, rise: float, slope: float, unit: float) -> tuple[float, ...]:
    """More clues, for the judge alone. They are the same for a miss upwards as for one downwards."""
    size, unit, outwards = abs(miss), abs(unit), 1 / copysign(unit, miss)
    apart = min(abs(rise), abs(miss - last_miss))  # from the reading before, on the level or along the slope
    return (
        size / unit,
        last_miss * outwards,
        8 * slope * outwards,
        apart / unit,
        size / (apart + 0.01 * size),
        16.0 if faults.run > 0 and apart < min(_HALF * size, 3.99 * unit) else 0.0,
        faults.height / unit,
        16 * faults.height / (faults.height + size),
    )


@inline
def noted(faults: Faults, reading: float, miss: float, rise: float, unit: float, held: bool, leapt: bool) -> Faults:
    again = _is_suspect(faults, reading, miss)
    replaced = held and not again and faults.credit <= 1
    earned = 0.25 if _bears_out(faults, miss, rise) else 0.5 if faults.credit <= 1 and faults.heat < _COLD else 2.0
    if_held = min(faults.credit + earned, _MOST_CREDIT) if again else max(faults.credit - 0.25, 1.0)
    credit = if_held if held else 0.0 if again else faults.credit
    heat = 1.0 if replaced else faults.heat * (1 - 1 / _MEMORY) + (earned / 2 if held and again else 0.0)

    back = not held and _is_back(faults, miss)
    least = min(_JUMP * abs(unit), _HALF * faults.height) if faults.height > 0 else _JUMP * abs(unit)
    moves = not (held or back) and (leapt or abs(miss) > least)
    same_way = miss / unit * (faults.jump / unit) >= 0  # in units, or tiny values would underflow
    jumps = moves and same_way and abs(miss) > _HALF * abs(faults.jump)  # a lesser move adds to the last
    lasted = faults.jump != 0 and faults.age >= _BRIEF
    return Faults(
        faults.run + 1 if held else 0.0,
        faults.share + ((1.0 if held else 0.0) - faults.share) / _MEMORY,
        reading if replaced else faults.suspect,
        credit,
        heat,
        miss if jumps else 0.0 if back or lasted else faults.jump + (miss if moves else 0.0),
        0.0 if jumps else min(faults.age + 1, _BRIEF),
        min(faults.undone + 1, 4.0) if back else faults.undone / 2 if lasted else faults.undone * (1 - 1e-3),
        abs(faults.jump) if back else faults.height if faults.undone > 0.1 else 0.0,
    )
