"""What sensors measure. Each shape is `n` evenly spaced values, in deviations of the noise that will be added."""

import numpy as np
from scipy.signal import lfilter

from .dice import Array, Dice, lagged, standard


def _phase(dice: Dice, n: int, period: float) -> Array:
    """Turns of a cycle whose period may wander a little."""
    speed = 1 + dice.choice([0, 0.02, 0.1]) * lagged(dice.wandering(n, 1 - 1 / (2 * period)), period / 4)
    return dice.random() + np.cumsum(speed) / period


def walk(dice: Dice, n: int) -> Array:
    return np.cumsum(dice.white(n)) * dice.size(0.01, 1.5)


def weather(dice: Dice, n: int) -> Array:
    lag = dice.size(2, 200)
    return lagged(lagged(np.cumsum(dice.white(n)), lag), lag * dice.random()) * dice.size(0.03, 4)


def drift(dice: Dice, n: int) -> Array:
    return np.arange(n) * (dice.size(0.001, 0.1) if dice.chance(0.4) else dice.size(0.1, 10))


def cycle(dice: Dice, n: int) -> Array:
    """Days and tides: a wave with overtones, whose height may wander."""
    period = dice.size(30, 2500)
    angle = 2 * np.pi * _phase(dice, n, period)
    wave = np.sin(angle)
    if dice.chance(0.65):
        for overtone in (2, 3) if dice.chance(0.6) else (dice.uniform(1.3, 4),):
            wave += dice.uniform(0, 0.9) / overtone * np.sin(overtone * angle + dice.uniform(0, 7))
    if dice.chance(0.5):
        wave *= 1 + 0.25 * lagged(dice.wandering(n, 1 - 1 / (3 * period)), period / 3)
    return dice.size(3, 60) * wave


def steps(dice: Dice, n: int) -> Array:
    height = dice.size(1, 100) if dice.chance(0.85) else dice.size(100, 1e4)
    return dice.held(dice.white(n), dice.size(15, 800), 2) * height


def settling(dice: Dice, n: int) -> Array:
    x = lagged(dice.held(dice.white(n), dice.size(30, 600)), dice.size(0.3, 80))
    return (lagged(x, dice.size(0.3, 20)) if dice.chance(0.5) else x) * dice.size(3, 150)


def ramps(dice: Dice, n: int) -> Array:
    slopes = dice.white(n) * dice.events(n, dice.choice([0.5, 1]))
    steepness = dice.size(0.005, 2) if dice.chance(0.75) else dice.size(2, 300)
    return np.cumsum(dice.held(slopes, dice.size(30, 600))) * steepness


def refills(dice: Dice, n: int) -> Array:
    return (_phase(dice, n, dice.size(50, 1500)) % 1) ** dice.choice([1, dice.size(0.3, 6)]) * dice.size(8, 200)


def thermostat(dice: Dice, n: int) -> Array:
    period = dice.size(30, 900)
    on = 1.0 * (_phase(dice, n, period) % 1 < dice.uniform(0.1, 0.9))
    return dice.size(4, 200) * (on if dice.chance(0.55) else lagged(on, dice.size(0.5, period / 2)))


def ringing(dice: Dice, n: int) -> Array:
    turn, kept = 2 * np.pi / dice.size(20, 300), 1 - dice.size(0.003, 0.06)
    kicks = dice.white(n) * dice.events(n, dice.choice([0.004, 1, 1]))
    return standard(lfilter([1], [1, -2 * kept * np.cos(turn), kept**2], kicks)) * dice.size(3, 40)


def decays(dice: Dice, n: int) -> Array:
    kicks = dice.events(n, dice.size(0.001, 0.02)) * dice.exponential(1, n)
    return lfilter([1], [1, 1 / dice.size(4, 150) - 1], kicks) * dice.size(5, 100)


def spells(dice: Dice, n: int) -> Array:
    """Rest, and spells of movement."""
    lag = dice.size(2, 30)
    movement = standard(lagged(lagged(dice.white(n), lag), lag)) * dice.size(4, 60)
    return movement * lagged(dice.held(1.0 * dice.events(n, 0.4), dice.size(100, 800)), 10)


