"""Regression splines: least squares on a few knots, with no penalty."""

import numpy as np

from ..inputs import Numbers, Times, as_seconds, as_times, observed, whole_number
from ..jit import Floats
from .space import SplineSpace


class RegressionSpline:
    """What `regression_spline` returns: call it with any x. It has `knots`, `df`, `rss` and `fitted`."""

    def __init__(self, space: SplineSpace, x: Floats, y: Floats, w: Floats) -> None:
        """`y` and `w` are those of the space's own samples, and `x` is where `fitted` is wanted."""
        self._space, self._level = space, np.average(y, weights=w)  # an offset would cost the derivatives their digits
        self._coef = space.least_squares(y - self._level, w)
        self.knots, self.df = space.knots, len(self._coef)
        self.rss = float(w @ (y - self._level - space.design @ self._coef) ** 2)
        self.fitted = self(x)

    def __call__(self, x: Times, nu: int = 0) -> Floats:
        """The curve, or its derivative of order `nu`."""
        values = self._space(self._coef, as_seconds(x, "x"), whole_number(nu, "nu"))
        return values + (0 if nu else self._level)


def regression_spline(
    x: Times, y: Numbers, knots: Times, weights: Numbers | None = None, *, degree: int = 3, natural: bool = True
) -> RegressionSpline:
    """The least-squares fit on `natural_basis(x, knots)` or, if not `natural`, on `truncated_power_basis`.

    It minimises `sum weights (y - g(x))^2`. `knots` are positions, or a number to place at quantiles of x.

    >>> hinge = regression_spline([0, 1, 2, 3, 4], [0, 0, 0, 2, 4], knots=[2], degree=1, natural=False)
    >>> hinge([2.5, 5]).round(9).tolist()
    [1.0, 6.0]
    >>> regression_spline([0, 1, 2, 3, 4], [0, 3, 4, 3, 0], knots=3).fitted.round(1).tolist()
    [0.0, 2.9, 4.2, 2.9, 0.0]
    """
    x = as_times(x, "x")
    known, y, w = observed(x, y, weights)
    return RegressionSpline(determined_space(known, w, knots, degree, natural), x, y, w)


def determined_space(x: Floats, w: Floats, knots: Times, degree: int, natural: bool) -> SplineSpace:
    if np.ptp(x) == 0:
        raise ValueError("nothing to fit: y needs values at two distinct x")
    space = SplineSpace(x, knots, degree, natural)
    space.check_determined(w)
    return space
