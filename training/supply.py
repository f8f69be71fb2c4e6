"""Lessons from a second process, so that the simulator and the training each have a core."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.queues import Queue

from .dice import Dice
from .lessons import Lesson


def _simulate(make: Callable[[Dice], Lesson], seed: int | list[int], queue: Queue) -> None:
    os.sched_setaffinity(0, range(multiprocessing.cpu_count()))  # `make train` keeps the training itself on one core
    dice = Dice(seed)
    while True:
        queue.put(make(dice))


@contextmanager
def supply(make: Callable[[Dice], Lesson], seed: int | list[int]) -> Iterator[Callable[[], Lesson]]:
    """Gives a function that returns the next lessons."""
    context = multiprocessing.get_context("spawn")  # JAX's threads would not survive a fork
    queue = context.Queue(1)
    simulator = context.Process(target=_simulate, args=(make, seed, queue))
    simulator.start()
    try:
        yield queue.get
    finally:
        simulator.terminate()
