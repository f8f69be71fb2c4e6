import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import xlogy

import planish


@pytest.fixture
def field():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 5, (120, 2))
    truth = np.sin(points[:, 0]) * np.cos(points[:, 1])
    return points, truth + rng.normal(0, 0.2, 120), truth


@pytest.mark.parametrize("positions", [120, 50])
def test_it_solves_the_stated_problem(field, positions):
    points, y = field[0][np.arange(120) % positions], field[1]
    n, w, lam = len(y), np.random.default_rng(1).uniform(0.5, 2, len(y)), 0.03
    r = np.linalg.norm(points[:, None] - points, axis=2)
    green, planes = xlogy(r**2, r) / (8 * np.pi), np.c_[np.ones(n), points]
    system = np.block([[green + np.diag(lam / w), planes], [planes.T, np.zeros((3, 3))]])
    hat = np.c_[green, planes] @ np.linalg.inv(system)[:, :n]
    fit = planish.thin_plate_spline(points, y, w, lam)
    assert_allclose(fit.fitted, hat @ y, atol=1e-9)
    assert_allclose([fit.df, fit.gcv], [hat.trace(), n * w @ (y - hat @ y) ** 2 / (n - hat.trace()) ** 2])


def test_gcv_finds_its_optimum_in_any_unit(field):
    points, y, truth = field
    fit = planish.thin_plate_spline(points, y)
    assert all(fit.gcv < planish.thin_plate_spline(points, y, lam=fit.lam * k).gcv for k in (0.01, 0.9, 1.1, 100))
    assert np.std(fit.fitted - truth) < 0.6 * np.std(y - truth)
    assert_allclose(planish.thin_plate_spline(5e6 + 1000 * points, y).fitted, fit.fitted, atol=1e-6)


def test_limits_are_interpolation_and_the_plane(field):
    points, y, _ = field
    planes = planish.polynomial_basis(points, 1)
    assert_allclose(planish.thin_plate_spline(points, y, lam=0).fitted, y, atol=1e-8)
    plane = planes @ np.linalg.lstsq(planes, y)[0]
    assert_allclose(planish.thin_plate_spline(points, y, lam=np.inf).fitted, plane, atol=1e-9)


def test_three_points_give_their_plane_on_a_grid():
    fit = planish.thin_plate_spline([[0, 0], [1, 0], [0, 1], [1, 1]], [0, 1, 2, None])
    assert_allclose(fit.fitted, [0, 1, 2, 3], atol=1e-9)
    assert fit(np.zeros((4, 5, 2))).shape == (4, 5)


def test_sensors_may_share_a_position(field):
    points, y, truth = field
    again = truth + np.random.default_rng(2).normal(0, 0.2, 120)
    assert np.std(planish.thin_plate_spline([*points, *points], [*y, *again])(points) - truth) < 0.1


@pytest.mark.parametrize("lam", [0, 1e-30])
@pytest.mark.parametrize("apart", [0, 1e-13])
def test_interpolation_passes_through_the_mean_at_a_shared_position(field, apart, lam):
    points, y, _ = field
    fit = planish.thin_plate_spline([*points, *(points + apart)], [*y, *(y + 1)], lam=lam)
    assert_allclose(fit(points), y + 0.5, atol=1e-7)
    assert fit.df == pytest.approx(120)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_y_does_not_matter(field, unit):
    points, y, _ = field
    assert planish.thin_plate_spline(points, y * unit).df == pytest.approx(planish.thin_plate_spline(points, y).df)


def test_constant_values_give_a_plane(field):
    assert planish.thin_plate_spline(field[0], np.full(120, 20.1)).df == pytest.approx(3)


@pytest.mark.parametrize(
    ("points", "lam", "message"),
    [
        ([[0, 0], [1, 1], [2, 2]], None, "not on one line"),
        ([1, 2, 3], None, "two coordinates"),
        ([[0, 0], [1, 0], [0, 1]], -1, "lam must be"),
        (np.random.default_rng(0).random((2001, 2)), None, "at most 2000"),
    ],
)
def test_bad_input(points, lam, message):
    with pytest.raises(ValueError, match=message):
        planish.thin_plate_spline(points, np.ones(len(points)), lam=lam)
