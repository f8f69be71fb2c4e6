"""Weights that take outliers out of a fit."""

from collections.abc import Callable

import numpy as np

from ..jit import Floats
from .fit import Column

_TRUSTED, _REJECTED = 3.0, 6.0  # deviations between which a weight falls to zero
_DEVIATIONS_PER_MEDIAN = 1.4826  # for the absolute value of normal noise
_LEAST_DEVIATION = 0.2  # of the typical change between samples: without noise, the ends would be rejected one by one
_PILOT_WIDTH = 9
_MOST_PASSES = 20


def robust_weights(t: Floats, y: Floats, w: Floats, fit: Callable[[Floats], Column]) -> Floats:
    """Lower the positive weights `w`, and `fit` with them again, until they stop changing."""
    from scipy.ndimage import maximum_filter, median_filter  # slow to import, and rarely needed

    typical_change = np.median(np.abs(np.diff(y)))
    least = max(_LEAST_DEVIATION * typical_change, 100 * np.spacing(np.median(np.abs(y))))
    # A running median starts, because a first curve through all samples may bend to the outliers.
    miss, variance, weights = np.abs(y - median_filter(y, _PILOT_WIDTH, mode="mirror")), 1 / w, w
    off_median = maximum_filter(miss, 3)  # with its neighbours, since among many outliers the median is one of them
    with np.errstate(all="ignore"):  # a sample that the curve cannot do without has an infinite variance
        for done in range(_MOST_PASSES):
            scale = _DEVIATIONS_PER_MEDIAN * np.median(np.nan_to_num(miss / np.sqrt(variance)))
            # The median vouches for the sides of a step or a peak, which a stiffening curve would drop one by one.
            deviations = np.fmin(
                miss / np.maximum(scale * np.sqrt(variance), least), off_median / np.maximum(scale / np.sqrt(w), least)
            )
            trusted = w * _trust(np.nan_to_num(deviations))
            if (done and (np.abs(trusted - weights) <= 1e-3 * w).all()) or np.ptp(t[trusted > 0]) == 0:
                break
            weights = trusted
            filled, _, _, curve = fit(weights)
            # Each sample is judged by the others' curve, which it cannot pull its way.
            miss, variance = np.abs(curve.miss(weights) + (y - filled)), 1 / w + 1 / curve.certainty
    return weights


def _trust(deviations: Floats) -> Floats:
    """From 1 down to 0."""
    doubt: Floats = np.clip((deviations - _TRUSTED) / (_REJECTED - _TRUSTED), 0, 1)
    return (1 - doubt**2) ** 2
