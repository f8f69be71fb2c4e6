"""Sensors' own noise, of deviation about one, around the true value."""

import numpy as np
from scipy.signal import lfilter

from .dice import Array, Dice, lagged, standard


def _tailed(dice: Dice, n: int) -> Array:
    """A part of the readings is a few times further off, mostly to one side."""
    far = dice.events(n, dice.uniform(0.04, 0.3)) * (dice.size(2, 6) * dice.random(n) ** dice.choice([0.3, 1]))
    return standard(dice.white(n) + far * (dice.sign() + dice.random() * dice.white(n)))


def independent(dice: Dice, n: int) -> Array:
    kinds = {
        lambda: dice.white(n): 12,
        lambda: dice.standard_t(dice.uniform(2.5, 7), n) * 0.8: 2,
        lambda: dice.laplace(0, 0.75, n): 1,
        lambda: dice.uniform(-1.7, 1.7, n): 1,
        lambda: standard(dice.gamma(dice.size(2, 10), 1, n)) * dice.sign(): 1.5,
        lambda: _tailed(dice, n): 1.2,
    }
    return dice.pick(kinds)()


def filtered(dice: Dice, n: int) -> Array:
    """The device has a low-pass of its own."""
    kept = dice.uniform(-0.3, 0.7) if dice.chance(0.75) else dice.uniform(0.7, 0.92)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], independent(dice, n))


def averaged(dice: Dice, n: int) -> Array:
    taps = np.ones(dice.integers(2, 7)) if dice.chance(0.5) else np.r_[1, dice.uniform(-0.2, 1, dice.integers(1, 4))]
    return lfilter(taps / np.linalg.norm(taps), [1], independent(dice, n))


def band_limited(dice: Dice, n: int) -> Array:
    turn, kept = 2 * np.pi / dice.size(2.5, 20), dice.uniform(0.3, 0.85)
    return standard(lfilter([1], [1, -2 * kept * np.cos(turn), kept**2], independent(dice, n)))


def flicker(dice: Dice, n: int) -> Array:
    """A slow error beneath the quick one."""
    memory = dice.size(2.5, 200)
    part = dice.uniform(0.3, 1.2) / memory**0.3
    return np.sqrt(1 - part**2) * independent(dice, n) + part * dice.wandering(n, 1 - 1 / memory)


def hum(dice: Dice, n: int) -> Array:
    part = dice.uniform(0.3, 0.97)
    wave = np.sqrt(2) * np.sin(2 * np.pi * np.arange(n) / dice.size(2.1, 10))
    return np.sqrt(1 - part**2) * independent(dice, n) + part * wave


def hopping(dice: Dice, n: int, least_noise: float = 0.02) -> Array:
    """A radio changes channel, or a ranger its echo, by chance or on a timer. Each has an offset of its own."""
    count, rate = dice.choice([2, 3, 3, 4]), dice.uniform(0.25, 1)
    timer = np.cumsum(rate + dice.size(0.01, 0.3) * dice.white(n)) // 1
    due = dice.events(n, rate) if dice.chance(0.6) else np.diff(timer, prepend=0) > 0
    hops = due * (1 if dice.chance(0.6) else dice.integers(1, count + 1, n))
    offsets = standard(dice.white(count))[np.cumsum(hops) % count]
    hopped, count = offsets + dice.size(least_noise, 0.6) * dice.white(n), dice.size(0.25, 1)
    return standard(np.round(hopped / count)) if dice.chance(0.4) else hopped


def stalling(dice: Dice, n: int) -> Array:
    """A source of error that is renewed only every few samples."""
    return dice.held(independent(dice, n), dice.size(1.01, 3), dice.integers(1, 4))


def coarse(dice: Dice, n: int) -> Array:
    """The counts of a converter, to which finer terms were added afterwards."""
    count = dice.uniform(0.7, 3)
    source = filtered(dice, n) if dice.chance(0.3) else dice.white(n)
    return standard(np.round(source / count + dice.random())) + dice.size(0.001, 0.15) * dice.white(n)


CORRELATED = {filtered: 5, averaged: 2.5, band_limited: 1.5, flicker: 4, hum: 1, hopping: 5, stalling: 1.2, coarse: 4}


def noise(dice: Dice, n: int, period: float) -> Array:
    """The faster a sensor, the likelier that its noise carries over from one sample to the next."""
    correlated = np.interp(np.log10(period), [-1.5, -0.5, 0, 1, 2], [0.7, 0.55, 0.3, 0.18, 0.17])
    usual = dice.pick(CORRELATED)(dice, n) if dice.chance(correlated) else independent(dice, n)
    if dice.chance(0.15 * correlated):  # spells of another noise
        return np.where(dice.held(dice.events(n, 0.25), 300), dice.pick(CORRELATED)(dice, n), usual)
    return usual


def loudness(dice: Dice, truth: Array) -> Array:
    """The noise's deviation at each sample: steady, changing in spells, or growing with the value."""
    n = len(truth)
    if dice.chance(0.13):
        spread = dice.uniform(0.3, 1) if dice.chance(0.75) else 2.5
        return np.exp(lagged(dice.held(spread * dice.white(n), dice.size(100, 800)), dice.choice([0, 0, 30])))
    if dice.chance(0.1) and np.ptp(truth) > 10:
        height = truth * dice.sign()
        return dice.choice([0, 0.03, 0.3]) + 2 * (height - height.min()) / np.ptp(height)
    if dice.chance(0.3) and np.ptp(truth) > 10:  # a load that is off reads exactly 0
        return 1.0 * (truth != truth[np.argmin(np.abs(truth))])
    return np.ones(n)
