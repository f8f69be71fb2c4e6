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


NOTHING = Past(0.0, 0.0, 0.0, 0.0, 0.0)


@inline
def flexibility_of(lam: float, span: float, weight: float) -> float:
    """`1 / lam`, held where samples of that weight within `span` of each other are interpolated to the last digit."""
    return 1 / max(lam, 1e-80 * weight * (span**3 if span > 0 else 1.0))


@inline
def advance(past: Past, gap: float, flexibility: float) -> tuple[Past, float]:
    """Move on by `gap`, with `flexibility = 1 / lam`. Also returns this step's factor of REML's determinant."""
    weight, lever, offset, stiffness, slope = past
    give = flexibility * gap
    middle = lever + gap / 2
    loosening = 1 + give * stiffness
    kept = 1 / loosening
    # Free of `kept`, so that the two divisions run at the same time.
    factor = loosening * (1 + weight * (give * gap * gap / 12)) + weight * give * middle * middle
    offset += give * stiffness * kept * middle * slope
    return Past(weight * loosening / factor, kept * middle + gap / 2, offset, stiffness * kept, slope), factor


@inline
def observe(past: Past, rise: float, w: float) -> tuple[Past, float]:
    """Take in a sample `rise` above the last one, with weight `w`. Also returns the penalised RSS that it adds."""
    weight, lever, offset, stiffness, slope = past
    offset -= rise
    share = weight / (weight + w) if w > 0 else 1.0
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


@inline
def uncertainty(past: Past) -> float:
    """The variance of `newest`, in units of the variance of a sample of weight one. It may be infinite."""
    return 1 / past.weight + (past.lever * past.lever / past.stiffness if past.lever else 0.0)


@inline
def join(past: Past, future: Past) -> Past:
    """Add the cost of later samples, gathered in mirrored time. Both sides must be measured from the same y."""
    weight = past.weight + future.weight
    inverse = 1 / weight if weight > 0 else 0.0
    earlier, later = past.weight * inverse, future.weight * inverse
    reach = past.lever + future.lever
    pull = past.weight * later * reach
    stiffness = past.stiffness + future.stiffness + pull * reach
    turn = past.stiffness * past.slope - future.stiffness * future.slope + pull * (future.offset - past.offset)
    lever = earlier * past.lever - later * future.lever
    offset = earlier * past.offset + later * future.offset
    return Past(weight, lever, offset, stiffness, turn / stiffness if stiffness > 0 else 0.0)


@inline
def moment(past: Past, future: Past) -> float:
    """`lam * g''` where the two sides of `join` meet, without the cancellation that differences of slopes suffer."""
    pull = past.weight * (future.weight / (past.weight + future.weight))
    reach, rise = past.lever + future.lever, future.offset - past.offset
    inverse = 1 / (past.stiffness + future.stiffness + pull * reach * reach)
    earlier, later = past.stiffness * inverse, future.stiffness * inverse  # a product of stiffnesses could underflow
    from_past = earlier * future.lever * (rise - reach * past.slope)
    from_future = later * past.lever * (rise + reach * future.slope)
    return pull * (from_past - from_future) - earlier * future.stiffness * (past.slope + future.slope)


@inline
def rebase(past: Past, rise: float) -> Past:
    """The same cost, measured from a y that is `rise` higher."""
    return Past(past.weight, past.lever, past.offset - rise, past.stiffness, past.slope)
