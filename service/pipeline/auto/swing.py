"""Learns how a series accelerates, so that models can follow a curve or a cycle without cutting its corners.

This is a running regression of the acceleration on the value: a spring, as in `acceleration = push - pull * value`.
"""

from math import sqrt

import numpy as np

from ...jit import Record, inline

SWING = np.dtype(
    [
        ("span", "f8"),  # the time learnt from, in mean intervals
        ("centre", "f8"),  # the mean value
        ("spread", "f8"),  # its standard deviation, as a variance could overflow
        ("push", "f8"),  # the mean acceleration
        ("pull", "f8"),  # how much that falls as the value rises
    ]
)

_MEMORY = 200


@inline
def forget(swing: Record) -> None:
    swing.span = swing.centre = swing.spread = swing.push = swing.pull = 0.0


@inline
def learn(swing: Record, value: float, acceleration: float, gap: float, noise: float) -> None:
    """Take the mean value and acceleration during a gap."""
    rate = gap / (swing.span + gap)
    swing.span = min(swing.span + gap, _MEMORY)
    away, surprise = value - swing.centre, acceleration - swing.push
    swing.centre += rate * away
    swing.push += rate * surprise
    if rate < 1:
        spread = max(swing.spread, noise / 10, abs(away) * 1e-6)
        growth = 1 + rate * (away / spread) ** 2
        swing.pull -= rate * (away / spread) * ((surprise + swing.pull * away) / spread) / growth
        swing.spread = spread * sqrt((1 - rate) * growth)


@inline
def spring(swing: Record, stretch: float, origin: float) -> tuple[float, float]:
    """The push at `origin` and the pull, in intervals that have just become `stretch` times longer."""
    swing.push *= stretch * stretch
    swing.pull *= stretch * stretch
    pull = max(swing.pull, 0.0)
    return swing.push - pull * (origin - swing.centre), pull
