"""The size of a series' noise, measured on the readings alone: a model that fits badly cannot talk it up or down."""

from math import sqrt

import numpy as np

from ...filters.hanning import hanning_at
from ...filters.repeated import repeated_median
from ...jit import Floats, Record, inline, kernel

NOISE = np.dtype(
    [
        ("size", "f8"),  # a standard deviation, as a variance could overflow
        ("evidence", "f8"),  # how many readings that rests on
        ("calm", "f8"),  # how many readings in a row were much smoother than that
        ("calm_size", "f8"),  # the roughest of them
        ("count", "f8"),  # the smallest change seen, which is one count of a quantised sensor; 0 before any
    ]
)

_MEMORY = 128
_CLIP = 3.5
_CALM = 12  # noise of an unchanged size stays under half of it for this long about once in 10,000 readings
_MEDIAN_RESIDUAL = 0.45  # of normal noise from its 3RH, in deviations


@inline
def deviation(noise: Record, reading: float, previous: float) -> float:
    """The noise, but no less than the rounding error of such readings."""
    return float(max(noise.size, 1e-13 * min(abs(reading), abs(previous)), 1e-300))


@inline
def roughness(times: Floats, values: Floats) -> float:
    """How far the last three readings are from a line. Its mean square is the noise's variance, whatever the slope."""
    span = times[-1] - times[-3]
    part = (times[-2] - times[-3]) / span if span > 0 else 0.5
    off = values[-2] - values[-3] - part * (values[-1] - values[-3])
    return float(abs(off) / sqrt(1 + part * part + (1 - part) * (1 - part)))


@inline
def reset(noise: Record, size: float) -> None:
    noise.size, noise.evidence, noise.calm, noise.calm_size = size, 3.0, 0.0, 0.0


@inline
def guess(noise: Record, times: Floats, values: Floats) -> None:
    """Start from the first three readings. Any one of them may be junk, and a clean ramp has no noise."""
    first, second, third = values[0], values[1], values[2]
    closest = min(abs(second - first), abs(third - second), abs(third - first))
    reset(noise, min(2 * closest, 100 * roughness(times, values)))


@inline
def _average(noise: Record, rough: float, size: float) -> None:
    noise.evidence = min(noise.evidence + 1, _MEMORY)
    noise.size = size * sqrt(1 + ((rough / size) ** 2 - 1) / noise.evidence)


@inline
def measure(noise: Record, rough: float, size: float) -> None:
    """Take the roughness of three trusted readings, given the present `deviation`."""
    _average(noise, min(rough, _CLIP * size), size)
    if rough >= size / 2:
        noise.calm = noise.calm_size = 0.0
        return
    noise.calm, noise.calm_size = noise.calm + 1, max(noise.calm_size, rough)
    # A quantised sensor that rests on one value is no more exact than it was.
    lower = max(noise.calm_size, noise.count / 4)
    if noise.calm >= _CALM and lower < size / 2:
        reset(noise, lower)


@inline
def note_change(noise: Record, change: float) -> None:
    """Take the distance between two trusted readings."""
    if change > 0 and (change < noise.count or noise.count == 0):
        noise.count = change


@inline
def note_spike(noise: Record, height: float) -> None:
    """A spike of one count is flicker. It counts in full, so a sensor that flickers often is soon averaged."""
    if abs(height - noise.count) < noise.count / 5:
        noise.size = max(noise.size, height * 1e-6)
        _average(noise, height, noise.size)


@kernel
def review(noise: Record, values: Floats) -> None:
    """Many readings were left out. If the median distance from their 3RH says that the noise has grown, accept that."""
    pilot, distances = np.empty_like(values), np.empty_like(values)
    repeated_median(values, pilot)
    for i in range(len(values)):
        distances[i] = abs(values[i] - hanning_at(pilot, i))
    median = np.inf
    for distance in distances:
        within = 0
        for other in distances:
            within += other <= distance
        if 2 * within > len(distances):
            median = min(median, distance)
    if median / _MEDIAN_RESIDUAL > 2 * noise.size:
        reset(noise, median / _MEDIAN_RESIDUAL)
