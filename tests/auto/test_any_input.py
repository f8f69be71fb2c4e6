"""`auto` in any unit, on any clock, and on readings that no sensor should send."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from planish import smooth, smooth_details
from planish.pipeline.auto.follow import SERIES
from planish.pipeline.chain import Pipeline


def eventful(seed, n=1000):
    """Uneven and tied times, and a wave with noise, steps and spikes."""
    rng = np.random.default_rng(seed)
    t = np.cumsum(rng.integers(0, 4, n) * (np.arange(n) > 3)).astype(float)
    spikes = (rng.random(n) < 0.02) * rng.uniform(-100, 100, n)
    return t, 10 * np.sin(t / 60) + 30 * (t // 400 % 2) + rng.normal(size=n) + spikes


@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e-200, 0), (1e200, 0), (1.8, 32), (-1, 0), (1, 1e7)])
@pytest.mark.parametrize(("tick", "epoch"), [(1, 1.7e9), (1e-6, 0), (86400, 0)])
def test_a_change_of_unit_changes_only_the_unit(unit, offset, tick, epoch):
    """The network works in single precision, so results agree to a ten-thousandth of the noise."""
    t, y = eventful(seed=1)
    plain, converted = smooth_details(t * tick, y), smooth_details(t * tick + epoch, y * unit + offset)
    assert converted.flag.tolist() == plain.flag.tolist()
    assert (converted.value - offset) / unit == pytest.approx(plain.value, abs=1e-4)
    assert converted.slope / unit * tick == pytest.approx(plain.slope * tick, abs=1e-4)
    assert converted.sigma / abs(unit) == pytest.approx(plain.sigma, abs=1e-4)


@pytest.mark.parametrize("burst", [1, 2, 3])
def test_rounded_readings_tip_no_decision_in_another_unit(burst):
    pipeline, t = [{"stage": "auto", "burst": burst}], 60 * np.arange(30)
    for celsius in np.round(21 + np.random.default_rng(0).normal(0, 0.06, (200, len(t))), 1):
        assert (smooth(t, 1.8 * celsius + 32, pipeline) - 32) / 1.8 == pytest.approx(
            smooth(t, celsius, pipeline), abs=1e-4
        )


def test_missing_readings_leave_no_trace():
    t, y = eventful(seed=2)
    missing = np.arange(len(y)) % 9 == 0
    out = smooth(t, np.where(missing, np.resize([np.nan, np.inf, -np.inf, np.nan], len(y)), y))
    assert np.isnan(out[missing]).all()
    assert out[~missing].tolist() == smooth(t[~missing], y[~missing]).tolist()


@pytest.mark.parametrize("gaps", [[0], [1e-6] * 9 + [3600], [0, 0, 5]], ids=["all tied", "bursts", "ties"])
def test_any_clock_is_smoothed(gaps):
    t = np.cumsum(np.resize(gaps, 1000))
    truth = 40.0 * (np.arange(1000) >= 500)
    y = truth + np.random.default_rng(3).normal(size=1000) + 60 * (np.arange(1000) % 83 == 40)
    error = np.delete(np.abs(smooth(t, y) - truth), 500)
    assert error.max() < 4
    assert error.mean() < 0.25


GAPS = st.sampled_from([0, 1e-6, 1, 1, 1, 1e8])
READINGS = st.one_of(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from([0, 1, 2, 1e308, -1e308]))


@given(st.lists(st.tuples(GAPS, READINGS), min_size=1, max_size=60))
def test_outputs_are_finite_and_no_history_locks_it_out(history):
    ordinary = [(1, reading) for reading in np.random.default_rng(4).normal(100, 1, 60)]
    gaps, readings = np.array(history + ordinary).T
    out = smooth_details(np.cumsum(gaps), readings)
    assert np.isfinite([out.value, out.slope, out.sigma]).all()
    assert out.value[-10:] == pytest.approx(100, abs=3)


def test_series_do_not_affect_each_other():
    series = [eventful(seed) for seed in (4, 5, 6)]
    rows, (ts, raw) = np.tile([2, 0, 1], 1000), np.transpose(series, (1, 2, 0)).reshape(2, -1)
    pipeline = Pipeline("auto")
    pipeline.table.reserve(3)
    batches = np.array_split(np.arange(3000), 17)
    values = np.concatenate([pipeline.feed(rows[at], ts[at], raw[at], at).outputs["value"] for at in batches])
    assert values.reshape(-1, 3).T.tolist() == [smooth(*each).tolist() for each in series]


def test_the_flag_of_an_earlier_stage_is_kept():
    alternating = np.arange(100) % 2
    capped = smooth_details(range(100), alternating, "3R").flag == "capped"
    assert capped.any()
    assert "ok" not in smooth_details(range(100), alternating, "3R,auto").flag[capped]


def test_a_series_fits_its_budget_of_memory():
    assert SERIES.itemsize <= 2560
