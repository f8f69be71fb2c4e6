"""The incremental banded solver for `sum w (y - g(t))^2 + lam * integral g''(t)^2 dt`.

With the value and slope at each knot as unknowns the system is block tridiagonal, and its factorisation can be carried
forward one sample at a time. Nothing is divided by a time gap, so ties and bursts cost no accuracy.
"""

from typing import NamedTuple

from ..jit import inline


class Past(NamedTuple):
    """What the samples so far charge for a curve that now has value f and slope s.

    The cost is `weight * (f - lever * s - offset)^2 + stiffness * (s - slope)^2`, with f measured from the last y.
    All five are zero before the first sample.
    """

    weight: float
    lever: float
    offset: float
    stiffness: float
    slope: float


@inline
def advance(past: Past, gap: float, flexibility: float) -> tuple[Past, float]:
    """Move on by `gap`, with `flexibility = 1 / lam`. Also returns this step's factor of REML's determinant."""
    weight, lever, offset, stiffness, slope = past
    give = flexibility * gap
    middle = lever + gap / 2
    loosening = 1 + give * stiffness
    kept = 1 / loosening
    fading = 1 + weight * give * (gap * gap / 12 + kept * middle * middle)
    offset += give * stiffness * kept * middle * slope
    return Past(weight / fading, kept * middle + gap / 2, offset, stiffness * kept, slope), fading * loosening


@inline
def observe(past: Past, rise: float, w: float) -> tuple[Past, float]:
    """Take in a sample `rise` above the last one, with weight `w > 0`. Also returns the penalised RSS that it adds."""
    weight, lever, offset, stiffness, slope = past
    offset -= rise
    share = weight / (weight + w)
    pull = w * share
    stiffer = stiffness + pull * lever * lever
    inverse = 1 / stiffer if stiffer > 0 else 0.0
    miss = offset + lever * slope
    cost = pull * miss * miss * (stiffness * inverse if stiffer > 0 else 1.0)
    # Written as `slope += gain * miss`, this would lose seven digits on bursts.
    slope = (stiffness * slope - pull * lever * offset) * inverse
    return Past(weight + w, lever * share, offset * share, stiffer, slope), cost


@inline
def newest(past: Past) -> float:
    """The curve's value now, measured from the last y."""
    return past.offset + past.lever * past.slope
