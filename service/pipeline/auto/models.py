"""The explanations of a series that `auto` runs side by side.

Sizes are variances, with the noise as the unit of value and the mean interval between samples as the unit of time.
"""

from typing import NamedTuple

import numpy as np


class Model(NamedTuple):
    sloped: bool = False  # a smoothing spline, and not a level alone
    wander: float = 0  # how far the level moves at random in an interval
    bend: float = 0  # the same for the slope: the spline's 1 / lambda
    step: float = 0  # how far the level may have jumped when the model starts afresh
    kink: float = 0  # the same for the slope
    swings: bool = False  # follows the series' learnt acceleration
    noise: float = 1  # below 1 if part of what was measured as noise is really movement


MODELS = [
    *(Model(step=size) for size in (0.1, 4)),
    *(Model(wander=size) for size in np.geomspace(1e-3, 0.4, 4)),
    *(Model(wander=size, noise=0.3) for size in (2, 50)),
    *(Model(sloped=True, kink=size) for size in np.geomspace(1e-4, 1, 3)),
    *(Model(sloped=True, bend=size) for size in np.geomspace(1e-8, 10, 8)),
    *(Model(sloped=True, bend=size, swings=True) for size in np.geomspace(1e-9, 0.1, 5)),
]

COUNT = len(MODELS)
SLOPED, WANDER, BEND, STEP, KINK, SWINGS, NOISE = np.array(MODELS, float).T.copy()

# Models that allow wild moves start as unlikely, or they would explain away an early spike.
PRIOR = 1 / (1 + 10 * (WANDER + BEND + KINK)) ** 2
PRIOR /= PRIOR.sum()
