import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_array_max_ulp

import planish
from planish.pipeline.spec import parse
from tests.filters import slow

RETURNS = [30, 42, 53, 62, 33, 68, 72, 81, 50, 75, 62, 51, 80, 60, 51, 25, 44, 41, 50, 57, 63]

# Whole numbers keep H exact, and few of them make ties.
series = st.lists(st.integers(-3, 3), max_size=60) | st.lists(st.integers(-1000, 1000), max_size=60)
chains = st.lists(st.sampled_from(["H", "3", "3R", "5", "7", "31"]), min_size=1, max_size=3)


def online(y, filters):
    return planish.smooth(np.arange(len(y)), y, filters)


both_ways = pytest.mark.parametrize("apply", [planish.tukey, online])


def zigzag(seed, length, breaks):
    """Noise that alternates for long stretches, which is 3R's hard case."""
    rng = np.random.default_rng(seed)
    signs = (-1) ** np.cumsum(rng.random(length) > breaks)
    return signs * rng.integers(1, 50, length) + rng.integers(0, 8, length)


@both_ways
def test_example_1(apply):
    y = [1, 1, 1, 1, 1000, 1, 1, 1, 1]
    assert apply(y, "H").tolist() == [1, 1, 1, 250.75, 500.5, 250.75, 1, 1, 1]
    assert apply(y, "HH").round(2).tolist() == [1, 1, 63.44, 250.75, 375.62, 250.75, 63.44, 1, 1]
    assert apply(y, "HHH").round(2).tolist() == [1, 16.61, 94.66, 235.14, 313.19, 235.14, 94.66, 16.61, 1]


@both_ways
def test_table_1(apply):
    expected = [30, 42, 53, 53, 62, 68, 72, 72, 75, 62, 62, 62, 60, 60, 51, 44, 41, 44, 50, 57, 63]
    assert apply(RETURNS, "3").tolist() == expected
    expected[8], expected[16] = 72, 44
    assert apply(RETURNS, "3R").tolist() == expected
    first = [36, 41.75, 50.25, 55.25, 61.25, 67.5, 71, 72, 69.5, 64.5, 62]
    assert apply(RETURNS, "3RH").tolist() == [*first, 61.5, 60.5, 57.75, 51.5, 45.75, 44, 45.5, 50.25, 56.75, 60]


@both_ways
@pytest.mark.parametrize("filters", ["H", "HH", "HHH", "3", "3R", "3RH"])
def test_golden(golden, apply, filters):
    for case in golden["tukey"]:
        assert_array_max_ulp(apply(case["y"], filters), np.array(case[filters]), 2 if "H" in filters else 0)


@both_ways
@given(y=series, filters=chains)
def test_any_chain_matches_its_definition(apply, y, filters):
    assert apply(y, ",".join(filters)).tolist() == slow.chain(y, filters)


@pytest.mark.parametrize("breaks", [0, 0.01, 0.1])
@pytest.mark.parametrize("seed", range(8))
def test_3r_on_long_alternations_is_exact_unless_flagged(seed, breaks):
    y = zigzag(seed, 300, breaks)
    exact = np.array(slow.repeated_median(y.tolist()))
    assert_array_equal(planish.tukey(y, "3R"), exact)
    outputs = planish.smooth_details(range(len(y)), y, "3R")
    assert_array_equal(outputs.value[outputs.flag == "ok"], exact[outputs.flag == "ok"])


def test_capped_3r_holds_steady_and_keeps_its_delay():
    smoother = planish.Smoother("3RH")
    outputs = smoother.feed(range(200), [20, 99] * 100)
    assert len(outputs.value) == 200 - smoother.delay
    assert set(outputs.value) == {20}
    assert outputs.flag.tolist() == ["ok"] * 32 + ["capped"] * (len(outputs.flag) - 32)


@pytest.mark.parametrize("width", [3, 5, 31])
def test_a_median_survives_a_burst_as_long_as_its_delay(width):
    delay = planish.Smoother([{"stage": "median", "width": width}]).delay
    assert online([0] * 40 + [9] * delay + [0] * 40, str(width)).max() == 0
    assert online([0] * 40 + [9] * (delay + 1) + [0] * 40, str(width)).max() == 9


@both_ways
def test_a_junk_first_reading_does_not_spread(apply):
    assert apply([85] + [20] * 40, "31")[1:].max() == 20


@both_ways
@pytest.mark.parametrize(
    ("short", "long"), [("33", "3,3"), ("53H", "5,3,H"), ("33R3", "3,3R,3"), ("13H", "13, H"), ("3RHH", "3R,H,H")]
)
def test_notation(apply, short, long):
    assert apply(RETURNS, short).tolist() == slow.chain(RETURNS, long.replace(" ", "").split(","))


@both_ways
@pytest.mark.parametrize("filters", ["1", "0", "4", "30H", "1003"])
def test_widths_that_cannot_work_are_refused(apply, filters):
    with pytest.raises(ValueError, match="width must be odd and from 3 to 1001"):
        apply(RETURNS, filters)


@pytest.mark.parametrize("filters", ["", "R", "5R", "3RX", "3,", "spline", 3])
def test_unknown_filters_are_refused(filters):
    with pytest.raises(ValueError, match="filters must be"):
        planish.tukey(RETURNS, filters)


@both_ways
def test_missing_values_are_skipped(apply):
    assert_array_equal(apply([np.nan, 0, np.inf, 4, None, 0], "H"), [np.nan, 2, np.nan, 2, np.nan, 2])
    assert_array_equal(apply([np.nan], "3RH"), [np.nan])


@both_ways
def test_huge_values_do_not_overflow(apply):
    assert apply([1.7e308] * 4, "5,3RH").tolist() == [1.7e308] * 4


@pytest.mark.parametrize("width", [3, 31, 33, 53, 333])
def test_a_medians_label_reads_back_as_the_same_stage(width):
    stages = parse([{"stage": "median", "width": width}])
    assert parse(stages[0].label) == stages