def peaks(dice: Dice, n: int) -> Array:
    """Floods, showers and rush hours: short, but real."""
    lag, kicks = dice.size(0.7, 8), dice.events(n, dice.size(0.004, 0.08)) * dice.exponential(1, n)
    return lagged(lagged(kicks, lag), lag * dice.uniform(0.4, 1)) * lag * dice.size(15, 400)


def pulses(dice: Dice, n: int) -> Array:
    """A pump or a kettle, on for a few samples at a time."""
    on = np.convolve(dice.events(n, dice.size(0.003, 0.03)), np.ones(dice.integers(2, 14)))[:n] > 0
    return on * dice.size(10, 500)


def pollution(dice: Dice, n: int) -> Array:
    lag = dice.size(1.5, 12)
    logarithm = standard(lagged(lagged(dice.white(n), lag), lag * dice.random()))
    return np.exp(logarithm * dice.uniform(0.3, 1)) * dice.size(5, 60)


def solar(dice: Dice, n: int, longest: float = 1500) -> Array:
    period = dice.size(24, longest)
    sun = np.maximum(0, np.sin(2 * np.pi * _phase(dice, n, period)) + dice.uniform(-0.3, 0.3))
    cloudy = dice.held(dice.events(n, dice.random()) * dice.random(n), period / 3)
    shade = lagged(dice.held(dice.random(n) ** 2, dice.size(1, period / 15)), dice.size(0.02, 1.5))
    return sun * (1 - cloudy * shade) * dice.size(15, 200)


def gusts(dice: Dice, n: int) -> Array:
    """A walk whose moves are mostly small, and in spells large."""
    violence = np.exp(dice.uniform(0.3, 1.1) * dice.wandering(n, 1 - 1 / dice.size(3, 100)))
    moves = lagged(dice.standard_t(dice.uniform(2.5, 8), n) * violence, dice.size(0.02, 3))
    return lfilter([1], [1, 1 / dice.size(10, 1000) - 1], moves) * dice.size(0.1, 2)


_CALM = {walk: 2, weather: 3, drift: 1.5, cycle: 4, steps: 3, settling: 2, ramps: 2.5, refills: 1, thermostat: 2}
_CALM |= {ringing: 1, decays: 0.7, spells: 1, gusts: 1.2, solar: 1, peaks: 0.4, pollution: 0.3, pulses: 0.15}
_LIVELY = _CALM | {peaks: 2, pollution: 1.5, solar: 2.5, gusts: 4, pulses: 1}


def truth(dice: Dice, n: int, slow: bool) -> Array:
    """A few shapes added up. To a slow sensor, more of the world looks abrupt."""
    shapes = _LIVELY if slow else _CALM
    x = dice.pick(shapes)(dice, n)
    for _ in range(dice.pick({0: 5, 1: 4, 2: 1})):
        x = x + dice.pick(shapes)(dice, n) * dice.size(0.05, 1) * dice.sign()
    if dice.chance(0.08):
        x = np.maximum(x, np.quantile(x, dice.uniform(0.1, 0.6)))
    return x * dice.sign()


def drawn_with_a_ruler(dice: Dice, n: int) -> Array:
    """Levels and lines with no roughness at all: set points, counts, test signals."""
    index, width = np.arange(n), dice.integers(2, 12) if dice.chance(0.6) else dice.integers(12, 200)
    shapes = {
        lambda: np.zeros(n): 3,
        lambda: index * dice.size(0.01, 3): 3,
        lambda: 30.0 * (index // width % 2): 2,
        lambda: 30.0 * (index // (width + 6)): 1,
        lambda: 30 * dice.held(dice.integers(0, dice.integers(2, 5), n), dice.size(8, 200), 3): 2,
        lambda: steps(dice, n): 2,
        lambda: ramps(dice, n): 2,
        lambda: np.round(peaks(dice, n)): 1,
        lambda: 20 * np.sin(index / dice.size(5, 200) + dice.uniform(0, 7)): 2,
    }
    x = dice.pick(shapes)()
    return (x + steps(dice, n) if dice.chance(0.2) else x) * dice.sign()
