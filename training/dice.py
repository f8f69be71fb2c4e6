"""Random numbers and random sequences, in the forms that the simulator needs."""

from typing import TypeVar

import numpy as np
from scipy.signal import lfilter

Array = np.ndarray
Choice = TypeVar("Choice")


class Dice(np.random.Generator):
    def __init__(self, seed: int | list[int]) -> None:
        super().__init__(np.random.SFC64(seed))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def size(self, low: float, high: float) -> float:
        """Each order of magnitude is equally likely."""
        return low * (high / low) ** self.random()

    def sign(self) -> int:
        return 1 if self.chance(0.5) else -1

    def pick(self, odds: dict[Choice, float]) -> Choice:
        bounds = np.cumsum(list(odds.values()))
        return list(odds)[np.searchsorted(bounds, self.random() * bounds[-1])]

    def white(self, n: int) -> Array:
        return self.standard_normal(n)

    def events(self, n: int, rate: float | Array) -> Array:
        return self.random(n) < rate

    def held(self, levels: Array, length: float, shortest: int = 1) -> Array:
        """Keep a level for `length` samples on average, then take another."""
        n = len(levels)
        starts = np.cumsum(shortest - 1 + self.geometric(min(1 / length, 1), int(2 * n / length) + 9))
        return levels[np.searchsorted(starts, np.arange(n), "right")]

    def wandering(self, n: int, correlation: float) -> Array:
        """Normal noise of deviation one, each sample correlated with the one before."""
        start = [correlation * self.normal()]
        return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], self.white(n), zi=start)[0]


def lagged(x: Array, samples: float) -> Array:
    """A first-order low-pass with this time constant."""
    gain = 1 / (1 + samples)
    return x[0] + lfilter([gain], [1, gain - 1], x - x[0])


def standard(x: Array) -> Array:
    return (x - x.mean()) / (x.std() + 1e-12)
