"""All the models of one series, each with its share: the probability that it is the right one.

Values and slopes are in the series' unit, variances in that of its noise, and time is in mean intervals.
Sums have loops of their own, so that the other loops over the models are vectorised.
"""

from math import sqrt

import numpy as np

from ...jit import Record, inline, kernel
from ...spline.solver import Past, advance, newest, observe, uncertainty
from .models import BEND, COUNT, KINK, NOISE, PRIOR, SLOPED, STEP, SWINGS, WANDER

BANK = np.dtype(
    [
        *((name, "f8", (COUNT,)) for name in Past._fields),
        ("share", "f8", (COUNT,)),
        ("habit", "f8", (COUNT,)),  # the mean share so far
        ("support", "f8", (COUNT,)),  # the share times the likelihood of the reading last weighed
        ("reading", "f8"),  # the last one taken, from which the models measure their values
    ]
)

_RIGID = 1e30  # the stiffness of a slope that is known
_FAR = 1e6  # deviations; models that differ by more count as this far apart, so that nothing overflows
_SWITCH = 1e-3  # the chance per sample that another model takes over
_NOVELTY = 0.005  # the habit that is credited to every model
_HABIT_MEMORY = 1000


@inline
def _load(bank: Record, k: int) -> Past:
    return Past(bank.weight[k], bank.lever[k], bank.offset[k], bank.stiffness[k], bank.slope[k])


@inline
def _store(bank: Record, k: int, past: Past) -> None:
    bank.weight[k], bank.lever[k], bank.offset[k], bank.stiffness[k], bank.slope[k] = past


@inline
def _bounded(deviations: float) -> float:
    return min(max(deviations, -_FAR), _FAR)


@inline
def begin(bank: Record, reading: float) -> None:
    turn(bank, reading, 0.0)
    for k in range(COUNT):
        bank.share[k] = bank.habit[k] = PRIOR[k]


@kernel
def jump(bank: Record, level: float, weight: float) -> None:
    """Start from this level, which is worth `weight` readings. Slopes are kept."""
    bank.reading = level
    for k in range(COUNT):
        bank.weight[k], bank.lever[k], bank.offset[k] = weight, 0.0, 0.0
        bank.share[k] = (bank.share[k] + bank.habit[k]) / 2


@kernel
def turn(bank: Record, reading: float, slope: float) -> None:
    """Forget everything but the habits, and start from this reading with roughly this slope."""
    bank.reading = reading
    for k in range(COUNT):
        _store(bank, k, Past(1.0, 0.0, 0.0, 1.0, slope) if SLOPED[k] else Past(1.0, 0.0, 0.0, _RIGID, 0.0))
        bank.share[k] = 1 / COUNT


@inline
def _accelerate(past: Past, duration: float, push: float, pull: float) -> Past:
    change = duration * (push - pull * newest(past))
    return Past(past.weight, past.lever, past.offset - past.lever * change, past.stiffness, past.slope + change)


@kernel
def predict(bank: Record, gap: float, stretch: float, push: float, pull: float) -> None:
    """Move on by `gap`, in intervals that have just become `stretch` times longer.

    Models that swing are accelerated by `push - pull * value`, half before the move and half after it.
    """
    half = gap / 2 / (1 + pull * gap * gap / 4)  # shortened, so that no gap can make a swing grow
    shrink = 1 / stretch
    for k in range(COUNT):
        weight, lever, offset, stiffness, slope = _load(bank, k)
        # A level wanders with samples as well as with time: many sensors report because something has changed.
        weight /= 1 + weight * WANDER[k] * (1 + gap) / 2
        past = Past(weight, lever * shrink, offset, stiffness * shrink * shrink, slope * stretch)
        past, _ = advance(_accelerate(past, SWINGS[k] * half, push, pull), gap, BEND[k])
        _store(bank, k, _accelerate(past, SWINGS[k] * half, push, pull))


@kernel
def weigh(bank: Record, reading: float, noise: float) -> float:
    """How well the models expected this reading: about `exp(-z^2 / 2)` for a miss of z deviations."""
    rise, precision = reading - bank.reading, 1 / noise
    for k in range(COUNT):
        past = _load(bank, k)
        sharpness = 1 / (NOISE[k] + uncertainty(past))
        miss = (rise - newest(past)) * precision
        # Student's t with 31 degrees of freedom: almost normal, and it needs no exponential.
        bank.support[k] = bank.share[k] * sqrt(sharpness) * (31 / (31 + miss * miss * sharpness)) ** 16
    fit = 0.0
    for k in range(COUNT):
        fit += bank.support[k]
    return fit


@kernel
def take(bank: Record, reading: float, fit: float) -> None:
    """Give every model the reading that was just weighed, and update the shares by Bayes' rule."""
    rise, bank.reading = reading - bank.reading, reading
    for k in range(COUNT):
        past, _ = observe(_load(bank, k), rise, 1 / NOISE[k])
        _store(bank, k, past)
        bank.share[k] = bank.support[k] / fit


@kernel
def blend(bank: Record, noise: float) -> Past:
    """The one model that has the mean and the variances of all of them together."""
    value = slope = 0.0
    for k in range(COUNT):
        value += bank.share[k] * newest(_load(bank, k))
        slope += bank.share[k] * bank.slope[k]
    precision = 1 / noise
    of_value = of_slope = of_both = least = 0.0
    for k in range(COUNT):
        past, share = _load(bank, k), bank.share[k]
        higher, steeper = _bounded((newest(past) - value) * precision), _bounded((past.slope - slope) * precision)
        own_value, own_slope = 1 / past.weight, 1 / past.stiffness
        least += share * own_value
        of_value += share * (past.lever * past.lever * own_slope + higher * higher)
        of_both += share * (past.lever * own_slope + higher * steeper)
        of_slope += share * (own_slope + steeper * steeper)
    lever = of_both / of_slope
    return Past(1 / (least + max(of_value - lever * of_both, 0.0)), lever, value - lever * slope, 1 / of_slope, slope)


@inline
def error(bank: Record, blended: Past) -> float:
    """The standard error of the blend's value, in deviations of the noise.

    A quarter of a spline's variance at its newest point is for bending at random. Smooth signals bend more
    predictably, so half of that is counted.
    """
    sloped = 0.0
    for k in range(COUNT):
        sloped += bank.share[k] * SLOPED[k]
    return sqrt(uncertainty(blended) * (1 - sloped / 8))


@kernel
def renew(bank: Record, blended: Past, seen: int) -> None:
    """Restart from the blend each model that is now less likely than a switch to it at this very sample.

    So no model is ever out of the race, and those with a step or a kink keep testing for one that has just happened.
    """
    rate = 1 / min(seen + 10, _HABIT_MEMORY)
    value, variance = newest(blended), uncertainty(blended)
    for k in range(COUNT):
        bank.habit[k] += (bank.share[k] - bank.habit[k]) * rate
        chance = _SWITCH * (bank.habit[k] + _NOVELTY)
        kept = 1 / (1 + KINK[k] * blended.stiffness)
        lever = blended.lever * kept
        weight = 1 / (1 / blended.weight + blended.lever * lever * KINK[k])
        sloped = Past(weight, lever, value - lever * blended.slope, blended.stiffness * kept, blended.slope)
        level = Past(1 / (variance + STEP[k]), 0.0, value, _RIGID, 0.0)
        fresh, past = sloped if SLOPED[k] else level, _load(bank, k)
        _store(bank, k, fresh if bank.share[k] < chance else past)
        bank.share[k] += chance
