import numpy as np
import pytest

from planish import smooth, smooth_details, smoothing_spline
from planish.pipeline.chain import Pipeline, Results

VARIANTS = [
    {},
    {"select": "gcv", "window": 20},
    {"lam": 0},
    {"lam": np.inf, "window": 4, "lag": 3},
    {"bandwidth": "3s", "max_age": "40s", "lag": 5},
    {"window": 16, "refit_every": 100},
    {"window": 30, "refit_period": "7s", "lag": 2, "curve": True},
]


def spline(**options):
    return [{"stage": "spline", **options}]


def noisy_sine(n, seed=0, period=128):
    rng = np.random.default_rng(seed)
    t = np.arange(n) + rng.uniform(0, 0.5, n)
    truth = np.sin(2 * np.pi * t / period)
    return t, truth + rng.normal(0, 0.3, n), truth


def run(spec, t, y, rows=0, cuts=(), series=1):
    """The outputs to the end of the series, and the curves."""
    pipeline, rows = Pipeline(spec), np.broadcast_to(rows, len(t))
    pipeline.table.reserve(series)
    fed = [pipeline.feed(rows[at], t[at], y[at], at) for at in np.split(np.arange(len(t)), cuts)]
    outputs = np.concatenate([*(results.outputs for results in fed), pipeline.finish(np.arange(series))])
    return Results(outputs, [curve for results in fed for curve in results.curves])


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def test_golden_window(golden):
    window = golden["window"]
    (case,) = (case for case in golden["spline"] if case["name"] == window["data"])
    for options, key in ({"window": window["W"], "refit_every": 1}, "edge"), ({}, "edge_never_evict"):
        values = smooth(case["t"], case["y"], spline(lam=window["lam"], **options))
        np.testing.assert_allclose(values[window["W"] - 1 :], window[key], rtol=0, atol=1e-12)


def test_golden_fits_come_out_with_full_lag(golden):
    unweighted = [case for case in golden["spline"] if set(case["w"]) == {1}]
    assert len(unweighted) > 10
    for case in unweighted:
        values = smooth(case["t"], case["y"], spline(lam=case["lam"], lag=255))
        np.testing.assert_allclose(values, case["fit"], rtol=2.3e-16, atol=1e-12 * np.ptp(case["y"]))


@pytest.mark.parametrize("lag", [0, 1, 7])
def test_each_output_is_a_point_of_its_windows_spline(lag):
    t, y, _ = noisy_sine(90)
    outputs = smooth_details(t, y, spline(window=24, refit_every=1, lam=50, lag=lag))
    for i in range(3, 90):
        end = min(i + lag + 1, 90)
        inside = slice(max(end - 24, 0), end)
        fit = smoothing_spline(t[inside], y[inside], lam=50)
        assert (outputs.value[i], outputs.slope[i]) == pytest.approx((fit(t[i]), fit(t[i], 1)), abs=1e-12)


@pytest.mark.parametrize("select", ["reml", "gcv"])
def test_a_curve_is_the_librarys_fit_of_the_window(select):
    t, y, _ = noisy_sine(700)
    curve = run(spline(curve=True, select=select), t, y).curves[-1]
    start = np.searchsorted(t, curve["ts"][0])
    np.testing.assert_array_equal([curve["ts"], curve["raw"]], [t[start : start + 256], y[start : start + 256]])
    fit = smoothing_spline(curve["ts"], curve["raw"], select=select)
    assert rms(curve["value"] - fit.fitted) < 0.001
    noise = np.sqrt((fit.rss + fit.lam * fit.roughness) / 254)
    np.testing.assert_allclose(curve["sigma"], noise * np.sqrt(fit.leverage), rtol=0.005)


def test_publishing_the_curve_leaves_the_outputs_alone():
    t, y, _ = noisy_sine(400)
    np.testing.assert_array_equal(smooth(t, y, spline(curve=True)), smooth(t, y, "spline"))


@pytest.mark.parametrize("spikes", [0, 0.02])
def test_after_3rh_the_curve_has_far_less_error_than_3rh(spikes):
    t, y, truth = noisy_sine(3000)
    y += 6 * (np.random.default_rng(1).random(3000) < spikes)
    points = np.concatenate(run(["3RH", *spline(curve=True)], t, y).curves)
    assert rms(points["value"] - np.interp(points["ts"], t, truth)) < 0.6 * rms(smooth(t, y, "3RH") - truth)


def test_after_3rh_only_outliers_are_replaced_and_flagged():
    t, y, _ = noisy_sine(3000)
    y[[100, 200]] = 1000, -8
    outputs = smooth_details(t, y, ["3RH", *spline(lam=0)])
    assert outputs.flag[[100, 200]].tolist() == ["outlier", "outlier"]
    assert np.mean(outputs.flag == "outlier") < 0.003
    np.testing.assert_allclose(outputs.value[8:], np.where(outputs.flag == "ok", y, smooth(t, y, "3RH"))[8:])


def test_angles_are_smoothed_across_north():
    t, y, truth = noisy_sine(1000)
    errors = smooth(t, 20 * y % 360, "angle,3RH,spline") - 20 * truth
    assert rms((errors + 180) % 360 - 180) < 20 * 0.16


def test_after_logistic_it_is_the_probability_that_is_smoothed():
    t, y = np.arange(300), np.random.default_rng(0).random(300) < 0.3
    np.testing.assert_array_equal(smooth(t, y, "logistic,spline"), smooth(t, smooth(t, y, "logistic"), "spline"))


