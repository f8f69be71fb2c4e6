"""Two processes with a core each, which is quicker than JAX's own threads on such small arrays."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection

from .dice import Dice

MEMBERS = 2

Job = Callable[[Dice, Connection], None]


def _work(job: Job, seed: list[int], number: int, pipe: Connection) -> None:
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cores[number % len(cores)]])
    job(Dice([*seed, number]), pipe)


@contextmanager
def team(job: Job, seed: list[int]) -> Iterator[list[Connection]]:
    """Gives a pipe to each member, which does the job with dice of its own."""
    context, pipes = multiprocessing.get_context("spawn"), []  # JAX's threads would not survive a fork
    with ExitStack() as stack:
        for number in range(MEMBERS):
            ours, theirs = context.Pipe()
            member = context.Process(target=_work, args=(job, seed, number, theirs))
            member.start()
            stack.callback(member.terminate)
            theirs.close()  # so that a member's death is noticed
            pipes.append(ours)
        yield pipes
