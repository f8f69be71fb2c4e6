"""Record what the trained model makes of a few sensors, so that a test without JAX can hold the product to it."""

from pathlib import Path

import jax
import numpy as np

from planish.pipeline.auto import curves, network

from . import model
from .dice import Dice
from .drills import drill
from .lessons import gathered
from .recording import Recording
from .sensors import sensor
from .tracing import traced

FILE = Path(__file__).parents[1] / "tests/data/trained_answers.npy"
COUNT = 24
LENGTH = 100

_run = jax.jit(model.run)


def answers(weights: model.Weights, recording: Recording) -> np.ndarray:
    """Rows of time, reading and, from the second on, value, slope, sigma, whether it was held, and the unit."""
    t, readings = recording.t[:LENGTH], recording.readings[:LENGTH]
    clues, moves = gathered(t, readings)
    first, fresh = np.full((len(clues), 1), readings[0]), np.arange(len(clues))[:, None] == 0
    _, output = _run(weights, model.begin(first[0]), clues[:, None], moves[:, None], first, fresh)
    sigma = output.unit * traced(curves.positive)(output.controls[:, network.SIGMA - network.EXACT])
    columns = np.hstack([output.value, output.slope, sigma, output.held, output.unit])
    return np.column_stack([t, readings, np.vstack([np.zeros(5), columns])])


if __name__ == "__main__":
    dice, trained = Dice(0), np.load(network.FILE)[0]
    weights = {name: trained[name] for name in network.WEIGHTS.names}
    drawn = (each for _ in range(10 * COUNT) for each in (sensor(dice, LENGTH), drill(dice)))
    recordings = [recording for recording in drawn if len(recording.t) >= LENGTH][:COUNT]
    np.save(FILE, [answers(weights, recording) for recording in recordings])
