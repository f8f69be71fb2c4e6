import copy
import pickle
from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import planish


@pytest.mark.parametrize("missing", [None, np.nan, np.inf, -np.inf])
def test_a_missing_reading_gives_nan_and_leaves_no_trace(missing):
    smoother, values = planish.Smoother(), []
    for t, y in [(0, 1.0), (1, 1.2), (1e6, missing), (2, 1.1), (3, 1.3)]:
        values.append(smoother.update(t, y))
    assert_array_equal(values, np.insert(planish.smooth(range(4), [1, 1.2, 1.1, 1.3]), 2, np.nan))


def test_a_long_input_is_whole_across_chunks():
    y = np.random.default_rng(0).normal(size=20_000)
    y[::7] = np.nan
    assert_array_equal(planish.smooth(np.arange(len(y)), y, "3RH"), planish.tukey(y, "3RH"))


def test_unsorted_times_keep_their_order():
    assert planish.smooth([2, 0, 1], [0, 4, 8], "H").tolist() == [2, 4, 6]


def test_a_delayed_output_belongs_to_its_own_sample():
    smoother = planish.Smoother("H")
    outputs = smoother.feed([10, 20, 30], [0, 4, 16])
    assert (outputs.ts.tolist(), outputs.raw.tolist(), outputs.value.tolist()) == ([10, 20], [0, 4], [2, 6])
    assert smoother.finish().ts.tolist() == [30]


def test_finish_starts_a_new_series():
    smoother = planish.Smoother("3")
    smoother.feed(range(3), [1, 1, 1])
    smoother.finish()
    assert smoother.update(0, 50) == 50


def test_update_takes_dates_and_numpy_scalars():
    smoother = planish.Smoother("H")
    smoother.update(datetime(2026, 1, 1, tzinfo=UTC), np.float32(1))
    assert smoother.update(np.datetime64("2026-01-01T00:00:05"), np.int64(3)) == 2
    assert smoother.finish().ts.tolist() == [1767225605]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda smoother: pickle.loads(pickle.dumps(smoother))])
def test_a_copy_carries_on_by_itself(clone):
    smoother = planish.Smoother("H")
    smoother.update(0, 0)
    twin = clone(smoother)
    assert (twin.update(1, 4), smoother.update(1, 8)) == (2, 4)
    twin.finish()
    assert np.isnan(twin.update(2, 4))


def test_nothing_in_nothing_out():
    assert planish.smooth([], []).shape == (0,)
    assert planish.Smoother().feed([], []).value.shape == (0,)


@pytest.mark.parametrize("t", [np.nan, np.inf, None])
def test_update_refuses_a_time_that_is_not_finite(t):
    with pytest.raises(ValueError, match="t must be finite"):
        planish.Smoother().update(t, 1.0)


def test_curve_points_are_not_outputs():
    y, pipeline = np.random.default_rng(0).normal(size=100), [{"stage": "spline", "curve": True}]
    smoother, plain = planish.Smoother(pipeline), planish.smooth(range(100), y, "spline")
    assert_array_equal(planish.smooth(range(100), y, pipeline), plain)
    assert_array_equal([smoother.update(t, value) for t, value in enumerate(y)], plain)


def test_hindsight_keeps_gaps_and_needs_auto():
    assert planish.smooth([], [], hindsight=True).tolist() == []
    assert np.isnan(planish.smooth(range(3), [1, None, 1], hindsight=True)).tolist() == [False, True, False]
    with pytest.raises(ValueError, match="hindsight builds on"):
        planish.smooth(range(3), [1, 2, 3], "3RH", hindsight=True)
