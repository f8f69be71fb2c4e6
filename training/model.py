"""`planish.pipeline.auto.estimate` for a batch of series, in JAX. The batch is the last axis."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient

from planish.pipeline.auto import blend, curves, faults, network, splines
from planish.pipeline.auto.blend import Blend
from planish.pipeline.auto.evidence import Move
from planish.pipeline.auto.faults import Faults
from planish.pipeline.auto.network import MEMORY
from planish.pipeline.auto.splines import COUNT
from planish.spline.solver import Past, newest

from .tracing import traced

jax.config.update("jax_enable_x64", True)  # for the readings alone

Weights = dict[str, Array]

_SLOPED = np.arange(COUNT)[:, None] > 0
_compress, _positive, _newest = traced(curves.compress), traced(curves.positive), traced(newest)
_part = traced(network.part)


class State(NamedTuple):
    past: Past
    bias: Array
    misfit: Array
    faults: Faults
    blend: Blend
    taken: Array
    memory: Array


class Output(NamedTuple):
    value: Array
    slope: Array
    miss: Array
    unit: Array
    held: Array
    after_held: Array
    asked: Array  # which of the judge's two verdicts count
    case: Array  # what the judge is shown
    controls: Array  # from EXACT on


def _single(x: Array) -> Array:
    return jnp.asarray(x, jnp.float32)


@jax.custom_vjp
def _tamed(controls: Array) -> Array:
    """The controls as they are. A rare sample with a huge gradient must not drown all the others."""
    return controls


_tamed.defvjp(lambda controls: (controls, None), lambda _, gradient: (jnp.clip(gradient, -40, 40),))


def begin(first: Array) -> State:
    zero, each = jnp.zeros(first.shape, jnp.float32), jnp.zeros((COUNT, *first.shape), jnp.float32)
    past = Past(*(each + _single(field) for field in traced(splines.start)(_SLOPED)))
    memory = jnp.zeros((MEMORY, *first.shape), jnp.float32)
    return State(past, each, each, Faults(zero, zero, first, *[zero] * 6), Blend(*[zero] * 6), first, memory)


def _layer(weights: Array, inputs: Array) -> Array:
    return weights[:-1].T @ inputs + weights[-1][:, None]


def judge(weights: Weights, case: Array) -> Array:
    opinions = jax.nn.relu(_layer(weights["judge_second"], jax.nn.relu(_layer(weights["judge_first"], case))))
    return _layer(weights["judge_third"], opinions)


def _think(weights: Weights, clues: Array, memory: Array) -> tuple[Array, Array]:
    of_clues, of_memory = jnp.split(weights["first"], [len(clues)])  # apart, as only the memory passes a gradient back
    first = of_clues.T @ clues + _layer(of_memory, memory)
    gate, news, spare = jnp.split(_layer(weights["second"], jax.nn.relu(first)), [MEMORY, 2 * MEMORY])
    memory = traced(network.remembered)(memory, gate, news)
    return _layer(weights["third"], jnp.concatenate([memory, jax.nn.relu(spare)])), memory


def step(weights: Weights, state: State, sample: tuple[Array, Array, Array, Array]) -> tuple[State, Output]:
    evidence, move, first, fresh = sample
    state = jax.tree.map(lambda new, old: jnp.where(fresh, new, old), begin(first), state)
    move, known, before = Move(move[0], *_single(move[1:])), state.faults, state.blend
    widened = traced(blend.widening)(before, move.unit, move.spread)
    gap, rise, unit = traced(blend.evened)(before, move.gap), _single(move.reading - state.taken), move.unit * widened
    miss = stop_gradient(rise - before.value - gap * before.slope * move.stretch)
    past = traced(splines.stretched)(state.past, move.stretch)
    own_miss = stop_gradient(traced(splines.missed_by)(past, gap, rise) / unit)
    clues = [
        *traced(splines.describe)(past, own_miss, 1 / unit, state.bias, state.misfit),
        _single(jnp.stack(traced(faults.describe)(known, move.reading, miss))),
        jnp.stack(traced(blend.describe)(before, rise, miss, 1 / unit, widened)),
    ]
    clues = jnp.concatenate([evidence, _compress(stop_gradient(jnp.concatenate(clues)))])

    doubts = traced(faults.doubts)(known, miss, before.last_miss * unit, move.rise, before.slope, unit)
    doubts = _compress(stop_gradient(_single(jnp.stack(doubts))))
    case = jnp.concatenate([clues, jnp.zeros_like(clues[:1]), state.memory, doubts])
    doubtful = (move.first_change == 0) & traced(blend.is_unusual)(before, miss, move.unit)
    bounded = partial(traced(faults.verdict), known, move, miss, before.usual_miss)
    held, leapt = doubtful & jnp.stack(bounded(*(judge(weights, case) > 0)))
    held, (may_hold, _) = held | (move.first_change > 0), bounded(True, False)
    verdict = _single(held) - _single(leapt)
    controls, memory = _think(weights, jnp.concatenate([clues, verdict[None]]), state.memory)

    *of_splines, others, _ = jnp.split(controls, [*range(COUNT, network.EXACT + 1, COUNT), network.SIGMA + 1])
    weight, wander, bend, brake, share, pull = map(_tamed, of_splines)
    _, reading_share, nudge, _ = _tamed(others)
    bias, misfit = traced(splines.scored)(state.bias, state.misfit, own_miss, miss / unit, held)
    found = traced(splines.found)(past, _SLOPED, move.trend, unit)
    past = traced(splines.steered)(past, _SLOPED, gap, _positive(wander), _positive(bend), _part(brake))
    past = traced(splines.taught)(past, rise, _positive(weight), held)
    lost = traced(splines.is_lost)(own_miss, held, leapt)
    past = Past(*(jnp.where(lost, _single(new), old) for new, old in zip(found, past, strict=True)))
    share = _positive(share)
    value = (share * _newest(past)).sum(0) / (share.sum(0) + jnp.where(held, 0, _positive(reading_share)))
    slope = (share * past.slope).sum(0) / share.sum(0)
    past = traced(splines.drawn)(past, _SLOPED, value, slope, _part(pull))

    known = traced(faults.noted)(known, move.reading, miss, move.rise, unit, held, leapt)
    known = Faults(*(new.astype(old.dtype) for new, old in zip(known, state.faults, strict=True)))
    after = Blend(value, slope, *stop_gradient(traced(blend.learnt)(before, move.gap, miss, unit, held)))
    taken, asked = jnp.where(held, state.taken, move.reading), jnp.stack([doubtful & may_hold, doubtful])
    value, after_held = taken + (value + unit * nudge), state.faults.run > 0
    output = Output(value, slope, miss, jnp.abs(unit), held, after_held, asked, case, others)
    return State(past, bias, misfit, known, after, taken, memory), output


def run(weights: Weights, state: State, clues: Array, move: Array, first: Array, fresh: Array) -> tuple[State, Output]:
    """Take columns of a `Lesson`."""
    samples = _single(clues).swapaxes(1, 2), move.swapaxes(1, 2), first, fresh
    return jax.lax.scan(lambda state, sample: step(weights, state, sample), state, samples)


def untrained(seed: int) -> Weights:
    """Random weights that hold nothing back, with memories of all lengths and splines from stiff to pliant."""
    random = np.random.default_rng(seed)
    spreads = {
        "first": 0.25,
        "second": 0.08,
        "third": 0.003,
        "judge_first": 0.25,
        "judge_second": 0.1,
        "judge_third": 0.01,
    }
    weights = {name: spread * random.normal(size=network.WEIGHTS[name].shape) for name, spread in spreads.items()}
    weights["first"][-1] = weights["judge_first"][-1] = 0
    weights["judge_third"][-1] = -2
    weights["second"][-1, :MEMORY] = np.linspace(-1.5, 1.5, MEMORY)
    wander, bend, brake, pull = [-1.0, -2, -1.5, -0.3], [0, -3.0, -1.2, -0.5], [0, -2, -1, -0.4], [-1.0] * COUNT
    weights["third"][-1, : network.EXACT] = np.ravel([[0] * COUNT, wander, bend, brake, [0] * COUNT, pull])
    weights["third"][-1, network.SIGMA] = -0.1
    return {name: _single(value) for name, value in weights.items()}