def test_lag_buys_accuracy_and_sigma_is_honest():
    t, y, truth = noisy_sine(5000)
    prompt, late = (smooth_details(t, y, spline(lag=lag)) for lag in (0, 10))
    assert rms(late.value - truth) < 0.6 * rms(prompt.value - truth) < 0.6 * 0.5 * 0.3
    for outputs in prompt, late:
        assert 0.9 < np.mean(abs(outputs.value - truth) < 2 * outputs.sigma) < 0.99


@pytest.mark.parametrize("gap", [0.1, 1])
def test_a_bandwidth_means_the_same_at_any_rate_and_after_an_outage(gap):
    t = np.arange(200) * gap + np.where(np.arange(200) < 20, 0, 1e6)
    y = noisy_sine(200)[1]
    by_bandwidth, by_lam = smooth(t, y, spline(bandwidth=3 * gap)), smooth(t, y, spline(lam=81 * gap**3))
    np.testing.assert_allclose(by_bandwidth[100:], by_lam[100:], atol=0.02)


def test_old_samples_leave_the_window():
    t, y, _ = noisy_sine(300)
    assert all(
        39 < np.ptp(curve["ts"]) + 1.5 <= 41.5 for curve in run(spline(max_age=40, curve=True), t, y).curves[-20:]
    )
    t[200:] += 100
    after_gap = smooth(t, y, spline(max_age=40, lam=np.inf))[200:220]
    np.testing.assert_allclose(after_gap, smooth(t[200:220], y[200:220], spline(lam=np.inf)))


@pytest.mark.parametrize(("options", "seconds"), [({}, 64), ({"refit_every": 10}, 20), ({"refit_period": "30s"}, 30)])
def test_refits_are_periodic_and_staggered(options, seconds):
    phases = []
    for seed in range(40):
        _, curves = run(spline(lam=1, curve=True, **options), np.arange(600) * 2.0, noisy_sine(600, seed)[1])
        refits = np.array([curve["ts"][-1] for curve in curves])
        assert set(np.diff(refits[refits > 700])) == {seconds}
        phases.append(int(refits[-1] % seconds))
    assert np.bincount(phases).max() <= 10


def test_a_step_after_a_flat_stretch_is_followed_without_waiting_for_the_next_refit():
    for start in range(400, 432, 4):
        y = np.random.default_rng(start).normal(0, 0.01, 500) + (np.arange(500) >= start)
        assert np.abs(smooth(range(500), y, "spline")[start + 3 :] - 1).max() < 0.2


def test_units_and_offsets_change_nothing_else():
    t, y, _ = noisy_sine(700)
    scaled = smooth(t * 1e-3 + 50, y * 1e4 - 7e6, "3RH,spline")
    np.testing.assert_allclose((scaled + 7e6) / 1e4, smooth(t, y, "3RH,spline"), atol=1e-6)


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_constants_and_ramps_pass_from_the_first_sample(options):
    t = np.arange(400.0)
    np.testing.assert_array_equal(smooth(t // 3, np.full(400, 21.5), spline(**options)), 21.5)
    np.testing.assert_allclose(smooth(t, 5 + 0.1 * t, spline(**options)), 5 + 0.1 * t)


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_wild_input_gives_finite_output_and_is_forgotten(options):
    rng = np.random.default_rng(0)
    gaps = np.concatenate([np.zeros(40), rng.choice([0, 1e-6, 1, 1e9], 600), np.ones(400)])
    y = np.concatenate([rng.normal(size=340), rng.choice([0, 1e-300, 1e200, 1.7e308, -1.7e308], 300), np.full(400, 3)])
    outputs, curves = run(spline(**options), np.cumsum(gaps), y)
    points = np.concatenate([outputs, *curves])
    assert np.isfinite([points["value"], points["slope"], points["sigma"]]).all()
    assert outputs["value"][-1] == 3


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_outputs_do_not_depend_on_batches_or_other_series(options, seed):
    rng = np.random.default_rng(seed)
    spec, rows = ["3RH", *spline(**options)], rng.integers(0, 3, 1200)
    t, y = np.cumsum(rng.choice([0, 0.3, 1, 50], 1200, p=[0.1, 0.5, 0.39, 0.01])), rng.standard_t(2, 1200)
    cuts = np.sort(rng.integers(0, 1200, 150))
    outputs, curves = run(spec, t, y, rows, cuts, series=4)
    mixed = np.concatenate([outputs, *curves])
    for row in range(3):
        outputs, curves = run(spec, t[rows == row], y[rows == row])
        np.testing.assert_array_equal(outputs["raw"], y[rows == row])
        alone = np.concatenate([outputs, *curves])
        for field in "ts", "flag", "value", "slope", "sigma":
            np.testing.assert_array_equal(mixed[field][mixed["row"] == row], alone[field])


def test_a_series_takes_less_than_six_kibibytes():
    pipeline = Pipeline("spline")
    assert pipeline.table.row_bytes < 6 * 1024


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (spline(lam=1, bandwidth="30s"), "give only one"),
        (spline(lam=1, select="gcv"), "give only one"),
        (spline(lam=np.nan), "lam"),
        (spline(lam="30s"), "lam: .* duration as bandwidth"),
        (spline(window="1h"), "window: .* duration as max_age"),
        (spline(refit_every="5m"), "refit_every: .* duration as refit_period"),
        (spline(window=10, lag=10), "lag must be less than window"),
        (spline(window=1), "window"),
        (spline(bandwidth="soon"), "bandwidth.*not a duration"),
        ([*spline(curve=True), "H"], "must be the last stage"),
    ],
)
def test_impossible_options_are_refused(spec, message):
    with pytest.raises(ValueError, match=message):
        Pipeline(spec)
