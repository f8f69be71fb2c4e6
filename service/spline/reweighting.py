"""Logistic fits by Newton's method, in which each step is a weighted least-squares fit to a working response."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..jit import Floats, inline, kernel

LeastSquares = Callable[[Floats, Floats], Floats]  # values and weights give the fitted values, penalised or not

_MOST_PASSES = 60
_MOST_HALVINGS = 30
_ROUNDING = 1e-9  # of the cost


@inline
def probability(logit: float) -> float:
    return float(1 / (1 + np.exp(-logit)))


@inline
def linearise(logit: float, y: float) -> tuple[float, float]:
    """The working response and its weight. A floor under the weight shortens steps, but cannot move the optimum."""
    odds = np.exp(-abs(logit))
    rare = odds / (1 + odds)
    miss = (y - 1) + rare if logit > 0 else y - rare
    weight = max(rare * (1 - rare), 1e-6 * abs(miss), 1e-12)
    return logit + miss / weight, weight


@kernel
def working(logit: Floats, y: Floats, w: Floats) -> tuple[Floats, Floats]:
    """The values and weights of the least-squares problem whose answer is the next step."""
    response, weights = np.empty(len(y)), np.empty(len(y))
    for i in range(len(y)):
        response[i], weight = linearise(logit[i], y[i])
        weights[i] = w[i] * weight
    return response, weights


def deviance(logit: Floats, y: Floats, w: Floats) -> float:
    """Minus twice the log-likelihood."""
    return float(2 * (w * (np.log1p(np.exp(-np.abs(logit))) + np.maximum(logit, 0) - y * logit)).sum())


class Estimate(NamedTuple):
    y: Floats
    w: Floats
    logit: Floats
    strain: Floats  # half the penalty's gradient. It is linear in the logit, so the penalty is their product
    converged: bool = False

    @property
    def cost(self) -> float:
        return deviance(self.logit, self.y, self.w) + float((self.logit * self.strain).sum())

    def working(self) -> tuple[Floats, Floats]:
        return working(self.logit, self.y, self.w)


def improve(fit: LeastSquares, estimate: Estimate, tolerance: float = 1e-7) -> Estimate:
    """Take steps, halving any that raises the cost, until no logit moves by more than `tolerance` of its size."""
    cost = estimate.cost
    for _ in range(_MOST_PASSES):
        response, weights = estimate.working()
        logit = fit(response, weights)
        step = estimate._replace(logit=logit, strain=weights * (response - logit))
        if (np.abs(logit - estimate.logit) <= tolerance * (1 + np.abs(logit))).all():
            return step._replace(converged=True)
        for _ in range(_MOST_HALVINGS):
            if (step_cost := step.cost) <= cost + _ROUNDING * abs(cost):
                break
            step = step._replace(logit=(step.logit + estimate.logit) / 2, strain=(step.strain + estimate.strain) / 2)
        else:
            break
        estimate, cost = step, step_cost
    return estimate._replace(converged=False)


def most_likely(fit: LeastSquares, y: Floats, w: Floats) -> Estimate:
    """The best fit. On separable data there is none, so then half a sample of each outcome is spread over all."""
    if y.min() < 0 or y.max() > 1:
        raise ValueError(f"y must lie between 0 and 1, but runs from {y.min()} to {y.max()}")
    even = np.zeros(len(y))
    estimate = improve(fit, Estimate(y, w, even, even))
    if estimate.converged:
        return estimate
    trials = max(len(y), w.sum())
    return improve(fit, Estimate((trials * y + 0.5) / (trials + 1), w, even, even))
