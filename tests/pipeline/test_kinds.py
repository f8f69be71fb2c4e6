"""The range, angle, counter and logistic stages."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import planish
from planish.pipeline.chain import Pipeline


def run(y, pipeline):
    return planish.smooth_details(range(len(y)), y, pipeline)


def angle_between(a, b):
    return np.abs((a - b + 180) % 360 - 180)


def test_range_and_sentinels_count_as_missing_before_the_median():
    pipeline = ["3", {"stage": "range", "min": 0, "max": 100, "sentinels": [85]}]
    outputs = run([0, 85, 85, 85, -1, 101, 20, 100], pipeline)
    assert_array_equal(outputs.value, [0, *[np.nan] * 5, 20, 100])
    assert outputs.flag[1] == "missing"
    assert np.isnan(planish.Smoother(pipeline).update(0, 85))


def test_no_value_is_a_sentinel_by_default():
    ramp = np.arange(80.0, 90)
    assert_array_equal(run(ramp, [{"stage": "range", "min": 0}]).value, ramp)


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [
        ("range", "give min, max or sentinels"),
        ([{"stage": "range", "min": 2, "max": 1}], "min must be less than max"),
        ([{"stage": "angle", "period": 0}], "period"),
        ("3,angle", "must come before"),
        ("counter,H", "never averaged"),
        ([{"stage": "counter", "confirm": 1}], "confirm"),
    ],
)
def test_settings_that_cannot_work_are_refused(pipeline, cause):
    with pytest.raises(ValueError, match=cause):
        planish.Smoother(pipeline)


def test_359_and_1_average_to_0():
    assert run([359, 1], "angle,H").value.tolist() == [0, 0]
    assert run([23, 1], [{"stage": "angle", "period": 24}, "H"]).value.tolist() == [0, 0]


def test_wind_around_north_is_smoothed():
    y = np.random.default_rng(0).normal(0, 10, 500) % 360
    values = run(y, "angle,auto").value
    assert ((values >= 0) & (values < 360)).all()
    assert angle_between(values, 0).mean() < 0.7 * angle_between(y, 0).mean()


@pytest.mark.parametrize("spike", [179, 180, 181, 182])
def test_a_spike_on_the_far_side_slips_no_turn(spike):
    assert angle_between(run([0, 1, 2, spike, 359, 0, 1, 0], "angle,3H").value, 0).max() <= 2


@pytest.mark.parametrize("speed", [-80, 7, 80])
def test_steady_turning_is_followed(speed):
    y = np.arange(100) * speed % 360
    assert_allclose(run(y, "angle,H").value[1:-1], y[1:-1])


def test_a_sensor_with_signed_angles_gets_signed_outputs():
    assert run([-10, -20, -10], "angle,H").value.tolist() == [-15, -15, -15]
    assert run([-170, 178, -170], "angle,H").value.tolist() == [-176, -176, -176]


def test_curve_points_are_wrapped_too():
    pipeline = Pipeline(["angle", {"stage": "spline", "curve": True}])
    pipeline.table.reserve(1)
    count = np.arange(100)
    points = np.concatenate(pipeline.feed(0 * count, 1.0 * count, 20.0 * count % 360, count).curves)
    assert ((points["value"] >= 0) & (points["value"] < 360)).all()
    assert angle_between(points["value"], points["raw"]).max() < 1e-6


def test_a_rounding_error_below_north_is_not_360():
    assert run([0, 0, 360 - 6e-14, 0, 0], "angle,HH").value.max() < 360


@pytest.mark.parametrize(
    ("y", "values", "flags"),
    [
        ([100, 101, 0, 102], [100, 101, 101, 102], "..o."),
        ([100, 101, 100.9, 0, 101], [100, 101, 101, 101, 101], "..oo."),
        ([100, 101, 0, 1, 2, 3], [100, 101, 101, 101, 2, 3], "..oos."),
        ([100, 101, 99999, 102, 103], [100, 101, 101, 102, 103], "..o.."),
        ([100, 101, 150, 102, 103, 104], [100, 101, 150, 150, 150, 104], "...oos"),
        ([99999, 100, 101, 102, 103], [99999, 99999, 99999, 102, 103], ".oos."),
        ([1, 2, 1000, 2000, 3000, 4000], [1, 2, 2, 2, 3000, 4000], "..oos."),
        ([0, 0, 0, 5, 5, 90], [0, 0, 0, 5, 5, 90], "......"),
    ],
    ids=["dip", "two dips", "reset", "wild high", "plausible high", "junk first", "real leap", "bursts"],
)
def test_counter(y, values, flags):
    outputs = run(y, "counter")
    assert outputs.value.tolist() == values
    assert outputs.flag.tolist() == [{".": "ok", "o": "outlier", "s": "step"}[flag] for flag in flags]


def test_counter_survives_longer_dips_when_asked():
    assert run([7, 0, 0, 0, 0, 8], [{"stage": "counter", "confirm": 5}]).value.tolist() == [7, 7, 7, 7, 7, 8]


def test_logistic_rides_out_flicker_and_follows_a_change():
    y = np.repeat([0.0, 1.0, 0.0], 200)
    y[[50, 120, 260, 330, 500]] = 1, 1, 0, 0, 1
    values = run(y, "logistic").value
    assert ((values > 0) & (values < 1)).all()
    on, off = np.flatnonzero(np.diff(values > 0.5)) + 1
    assert 200 <= on < 203
    assert 400 <= off < 403


def test_logistic_finds_a_steady_rate_in_any_unit_of_time():
    t, y = np.arange(2000), np.random.default_rng(0).random(2000) < 0.3
    values = planish.smooth(t, y, "logistic")
    assert np.sqrt(np.mean((values - 0.3) ** 2)) < 0.1
    assert_allclose(planish.smooth(t * 3600, y, "logistic"), values)


def test_logistic_stays_close_to_the_full_fit():
    t = np.arange(600)
    y = np.random.default_rng(0).random(600) < 0.5 + 0.3 * np.sin(t / 40)
    online = planish.smooth(t, y, [{"stage": "logistic", "bandwidth": "20s"}])
    for end in range(100, 600, 50):
        full = planish.logistic_smoothing_spline(t[:end], y[:end], lam=0.1 * 20**4)
        assert online[end - 1] == pytest.approx(full.fitted[-1], abs=0.05)


def test_logistic_forgets_across_a_long_silence():
    assert planish.smooth([*range(100), 1e9], [0] * 100 + [1], "logistic")[-1] > 0.9


def test_logistic_counts_other_readings_as_missing():
    assert run([0, 255, -1, 1], "logistic").flag.tolist() == ["ok", "missing", "missing", "ok"]
