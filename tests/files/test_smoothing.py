"""The values are the library's, series by series, wherever chunks are cut."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import planish
from planish.files import smoothing

RANDOM = np.random.default_rng(5)
T = np.cumsum(RANDOM.integers(1, 20, 120)) + 1_700_000_000
HALL, CELLAR = (np.round(level + RANDOM.normal(0, 0.3, len(T)), 2) for level in (21, 9))
HALL[[40, 70]] = 85, np.nan


def text(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


@pytest.mark.parametrize("pipeline", ["auto", "3", "3RH"])
@pytest.mark.parametrize("direction", [1, -1], ids=["oldest first", "newest first"])
def test_columns_equal_the_library(run, small_chunks, pipeline, direction):
    rows = list(zip(T, HALL, CELLAR, strict=True))[::direction]
    done = run(text("time,hall,cellar", rows), "--pipeline", pipeline)
    assert done.table[0] == ["time", "hall", "cellar", "hall_smooth", "hall_flag", "cellar_smooth", "cellar_flag"]
    assert_array_equal(done.values("hall")[::direction], planish.smooth(T, HALL, pipeline))
    assert_array_equal(done.values("cellar")[::direction], planish.smooth(T, CELLAR, pipeline))
    assert done["hall_flag"][::direction][70] == "missing"


@pytest.mark.parametrize("key", ["entity_id", "Raum"])
@pytest.mark.parametrize("pipeline", ["auto", "3RH"])
@pytest.mark.parametrize("interleaved", [False, True])
def test_entities_are_smoothed_apart(run, small_chunks, key, pipeline, interleaved):
    rows = [("hall", y, t) for t, y in zip(T, HALL, strict=True)]
    rows += [("cellar", y, t + 0.5) for t, y in zip(T, CELLAR, strict=True)]
    rows = sorted(rows, key=lambda row: row[2]) if interleaved else rows
    done = run(text(f"{key},state,last_changed", rows), "--pipeline", pipeline)
    for name, y in (("hall", HALL), ("cellar", CELLAR)):
        assert_array_equal(np.array(done.values("state"))[np.array(done[key]) == name], planish.smooth(T, y, pipeline))


def test_entities_may_have_few_rows_each(run):
    assert run("time,sensor,v\n1,a,5.5\n2,b,900\n3,c,-7\n4,b,900\n").values("v") == [5.5, 900, -7, 900]


def test_the_user_may_name_the_entities(run):
    content = "t,probe,v\n1,1,5.5\n2,2,900\n3,,-7\n4,1,5.5\n"
    assert run(content, "--entity", "PROBE").values("v") == [5.5, 900, -7, 5.5]


def test_a_remark_does_not_split_a_series(run):
    remarks = RANDOM.choice(["checked", "raw"], len(T))
    done = run(text("time,v,remark", zip(T, CELLAR, remarks, strict=True)))
    assert_array_equal(done.values("v"), planish.smooth(T, CELLAR))


def test_rows_without_times_are_evenly_spaced(run):
    assert_array_equal(run(text("v", zip(CELLAR))).values("v"), planish.smooth(range(len(T)), CELLAR))


def test_each_entity_gets_the_treatment_of_its_kind(run):
    total, bearing = np.round(np.cumsum(CELLAR), 2), np.round((CELLAR - 9) % 360, 2)
    states = {"sensor.energy": total, "sensor.wind_direction": bearing, "light.hall": ["on", "off"] * 60}
    rows = [(name, y, t) for name, column in states.items() for t, y in zip(T, column, strict=True)]
    done = run(text("entity_id,state,last_changed", rows))
    values = np.reshape(done.values("state"), (3, -1))
    assert_array_equal(values[0], total)
    assert np.abs((values[1] + 180) % 360 - 180).max() < 2
    assert set(done["state_flag"][240:]) == {"skipped"}
    assert "unreadable" not in done.said


@pytest.mark.parametrize(("heading", "seam"), [("zz", 0), ("zz (°)", 0), ("zz", -180)])
def test_an_angle_with_an_unknown_name_is_known_by_its_readings(run, heading, seam):
    rng = np.random.default_rng(0)
    vane = (rng.normal(0, 8, len(T)) % 360 + seam).round(1)
    load = np.where(np.arange(len(T)) % 20 < 10, rng.normal(335, 8, len(T)), 0).round(1)
    done = run(text(f"time,{heading},yy", zip(T, vane, load, strict=True)))
    assert np.abs((np.array(done.values(heading)) - seam + 180) % 360 - 180).max() < 30
    assert done.said.count("angle") == 1


def test_the_readings_have_a_say_in_what_is_a_counter(run):
    total = np.round(np.cumsum(CELLAR), 2)
    done = run(text("time,reading,energy_kwh", zip(T, total, CELLAR, strict=True)))
    assert_array_equal(done.values("reading"), total)
    assert_array_equal(done.values("energy_kwh"), planish.smooth(T, CELLAR))


def test_hindsight_is_closer_and_keeps_the_step(run):
    t = np.arange(6000)
    truth = np.sin(t / 60 + 2 * np.sin(t / 170)) + 8 * (t >= 3000)
    y = truth + np.random.default_rng(1).normal(0, 0.2, len(t))
    y[[1000, 4100]] += 30
    content = text("time,v", zip(t, y, strict=True))
    live, later = run(content), run(content, "--hindsight")
    miss = later.values("v") - truth
    assert np.abs(miss).max() < 0.4
    assert miss.std() < 0.7 * np.delete(live.values("v") - truth, slice(3000, 3005)).std()
    assert [later["v_flag"][row] for row in (1000, 3000, 3001)] == ["outlier", "step", "ok"]
    details = planish.smooth_details(t, y, hindsight=True)
    assert (details.value.tolist(), details.flag.tolist()) == (later.values("v"), later["v_flag"])


def test_hindsight_of_a_series_does_not_depend_on_the_others(run, monkeypatch):
    y = np.round(np.random.default_rng(2).normal(0, 1, (7000, 2)).cumsum(axis=0), 2)
    alone = run(text("time,v", enumerate(y[:, 1])), "--hindsight").values("v")
    monkeypatch.setattr(smoothing, "_BATCH", 300)
    rows = [(t, name, value) for t, pair in enumerate(y) for name, value in zip("ab", pair, strict=True)]
    assert_array_equal(run(text("time,sensor,v", rows), "--hindsight").values("v")[1::2], alone)


def test_the_summary_counts_what_the_flags_say(run):
    done = run(text("time,hall", zip(T, HALL, strict=True)))
    assert done["hall_flag"][40] == "outlier"
    assert re.search(
        f" {done['hall_flag'].count('outlier')} outliers?, {done['hall_flag'].count('step')} steps?,", done.said
    )


def test_a_foreign_total_with_few_rises_is_kept_and_a_state_is_left_alone(run):
    total, mode = 310 + 13 * (np.arange(len(T)) // 20), np.resize([0, 3, 3, 5], len(T))
    done = run(text("time,teruglevering,betriebsart,kelder", zip(T, total, mode, CELLAR, strict=True)))
    assert_array_equal(done.values("teruglevering"), total)
    assert np.std(np.diff(done.values("kelder"))) < np.std(np.diff(CELLAR))
    assert done.smoothed == ["teruglevering", "kelder"]


@pytest.mark.parametrize("name", [" hall ", "hall\0\0", "\x1b[32mhall\x1b[0m"])
def test_what_cannot_be_seen_does_not_part_a_series(run, name):
    assert run(f"time,room,v\n1,hall,5.5\n2,{name},90\n3,hall,5.5\n", "--pipeline", "3").values("v") == [5.5] * 3


def test_an_entity_that_is_spelled_two_ways_is_pointed_out(run):
    done = run("time,room,v\n1,K\u00fcche,5.5\n2,Ku\u0308che,5.5\n3,küche,9.5\n")
    assert "taken as different series: 'Küche', 'küche'\n" in done.said


@pytest.mark.parametrize(
    "total",
    [[310] * 9 + [326] * 9 + [338] * 9, [5.1, 5.1, 5.9, 7.4], [*range(100, 140), 0, *range(1, 20)]],
    ids=["two rises", "four rows", "a reset"],
)
def test_a_total_needs_no_known_name_and_few_rows(run, total):
    assert "licznik: counter" in run(text("time,licznik", enumerate(total))).said


def test_a_sensors_whole_readings_do_not_name_entities(run):
    readings = RANDOM.integers(510, 516, len(T))
    done = run(text("time,light sensor,v", zip(T, readings, CELLAR, strict=True)))
    assert done.smoothed == ["light sensor", "v"]


@pytest.mark.parametrize("options", [[], ["--hindsight"]])
def test_stages_may_have_options_and_change_the_scale(run, options):
    content, spec = text("time,hall", zip(T, HALL, strict=True)), '[{stage = "calibrate", scale = 10}, "auto"]'
    done = run(content, "--pipeline", spec, *options)
    assert_array_equal(done.values("hall"), planish.smooth(T, HALL * 10, hindsight=bool(options)))
    assert 1 < float(re.search(r"noise (\S+),", done.said)[1]) < 4


def test_a_rate_starts_at_the_second_reading(run, source):
    content = text("time,energy", [(60 * row, 7 + 2 * row) for row in range(9)])
    done = run(content, "--pipeline", '{stage = "rate", per = "1h"}', "--plot", source.with_suffix(".png"))
    assert done.values("energy")[1:] == pytest.approx([120] * 8)
    assert (done["energy_flag"][0], "noise" in done.said) == ("missing", False)


def test_numbers_under_any_name_may_part_rows_that_share_a_time(run):
    rows = [(t, probe, y) for t, *pair in zip(T, HALL, CELLAR, strict=True) for probe, y in enumerate(pair, 1)]
    assert_array_equal(run(text("time,sonde,v", rows)).values("v")[1::2], planish.smooth(T, CELLAR))


@pytest.mark.parametrize("key", ["room", "Raum"])
def test_rows_in_no_order_are_smoothed_in_the_order_of_time(run, small_chunks, source, key):
    rows = [(t, room, y) for t, *pair in zip(T, HALL, CELLAR, strict=True) for room, y in zip("ab", pair, strict=True)]
    order = np.random.default_rng(0).permutation(len(rows))
    done = run(text(f"time,{key},v", [rows[row] for row in order]), "--plot", source.with_suffix(".png"))
    assert_array_equal(done.values("v"), planish.smooth(T, np.column_stack([HALL, CELLAR])).ravel()[order])


@pytest.mark.parametrize("key", ["room", "Raum"])
def test_an_entity_may_be_named_only_on_its_first_row(run, small_chunks, key):
    blocks = (("hall", HALL), ("cellar", CELLAR))
    rows = [(name * int(t == T[0]), t, y) for name, column in blocks for t, y in zip(T, column, strict=True)]
    done = run(text(f"{key},time,v", rows))
    assert_array_equal(done.values("v"), [*planish.smooth(T, HALL), *planish.smooth(T, CELLAR)])
    assert done[key] == [row[0] for row in rows]


def test_a_few_rows_without_a_time_get_none(run):
    done = run(text("time,v", [("" if row % 10 == 5 else t, 1.5) for row, t in enumerate(T)]))
    assert set(done["v_flag"][5::10]) == {"unreadable"}


def test_short_runs_of_one_clock_are_not_sorted_together(run):
    done = run(text("time,v", [(row % 3, row + 0.5) for row in range(30)]), "--pipeline", "3", "--time", "time")
    assert done["v_smooth"] == done["v"]
