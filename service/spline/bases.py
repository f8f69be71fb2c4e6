"""Basis expansions as Guillot's slides write them. Each has a row for each x and a column for each function.

Powers of a large x are ill-conditioned: `regression_spline` fits the same curves without forming them.
"""

from itertools import combinations_with_replacement

import numpy as np

from ..inputs import Numbers, Times, as_floats, as_seconds, as_times, finite, one_dimensional, whole_number
from ..jit import Floats


def polynomial_basis(x: Numbers, degree: int) -> Floats:
    """1, x, x^2 and so on. If `x` has a column for each of several variables, every product up to that degree.

    >>> polynomial_basis([2, 3], 2).tolist()
    [[1.0, 2.0, 4.0], [1.0, 3.0, 9.0]]
    >>> polynomial_basis([[2, 3]], 2).tolist()
    [[1.0, 2.0, 3.0, 4.0, 6.0, 9.0]]
    """
    x = _variables(x)
    orders = range(whole_number(degree, "degree") + 1)
    terms = (term for order in orders for term in combinations_with_replacement(range(x.shape[1]), order))
    return np.column_stack([x[:, list(term)].prod(axis=1) for term in terms])


def log_basis(x: Numbers) -> Floats:
    """The natural logarithm of each variable.

    >>> log_basis([1, 10]).round(3).tolist()
    [[0.0], [2.303]]
    """
    x = _variables(x)
    if (x <= 0).any():
        raise ValueError(f"x must be positive to have a logarithm, but holds {x.min()}")
    return np.asarray(np.log(x))


def root_basis(x: Numbers) -> Floats:
    """The square root of each variable.

    >>> root_basis([0, 9]).tolist()
    [[0.0], [3.0]]
    """
    x = _variables(x)
    if (x < 0).any():
        raise ValueError(f"x must not be negative to have a root, but holds {x.min()}")
    return np.asarray(np.sqrt(x))


def indicator_basis(x: Times, edges: Times) -> Floats:
    """For each two neighbouring edges, 1 where `lower <= x < upper`. The outer edges may be infinite.

    >>> indicator_basis([0, 5, 10], edges=[0, 5, 10]).tolist()
    [[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]]
    """
    x, edges = as_times(x, "x")[:, None], one_dimensional(as_seconds(edges, "edges"), "edges")
    if len(edges) < 2 or not (edges[:-1] < edges[1:]).all():
        raise ValueError("edges must be two or more rising numbers")
    return np.asarray((edges[:-1] <= x) & (x < edges[1:]), float)


def truncated_power_basis(x: Times, knots: Times, degree: int = 3) -> Floats:
    """1, x, ..., x^degree, then `(x - knot)^degree` beyond each knot. A number of knots is placed at quantiles.

    >>> truncated_power_basis([1, 4], knots=[2], degree=2).tolist()
    [[1.0, 1.0, 1.0, 0.0], [1.0, 4.0, 16.0, 4.0]]
    """
    x = as_times(x, "x")
    return np.hstack([polynomial_basis(x, degree), _beyond(x, place_knots(x, knots, natural=False), degree)])


def natural_basis(x: Times, knots: Times) -> Floats:
    """The M cubic splines on M knots that are straight beyond the outer two: 1, x and each `d_k - d_(M-1)`.

    A number of knots is placed at quantiles, from the least x to the greatest.

    >>> natural_basis([0, 1, 2, 3, 4], knots=[0, 1, 2])[:, 2].tolist()
    [0.0, 0.5, 3.0, 6.0, 9.0]
    """
    x = as_times(x, "x")
    knots = place_knots(x, knots, natural=True)
    # Beyond the last knot the cubes would cancel, so follow the tangent there.
    inside = np.minimum(x, knots[-1])
    widths = knots[-1] - knots[:-1]
    d = _beyond(inside, knots[:-1], 3) / widths + 3 * np.outer(x - inside, widths)
    return np.hstack([polynomial_basis(x, 1), d[:, :-1] - d[:, -1:]])


def place_knots(x: Floats, knots: Times, natural: bool) -> Floats:
    """Distinct knots in order, from their positions or their number. A natural spline's include the outer two."""
    if np.ndim(knots):
        placed = np.unique(as_times(knots, "knots"))
    elif whole_number(knots, "the number of knots") > len(x) or not len(x):
        raise ValueError(f"too few values for {knots} knots: there are {len(x)}")
    elif natural:
        placed = np.unique(np.quantile(x, np.linspace(0, 1, knots)))
    else:
        placed = np.setdiff1d(np.quantile(x, np.linspace(0, 1, knots + 2)), [x.min(), x.max()])
    if natural and len(placed) < 2:
        raise ValueError("a natural spline needs at least two distinct knots")
    return placed


def _beyond(x: Floats, knots: Floats, degree: int) -> Floats:
    distance = x[:, None] - knots
    return np.where(distance >= 0, distance**degree, 0.0)


def _variables(x: Numbers) -> Floats:
    array = finite(as_floats(x, "x"), "x")
    if array.ndim not in (1, 2):
        raise ValueError(f"x must have one or two dimensions, but has shape {array.shape}")
    return array if array.ndim == 2 else array[:, None]
