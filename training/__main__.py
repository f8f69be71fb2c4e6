"""Train the network, and write its weights."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from planish.pipeline.auto import network

from . import model
from .appeals import hear_appeals
from .course import Weights, answer_with_gradients, train
from .drills import drill, drill_more_restless
from .team import team


def save(weights: Weights, file: Path) -> None:
    np.save(file, np.array([tuple(weights[name] for name in network.WEIGHTS.names)], network.WEIGHTS))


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
    for course, (steps, rate, kind) in enumerate([(args.steps, args.rate, drill), (400, 1e-4, drill_more_restless)]):
        with team(partial(answer_with_gradients, kind), [args.seed, course, 1]) as pipes:
            train(weights, steps, rate, pipes)
        hear_appeals(weights, [args.seed, course, 2])  # the judge reads the cell's memory, so it must catch up
        save(weights, args.output)
