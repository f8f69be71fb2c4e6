"""What a file marks as no reading is not smoothed, and what only looks so is."""

import numpy as np
import pytest

LEVELS = np.round(np.random.default_rng(3).normal([8, 70, 1000], [0.3, 1, 20], (60, 3)), 1)
OUT = [9, 20, 21, 22, 23]


def table(cells, header="time,T,RH,CO"):
    return "\n".join([header, *(",".join(map(str, [row, *one])) for row, one in enumerate(cells))])


def missing(done, name):
    return [row for row, flag in enumerate(done[f"{name}_flag"]) if flag == "missing"]


def with_marker(marker, columns=slice(None)):
    cells = LEVELS.astype(object)
    cells[OUT, columns] = marker
    return cells


@pytest.mark.parametrize("marker", [-200, -9999, -999.9, 9999, 5000, -1, -127, 65535, 6553.5, -888.8])
def test_a_far_number_in_every_column_is_an_outage(run, small_chunks, marker):
    done = run(table(with_marker(marker)))
    assert [missing(done, name) for name in ("T", "RH", "CO")] == [OUT] * 3
    assert f"taken as missing: the number {marker}" in done.said
    assert float(done["T"][9]) == marker
    assert missing(run(table(with_marker(marker)), "--missing", "none"), "T") == []


@pytest.mark.parametrize("marker", [-200, -9999, 999.9, -127, 3276.7])
def test_so_is_a_familiar_one_that_lasts_in_one_column(run, marker):
    done = run(table(with_marker(marker, 0)))
    assert (missing(done, "T"), missing(done, "RH")) == (OUT, [])


def test_a_marker_that_is_known_counts_in_one_column_too(run):
    cells = with_marker(-50)
    cells[40, 0] = -50
    assert missing(run(table(cells)), "T") == [*OUT, 40]


@pytest.mark.parametrize(("level", "columns"), [(0, slice(None)), (100, slice(None)), (2000, 0), (-2000, 0), (1000, 2)])
def test_a_power_cut_or_a_full_load_is_a_reading(run, level, columns):
    done = run(table(with_marker(level, columns)))
    assert missing(done, "T") == missing(done, "CO") == []


@pytest.mark.parametrize(("cell", "option"), [("85.0", "85"), ("E-04", "e-04"), ("0", "0,0")])
def test_the_user_may_name_a_marker(run, cell, option):
    assert missing(run(table(with_marker(cell, 0)), "--missing", option, "--missing", "x"), "T") == OUT


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [
        ("Validity", 1, 0),
        ("StatusCode", 0, 0x8000_0000),
        ("Quality", 0, 0x808C_0000),
        ("is_valid", "TRUE", "FALSE"),
        ("Gültig", 1, 0),
        ("Gültig", "ja", "nein"),
        ("valide", "VRAI", "FAUX"),
        ("Quality", 192, 24),
        ("Quality", 1, 0),
        ("quality", "Good", "Bad_NotConnected"),
        ("Status", "OK", "Invalid"),
        ("Status", "OK", "ERROR"),
        ("status", "", "err_timeout"),
        ("invalid", 0, 1),
    ],
)
def test_a_column_of_quality_voids_its_rows(run, heading, good, bad):
    rows = [(0, 0, bad) if row in OUT else (*LEVELS[row, :2], good) for row in range(60)]
    done = run(table(rows, f"time,T,RH,{heading}"))
    assert done.smoothed == ["T", "RH"]
    assert missing(done, "T") == missing(done, "RH") == OUT
    assert f"5 rows marked bad in {heading!r}" in done.said


@pytest.mark.parametrize("header", ["time,T,T quality,RH,RH quality", "time,T,Quality,RH,Quality"])
def test_each_column_may_have_its_own_quality(run, header):
    done = run(
        table([(t, "bad" if row in OUT else "good", rh, "good") for row, (t, rh, _) in enumerate(LEVELS)], header)
    )
    assert (missing(done, "T"), missing(done, "RH")) == (OUT, [])


@pytest.mark.parametrize(
    ("heading", "usual", "rare"), [("quality", 0, 1), ("Q", 3, 0), ("Good", 3, 0), ("status", "on", "off")]
)
def test_other_codes_void_nothing(run, heading, usual, rare):
    rows = [(t, rare if row in OUT else usual) for row, t in enumerate(LEVELS[:, 0])]
    assert missing(run(table(rows, f"time,T,{heading}")), "T") == []


@pytest.mark.parametrize("row", [0, 30, 59])
@pytest.mark.parametrize("marker", [-9999, -999.9, -32768])
def test_a_code_far_below_zero_need_not_last(run, marker, row):
    cells = LEVELS.astype(object)
    cells[row, 0] = marker
    assert missing(run(table(cells), "--pipeline", "H"), "T") == [row]


def test_a_marker_is_judged_by_its_own_sensors_readings(run):
    rows = [("a", t) for t in with_marker(999)[:, 0]] + [("b", co) for co in with_marker(999)[:, 2]]
    assert missing(run(table(rows, "time,sensor,v")), "v") == OUT


@pytest.mark.parametrize("spike", [999, 99.9, -127])
def test_another_familiar_number_alone_is_a_spike(run, spike):
    cells = LEVELS.astype(object)
    cells[30, 0] = spike
    assert run(table(cells))["T_flag"][30] == "outlier"


def test_a_humidity_may_stand_at_another_columns_marker(run):
    cells = with_marker(99.9, slice(2))
    cells[:, 1] = np.minimum(LEVELS[:, 1] + 29.5, 99.9)
    done = run(table(cells))
    assert (missing(done, "T"), missing(done, "RH")) == (OUT, [])


def test_a_rare_status_is_pointed_out_and_may_be_called_missing(run):
    content = table([(t, "Timeout" if row in OUT else "OK") for row, t in enumerate(LEVELS[:, 0])], "time,T,Status")
    assert "taken as readings: the rows marked 'Timeout' (--missing" in run(content).said
    assert (missing(run(content), "T"), missing(run(content, "--missing", "timeout"), "T")) == ([], OUT)
