"""What plain code guarantees, whatever the readings and whatever the cell has learnt."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from planish import Smoother, smooth, smooth_details
from planish.pipeline.auto import network, stage
from training.dice import Dice
from training.sensors import sensor

GAPS = st.sampled_from([0, 1e-6, 1, 1, 1, 600, 1e8])
READINGS = st.one_of(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from([0, 1, 2, 1e308, -1e308]))
HISTORIES = st.lists(st.tuples(GAPS, READINGS), min_size=1, max_size=60)
BURSTS = st.sampled_from([1, 1, 3, 8])

one_network_for_all_examples = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(params=["trained", "random", "holds everything"])
def any_network(request, monkeypatch):
    nets = network.trained().copy()
    if request.param == "random":
        for name in network.WEIGHTS.names:
            nets["weights"][name] = np.random.default_rng(1).normal(size=network.WEIGHTS[name].shape)
    elif request.param == "holds everything":
        nets["weights"]["judge_third"][0, -1] = 1e6
    monkeypatch.setattr(stage, "trained", lambda: nets)


def run(history, burst):
    gaps, readings = np.array(history, float).T
    return smooth_details(np.cumsum(gaps), readings, [{"stage": "auto", "burst": burst}])


def within_the_last_sixteen(out):
    recent = sliding_window_view(np.r_[np.full(15, out.raw[0]), out.raw], 16)
    return ((recent.min(axis=1) <= out.value) & (out.value <= recent.max(axis=1))).all()


@one_network_for_all_examples
@given(history=HISTORIES, burst=BURSTS)
def test_outputs_are_finite_and_within_the_last_sixteen_readings(any_network, history, burst):
    out = run(history, burst)
    assert np.isfinite([out.value, out.slope, out.sigma]).all()
    assert within_the_last_sixteen(out)


def test_no_simulated_sensor_gets_an_invented_value(any_network):
    dice = Dice(2)
    assert all(within_the_last_sixteen(smooth_details(*sensor(dice, 500)[:2])) for _ in range(300))


@one_network_for_all_examples
@given(history=HISTORIES, burst=BURSTS, gap=GAPS, level=st.floats(-1e6, 1e6))
def test_sixteen_agreeing_readings_are_followed(any_network, history, burst, gap, level):
    agreeing = [(gap, reading) for reading in level + np.random.default_rng(1).uniform(-1, 1, 16)]
    assert run(history + agreeing, burst).value[-1] == pytest.approx(level, abs=1)


@one_network_for_all_examples
@given(history=HISTORIES, burst=BURSTS, gap=GAPS, reading=READINGS)
def test_a_reading_that_stays_gives_exactly_that_value(any_network, history, burst, gap, reading):
    assert set(run(history + [(gap, reading)] * 20, burst).value[-5:]) == {reading}


@given(history=HISTORIES, burst=BURSTS)
def test_an_output_owes_nothing_to_later_samples(history, burst):
    half = len(history) // 2 + 1
    assert run(history, burst).value[:half].tolist() == run(history[:half], burst).value.tolist()


LONG_PASTS = {
    "noise": lambda rng, i: (i, rng.normal(size=len(i))),
    "one value": lambda rng, i: (i, 0.0 * i),
    "a clean ramp": lambda rng, i: (i, 3.0 * (i - len(i))),
    "two levels": lambda rng, i: (i, 2000.0 * (i % 2)),
    "a fault value": lambda rng, i: (i, np.where(rng.random(len(i)) < 0.2, 40, rng.normal(size=len(i)))),
    "any magnitude": lambda rng, i: (i, rng.normal(size=len(i)) * 10 ** rng.uniform(-300, 300, len(i))),
    "one time": lambda rng, i: (1.0 * (i > 0), rng.normal(size=len(i))),
    "any gap": lambda rng, i: (np.cumsum(10 ** rng.uniform(-6, 4, len(i))), rng.standard_cauchy(len(i))),
}


@pytest.mark.parametrize("past", LONG_PASTS)
def test_a_million_samples_leave_it_working_as_well_as_a_thousand(past):
    rng, index = np.random.default_rng(1), np.arange(4000.0)
    truth = 10 * np.sin(index / 100) + 40 * (index // 700 % 2)
    readings = truth + rng.normal(size=4000) + (index % 47 == 20) * rng.uniform(60, 200, 4000)

    def error_after(count):
        smoother, (t, y) = Smoother(), LONG_PASTS[past](rng, np.arange(count, dtype=float))
        smoother.feed(t, y)
        return np.abs(smoother.feed(t[-1] + 1 + index, readings).value - truth)[index % 700 > 0][50:].mean()

    assert error_after(1_000_000) < min(1.15 * error_after(1000), 0.45)


def test_a_slope_is_not_carried_beyond_the_readings():
    assert smooth([0, 2, 36, 104], [26.4, 25, 10.9, 14.6]).min() >= 10.9
    t, level = np.r_[np.arange(96), 295], np.r_[np.arange(96), 95]
    assert smooth(t, level)[-1] == pytest.approx(95, abs=1)
