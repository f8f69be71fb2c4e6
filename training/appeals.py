"""A course for the judge alone, on the cases that it finds hard. The rarest of those are the manual's promises."""

from multiprocessing.connection import Connection

import jax
import numpy as np

from . import model
from .dice import Array, Dice
from .lessons import Lesson, lanes
from .loss import misjudged, verdicts
from .optimiser import Soap
from .team import MEMBERS, team

_ROUNDS = 3  # the judge's verdicts change what it is shown later, so cases are gathered again
_STEPS = 5000
_BATCH = 1024
_RATE = 1e-3
_LANES, _LENGTH, _SPAN = 128, 4096, 128  # in each process
_DRILL_SHARES = (0.5, 0.5, 0.5, 0.5, 1, 1, 1)


@jax.jit
def _heard(
    weights: model.Weights, state: model.State, lesson: Lesson
) -> tuple[model.State, Array, Array, Array, Array]:
    state, output = model.run(weights, state, *lesson[:4])
    heard = (part.reshape(lesson.hold.size, -1) for part in (output.case.swapaxes(1, 2), *verdicts(output, lesson)))
    cases, right, stakes = heard
    return state, cases, right, stakes, misjudged(weights, cases, right, stakes)


@jax.jit
@jax.grad
def _gradient(weights: model.Weights, cases: Array, right: Array, stakes: Array) -> Array:
    return misjudged(weights, cases, right, stakes).mean()


def _hard_cases(weights: model.Weights, dice: Dice, drills: float) -> list[tuple[Array, Array, Array]]:
    """Cases, right verdicts and stakes. A costly case is likelier to be kept, and weighs that much less."""
    lessons, kept = lanes(dice, _LANES, _LENGTH, drills), []
    state = model.begin(lessons.first[0])
    for start in range(0, _LENGTH, _SPAN):
        lesson = Lesson(*(column[start : start + _SPAN] for column in lessons))
        state, *heard = _heard(weights, state, lesson)
        cases, right, stakes, wrong = map(np.asarray, heard)
        stake = stakes.max(-1)
        chance = np.minimum((0.003 * stake + np.sqrt(stake * wrong)) / 3, 1)
        chosen = dice.random(len(chance)) < chance
        kept.append((cases[chosen], right[chosen], stakes[chosen] / chance[chosen, None]))
    return kept


def _answer_with_cases(dice: Dice, pipe: Connection) -> None:
    while weights := pipe.recv():
        pipe.send([part for share in _DRILL_SHARES for part in _hard_cases(weights, dice, share)])


def hear_appeals(weights: dict[str, Array], seed: list[int]) -> None:
    judge = {name: value for name, value in weights.items() if name.startswith("judge")}
    optimisers, gathered = {name: Soap(value.shape) for name, value in judge.items()}, []
    dice = Dice([*seed, MEMBERS])  # unlike those of any member
    with team(_answer_with_cases, seed) as pipes:
        for done in range(_ROUNDS):
            for pipe in pipes:
                pipe.send(weights)
            gathered += [part for pipe in pipes for part in pipe.recv()]
            columns = [np.concatenate(column) for column in zip(*gathered, strict=True)]
            for step in range(_STEPS):
                chosen = dice.integers(len(columns[0]), size=_BATCH)
                pace = _RATE * min((step + 1) / 100, 1 - step / _STEPS) / (1 + done)
                for name, gradient in _gradient(judge, *(column[chosen] for column in columns)).items():
                    judge[name] -= (pace * optimisers[name].direction(np.asarray(gradient, float))).astype(np.float32)
            print(f"The judge has gone over {len(columns[0]):,} hard cases", flush=True)
