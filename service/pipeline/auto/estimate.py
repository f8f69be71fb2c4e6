"""One sample through the judge, the cell and the splines. `training/model.py` is the same path, for JAX."""

from typing import NamedTuple

import numpy as np

from ...jit import Record, inline, kernel
from ...spline.solver import Past, newest
from . import blend, faults, network, splines
from .blend import Blend
from .curves import compress
from .evidence import Move
from .faults import Faults
from .splines import BEND, BRAKE, COUNT, PULL, SHARE, WANDER, WEIGHT

MODEL = np.dtype(
    [
        *((name, "f8", (COUNT,)) for name in (*Past._fields, "bias", "misfit")),
        ("faults", [(name, "f8") for name in Faults._fields]),
        ("blend", [(name, "f8") for name in Blend._fields]),
        ("taken", "f8"),  # the last reading that was, from which values are measured
        ("memory", "f4", (network.MEMORY,)),
    ],
    align=True,
)

_WHOLE_VECTORS = 48  # a loop over this many clues needs no slow remainder


class Estimate(NamedTuple):
    value: float
    slope: float  # per mean interval
    sigma: float
    held: bool
    leapt: bool
    exact: bool  # the sensor seems to have no noise worth removing


@inline
def _spline(model: Record, k: int) -> Past:
    return Past(model.weight[k], model.lever[k], model.offset[k], model.stiffness[k], model.slope[k])


@inline
def _set_spline(model: Record, k: int, past: Past) -> None:
    model.weight[k], model.lever[k], model.offset[k], model.stiffness[k], model.slope[k] = past


@inline
def _faults(saved: Record) -> Faults:
    jumps = saved.jump, saved.age, saved.undone, saved.height
    return Faults(saved.run, saved.share, saved.suspect, saved.credit, saved.heat, *jumps)


@inline
def _set_faults(saved: Record, new: Faults) -> None:
    saved.run, saved.share, saved.suspect, saved.credit, saved.heat = new[:5]
    saved.jump, saved.age, saved.undone, saved.height = new[5:]


@inline
def _blend(saved: Record) -> Blend:
    return Blend(saved.value, saved.slope, saved.last_miss, saved.drift, saved.usual_miss, saved.evenness)


@inline
def _set_blend(saved: Record, value: float, slope: float, learnt: tuple[float, float, float, float]) -> None:
    saved.value, saved.slope = value, slope
    saved.last_miss, saved.drift, saved.usual_miss, saved.evenness = learnt


@kernel
def begin(model: Record, reading: float) -> None:
    for k in range(COUNT):
        _set_spline(model, k, splines.start(k > 0))
        model.bias[k] = model.misfit[k] = 0.0
    _set_faults(model.faults, Faults(0.0, 0.0, reading, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
    _set_blend(model.blend, 0.0, 0.0, (0.0, 0.0, 0.0, 0.0))
    model.taken = reading
    model.memory[:] = 0


@inline
def _mix(model: Record, net: Record, held: bool) -> tuple[float, float]:
    """The value and slope of the splines together. A reading that was taken has a share too, and its value is 0."""
    shares = value = slope = 0.0
    for k in range(COUNT):
        share = net.positives[SHARE + k]
        shares += share
        value += share * newest(_spline(model, k))
        slope += share * model.slope[k]
    return value / (shares + (0.0 if held else net.positives[network.READING_SHARE])), slope / shares


@kernel
def estimate(model: Record, move: Move, net: Record) -> Estimate:
    """Finish the clues that `evidence.gather` began, ask the network, and move the splines as it says."""
    clues, known, before = net.clues, _faults(model.faults), _blend(model.blend)
    widened = blend.widening(before, move.unit, move.spread)
    gap, rise, unit = blend.evened(before, move.gap), move.reading - model.taken, move.unit * widened
    miss, per_unit = rise - before.value - gap * before.slope * move.stretch, 1 / unit
    for k in range(COUNT):
        past = splines.stretched(_spline(model, k), move.stretch)
        _set_spline(model, k, past)
        own_miss = splines.missed_by(past, gap, rise) * per_unit
        for i, clue in enumerate(splines.describe(past, own_miss, per_unit, model.bias[k], model.misfit[k])):
            clues[network.SPLINE_CLUES + i * COUNT + k] = clue
    for i, clue in enumerate(faults.describe(known, move.reading, miss)):
        clues[network.FAULT_CLUES + i] = clue
    for i, clue in enumerate(blend.describe(before, rise, miss, per_unit, widened)):
        clues[network.BLEND_CLUES + i] = clue
    clues[network.VERDICT] = 0
    for i in range(network.CLUES - _WHOLE_VECTORS, network.CLUES):
        clues[i] = compress(clues[i]) if i >= network.SPLINE_CLUES else clues[i]

    network.recall(net, model.memory)
    held, leapt = move.first_change, False
    if not held and blend.is_unusual(before, miss, move.unit):
        for i, clue in enumerate(faults.doubts(known, miss, before.last_miss * unit, move.rise, before.slope, unit)):
            clues[network.DOUBTS + i] = compress(clue)
        hold, leap = network.judge(net)
        held, leapt = faults.verdict(known, move, miss, before.usual_miss, hold, leap)
    clues[network.VERDICT] = int(held) - int(leapt)
    network.think(net, model.memory)

    for k in range(COUNT):
        past = _spline(model, k)
        own_miss = splines.missed_by(past, gap, rise) * per_unit
        model.bias[k], model.misfit[k] = splines.scored(model.bias[k], model.misfit[k], own_miss, miss * per_unit, held)
        found = splines.found(past, k > 0, move.trend, unit)
        wander, bend, brake = net.positives[WANDER + k], net.positives[BEND + k], net.parts[BRAKE + k]
        past = splines.steered(past, k > 0, gap, wander, bend, brake)
        past = splines.taught(past, rise, net.positives[WEIGHT + k], held)
        _set_spline(model, k, found if splines.is_lost(own_miss, held, leapt) else past)
    value, slope = _mix(model, net, held)
    for k in range(COUNT):
        _set_spline(model, k, splines.drawn(_spline(model, k), k > 0, value, slope, net.parts[PULL + k]))

    _set_faults(model.faults, faults.noted(known, move.reading, miss, move.rise, unit, held, leapt))
    _set_blend(model.blend, value, slope, blend.learnt(before, move.gap, miss, unit, held))
    model.taken = model.taken if held else move.reading
    value = model.taken + (value + unit * net.controls[network.NUDGE])
    sigma = abs(unit) * net.positives[network.SIGMA]
    return Estimate(value, slope, sigma, held, leapt, net.controls[network.EXACT] > 0)
