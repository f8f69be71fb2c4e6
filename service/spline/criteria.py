"""REML and GCV for many values of lam at once, from the forward pass alone. Samples have positive weights."""

import math

import numpy as np

from ..jit import Floats, kernel
from .solver import Past, advance, observe

LANES = 16  # values of lam that share a pass, in the processor's vector registers

# Where each quantity's lanes start in one flat buffer. With fixed offsets the compiler can see that none overlap.
_WEIGHT, _LEVER, _OFFSET, _STIFFNESS, _SLOPE, _FLEXIBILITY, _COST, _PRODUCT, _CARRIES, _END = range(
    0, 10 * LANES, LANES
)
_CARRY = 2.0**400  # a determinant is a product and a count of these, which spares a logarithm for each sample
_NUDGE = 1e-3  # in log lam, for derivatives
_LEAST_FREEDOM = 1e-6  # per sample: closer to interpolation than this, GCV is rounding error over rounding error


@kernel
def sweep(t: Floats, y: Floats, w: Floats, log_lams: Floats) -> tuple[Floats, Floats]:
    """For each lam, the logarithms of the penalised RSS and of REML's determinant."""
    log_costs, log_determinants = np.empty(len(log_lams)), np.empty(len(log_lams))
    lanes = np.empty(_END)
    for first in range(0, len(log_lams), LANES):
        used = min(LANES, len(log_lams) - first)
        for k in range(_END):
            lanes[k] = 1.0 if _PRODUCT <= k < _CARRIES else 0.0
        for k in range(used):
            lanes[_FLEXIBILITY + k] = math.exp(-log_lams[first + k])
        for i in range(len(t)):
            before = max(i - 1, 0)
            gap, rise, weight = t[i] - t[before], y[i] - y[before], w[i]
            for k in range(LANES):
                past = Past(
                    lanes[_WEIGHT + k], lanes[_LEVER + k], lanes[_OFFSET + k], lanes[_STIFFNESS + k], lanes[_SLOPE + k]
                )
                past, factor = advance(past, gap, lanes[_FLEXIBILITY + k])
                past, cost = observe(past, rise, weight)
                lanes[_WEIGHT + k], lanes[_LEVER + k], lanes[_OFFSET + k] = past.weight, past.lever, past.offset
                lanes[_STIFFNESS + k], lanes[_SLOPE + k] = past.stiffness, past.slope
                lanes[_COST + k] += cost
                product = lanes[_PRODUCT + k] * factor
                lanes[_PRODUCT + k] = product / _CARRY if product > _CARRY else product
                lanes[_CARRIES + k] += product > _CARRY
        for k in range(used):
            log_costs[first + k] = np.log(lanes[_COST + k])
            rest = lanes[_PRODUCT + k] * lanes[_WEIGHT + k] * lanes[_STIFFNESS + k]
            log_determinants[first + k] = np.log(rest) + lanes[_CARRIES + k] * math.log(_CARRY)
    return log_costs, log_determinants


@kernel
def reml(t: Floats, y: Floats, w: Floats, log_lams: Floats) -> Floats:
    """Minus twice the restricted log-likelihood, up to a constant."""
    log_costs, scores = sweep(t, y, w, log_lams)
    for k in range(len(scores)):
        scores[k] += (len(t) - 2) * log_costs[k]
    return scores


@kernel
def log_gcv(t: Floats, y: Floats, w: Floats, log_lams: Floats) -> Floats:
    """The logarithm of `n rss / (n - df)^2`, to about seven digits.

    By log lam, the derivative of the penalised RSS is the penalty, and that of the log-determinant is `2 - df`.
    So two nearby lanes give what would otherwise take a backward pass and memory for every sample.
    """
    n, pairs, scores = len(t), np.empty(2 * len(log_lams)), np.empty(len(log_lams))
    for k in range(len(scores)):
        pairs[2 * k], pairs[2 * k + 1] = log_lams[k] - _NUDGE, log_lams[k] + _NUDGE
    log_costs, log_determinants = sweep(t, y, w, pairs)
    for k in range(len(scores)):
        below, above = log_costs[2 * k], log_costs[2 * k + 1]
        rss_share = max(1 - (above - below) / (2 * _NUDGE), 1e-10)
        freedom = n - 2 + (log_determinants[2 * k + 1] - log_determinants[2 * k]) / (2 * _NUDGE)
        score = (below + above) / 2 + np.log(n * rss_share / (freedom * freedom))
        scores[k] = score if freedom > _LEAST_FREEDOM * n else np.inf
    return scores
