"""When sensors sample, and what their stamps say. Times are in periods."""

import numpy as np

from .dice import Array, Dice


def _in_groups(dice: Dice, n: int) -> Array:
    """The gaps of a sensor that takes a few samples at once."""
    size = dice.integers(2, 6)
    return size * (np.arange(n) % size == 0) * 1.0


def sample_times(dice: Dice, n: int) -> Array:
    def bursts() -> Array:
        rate = dice.uniform(0.08, 0.5)
        return np.where(dice.events(n, rate), 1 / rate, dice.size(1e-4, 0.1))

    kinds = {
        lambda: np.ones(n): 13,
        lambda: 1 + dice.random() * dice.uniform(-1, 1, n): 2.5,
        lambda: dice.exponential(1, n): 1.7,
        lambda: dice.geometric(dice.uniform(0.6, 0.99), n): 2,  # lost messages
        bursts: 0.8,
        lambda: _in_groups(dice, n): 0.4,
    }
    gaps = dice.pick(kinds)()
    if dice.chance(0.25):
        gaps = gaps + dice.events(n, dice.size(0.002, 0.025)) * dice.size(5, 80) * dice.exponential(1, n)
    return np.cumsum(gaps)


def has_no_schedule(times: Array) -> bool:
    """Lost messages and bursts leave the usual gap whole, or tiny."""
    gaps = np.diff(times)
    return bool(np.median(np.abs(gaps - np.round(gaps))) > 0.17)


def stamps(dice: Dice, times: Array) -> Array:
    """The times as they are told: truly, by a coarse clock, after a varying delay, or across a stopped machine."""
    n = len(times)
    kinds = {
        lambda: times: 15,
        lambda: times // (tick := dice.uniform(1.5, 8) if dice.chance(0.4) else dice.integers(2, 8)) * tick: 1.3,
        lambda: np.maximum.accumulate(times + dice.size(0.01, 0.6) * dice.exponential(1, n)): 2.5,
        lambda: times + np.cumsum(dice.events(n, 0.005)) * dice.size(50, 1e5): 0.7,
        lambda: np.cumsum(np.diff(times, prepend=0) * dice.size(1e-3, 1e3) ** (np.arange(n) > n * dice.random())): 0.3,
        lambda: 0 * times: 0.1,
    }
    return dice.pick(kinds)()
