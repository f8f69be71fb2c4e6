import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import planish

MODELS = {
    "line": lambda x, y, **options: planish.logistic_regression(np.c_[x], y, **options),
    "knots": lambda x, y, **options: planish.logistic_regression_spline(x, y, 4, **options),
    "chosen": planish.logistic_smoothing_spline,
    "fixed": lambda x, y, **options: planish.logistic_smoothing_spline(x, y, lam=1, **options),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def waves(n, cycles=1.5, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, n)
    truth = expit(2 * np.sin(x * cycles * np.pi / 5))
    return x, rng.random(n) < truth, truth


def test_golden(golden):
    for case in golden["logistic"]:
        fit = planish.logistic_smoothing_spline(case["x"], case["y"], lam=case["lam"])
        assert_allclose(fit.logit(case["x"] + case["eval_x"]), case["logit"] + case["eval_logit"], rtol=0, atol=1e-8)
        assert_allclose([fit.df, fit.deviance], [case["df"], case["deviance"]], rtol=0, atol=1e-8)
        assert_allclose(fit.fitted, expit(case["logit"]), atol=1e-8)


def test_on_a_basis_the_likelihood_has_no_slope():
    x, y, _ = waves(300)
    basis, w = planish.natural_basis(x, 6), np.random.default_rng(1).uniform(0.5, 2, 300)
    for fit in planish.logistic_regression(basis, y, w), planish.logistic_regression_spline(x, y, 6, w):
        assert_allclose((w * (y - fit.fitted)) @ basis, 0, atol=1e-8)
        assert fit.df == 6


def test_infinite_lam_is_plain_logistic_regression():
    x, y, _ = waves(100)
    assert_allclose(planish.logistic_smoothing_spline(x, y, lam=np.inf).fitted, MODELS["line"](x, y).fitted)


@pytest.mark.parametrize("cycles", [1.5, 30])
def test_chosen_smoothness_is_near_the_best_in_any_unit(cycles):
    x, y, truth = waves(3000, cycles)
    fit = planish.logistic_smoothing_spline(x, y)
    rivals = [planish.logistic_smoothing_spline(x, y, lam=lam) for lam in np.logspace(-5, 3, 9)]
    assert np.std(fit.fitted - truth) < 1.25 * min(np.std(rival.fitted - truth) for rival in rivals)
    assert_allclose(planish.logistic_smoothing_spline(1.7e9 + 3600 * x, y).fitted, fit.fitted, atol=1e-3)


@every_model
@pytest.mark.parametrize("y", [[0] * 20 + [1] * 20, [0] * 40, [1] * 40])
def test_separable_data_get_a_finite_answer(model, y):
    fit = model(np.arange(40), y)
    assert ((fit.fitted > 0) & (fit.fitted < 1)).all()
    assert fit.fitted.round().tolist() == y


@every_model
def test_separable_counts_give_what_their_trials_would(model):
    x, y = np.arange(8), np.arange(8) > 3
    assert_allclose(model(x, y, weights=[50] * 8).fitted, model(x.repeat(50), y.repeat(50)).fitted[::50], atol=1e-3)


@pytest.mark.parametrize("lam", [None, 0, 1e-9, 1e-3])
def test_clean_runs_are_followed(lam):
    y = [0] * 50 + [1] * 30 + [0] * 50
    fit = planish.logistic_smoothing_spline(range(130), y, lam=lam)
    assert np.isfinite(fit.logit.fitted).all()
    assert fit.fitted.round().tolist() == y


@every_model
def test_missing_values_are_left_out_but_get_a_probability(model):
    x, y, _ = waves(100)
    assert_allclose(model([*x, x[0]], [*y, None]).fitted, model(x, y).fitted[[*range(100), 0]])


@every_model
@pytest.mark.parametrize(
    ("y", "message"), [([0, 1, 2, 0, 1], "y must lie between 0 and 1"), ([0], "same length"), ([None] * 5, "nothing")]
)
def test_bad_input(model, y, message):
    with pytest.raises(ValueError, match=message):
        model(np.arange(5), y)


@pytest.mark.parametrize("seed", range(3))
def test_a_smooth_coefficient_curve_predicts_spectra_better(seed):
    rng = np.random.default_rng(seed)
    frequency, y = np.arange(128), rng.random(2400) < 0.5
    spectra = rng.normal(size=(2400, 128)) + np.outer(y, 0.5 * np.exp(-(((frequency - 40) / 15) ** 2)))
    raw, smooth = (planish.logistic_regression(spectra[:400], y[:400], knots=knots) for knots in (None, 10))
    raw_error, smooth_error = (np.mean((fit(spectra[400:]) > 0.5) != y[400:]) for fit in (raw, smooth))
    assert smooth_error < 0.8 * raw_error

    h = planish.natural_basis(frequency, 10)
    assert_allclose(
        smooth.logit.coef, h @ planish.logistic_regression(spectra[:400] @ h, y[:400]).logit.coef, atol=1e-7
    )


def test_few_samples_of_very_unequal_weight_always_get_a_fit():
    rng = np.random.default_rng(0)
    for n in rng.integers(3, 10, 150):
        features, y, w = rng.integers(0, 3, (n, 3)), rng.choice([0, 1, 0.4], n), rng.choice([1e-3, 1, 50], n)
        fit = planish.logistic_regression(features, y, w)
        assert np.average(fit.fitted, weights=w) == pytest.approx(np.average(y, weights=w), abs=0.5 / (n + 1) + 1e-6)


def test_a_large_offset_adds_no_degree_of_freedom():
    assert planish.logistic_regression([[1.7e9, 0, 1], [1.7e9 + 1, 2, 0], [1.7e9 + 3, 1, 5]], [0.2, 0.5, 0.6]).df == 3
