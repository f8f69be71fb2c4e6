"""How often `auto` keeps its promises over many draws of the noise, whose deviation is one."""

import numpy as np
import pytest

from planish import smooth_details

DRAWS = 200
T = np.arange(150)
AT = 120

each_slope = pytest.mark.parametrize("slope", [0, 0.5, 5])


def draws(truth, faults=0, t=None, noise=1):
    """The outputs' errors and flags, a row for each draw."""
    rng = np.random.default_rng(1)
    t = np.arange(len(truth)) if t is None else t
    outs = [smooth_details(t, truth + faults + noise * rng.normal(size=len(truth))) for _ in range(DRAWS)]
    return np.array([out.value for out in outs]) - truth, np.array([out.flag for out in outs])


def rate_of_errors(errors, over=4):
    return (np.abs(errors).max(axis=1) > over).mean()


def spikes(*heights, at=AT):
    return np.r_[np.zeros(at), heights, np.zeros(len(T) - at - len(heights))]


@each_slope
@pytest.mark.parametrize(("at", "height"), [(10, 20), (15, -20), (30, 12), (AT, 10)])
def test_a_modest_spike_is_rejected_early_in_a_series(slope, at, height):
    errors, _ = draws(slope * T, spikes(height, at=at))
    errors[:, at] += slope * (height < 0)  # the truth is then above every reading, and no value is invented
    assert rate_of_errors(errors[:, at:]) <= 0.03


def test_ordinary_readings_are_seldom_flagged_after_the_first_ten():
    _, flags = draws(0.0 * T)
    assert (flags[:, 10:30] != "ok").mean() < 0.01
    assert (flags[:, 30:] != "ok").mean() < 0.001


@each_slope
@pytest.mark.parametrize("heights", [(8, -8), (15, 30), (1000, -20), (1e6, 10)], ids=str)
def test_two_unlike_spikes_are_rejected_on_any_slope(slope, heights):
    errors, _ = draws(slope * T, spikes(*heights))
    assert rate_of_errors(errors[:, AT:]) <= 0.02


def test_a_spike_lower_than_the_rise_of_a_ramp_is_not_taken_for_rounding():
    errors, _ = draws(100.0 * T, spikes(50))
    assert rate_of_errors(errors[:, AT:]) <= 0.01


@pytest.mark.parametrize("height", [10, -10, 60, 1e6])
@pytest.mark.parametrize("offset", [-2, -1, 1, 2, 3])
def test_a_spike_beside_a_step_hides_neither(height, offset):
    errors, _ = draws(30.0 * (T >= AT), spikes(height, at=AT + offset))
    unproven = [AT, AT + 1] if offset == 1 else [AT]
    assert rate_of_errors(errors[:, unproven] + 30) <= 0.02
    assert rate_of_errors(np.delete(errors, unproven, axis=1)[:, AT - 3 :]) <= 0.02


@pytest.mark.parametrize("gap", [1e3, 1e6])
def test_a_gap_does_not_excuse_a_spike(gap):
    errors, _ = draws(0.0 * T, spikes(100), t=T + gap * (T >= AT))
    assert rate_of_errors(errors[:, AT:], over=10) <= 0.06


@each_slope
@pytest.mark.parametrize("height", [10, -30, 1000])
def test_a_step_is_followed_by_its_second_sample_without_overshoot(slope, height):
    errors, _ = draws(slope * T + height * (T >= AT))
    assert rate_of_errors(errors[:, AT + 1 :]) <= 0.01


@pytest.mark.parametrize("slope", [2, 4, 6, 8])
def test_a_new_slope_is_not_climbed_in_steps(slope):
    errors, _ = draws(slope * np.maximum(T - AT, 0))
    assert rate_of_errors(errors[:, AT + 6 :]) <= 0.05


def test_tenfold_noise_is_learnt_within_twenty_samples():
    _, flags = draws(0.0 * T, noise=np.where(T < 100, 0.1, 1))
    assert (flags[:, 120:] != "ok").mean() < 0.02


@pytest.mark.parametrize("slope", [0.3, 1, 5])
def test_ties_are_spread_if_the_clock_is_coarse_and_not_if_they_are_simultaneous(slope):
    i = np.arange(400)
    with_true_times = np.abs(draws(slope * i)[0][:, 200:]).mean()  # on a steep ramp, half the truths are out of bounds
    for t, truth in (i // 5, slope * i), (i // 2, slope * (i // 2)):
        errors, _ = draws(truth, t=t)
        assert np.abs(errors[:, 200:]).mean() < 1.5 * with_true_times


@pytest.mark.parametrize("side", [1, -1])
def test_a_stop_that_was_read_twice_is_never_passed(side):
    rng = np.random.default_rng(1)
    for _ in range(DRAWS):
        y = np.maximum(20 * np.cos(T / 8) + rng.normal(size=len(T)), 0)
        assert (side * smooth_details(T, side * y).value[np.cumsum(y == 0) > 1]).min() == 0


@pytest.mark.parametrize("count", [0.1, 1, 4])
def test_rounded_readings_seldom_tip_a_decision_in_another_unit(count):
    rng = np.random.default_rng(1)
    readings = np.round((10 * np.sin(T / 50) + 30 * (T >= AT) + rng.normal(size=(DRAWS, len(T)))) / count)
    changes = [(smooth_details(T, 1.8 * y + 32).value - 32) / 1.8 - smooth_details(T, y).value for y in readings]
    assert rate_of_errors(np.array(changes), over=1e-3) <= 0.02


@pytest.mark.parametrize("heights", [(100, -100), (40, 0, 40)], ids=str)
def test_a_spike_in_the_third_sample_does_not_open_the_door_to_another(heights):
    errors, _ = draws(0.0 * T, spikes(*heights, at=2))
    assert rate_of_errors(errors, over=6) <= 0.05
