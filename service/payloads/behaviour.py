"""What a series' own readings show it to be. Messages and files both go by this."""

from enum import IntEnum

import numpy as np

from ..jit import Floats, Ints, Record, Records, inline, kernel
from .readings import FULL_TURN, Source

_FEW = 8  # different whole numbers
_CLOSE, _BRIEF = 0.1, 2  # a step by less than this share, after so few samples, is a coarse sensor's flicker
_SAMPLES_OF_A_STATE = 30
_RISES_OF_A_TOTAL = 30
_RISES_AGAINST_A_NAME = 100
_RISES_PER_FALL = 100
_RISES_PER_DIP = 20  # a meter that misreads so often is still not averaged
_RISES_PER_RESET = 3
_NEARLY_A_TURN = 270.0
_WIDEST_SWING = 45.0  # a step of the coarsest wind vane
_SWINGS_PER_WRAP = 4
_PER_WRAP, _MOST_WRAPS = 24, 4  # samples for which a wrap is remembered, and how many are
_FEWEST_CROSSINGS = 3

HABIT = np.dtype(
    [
        ("count", "i8"),
        ("last", "f8"),
        ("dwell", "i8"),  # samples for which it has stood
        ("rises", "i8"),
        ("falls", "i8"),
        ("resets", "i8"),  # falls to less than half, after rises
        ("swing", "f4"),  # the size of a move, lately, as if it were an angle
        ("crossings", "i4"),  # two for each wrap, less the jumps and readings that speak against an angle
        ("wraps", "u1"),  # `_PER_WRAP` for each, less one for each sample since
        ("varied", "?"),  # its readings are more than a few whole numbers
        ("kinds", "u1"),  # how many of `codes` are filled
        ("codes", "f4", (_FEW,)),
    ],
    align=True,
)


class Prior(IntEnum):
    """How much is known of a series before its readings have their say."""

    CERTAIN = 0  # a rule or the source has said what it is
    QUANTITY = 1  # its name or unit is that of a measurement
    NOTHING = 2
    DEGREES = 3  # a measurement in °, which may be a bearing as well as a tilt or a temperature


def prior_of(source: Source) -> Prior:
    if source.evidence == "none":
        return Prior.NOTHING
    if source.unit == "°" and source.kind == "measurement" and source.evidence != "rule":
        return Prior.DEGREES
    return Prior.CERTAIN if source.evidence in ("rule", "description") else Prior.QUANTITY


class Verdict(IntEnum):
    MEASUREMENT = 0
    UNSURE = 1  # it may be an angle, or yet prove to be one of the following
    TOTAL = 2  # or a time, which is a total of seconds
    STATE = 3


@inline
def is_known_code(habit: Record, value: float) -> bool:
    for i in range(habit.kinds):  # noqa: SIM110 - numba cannot compile any() of a generator
        if habit.codes[i] == np.float32(value):
            return True
    return False


@inline
def _note_code(habit: Record, value: float) -> None:
    is_new = not is_known_code(habit, value)
    flickers = habit.dwell <= _BRIEF and 0 < abs(value - habit.last) < _CLOSE * abs(value)
    habit.varied = value % 1 != 0 or flickers or (is_new and habit.kinds == _FEW)
    if is_new and not habit.varied:
        habit.codes[habit.kinds] = value
        habit.kinds += 1


@inline
def is_reset(habit: Record, value: float) -> bool:
    return bool(0 <= value < habit.last / 2 and habit.rises >= _RISES_PER_RESET * (habit.resets + 1))


@inline
def _is_wrap(swing: float, past: float, short: float) -> bool:
    """Whether a jump is an ordinary move across north, to `past` beyond it from `short` before it, or the way back.

    A load that switches off, or a sensor that drops out, goes far and to just about 0.
    """
    if not swing:
        return past + short <= _WIDEST_SWING
    return past + short <= swing * (_SWINGS_PER_WRAP if past > swing / _SWINGS_PER_WRAP else 1.1)


@inline
def _note_move(habit: Record, value: float) -> None:
    low, high = min(value, habit.last), max(value, habit.last)
    start, move = 0.0 if low >= 0 else -FULL_TURN / 2, high - low
    fits = start <= low and high <= start + FULL_TURN
    if fits and move <= _NEARLY_A_TURN:
        habit.wraps -= habit.wraps > 0
        if move:
            habit.swing += (min(move, FULL_TURN - move) - habit.swing) / (16 if habit.swing else 1)
    elif fits and _is_wrap(habit.swing, low - start, start + FULL_TURN - high):
        habit.wraps = min(habit.wraps + _PER_WRAP, _MOST_WRAPS * _PER_WRAP)
        habit.crossings = min(habit.crossings + 2 * (habit.swing <= _WIDEST_SWING), 1 << 30)
    else:
        habit.wraps -= habit.wraps > 0
        habit.crossings = max(habit.crossings - 1, -1 << 30)


def is_angle(habit: Record) -> bool:
    """Whether a whole recording leaves no doubt."""
    return bool(habit["crossings"] >= 2 * _FEWEST_CROSSINGS)


@inline
def observe(habit: Record, value: float) -> None:
    if habit.count:
        _note_move(habit, value)
    if habit.count and value > habit.last:
        habit.rises += 1
    elif habit.count and is_reset(habit, value):
        habit.resets += 1
    elif habit.count and value < habit.last:
        habit.falls += 1
    if not habit.varied:
        _note_code(habit, value)
    habit.dwell = habit.dwell + 1 if value == habit.last else 1
    habit.count, habit.last = habit.count + 1, value


@inline
def judge(habit: Record, prior: int) -> int:
    may_be_angle = habit.wraps > _PER_WRAP
    if prior == Prior.NOTHING:
        if habit.rises >= max(_RISES_OF_A_TOTAL, _RISES_PER_FALL * habit.falls) and habit.varied:
            return Verdict.TOTAL.value
        if not habit.varied and habit.kinds > 1 and habit.falls > 1 and habit.count >= _SAMPLES_OF_A_STATE:
            return Verdict.STATE.value
        if not habit.varied or habit.rises >= _RISES_PER_DIP * habit.falls or may_be_angle:
            return Verdict.UNSURE.value
    elif prior == Prior.DEGREES and may_be_angle:
        return Verdict.UNSURE.value
    elif prior == Prior.QUANTITY and habit.rises >= _RISES_AGAINST_A_NAME and not habit.falls + habit.resets:
        return Verdict.TOTAL.value
    return Verdict.MEASUREMENT.value


@kernel
def observe_all(habits: Records, rows: Ints, values: Floats) -> None:
    """Oldest first. A missing value or a negative row is passed over."""
    for i, row in enumerate(rows):
        if row >= 0 and not np.isnan(values[i]):
            observe(habits[row], values[i])


@kernel
def verdict(habits: Records, row: int, prior: int) -> int:
    return judge(habits[row], prior)
