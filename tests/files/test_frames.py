"""`smooth_frame` gives each series what `smooth` gives it, in a frame of the kind that came in."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import planish
from planish.files import sources

RANDOM = np.random.default_rng(4)
SECONDS = np.cumsum(RANDOM.integers(1, 20, 400))
TIMES = pd.to_datetime(1_700_000_000 + SECONDS, unit="s")
HALL, CELLAR = (np.round(level + RANDOM.normal(0, 0.3, len(TIMES)), 2) for level in (21, 9))
HALL[[40, 70]] = 85, np.nan
WIDE = pd.DataFrame({"hall": HALL, "cellar": CELLAR}, TIMES)
LONG = pd.DataFrame({"moment": TIMES.repeat(2), "Raum": ["hall", "cellar"] * 400, "temp": WIDE.to_numpy().ravel()})


def as_polars(frame):
    return pl.DataFrame({name: cells.tolist() for name, cells in frame.items()})


@pytest.mark.parametrize("hindsight", [False, True])
@pytest.mark.parametrize(
    "frame",
    [
        WIDE,
        WIDE.tz_localize("Asia/Tokyo"),
        WIDE.to_period("s"),
        WIDE.set_axis(TIMES - TIMES[0]),
        WIDE.set_axis(SECONDS).rename_axis("t"),
        WIDE.set_axis(SECONDS),
        WIDE.set_axis(SECONDS * 1.0).rename_axis("position"),
        WIDE.assign(time=TIMES[::-1]).rename_axis("taken"),
        WIDE.reset_index(names="moment").set_axis([7] * 400),
        WIDE.reset_index(names="moment").astype({"moment": str, "hall": "Float64"}),
        WIDE.set_axis(TIMES - TIMES[0]).reset_index(names="since"),
        as_polars(WIDE.reset_index(names="moment")),
    ],
)
def test_the_time_comes_from_the_index_or_a_column(frame, hindsight):
    columns = list(frame.columns)
    done = planish.smooth_frame(frame, hindsight=hindsight)
    assert type(done) is type(frame)
    assert list(done.columns) == [*columns, "hall_smooth", "hall_flag", "cellar_smooth", "cellar_flag"]
    assert done[columns].equals(frame)
    assert list(frame.columns) == columns
    details = planish.smooth_details(TIMES, HALL, hindsight=hindsight)
    assert_array_equal(done["hall_smooth"].to_numpy(), details.value)
    assert list(done["hall_flag"]) == list(details.flag)


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (LONG, {}),
        (LONG.astype({"Raum": "category"}), {}),
        (LONG.set_index(["Raum", "moment"]), {}),
        (LONG.assign(Raum=[1, 2] * 400), {"entity": "Raum", "time": "moment", "columns": ["temp"]}),
        (LONG.assign(Raum=[1, 2] * 400).rename(columns={"Raum": "k"}), {}),
        (LONG.assign(Raum=["hall", None] * 400), {"entity": "Raum"}),
        (as_polars(LONG), {}),
    ],
)
def test_entities_are_smoothed_apart(monkeypatch, frame, options):
    monkeypatch.setattr(sources, "_CHUNK_CELLS", 1)
    done = planish.smooth_frame(frame, "3RH", **options)
    assert_array_equal(done["temp_smooth"].to_numpy().reshape(-1, 2), planish.smooth(TIMES, WIDE, "3RH"))


@pytest.mark.parametrize("order", [np.arange(800)[::-1], RANDOM.permutation(800)], ids=["newest first", "shuffled"])
def test_rows_keep_their_places(order):
    done = planish.smooth_frame(LONG.iloc[order])
    assert done.equals(planish.smooth_frame(LONG).iloc[order])


def test_columns_are_judged_as_in_a_file():
    total = np.round(np.cumsum(CELLAR), 2)
    frame = WIDE.assign(energy=total, note="fine", door=SECONDS % 2 == 0, tags=[["a"]] * 400)
    done = planish.smooth_frame(frame, missing=85)
    assert [name for name in done if name.endswith("_smooth")] == ["hall_smooth", "cellar_smooth", "energy_smooth"]
    assert_array_equal(done["energy_smooth"], total)
    assert done["hall_flag"].iloc[40] == "missing"


def test_plain_numbers_are_evenly_spaced():
    done = planish.smooth_frame(pd.DataFrame(WIDE.to_numpy()))
    assert_array_equal(done["1_smooth"], planish.smooth(range(400), CELLAR))


def test_a_lazy_or_empty_frame_stays_so():
    assert planish.smooth_frame(as_polars(LONG).lazy()).collect().equals(planish.smooth_frame(as_polars(LONG)))
    assert planish.smooth_frame(WIDE[:0]).dtypes.equals(planish.smooth_frame(WIDE).dtypes)


@pytest.mark.parametrize(
    ("frame", "options", "error", "message"),
    [
        (WIDE["hall"], {}, TypeError, "pandas or polars DataFrame"),
        (WIDE, {"colour": "red"}, TypeError, "colour"),
        (WIDE, {"decimal": "dot"}, ValueError, "'dot'.*decimal"),
        (WIDE, {"columns": "hal"}, ValueError, "columns=: there is no column 'hal': did you mean 'hall'"),
        (WIDE, {"pipeline": "3", "hindsight": True}, ValueError, "hindsight"),
        (LONG.assign(later=LONG["moment"]), {}, ValueError, "choose with time="),
        (pd.DataFrame({"time": ["01/02/2024"], "v": [1.5]}), {}, ValueError, "row 1: .* use date_order='dmy'"),
    ],
)
def test_a_refusal_speaks_of_arguments(frame, options, error, message):
    with pytest.raises(error, match=message):
        planish.smooth_frame(frame, **options)


@pytest.mark.parametrize(("pipeline", "hindsight"), [("auto", False), ("auto", True), ("3RH,spline", False)])
def test_smooth_takes_a_column_for_each_series(pipeline, hindsight):
    together = planish.smooth_details(WIDE.index, WIDE, pipeline, hindsight=hindsight)
    assert_array_equal(planish.smooth(WIDE.index, WIDE, pipeline, hindsight=hindsight), together.value)
    for column, y in enumerate((HALL, CELLAR)):
        for ours, alone in zip(together, planish.smooth_details(TIMES, y, pipeline, hindsight=hindsight), strict=True):
            assert_array_equal(ours[:, column], alone)


def test_shuffled_numbers_under_the_name_of_a_time_are_put_in_order():
    order = RANDOM.permutation(400)
    done = planish.smooth_frame(pd.DataFrame({"time": SECONDS, "hall": HALL}).iloc[order])
    assert_array_equal(done["hall_smooth"], planish.smooth(SECONDS, HALL)[order])


def test_frames_that_were_stacked_under_keys_stay_apart():
    frame = pd.concat({name: pd.DataFrame({"temp": cells.to_numpy()}) for name, cells in WIDE.items()})
    assert_array_equal(planish.smooth_frame(frame).loc["cellar", "temp_smooth"], planish.smooth(range(400), CELLAR))


def test_columns_keep_their_levels():
    done = planish.smooth_frame(pd.concat({"temp": WIDE}, axis=1), columns=("temp", "hall"), time="index")
    assert list(done["temp"]) == ["hall", "cellar", "hall_smooth", "hall_flag"]
    assert_array_equal(done["temp", "hall_smooth"], planish.smooth(TIMES, HALL))


def test_a_bare_time_of_day_that_wraps_is_not_sorted():
    frame = pd.DataFrame({"time": ["00:00", "06:00", "12:00", "18:00"] * 100, "v": np.arange(400.0)})
    assert_array_equal(planish.smooth_frame(frame, "3")["v_smooth"], frame["v"])


def test_a_typed_date_takes_the_time_beside_it():
    times = pd.date_range("2026-03-14", periods=400, freq="17min") + pd.to_timedelta(SECONDS, "s")
    frame = pd.DataFrame({"date": times.normalize(), "time": times.time, "hall": HALL})
    assert_array_equal(planish.smooth_frame(frame)["hall_smooth"], planish.smooth(times, HALL))
