"""The whole curve: the solver run forwards and backwards, and the two sides joined at each sample."""

from typing import NamedTuple

import numpy as np

from ..jit import Floats, kernel
from .solver import NOTHING, Past, advance, flexibility_of, join, moment, newest, observe, rebase, uncertainty


class Curve(NamedTuple):
    """A smoothing spline at each of its samples."""

    residual: Floats  # y - g(t), with all its digits even where y has a large offset
    slope: Floats
    bend: Floats  # the second derivative
    certainty: Floats  # how much weight the other samples together give to g(t)

    def leverage(self, w: Floats) -> Floats:
        return w / (w + self.certainty)

    def miss(self, w: Floats) -> Floats:
        """Each sample's residual from the curve that the others would give."""
        return self.residual * (1 + w / self.certainty)


def solve(t: Floats, y: Floats, w: Floats, lam: float) -> Curve:
    """Fit finite samples in order of time, in O(n). Ties, zero weights and any lam from 0 to infinity are fine."""
    work = np.empty((len(NOTHING), len(t)))
    _solve(t, y, w, float(lam), work)
    return Curve(work[0], work[1], work[2], work[3])


@kernel
def _solve(t: Floats, y: Floats, w: Floats, lam: float, work: Floats) -> None:
    """Keep each sample's past in a column of `work`, and replace it with the results on the way back."""
    last, heaviest = len(t) - 1, 0.0
    for i in range(last + 1):
        heaviest = max(heaviest, w[i])
    flexibility = flexibility_of(lam, t[last] - t[0], heaviest)
    past = NOTHING
    for i in range(last + 1):
        before = max(i - 1, 0)
        past = rebase(advance(past, t[i] - t[before], flexibility)[0], y[i] - y[before])
        work[0, i], work[1, i], work[2, i], work[3, i], work[4, i] = past
        past, _ = observe(past, 0.0, w[i])
    future = NOTHING
    for i in range(last, -1, -1):
        after = min(i + 1, last)
        future = rebase(advance(future, t[after] - t[i], flexibility)[0], y[i] - y[after])
        past = Past(work[0, i], work[1, i], work[2, i], work[3, i], work[4, i])
        others = join(past, future)
        everything, _ = observe(others, 0.0, w[i])
        future, _ = observe(future, 0.0, w[i])
        work[0, i], work[1, i] = -newest(everything), everything.slope
        work[2, i], work[3, i] = flexibility * moment(past, future), 1 / uncertainty(others)
