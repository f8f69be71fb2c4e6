"""Simulated recordings, strung into lanes of equal length, with the evidence that the product gathers from them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from planish.jit import Floats, Records, kernel
from planish.pipeline.auto import evidence

from .dice import Array, Dice, lagged
from .drills import drill
from .recording import Recording
from .sensors import FAULTY, sensor

_DRILL_CARE = 16
_MOVE = len(evidence.Move._fields)

Drill = Callable[[Dice], Recording]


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
    jumped: Array  # what should be followed has just moved abruptly
    drilled: Array
    cover: Array  # how much it matters that sigma covers the error
    care: Array  # how much a right decision matters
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


def _jumped(recording: Recording) -> Array:
    passes_as_step = (recording.hold == 0) & (np.abs(recording.readings - recording.truth) > FAULTY * recording.noise)
    rises = np.diff(np.where(passes_as_step, recording.readings, recording.truth))
    surprise = np.minimum(np.abs(rises), np.abs(np.diff(rises, prepend=0))) / recording.noise[1:]
    borne_out = np.r_[False, surprise[:-1] > 3.5] & (not recording.exact)
    return (surprise > 8) | borne_out | recording.unknowable[1:] | recording.unknowable[:-1]


def _cover(recording: Recording) -> float:
    """Noise that looks like movement is rare, and should still be covered."""
    if recording.exact:
        return 0.01
    errors = np.clip((recording.readings - recording.truth) / recording.noise, -3, 3)
    return 1 + 7 * max(errors[1:] @ errors[:-1], 0) / (errors @ errors + 1)


def lesson(recording: Recording, drilled: bool) -> Lesson:
    clues, moves = gathered(recording.t, recording.readings)
    n, later = len(clues), recording.at(slice(1, None))
    gaps = moves[:, evidence.Move._fields.index("gap")]
    slope = np.where((gaps > 0.3) & (gaps < 3), np.diff(recording.truth) / np.maximum(gaps, 0.3), np.nan)
    plain_error = _plain_error(recording)
    weight = ~later.unknowable / (plain_error * later.noise)
    if drilled:  # what follows an event is promised too
        weight *= 1 + 2 * (np.convolve(later.hold != 0, np.ones(8))[:n] > 0)
    weight[0], jumped = 0, _jumped(recording)
    haste = np.where(
        (later.hold == 0) & ~jumped, np.minimum(0.05 + 0.15 * np.arange(n), 1), 1
    )  # at the very start, doubt is cheap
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
        jumped,
        np.full(n, drilled),
        np.full(n, _cover(recording)),
        haste * (_DRILL_CARE if drilled else max(0.5 / plain_error, 1)),
        weight,
    )


def lanes(dice: Dice, count: int, length: int, drills: float = 0.78, drill: Drill = drill) -> Lesson:
    """Columns of shape (length, count, ...). `drills` is their share of the recordings, which are mostly short."""
    columns = None
    for lane in range(count):
        filled = 0
        while filled < length:
            n = int(dice.pick({dice.size(12, 100): 2, dice.size(100, 600): 1, dice.size(600, 4000): 2}))
            drilled = dice.chance(drills)
            parts = lesson(drill(dice) if drilled else sensor(dice, n), drilled)
            if columns is None:
                types = Lesson(np.float16, float, float, bool, float, *[np.float32] * 3, *[bool] * 3, *[np.float32] * 3)
                columns = [
                    np.empty((count, length, *part.shape[1:]), kind) for part, kind in zip(parts, types, strict=True)
                ]
            taken = min(len(parts.clues), length - filled)
            for column, part in zip(columns, parts, strict=True):
                column[lane, filled : filled + taken] = part[:taken]
            filled += taken
    return Lesson(*(np.ascontiguousarray(column.swapaxes(0, 1)) for column in columns))
