"""What the training asks of the cell."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from planish.pipeline.auto.curves import positive

from . import model
from .lessons import Lesson
from .sensors import FAULTY
from .tracing import traced

_COVERED = 0.935  # how often two sigmas should cover the truth
_LOGIT = 10  # log odds in a unit of a control


def _surprise(odds: Array, right: Array) -> Array:
    return jax.nn.softplus(jnp.where(right, -odds, odds))


def _softened(error: Array) -> Array:
    """The error itself, as scores count it, but for the huge ones of a wrong decision."""
    return 10 * jnp.log1p(error / 10)


def verdicts(output: model.Output, lesson: Lesson) -> tuple[Array, Array]:
    """The right verdicts on holding and on leaping, and what a wrong one costs: 0 where either will do."""
    miss, error = output.miss / lesson.noise, (lesson.move[..., 0] - lesson.truth).astype(jnp.float32) / lesson.noise
    hold, take, sound = lesson.hold == 1, lesson.hold == 0, jnp.abs(error) < FAULTY
    astray = jnp.abs(miss - sound * error) * (output.after_held | lesson.jumped)  # how far the splines are left behind
    clear = [
        take | hold & ((jnp.abs(miss) > 2) | lesson.exact),
        (take | sound & ~hold) & ((astray < 2.2) | (astray > 3.5)),
    ]
    cost = lesson.care * (1 + jnp.log1p(jnp.minimum(jnp.abs(miss), 300) / 2))
    return jnp.stack([hold, astray > 3.5], -1), (output.asked.swapaxes(1, 2) & jnp.stack(clear, -1)) * cost[..., None]


def misjudged(weights: model.Weights, cases: Array, right: Array, stakes: Array) -> Array:
    return (stakes * _surprise(model.judge(weights, cases.T).T, right)).sum(-1)


def _of_judge(weights: model.Weights, output: model.Output, lesson: Lesson) -> Array:
    right, stakes = verdicts(output, lesson)
    asked = stakes.any(-1)
    chosen = jnp.nonzero(asked, size=asked.size // 5)  # few readings are doubtful
    present = jnp.arange(asked.size // 5) < jnp.count_nonzero(asked)
    wrong = misjudged(weights, output.case[chosen[0], :, chosen[1]], right[chosen], stakes[chosen])
    return (present * wrong).sum() / asked.size


def losses(weights: model.Weights, state: model.State, lesson: Lesson) -> tuple[Array, tuple[model.State, Array]]:
    state, output = model.run(weights, state, *lesson[:4])
    exact, _, _, sigma = output.controls.swapaxes(0, 1)
    reading_error = (lesson.move[..., 0] - lesson.truth).astype(jnp.float32)
    unit, counts = output.unit, lesson.weight > 0
    passed = (exact > 0) & ~output.held

    error = jnp.abs(output.value - lesson.truth).astype(jnp.float32)
    of_value = _softened(error * lesson.weight) * jnp.where(passed & lesson.exact, 0.25, 1)
    blunder = jax.nn.relu(error / lesson.noise - 2.5) * counts * lesson.drilled
    of_value += 15 * jnp.log1p(blunder)
    slope_error = jnp.abs(output.slope - jnp.nan_to_num(lesson.slope)) * jnp.isfinite(lesson.slope)
    of_slope = 0.15 * _softened(slope_error * lesson.weight)

    of_hold = _of_judge(weights, output, lesson)
    noise_left = jnp.maximum(jnp.sqrt(lesson.care), lesson.weight * lesson.noise)  # if noise is passed through
    harm = jnp.where(lesson.exact, 1.5 * jnp.sqrt(lesson.care), noise_left)
    of_exact = 0.12 * harm * _surprise(_LOGIT * exact, lesson.exact) * (lesson.hold == 0)

    published_error = stop_gradient(jnp.where(passed, jnp.abs(reading_error), error))
    excess = jnp.log(jnp.maximum(published_error / unit, 1e-3) / (2 * traced(positive)(sigma)))
    of_sigma = 0.5 * jnp.maximum(_COVERED * excess, (_COVERED - 1) * excess) * counts * lesson.cover

    parts = jnp.stack([part.mean() for part in (of_value, of_slope, of_hold, of_exact, of_sigma)])
    return parts.sum() * exact.size, (state, parts)
