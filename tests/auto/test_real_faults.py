"""Faults of the kinds that real devices have, at many rates and sizes."""

from itertools import groupby

import numpy as np
import pytest

from planish import smooth, smooth_details
from tests.auto.cases import CASES
from tests.engine.devices import on_change, scheduled, switches

DRAWS = 200


def share_right(make, rng_seed=1):
    rng = np.random.default_rng(rng_seed)
    return np.mean([make(rng) for _ in range(DRAWS)])


def any_period(rng, low=0.05, high=900):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


@pytest.mark.parametrize("name", CASES)
def test_reported_cases(name):
    t, y, check = CASES[name]()
    assert check(smooth(t, y))


@pytest.mark.parametrize("noise", [0, 5])
def test_good_readings_between_dropouts_are_not_replaced_by_the_dropout(noise):
    def is_right(rng):
        y = np.r_[np.round(1850 + noise * rng.normal(size=60)), 0, 0, 1846, 0, 1845]
        return (np.abs(smooth(any_period(rng) * np.arange(65), y)[[62, 64]] - 1850) < 25).all()

    assert share_right(is_right) >= 0.98


@pytest.mark.parametrize("run", [2, 3, 5])
def test_a_run_of_a_value_that_was_just_rejected_is_held_back_and_a_step_elsewhere_is_not(run):
    def is_right(rng):
        truth = np.r_[np.zeros(120), np.full(10, 30)]
        y, code = truth + rng.normal(size=130), rng.choice([-1, 1]) * rng.uniform(100, 1e4)
        y[rng.integers(60, 85)] = y[90 : 90 + run] = code
        return np.abs(np.delete(smooth(any_period(rng) * np.arange(130), y) - truth, 120)[20:]).max() < 5

    assert share_right(is_right) >= 0.95


def test_dense_stray_echoes_are_left_out():
    def is_right(rng):
        truth = 1000 + rng.uniform(-1, 1) * np.arange(600)
        y = np.where(rng.random(600) < rng.uniform(0.3, 0.45), rng.uniform(0, 4000, 600), truth + rng.normal(size=600))
        return np.mean(np.abs(smooth(any_period(rng, high=10) * np.arange(600), y) - truth)[100:] < 10) > 0.95

    assert share_right(is_right) >= 0.95


@pytest.mark.parametrize("noise", [0, 10])
def test_a_load_that_reports_only_its_switches_is_followed_at_once(noise):
    def is_right(rng):
        t = np.cumsum(any_period(rng, 300, 7200) * np.exp(rng.choice([0, 0.5]) * rng.normal(size=40)))
        y = np.arange(40) % 2 * (2000 + noise * rng.normal(size=40))
        return np.abs(smooth(t, y) - y)[8:].max() < 100

    assert share_right(is_right) >= 0.95


@pytest.mark.parametrize("levels", [[0, 1000, 2000], range(0, 2001, 400), range(100, 2000)], ids=["3", "6", "any"])
def test_a_load_with_evenly_spaced_levels_is_not_taken_for_noise(levels):
    def is_right(rng):
        y = np.array([level for level, _ in groupby(rng.choice(levels, 90))], float)
        t = np.cumsum(any_period(rng, 300, 7200) * rng.uniform(0.15, 2, len(y)))
        return np.mean(np.abs(smooth(t, y) - y)[12:] < 100) > 0.95

    assert share_right(is_right) >= 0.95


def test_a_load_that_repeats_itself_only_while_it_runs_is_followed_at_once():
    def is_right(rng):
        edges = switches(rng, 15, (700, 2400), (3000, 9000))
        t, y = np.transpose(on_change(rng, edges, running=rng.uniform(240, 600)))
        return np.abs(smooth(t, y) - y)[t > edges[7]].max() < 100

    assert share_right(is_right) >= 0.95


def test_a_slow_sensor_with_no_schedule_is_smoothed_once_it_shows_a_course():
    def is_right(rng):
        t = np.cumsum(rng.exponential(size=500))
        truth = rng.uniform(10, 30) * np.sin(t / rng.uniform(60, 200))
        return np.abs(smooth(any_period(rng, 300, 3600) * t, truth + rng.normal(size=500)) - truth)[200:].mean() < 0.6

    assert share_right(is_right) >= 0.9


def test_a_slow_sensors_frequent_error_code_is_not_taken_for_a_load():
    def is_right(rng):
        return smooth(*np.transpose(scheduled(rng, 300))).max() < 30

    assert share_right(is_right) >= 0.95


def test_a_count_that_flickers_before_it_stays_is_not_held_back_as_a_fault_code():
    def is_right(rng):
        level = rng.random() + rng.uniform(3, 8) * np.sin(np.arange(900) / rng.uniform(150, 400))
        y = np.round(level + rng.uniform(0.03, 0.1) * rng.normal(size=900))
        is_behind = np.abs(smooth(any_period(rng) * np.arange(900), y) - y)[300:] > 0.9
        return np.convolve(is_behind, np.ones(5)).max() < 5

    assert share_right(is_right) >= 0.9


@pytest.mark.parametrize("copies", [2, 3])
def test_readings_that_come_several_times_are_smoothed_and_their_spikes_removed(copies):
    def is_right(rng):
        once = rng.normal(size=120)
        once[90] = rng.choice([-1, 1]) * rng.uniform(30, 500)
        t = any_period(rng, high=60) * (np.repeat(np.arange(120), copies) + np.tile(np.arange(copies) / 200, 120))
        out = smooth(t, np.repeat(once, copies))[30 * copies :]
        return out.std() < 0.7 and np.abs(out).max() < 6

    assert share_right(is_right) >= 0.9


def test_a_slow_sensors_clean_rise_shows_by_its_second_reading():
    def is_right(rng):
        y = np.r_[np.zeros(60), np.round(rng.uniform(100, 1000) * np.sin(np.linspace(0, np.pi, rng.integers(12, 30))))]
        out = smooth_details(any_period(rng, 60, 3600) * np.arange(len(y)), y)
        return np.abs(out.value - y)[62:].max() < 0.1 * y.max()

    assert share_right(is_right) >= 0.95


def test_correlated_noise_at_rest_is_averaged_away():
    def is_right(rng):
        noise = np.convolve(rng.normal(size=2000), np.ones(width := rng.integers(2, 6)) / np.sqrt(width), "same")
        return np.abs(smooth(any_period(rng, 0.005, 1) * np.arange(2000), noise)[200:]).mean() < 0.2

    assert share_right(is_right) >= 0.95


def test_a_load_that_runs_for_a_few_samples_at_a_time_is_never_taken_for_a_fault():
    def is_right(rng):
        on = np.concatenate([np.arange(rng.integers(20, 100)) < rng.integers(3, 7) for _ in range(8)])[::-1]
        y = 2000 * on + rng.choice([0, 5]) * on * rng.normal(size=len(on))
        second = np.flatnonzero(on[1:] & on[:-1]) + 1
        return smooth(any_period(rng, low=1) * np.arange(len(y)), y)[second].min() > 1900

    assert share_right(is_right) >= 0.95


def test_a_quiet_sensors_first_huge_step_is_followed_by_its_second_sample():
    def is_right(rng):
        y = np.round(20 + 3 * np.sin(np.arange(300) / 15) + 0.02 * rng.normal(size=300), 2)
        y[280:] = rng.choice([0, 85, 1000])
        return smooth(any_period(rng, high=3600) * np.arange(300), y)[281] == y[281]

    assert share_right(is_right) >= 0.98
