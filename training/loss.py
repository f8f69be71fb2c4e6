"""What the training asks of the cell."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from planish.pipeline.auto.curves import positive

from . import model
from .lessons import Lesson
from .tracing import traced

_COVERED = 0.954  # how often two sigmas should cover the truth
_LOGIT = 10  # log odds in a unit of a control


def _surprise(odds: Array, right: Array) -> Array:
    return jax.nn.softplus(jnp.where(right, -odds, odds))


def _softened(error: Array) -> Array:
    """The error itself, as scores count it, but for the huge ones of a wrong decision."""
    return 10 * jnp.log1p(error / 10)


def stakes(output: model.Output, lesson: Lesson) -> Array:
    """What a wrong verdict costs: more, the further the reading lies off course, and 0 where there is none to give."""
    far = jnp.abs(output.miss) / lesson.noise
    asked = output.doubtful & ((lesson.hold == 0) | (lesson.hold == 1) & ((far > 2) | lesson.exact))
    return asked * lesson.importance * (1 + jnp.log1p(jnp.minimum(far, 300) / 2))


def misjudged(weights: model.Weights, cases: Array, hold: Array) -> Array:
    return _surprise(model.judge(weights, cases.T), hold == 1)


def _of_judge(weights: model.Weights, output: model.Output, lesson: Lesson) -> Array:
    stake = stakes(output, lesson)
    chosen = jnp.nonzero(stake, size=stake.size // 4)  # few readings are doubtful
    present = jnp.arange(stake.size // 4) < jnp.count_nonzero(stake)
    wrong = misjudged(weights, output.case[chosen[0], :, chosen[1]], lesson.hold[chosen])
    return (present * stake[chosen] * wrong).sum() / stake.size


def losses(weights: model.Weights, state: model.State, lesson: Lesson) -> tuple[Array, tuple[model.State, Array]]:
    state, output = model.run(weights, state, *lesson[:4])
    exact, _, _, sigma = output.controls.swapaxes(0, 1)
    reading_error = (lesson.move[..., 0] - lesson.truth).astype(jnp.float32)
    unit, counts = output.unit, lesson.weight > 0
    passed = (exact > 0) & ~output.held

    error = jnp.abs(output.value - lesson.truth).astype(jnp.float32)
    of_value = _softened(error * lesson.weight) * jnp.where(passed & lesson.exact, 0.25, 1)
    blunder = jax.nn.relu(error / lesson.noise - 2.5) * counts * (lesson.importance > 1)  # in a drill
    of_value += 15 * jnp.log1p(blunder)
    slope_error = jnp.abs(output.slope - jnp.nan_to_num(lesson.slope)) * jnp.isfinite(lesson.slope)
    of_slope = 0.15 * _softened(slope_error * lesson.weight)

    of_hold = _of_judge(weights, output, lesson)
    of_exact = 0.15 * jnp.sqrt(lesson.importance) * _surprise(_LOGIT * exact, lesson.exact) * (lesson.hold == 0)

    published_error = stop_gradient(jnp.where(passed, jnp.abs(reading_error), error))
    excess = jnp.log(jnp.maximum(published_error / unit, 1e-3) / (2 * traced(positive)(sigma)))
    of_sigma = 0.5 * jnp.maximum(_COVERED * excess, (_COVERED - 1) * excess) * counts
    of_sigma *= jnp.where(lesson.exact, 0.03, 1)  # noise that looks like movement should still be covered

    parts = jnp.stack([part.mean() for part in (of_value, of_slope, of_hold, of_exact, of_sigma)])
    return parts.sum() * exact.size, (state, parts)
