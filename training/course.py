"""A course for the whole network, by truncated backpropagation through time."""

import time
from functools import partial
from itertools import cycle
from multiprocessing.connection import Connection

import jax
import numpy as np

from . import model
from .dice import Dice
from .lessons import Drill, Lesson, lanes
from .loss import losses
from .optimiser import Soap

Weights = dict[str, np.ndarray]

LANES = 128
SPAN = 128  # samples through which a gradient is carried back
LENGTH = 48 * SPAN
GROUPS = 12  # of lanes, in each process. They take turns, so that successive steps see different sensors.
DECAY = 0.01  # of the weights
ROUNDS = 6  # how often a group is used before it is simulated anew


class Group:
    def __init__(self, lessons: Lesson, rounds: int) -> None:
        self.lessons, self.position, self.end = lessons, 0, rounds * LENGTH
        self.state = model.begin(self.lessons.first[0])

    def next_lesson(self) -> Lesson:
        start, self.position = self.position % LENGTH, self.position + SPAN
        return Lesson(*(column[start : start + SPAN] for column in self.lessons))


def answer_with_gradients(kind: Drill, dice: Dice, pipe: Connection) -> None:
    gradient_of = jax.jit(jax.grad(losses, has_aux=True))
    lessons = partial(lanes, dice, LANES, LENGTH, drill=kind)
    groups = [Group(lessons(), 1 + number % ROUNDS) for number in range(GROUPS)]
    for number in cycle(range(GROUPS)):
        group = groups[number]
        gradients, (group.state, parts) = gradient_of(pipe.recv(), group.state, group.next_lesson())
        pipe.send(jax.device_get((gradients, parts)))
        if group.position == group.end:
            groups[number] = Group(lessons(), ROUNDS)


def train(weights: Weights, steps: int, rate: float, pipes: list[Connection]) -> None:
    """The processes answer in turn, so a gradient is one step old: little, beside the optimiser's momentum."""
    optimisers = {name: Soap(value.shape) for name, value in weights.items()}
    history, started = [], time.monotonic()
    for pipe in pipes:
        pipe.send(weights)
    for step in range(steps):
        pipe = pipes[step % len(pipes)]
        gradients, parts = pipe.recv()
        pace = rate * min((step + 1) / 200, 1, 1.5 * (1 - step / steps))
        for name, optimiser in optimisers.items():
            change = optimiser.direction(np.asarray(gradients[name], float)) + DECAY * weights[name]
            weights[name] = (weights[name] - pace * change).astype(np.float32)
        pipe.send(weights)
        history.append(parts)
        if (step + 1) % 1000 == 0 or step + 1 == steps:
            print(
                f"{step + 1} steps, {time.monotonic() - started:.0f} s: {np.nanmedian(history, axis=0).round(4)}",
                flush=True,
            )
            history = []
