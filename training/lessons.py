"""Simulated recordings, strung into lanes of equal length, with the evidence that the product gathers from them."""

from typing import NamedTuple

import numpy as np

from planish.jit import Floats, Records, kernel
from planish.pipeline.auto import evidence

from .dice import Array, Dice, lagged
from .drills import drill
from .sensors import Recording, sensor

_DRILL_IMPORTANCE = 16
_MOVE = len(evidence.Move._fields)


class Lesson(NamedTuple):
    """A row for each sample of a recording but its first."""

    clues: Array
    move: Array  # the fields of `evidence.Move`
    first: Array  # the recording's first reading
    fresh: Array  # a recording starts here
    truth: Array
    slope: Array
    noise: Array
    hold: Array
    exact: Array
    importance: Array  # of a right decision
    weight: Array  # of an error: one over that of a plain filter, so that each recording counts alike


@kernel
def _gather(state: Records, t: Floats, readings: Floats, clues: Floats, moves: Floats) -> None:
    evidence.begin(state[0], t[0], readings[0])
    for i in range(1, len(t)):
        move = evidence.gather(state[0], t[i], readings[i], clues[i - 1])
        moves[i - 1, :-2], moves[i - 1, -2:] = move[:-2], move[-2:]  # numbers, then truths


def gathered(t: Array, readings: Array) -> tuple[Array, Array]:
    clues, moves = np.empty((len(t) - 1, evidence.CLUES), np.float32), np.empty((len(t) - 1, _MOVE))
    _gather(np.zeros(1, evidence.EVIDENCE), t.astype(float), readings.astype(float), clues, moves)
    return clues, moves


def _plain_error(recording: Recording) -> float:
    """What the best low-pass makes of the noise, in its deviations, if it is told of all faults and jumps."""
    if recording.exact:
        return 0.25
    rises = np.diff(recording.truth, prepend=recording.truth[0])
    truth = np.cumsum(np.where(recording.unknowable, 0, rises))
    readings = truth + np.where(recording.hold == 0, recording.readings - recording.truth, 0)
    errors = (np.abs(lagged(readings, lag) - truth) / recording.noise for lag in (0, 1, 4, 16, 64, 400))
    return 0.8 * min(error.mean() for error in errors) + 0.03


def lesson(recording: Recording, importance: float = 1) -> Lesson:
    clues, moves = gathered(recording.t, recording.readings)
    n, later = len(clues), recording.at(slice(1, None))
    gaps = moves[:, evidence.Move._fields.index("gap")]
    slope = np.where((gaps > 0.3) & (gaps < 3), np.diff(recording.truth) / np.maximum(gaps, 0.3), np.nan)
    weight = ~later.unknowable / (_plain_error(recording) * later.noise)
    if importance > 1:  # what follows an event is promised too
        weight *= 1 + 2 * (np.convolve(later.hold != 0, np.ones(8))[:n] > 0)
    weight[0] = 0
    haste = np.where((np.arange(n) < 4) & (later.hold == 0), 0.25, 1)  # at the very start, doubt is cheap
    first, exact = np.full(n, recording.readings[0]), np.full(n, recording.exact)
    return Lesson(
        clues,
        moves,
        first,
        np.arange(n) == 0,
        later.truth,
        slope,
        later.noise,
        later.hold,
        exact,
        importance * haste,
        weight,
    )


def lanes(dice: Dice, count: int, length: int, drills: float = 0.78) -> Lesson:
    """Columns of shape (length, count, ...). `drills` is their share of the recordings, which are mostly short."""
    columns = None
    for lane in range(count):
        filled = 0
        while filled < length:
            n = int(dice.pick({dice.size(12, 100): 2, dice.size(100, 600): 1, dice.size(600, 4000): 2}))
            parts = lesson(drill(dice), _DRILL_IMPORTANCE) if dice.chance(drills) else lesson(sensor(dice, n))
            if columns is None:
                types = Lesson(np.float16, float, float, bool, float, *[np.float32] * 3, bool, np.float32, np.float32)
                columns = [
                    np.empty((count, length, *part.shape[1:]), kind) for part, kind in zip(parts, types, strict=True)
                ]
            taken = min(len(parts.clues), length - filled)
            for column, part in zip(columns, parts, strict=True):
                column[lane, filled : filled + taken] = part[:taken]
            filled += taken
    return Lesson(*(np.ascontiguousarray(column.swapaxes(0, 1)) for column in columns))
