"""The `logistic` stage: a flickering on/off sensor in, a probability out.

It is the logistic smoothing spline carried forward in O(1): only the newest sample is reweighted, and the older ones
keep the weights that they ended with. Several bandwidths run side by side, each trusted as far as it has predicted.
"""

import numpy as np
from numpy.typing import DTypeLike

from ..jit import Floats, Records, inline, kernel
from ..options import Duration
from ..spline.reweighting import linearise, probability
from ..spline.solver import Past, advance, newest, observe, rebase, uncertainty
from ..table import Columns
from .stage import Stage

_BANDWIDTHS = 2.0, 5.0, 12.0, 30.0, 75.0, 200.0  # in samples
_FLICKER = 0.02  # readings count as this far from 0 and 1, so that a long run does not slow the next change
_SWITCHING = 0.01  # the chance at each sample that another bandwidth has become the right one
_TYPICAL_WEIGHT = 0.1  # of a sample, which is p (1 - p)
_LONGEST_GAP = 1000.0  # in typical gaps: all is forgotten by then
_PASSES = 5
_START = Past(weight=0.1, lever=0.0, offset=0.0, stiffness=100.0, slope=0.0)  # even odds, and little trend

PROGRESS = np.dtype([("seen", "i8"), ("t", "f8")])
FIT = np.dtype([(name, "f8") for name in (*Past._fields, "trust")])


@inline
def _take(past: Past, y: float) -> Past:
    """Newton's method cannot overshoot when it starts from even odds, where the logistic curve is steepest."""
    logit, updated = 0.0, past
    for _ in range(_PASSES):
        response, weight = linearise(logit, y)
        updated = rebase(observe(past, response, weight)[0], -response)
        logit = newest(updated)
    return updated


@inline
def _likelihood(past: Past, y: float) -> float:
    expected = probability(newest(past) / np.sqrt(1 + np.pi / 8 * uncertainty(past)))
    return y * expected + (1 - y) * (1 - expected)


@kernel
def _follow(all_progress: Records, all_fits: Records, samples: Records, fixed: float) -> None:
    for sample in samples:
        progress, fits = all_progress[sample.row], all_fits[sample.row]
        typical = sample.interval or 1.0
        gap = min((sample.t - progress.t) / typical, _LONGEST_GAP)
        y = _FLICKER + (1 - 2 * _FLICKER) * min(max(sample.value, 0.0), 1.0)
        total = mean = 0.0
        for k in range(len(fits)):
            fit = fits[k]
            bandwidth = min(max(fixed / typical, 1e-3), 1e9) if fixed else _BANDWIDTHS[k]
            past = Past(fit.weight, fit.lever, fit.offset, fit.stiffness, fit.slope) if progress.seen else _START
            past, _ = advance(past, gap, 1 / (_TYPICAL_WEIGHT * bandwidth**4))
            fit.trust = (fit.trust + _SWITCHING / len(fits)) * _likelihood(past, y)
            past = _take(past, y)
            fit.weight, fit.lever, fit.offset, fit.stiffness, fit.slope = past
            total += fit.trust
            mean += fit.trust * probability(newest(past))
        for fit in fits:
            fit.trust /= total
        progress.seen, progress.t = progress.seen + 1, sample.t
        sample.value = sample.unfiltered = mean / total


class Logistic(Stage):
    made_for = "binary"
    bandwidth: Duration | None = None

    def admit(self, values: Floats) -> Floats:
        return np.where((values >= 0) & (values <= 1), values, np.nan)

    def layout(self) -> list[DTypeLike]:
        return [PROGRESS, (FIT, (1 if self.bandwidth else len(_BANDWIDTHS),))]

    def run(self, state: Columns, samples: Records) -> Records:
        all_progress, fits = state
        _follow(all_progress, fits, samples, self.bandwidth or 0.0)
        return samples
