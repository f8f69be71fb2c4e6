import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

import planish


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, 80)
    return x, np.sin(2 * x) + rng.normal(0, 0.2, 80), rng.uniform(0.5, 2, 80)


def coefficients(basis, y, w):
    return np.linalg.lstsq(basis * np.sqrt(w)[:, None], y * np.sqrt(w))[0]


def test_golden(golden):
    case = golden["ns"]
    for knots in 6, case["boundary_knots"] + case["interior_knots"]:
        fit = planish.regression_spline(case["x"], case["y"], knots)
        assert_allclose(fit.knots[1:-1], case["interior_knots"], atol=1e-10)
        assert_allclose(fit.fitted, case["fit"], rtol=0, atol=1e-10)
        assert_allclose(fit(case["eval_x"]), case["eval_value"], rtol=0, atol=1e-10)


def test_the_natural_basis_is_that_of_the_slides():
    x, knots = np.linspace(-1, 7, 30)[:, None], np.array([0, 1, 2.5, 5])
    d = (np.maximum(x - knots[:-1], 0) ** 3 - np.maximum(x - knots[-1], 0) ** 3) / (knots[-1] - knots[:-1])
    assert_allclose(planish.natural_basis(x[:, 0], knots), np.hstack([x**0, x, d[:, :-1] - d[:, -1:]]))


@pytest.mark.parametrize("knots", [2, 3, 7, [1, 2, 3], [-1, 1, 2, 6]])
def test_a_natural_fit_is_least_squares_on_its_basis(samples, knots):
    x, y, w = samples
    fit = planish.regression_spline(x, y, knots, w)
    coef, anywhere = coefficients(planish.natural_basis(x, knots), y, w), np.linspace(-3, 8, 40)
    assert_allclose(fit(anywhere), planish.natural_basis(anywhere, fit.knots) @ coef, atol=1e-9)
    assert fit.df == len(coef)
    assert fit.rss == pytest.approx(w @ (y - fit.fitted) ** 2)
    assert_allclose(fit([-3, 8], nu=2), 0)


@pytest.mark.parametrize("degree", range(6))
@pytest.mark.parametrize("knots", [0, 3, [1, 2.5]])
def test_a_fit_of_any_degree_is_least_squares_on_truncated_powers(samples, degree, knots):
    x, y, w = samples
    fit = planish.regression_spline(x, y, knots, w, degree=degree, natural=False)
    coef, anywhere = coefficients(planish.truncated_power_basis(x, knots, degree), y, w), np.linspace(-0.5, 4.5, 41)
    assert_allclose(fit(anywhere), planish.truncated_power_basis(anywhere, fit.knots, degree) @ coef, atol=1e-8)


def test_many_knots_at_epoch_times_keep_their_digits():
    rng = np.random.default_rng(1)
    knots, x = 1.7e9 + np.arange(500.0), 1.7e9 + rng.uniform(0, 499, 20_000)
    truth = CubicSpline(knots, rng.normal(size=500), bc_type="natural")
    fit = planish.regression_spline(x, truth(x), knots)
    for nu in range(3):
        assert_allclose(fit(x, nu), truth(x, nu), rtol=0, atol=1e-12)


def test_a_fit_is_refused_or_unique():
    rng, refusals = np.random.default_rng(2), 0
    for _ in range(300):
        x = rng.random(12)
        knots = rng.uniform(x.min(), x.max(), 6)
        try:
            line = planish.regression_spline(x, 3 * x, knots, natural=False)
        except ValueError:
            refusals += 1
        else:
            assert_allclose(line(knots), 3 * knots, atol=1e-6)
    assert 0 < refusals < 300


def test_dates_and_missing_values():
    days = pd.Series(pd.date_range("2026-01-01", periods=6))
    fit = planish.regression_spline(days, [0, 1, None, 3, 4, 5], knots=days[[0, 3, 5]])
    assert_allclose(fit.fitted, range(6), atol=1e-12)
    assert fit(np.datetime64("2026-01-08")) == pytest.approx(7)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1, 2]}, "x and y must have the same length"),
        ({"y": [None] * 5}, "nothing to fit"),
        ({"x": [1] * 5}, "nothing to fit"),
        ({"x": [0, 1, 2, 3, np.inf]}, "x must be finite"),
        ({"weights": [1, 1, 1, 1, -1]}, "weights must not be negative"),
        ({"knots": 1}, "at least two distinct knots"),
        ({"knots": 2.5}, "number of knots must be a whole number"),
        ({"knots": 10**12}, "too few values"),
        ({"knots": [0, 0.1, 0.2, 0.3, 4]}, "too few distinct values"),
        ({"knots": [0, 1, 1.5, 2, 3, 4]}, "too few distinct values"),
        ({"knots": [9], "natural": False}, "knots must lie strictly between"),
        ({"degree": 2}, "natural spline is cubic"),
        ({"degree": -1, "natural": False}, "degree must be"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        planish.regression_spline(**{"x": range(5), "y": range(5), "knots": 3} | change)


@pytest.mark.parametrize(
    ("expand", "message"),
    [
        (lambda: planish.log_basis([0, 1]), "x must be positive"),
        (lambda: planish.root_basis([-1]), "x must not be negative"),
        (lambda: planish.indicator_basis([1], [2, 1]), "edges must be"),
        (lambda: planish.polynomial_basis(1, 2), "x must have one or two dimensions"),
    ],
)
def test_bad_expansions(expand, message):
    with pytest.raises(ValueError, match=message):
        expand()
