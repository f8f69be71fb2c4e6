"""Samples with the same time. They may be simultaneous, or come from a clock that ticks more slowly than the sensor."""

from math import hypot, inf, sqrt

import numpy as np

from ...filters.median import middle
from ...jit import Record, inline

TIES = np.dtype(
    [
        ("stamp", "f8"),  # the newest time
        ("first", "f8"),  # the first reading with that time
        ("tied", "f8"),  # how many have followed it
        ("crowd", "f8"),  # how many readings have lately shared a time
        ("tick", "f8"),  # the least by which time has advanced
        ("level", "f8"),  # the series' value when it last did
        ("rate", "f8"),  # how fast that value had moved, from tick to tick
        ("coarse", "f8"),  # the log odds that the clock is to blame
        ("lead", "f8"),  # how long after its time the newest sample is placed
        ("placed", "f8"),  # the sum of the gaps, which never falls
    ]
)

_LIKELY = 0.7  # log odds
_CONVINCED = 10.0


@inline
def begin(ties: Record, t: float, reading: float) -> None:
    ties.stamp = ties.placed = t
    ties.first = ties.level = reading
    ties.tied = ties.crowd = ties.tick = ties.rate = ties.coarse = ties.lead = 0.0


@inline
def _weigh(ties: Record, rise: float, rise_if_later: float, noise: float) -> None:
    """Add the log odds that a tied reading was taken later than the first, bounded so that a spike counts little."""
    scale = hypot(rise_if_later, sqrt(2) * noise)
    if 0 < scale < inf:
        odds = rise_if_later / scale * ((rise - rise_if_later / 2) / scale)
        ties.coarse = middle(-_CONVINCED, ties.coarse + middle(-1.0, odds, 1.0), _CONVINCED)


@inline
def place(ties: Record, t: float, reading: float, value: float, noise: float) -> float:
    """When a sample was taken. Ties are spread over the tick once their readings show that time passes between them."""
    elapsed, lead = t - ties.stamp, 0.0
    if elapsed > 0:
        ties.crowd = (ties.crowd + ties.tied + 1) / 2 if ties.tick else ties.tied + 1
        ties.tick = min(ties.tick, elapsed) if ties.tick else elapsed
        ties.rate, ties.level = (value - ties.level) / elapsed, value
        ties.stamp, ties.first, ties.tied = t, reading, 0.0
    else:
        ties.tied += 1
        later = ties.tick * ties.tied / max(ties.crowd, ties.tied + 1)
        _weigh(ties, reading - ties.first, ties.rate * later, noise)
        lead = later if ties.coarse > _LIKELY else ties.lead
    ties.placed += max(elapsed + (lead - ties.lead), 0.0)
    ties.lead = lead
    return float(ties.placed)
