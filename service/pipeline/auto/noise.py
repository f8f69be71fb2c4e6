"""The size of a series' noise, measured on the readings alone: a model that fits badly cannot talk it up or down."""

from math import sqrt

import numpy as np

from ...filters.hanning import hanning_at
from ...filters.median import middle, nth_smallest
from ...filters.repeated import repeated_median
from ...jit import Floats, Record, inline, kernel

NOISE = np.dtype(
    [
        ("size", "f8"),  # a standard deviation, as a variance could overflow
        ("evidence", "f8"),  # how many readings that rests on
        ("excess", "f8"),  # how much rougher recent readings were, in deviations
        ("calm", "f8"),  # how many readings in a row were much smoother
        ("calm_size", "f8"),  # the roughest of them
    ]
)

_MEMORY = 128
_RECENT = 12  # readings that show a change in the noise
_CLIP = 3.5  # deviations
_MEAN_RATIO = 0.8  # of the roughness to the noise, if that is normal
_CHANGED = 0.5  # an excess that unchanged noise seldom reaches
_MEDIAN_DISTANCE = 0.3  # of normal noise from its 3RH or a neighbour, in deviations
_GROWN = 3  # times; the median of so few distances can be out by nearly as much
_OPENNESS = 31  # deviations; divided by the evidence, how rough an outlier can be and still be measured
_FINEST = 1e-4  # of a change between readings


@inline
def deviation(noise: Record, reading: float, previous: float, count: float) -> float:
    """The noise, but never so small that the rounding error of a float, which depends on the unit, could matter."""
    change = count or abs(reading / 2 - previous / 2)
    return float(max(noise.size, _FINEST * change, 1e-13 * min(abs(reading), abs(previous)), 1e-300))


@inline
def roughness(times: Floats, values: Floats) -> float:
    """How far the last three readings are from a line. Its mean square is the noise's variance, whatever the slope."""
    span = times[-1] - times[-3]
    part = (times[-2] - times[-3]) / span if span > 0 else 0.5
    off = values[-2] - values[-3] - part * (values[-1] - values[-3])
    return float(abs(off) / sqrt(1 + part * part + (1 - part) * (1 - part)))


@inline
def reset(noise: Record, size: float) -> None:
    noise.size, noise.evidence, noise.excess, noise.calm, noise.calm_size = size, 3.0, 0.0, 0.0, 0.0


@inline
def guess(noise: Record, times: Floats, values: Floats) -> None:
    """Start from the first three readings, of which any one may be junk. If two were, the next few will show it."""
    first, second, third = values[-3], values[-2], values[-1]
    distances = abs(second - first), abs(third - second), abs(third - first)
    if len(values) == 3:
        least = min(distances)
        reset(noise, middle(_FINEST * least, 3 * roughness(times, values), 1.5 * least))  # a ramp's rise is not noise
        noise.evidence = 0.5
    elif 10 * max(distances) < noise.size:
        reset(noise, max(distances))


@inline
def measure(noise: Record, times: Floats, values: Floats, size: float, count: float, trusted: bool) -> None:
    """Learn from the last three readings, given the present `deviation` and the sensor's count."""
    rough = roughness(times, values)
    if not trusted and rough * noise.evidence > _OPENNESS * size:
        return  # a spike; but on little evidence, a modest outlier more likely shows that the noise was underrated
    ratio = min(rough / size, _CLIP)
    noise.evidence = min(noise.evidence + 1, _MEMORY)
    noise.size = size * sqrt(1 + (ratio * ratio - 1) / noise.evidence)
    if size < count and values[-3] == values[-2] == values[-1]:
        return  # a quantised sensor often rests, without its noise having changed

    noise.excess += (ratio - _MEAN_RATIO - noise.excess) / _RECENT
    if abs(noise.excess) > _CHANGED:
        noise.evidence = min(noise.evidence, _RECENT)
    noise.calm, noise.calm_size = (noise.calm + 1, max(noise.calm_size, rough)) if ratio < 0.5 else (0.0, 0.0)
    if noise.calm == _RECENT:
        reset(noise, noise.calm_size)


@kernel
def review(noise: Record, values: Floats) -> None:
    """Many readings were held back. If their median distance from their 3RH says that the noise has grown, accept that.

    The distance from a neighbour counts if it is less, as 3RH rounds the corners of steps.
    """
    pilot, distances = np.empty_like(values), np.empty_like(values)
    repeated_median(values, pilot)
    for i in range(len(values)):
        distances[i] = abs(values[i] - hanning_at(pilot, i))
    for i in range(1, len(values)):
        apart = abs(values[i] - values[i - 1])
        distances[i - 1], distances[i] = min(distances[i - 1], apart), min(distances[i], apart)
    median = nth_smallest(distances, len(distances) // 2)
    if median / _MEDIAN_DISTANCE > _GROWN * noise.size:
        reset(noise, median / _MEDIAN_DISTANCE)
