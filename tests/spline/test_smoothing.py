import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline, PPoly, make_smoothing_spline

from planish import smoothing_spline
from tests.spline.reference import reinsch

GAPS = {
    "even": lambda rng, n: np.ones(n),
    "poisson": lambda rng, n: rng.exponential(size=n),
    "bursts": lambda rng, n: np.where(rng.random(n) < 0.3, 3600, 1e-6) * rng.uniform(1, 2, n),
    "ties": lambda rng, n: np.where(np.arange(n) % 3, rng.integers(0, 2, n), 1) * 0.25,
}


def noisy_wave(n=100, seed=0, noise=0.2):
    rng = np.random.default_rng(seed)
    t = np.sort(rng.uniform(0, 10, n))
    return t, np.sin(t) + rng.normal(0, noise, n)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("gaps", GAPS)
def test_agrees_with_the_high_precision_reference(gaps, seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(9, 16)
    t = rng.choice([0, 1.7e9]) + np.cumsum(GAPS[gaps](rng, n))
    y = rng.choice([0, 1e9]) + rng.normal(size=n)
    w = 10 ** rng.uniform(-2, 2, n)
    lam = 10 ** rng.uniform(-12, 12) if seed % 4 else 0
    shuffled = rng.permutation(n)
    t, y, w = t[shuffled], y[shuffled], w[shuffled]
    fit = smoothing_spline(t, y, w, lam)
    value, slope, bend, leverage = reinsch(t, y, w, lam)
    np.testing.assert_allclose(fit.fitted, value, rtol=2.3e-16, atol=1e-12 * np.ptp(y))
    np.testing.assert_allclose(fit(t, 1), slope, rtol=0, atol=1e-12 * np.abs(slope).max())
    np.testing.assert_allclose(fit(t, 2), bend, rtol=0, atol=1e-12 * np.abs(bend).max())
    np.testing.assert_allclose(fit.leverage, leverage, rtol=1e-12)


def test_no_penalty_gives_the_natural_interpolant():
    t, y = noisy_wave()
    x = np.linspace(t[0], t[-1], 333)
    np.testing.assert_allclose(smoothing_spline(t, y, lam=0)(x), CubicSpline(t, y, bc_type="natural")(x), atol=1e-11)


def test_an_infinite_penalty_gives_the_least_squares_line():
    t, y = noisy_wave()
    w, x = 1 + t, np.linspace(-5, 15, 9)
    fit = smoothing_spline(t, y, w, lam=np.inf)
    np.testing.assert_allclose(fit(x), np.polyval(np.polyfit(t, y, 1, w=np.sqrt(w)), x), atol=1e-12)
    assert (fit.df, fit.roughness) == (pytest.approx(2), 0)


@pytest.mark.parametrize("lam", [1e-4, 0.1, 30])
def test_agrees_with_scipy(lam):
    t, y = noisy_wave()
    w, x = 1 + t, np.linspace(t[0], t[-1], 333)
    np.testing.assert_allclose(smoothing_spline(t, y, w, lam)(x), make_smoothing_spline(t, y, w, lam)(x), atol=1e-7)


def test_gcv_agrees_with_scipy():
    t, y = noisy_wave(noise=0.5)
    np.testing.assert_allclose(smoothing_spline(t, y, select="gcv").fitted, make_smoothing_spline(t, y)(t), atol=1e-4)


@pytest.mark.parametrize("heavy", range(3, 100, 12))
def test_a_heavy_sample_draws_the_curve_closer(heavy):
    t, y = noisy_wave()
    plain, drawn = (smoothing_spline(t, y, np.where(t == t[heavy], w, 1), select="gcv") for w in (1, 30))
    assert abs(drawn.fitted - y)[heavy] < abs(plain.fitted - y)[heavy]


@pytest.mark.parametrize(
    "options", [{}, {"select": "gcv"}, {"select": "loocv"}, {"lam": 0}, {"df": 2}, {"robust": True}]
)
def test_two_points_give_their_line(options):
    fit = smoothing_spline([1, 3], [10, 14], **options)
    np.testing.assert_allclose(fit([0, 2, 5]), [8, 12, 18])
    assert fit.df == pytest.approx(2)
    assert np.isnan([fit.sigma, fit.gcv, fit.loocv]).all()


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("select", ["reml", "gcv", "loocv"])
@pytest.mark.parametrize("slope", [0, 0.1])
def test_data_on_a_line_stay_on_it(slope, select, robust):
    t = np.arange(30.0)
    fit = smoothing_spline(t, 7 + slope * t, select=select, robust=robust)
    np.testing.assert_allclose(fit.fitted, 7 + slope * t)
    assert fit.lam == np.inf


@pytest.mark.parametrize("select", ["reml", "gcv", "loocv"])
@pytest.mark.parametrize("ripple", [0.1, 0.15, 0.2, 0.25, 0.3])
def test_selection_finds_the_lower_of_two_dips(ripple, select):
    t = np.linspace(0, 10, 200)
    y = np.sin(t) + ripple * np.sin(20 * t) + np.random.default_rng(1).normal(0, 0.2, 200)
    tried = [getattr(smoothing_spline(t, y, lam=lam), select) for lam in np.logspace(-8, 6, 150)]
    assert getattr(smoothing_spline(t, y, select=select), select) <= min(tried)


@pytest.mark.parametrize("select", ["reml", "gcv", "loocv"])
@pytest.mark.parametrize("unit", [1e-30, 1e-9, 3600, 1e18])
def test_selection_does_not_depend_on_units(unit, select):
    t, y = noisy_wave()
    plain, scaled = smoothing_spline(t, y, select=select), smoothing_spline(t * unit, y * 1e6 + 5, select=select)
    assert scaled.lam == pytest.approx(plain.lam * unit**3, rel=1e-5, abs=0)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_selection_survives_values_whose_squares_are_out_of_range(unit):
    t, y = noisy_wave()
    assert smoothing_spline(t, y * unit).lam == pytest.approx(smoothing_spline(t, y).lam, rel=1e-6)


@pytest.mark.parametrize("options", [{}, {"select": "gcv"}, {"lam": 0}, {"lam": np.inf}, {"df": 7}], ids=str)
@pytest.mark.parametrize("unit", [1e-50, 1e49])
@pytest.mark.parametrize("weight", [1e-50, 1e50])
def test_fits_hold_up_to_the_stated_scales(weight, unit, options):
    t, y = noisy_wave()
    plain, scaled = smoothing_spline(t, y, **options), smoothing_spline(t * unit, y, np.full(100, weight), **options)
    np.testing.assert_allclose(scaled((t + 0.01) * unit), plain(t + 0.01), atol=1e-6)


def test_tied_samples_reveal_noise_far_below_the_signal():
    rng = np.random.default_rng(0)
    y = np.repeat(rng.normal(size=50), 2) + rng.normal(0, 1e-5, 100)
    fit = smoothing_spline(np.arange(100) // 2, y)
    assert all(fit.reml < smoothing_spline(np.arange(100) // 2, y, lam=fit.lam * f).reml for f in (0.9, 1.1))


@pytest.mark.parametrize("df", [2, 2.000001, 5.5, 99.9, 100])
def test_any_degrees_of_freedom_can_be_asked_for(df):
    assert smoothing_spline(*noisy_wave(), df=df).df == pytest.approx(df, rel=1e-9)


def test_missing_samples_change_nothing_and_are_filled_in():
    t, y = noisy_wave()
    kept = np.ones(100, bool)
    kept[[0, 1, 40, 41, 60, 99]] = False
    holed, w = np.where(kept, y, np.nan), np.ones(100)
    holed[41], holed[60], w[60] = np.inf, 1e300, 0
    fit, expected = smoothing_spline(t, holed, w), smoothing_spline(t[kept], y[kept])
    np.testing.assert_allclose(fit.fitted, expected(t), atol=1e-12)
    np.testing.assert_allclose(fit.standard_error(), expected.standard_error(t))
    np.testing.assert_array_equal(fit.weights, kept)
    for name in "lam", "df", "rss", "roughness", "sigma", "gcv", "loocv", "reml":
        assert getattr(fit, name) == pytest.approx(getattr(expected, name)), name


def test_each_column_is_fitted_on_its_own():
    t, y = noisy_wave()
    t, x = t[::-1], [[-1, 2.5, 3], [4, 5, 11]]
    columns = np.column_stack([y, np.where(t > 2, y**3, np.nan)])
    together = smoothing_spline(t, pd.DataFrame(columns))
    for k in range(2):
        alone = smoothing_spline(t, columns[:, k])
        for name in "fitted", "leverage", "weights", "lam", "df", "rss", "roughness", "gcv", "loocv", "reml":
            np.testing.assert_allclose(getattr(together, name)[..., k], getattr(alone, name), err_msg=name)
        np.testing.assert_allclose(together(x, 1)[..., k], alone(x, 1))
        np.testing.assert_allclose(np.array(together.band(x))[..., k], alone.band(x))
        np.testing.assert_allclose(np.array(together.band())[..., k], alone.band())
    np.testing.assert_array_equal(smoothing_spline(t, columns, lam=together.lam).fitted, together.fitted)


def test_dates_count_in_seconds():
    _, y = noisy_wave()
    dates = pd.Series(pd.date_range("2026-03-14", periods=100, freq="min", tz="Europe/Zagreb"))
    dated, plain = smoothing_spline(dates, pd.Series(y)), smoothing_spline(np.arange(100) * 60, y.tolist())
    assert dated.lam == plain.lam
    assert dated(dates[3] + pd.Timedelta(seconds=30)) == pytest.approx(plain(210))


def test_the_fit_and_the_callers_arrays_leave_each_other_alone():
    t, y = noisy_wave()
    y[5], w = np.nan, np.ones(100)
    given = t.copy(), y.copy(), w.copy()
    fit = smoothing_spline(*given, robust=True)
    np.testing.assert_array_equal(given, (t, y, w))
    for array in given:
        array[:] = 0
    np.testing.assert_array_equal(fit(t), smoothing_spline(t, y, w, robust=True)(t))


def test_the_piecewise_polynomial_integrates():
    curve = smoothing_spline([0, 1, 2], [0, 1, 0], lam=0).ppoly
    assert isinstance(curve, PPoly)
    assert curve.integrate(0, 2) == pytest.approx(1.25)


def test_bands_hold_the_truth_as_often_as_they_say():
    x, held = np.linspace(0.5, 9.5, 50), []
    for seed in range(40):
        low, high = smoothing_spline(*noisy_wave(200, seed)).band(x, level=0.9)
        held.append((low < np.sin(x)) & (np.sin(x) < high))
    assert 0.87 < np.mean(held) < 0.97


@pytest.mark.parametrize("size", [5, 1e30])
@pytest.mark.parametrize("options", [{}, {"select": "gcv"}, {"lam": 0.1}, {"df": 10}])
def test_a_robust_fit_ignores_outliers(options, size):
    t, clean = noisy_wave(300)
    spikes = [0, 50, 51, 52, 170, 299]
    y = clean.copy()
    y[spikes] += size
    fit = smoothing_spline(t, y, robust=True, **options)
    assert np.flatnonzero(fit.weights == 0).tolist() == spikes
    assert rms(fit.fitted - np.sin(t)) < 1.2 * rms(smoothing_spline(t, clean, **options).fitted - np.sin(t))


@pytest.mark.parametrize("options", [{}, {"lam": 0}, {"select": "gcv"}])
def test_a_robust_fit_needs_no_noise(options):
    t = np.linspace(0, 10, 200)
    for truth in np.zeros(200), np.cos(t), np.exp(t / 5):
        y = np.where(t == t[70], 50, truth)
        np.testing.assert_allclose(smoothing_spline(t, y, robust=True, **options).fitted, truth, atol=0.01)


def test_a_robust_fit_keeps_the_sides_of_a_step_and_of_a_peak():
    t, noise = np.arange(-100, 100), np.random.default_rng(0).normal(0, 0.003, 200)
    assert smoothing_spline(t, (t > 0) + noise, robust=True).weights.all()
    assert smoothing_spline(t, 3 * np.exp(-((t / 4) ** 2)) + noise, robust=True).weights[abs(t) > 3].all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [1, 2]}, "t and y must have the same length"),
        ({"t": [[0, 1, 2]]}, "t must be one-dimensional"),
        ({"t": [0, 1, np.inf]}, "t must be finite"),
        ({"t": [0, 1, np.nan]}, "t must be finite"),
        ({"y": 3}, "y must have one or two dimensions"),
        ({"y": ["a", "b", "c"]}, "y must hold real numbers"),
        ({"t": [], "y": []}, "y is empty"),
        ({"y": [np.nan] * 3}, "nothing to fit: y"),
        ({"y": [[1, 1], [2, None], [3, None]]}, "nothing to fit: column 1 of y"),
        ({"t": [1, 1, 1]}, "two distinct times in t"),
        ({"weights": [0, 0, 1]}, "positive weights"),
        ({"weights": [1, -1, 1]}, "weights must not be negative"),
        ({"weights": [1, 1]}, "weights must have one entry"),
        ({"lam": -1}, "lam must be a number of at least 0"),
        ({"lam": np.nan}, "lam must be a number of at least 0"),
        ({"lam": [1, 2]}, "one for each column"),
        ({"lam": 1, "df": 2}, "lam and df"),
        ({"df": 1.5}, "df must lie between 2 and the 3"),
        ({"df": 3.5}, "df must lie between 2 and the 3"),
        ({"df": [2, 3]}, "df must be one number"),
        ({"select": "aic"}, "select must be one of"),
        ({"select": ["gcv"]}, "select must be one of"),
        ({"t": [0, 1e200, 2e200]}, "the span of t must lie between"),
        ({"weights": [1e-200] * 3}, "the largest of the weights must lie between"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        smoothing_spline(**{"t": [0, 1, 2], "y": [1, 3, 2], **arguments})


def test_bad_questions_are_named():
    fit = smoothing_spline(*noisy_wave())
    with pytest.raises(ValueError, match="nu must be"):
        fit(1, nu=-1)
    with pytest.raises(ValueError, match="level must"):
        fit.band(level=95)
    with pytest.raises(ValueError, match="x must be finite"):
        fit.standard_error([np.inf])
