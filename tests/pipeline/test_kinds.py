"""The range, angle and counter stages."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import planish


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
