"""Train the cell by truncated backpropagation through time, and write its weights."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import numpy as np

from planish.pipeline.auto import network

from . import model
from .appeals import hear_appeals
from .dice import Dice
from .drills import drill, drill_more_restless
from .lessons import Lesson, lanes
from .loss import losses
from .optimiser import Soap
from .supply import supply

Weights = dict[str, np.ndarray]

LANES = 128
SPAN = 128  # samples through which a gradient is carried back
LENGTH = 48 * SPAN
GROUPS = 24  # of lanes. They take turns, so that successive steps see different sensors.
DECAY = 0.01  # of the weights
ROUNDS = 6  # how often a group is used before it is simulated anew


class Group:
    def __init__(self, lessons: Lesson, rounds: int) -> None:
        self.lessons, self.position, self.end = lessons, 0, rounds * LENGTH
        self.state = model.begin(self.lessons.first[0])

    def next_lesson(self) -> Lesson:
        start, self.position = self.position % LENGTH, self.position + SPAN
        return Lesson(*(column[start : start + SPAN] for column in self.lessons))


def save(weights: Weights, file: Path) -> None:
    np.save(file, np.array([tuple(weights[name] for name in network.WEIGHTS.names)], network.WEIGHTS))


def train(weights: Weights, steps: int, rate: float, lessons: Callable[[], Lesson]) -> None:
    gradient_of = jax.jit(jax.grad(losses, has_aux=True))
    groups = [Group(lessons(), 1 + number % ROUNDS) for number in range(GROUPS)]
    optimisers = {name: Soap(value.shape) for name, value in weights.items()}
    history, started = [], time.monotonic()
    for step in range(steps):
        group = groups[step % GROUPS]
        gradients, (state, parts) = gradient_of(weights, group.state, group.next_lesson())
        group.state = state
        if group.position == group.end:
            groups[step % GROUPS] = Group(lessons(), ROUNDS)
        pace = rate * min((step + 1) / 200, 1, 1.5 * (1 - step / steps))
        for name, optimiser in optimisers.items():
            change = optimiser.direction(np.asarray(gradients[name], float)) + DECAY * weights[name]
            weights[name] = (weights[name] - pace * change).astype(np.float32)
        history.append(np.asarray(parts))
        if (step + 1) % 1000 == 0 or step + 1 == steps:
            print(
                f"{step + 1} steps, {time.monotonic() - started:.0f} s: {np.nanmedian(history, axis=0).round(4)}",
                flush=True,
            )
            history = []


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--rate", type=float, default=2e-3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--start", type=Path, help="weights to go on from, for a quick trial of a change")
    parser.add_argument("--output", type=Path, default=network.FILE)
    args = parser.parse_args()
    start = np.load(args.start)[0] if args.start else model.untrained(args.seed)
    weights = {name: np.array(start[name]) for name in network.WEIGHTS.names}
    courses = (args.steps, args.rate, drill, args.seed), (400, 1e-4, drill_more_restless, [args.seed, 2])
    for steps, rate, kind, seed in courses:
        with supply(partial(lanes, count=LANES, length=LENGTH, drill=kind), seed) as lessons:
            train(weights, steps, rate, lessons)
        hear_appeals(weights, Dice([args.seed, 1]))  # the judge reads the cell's memory, so it must catch up
        save(weights, args.output)
