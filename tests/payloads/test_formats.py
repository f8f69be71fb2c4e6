import math

import pytest

from tests.payloads.harness import NOW, Rig


@pytest.mark.parametrize(
    ("text", "value", "unit"),
    [
        (" +021.50\r\n", 21.5, ""),
        ("\ufeff.5", 0.5, ""),
        ("5.", 5, ""),
        ('"21.5"', 21.5, ""),
        ("\N{MINUS SIGN}3,25", -3.25, ""),
        ("0,125", 0.125, ""),
        ("1,234.5", 1234.5, ""),
        ("1.234,5", 1234.5, ""),
        ("2.1E+1", 21, ""),
        ("45%", 45, "%"),
        ("21.5C", 21.5, "°C"),
        ("21.5 °C".encode("latin-1"), 21.5, "°C"),
        ("3 m³/h", 3, "m³/h"),
        ("1013 hPa", 1013, "hPa"),
    ],
)
def test_numbers_as_devices_type_them(text, value, unit):
    assert [(row.value, row.source.unit) for row in Rig().rows("a", text)] == [(value, unit)]


@pytest.mark.parametrize(
    "text",
    ["1.2.3", "0x1F", "3 errors", "12:30", "2026-03-14", "1,a,3", "1 2", "21 450", "1 23,5", "٢١", "1e", "t=1 h=2"],
)
def test_no_number_is_mined_from_other_text(text):
    assert Rig().rows("a", text) == []


@pytest.mark.parametrize(("decimal", "values"), [(",", [1.234, 1234]), (".", [1234, 1.234])])
def test_a_rule_settles_an_ambiguous_comma(decimal, values):
    assert [row.value for row in Rig({"decimal": decimal}).batch([("a", "1,234"), ("a", "1.234")])] == values


@pytest.mark.parametrize("missing", ["nan", "-NaN", "null", "None", "unavailable", "", "inf", "1e999"])
def test_a_missing_value_is_nan_and_starts_no_series(missing):
    rig = Rig()
    assert rig.batch([("a", missing), ("b", {"x": missing})]) == []
    rows = rig.batch([("a", "0"), ("b", {"x": 0}), ("a", missing), ("b", {"x": missing})])
    assert [math.isnan(row.value) for row in rows] == [False, False, True, True]


def test_a_batch_can_start_the_series_that_its_missing_value_belongs_to():
    rig, payload = Rig(), [{"ts": NOW, "x": None}, {"ts": NOW + 1, "x": 1}]
    assert [len(rig.rows("a", payload)) for _ in range(2)] == [1, 2]


def test_json_that_is_not_quite_json():
    rig = Rig()
    assert rig.values("a", '{"x":-Infinity,"note":"inf","y":nan,"z":1}\0') == {"z": 1}
    assert rig.timed("b", '{"ts":1773480601,"x":2}\n{"ts":1773480600,"x":1}\n') == [("x", 1, 0), ("x", 2, 1)]


@pytest.mark.parametrize(
    ("payload", "field"),
    [
        ([{"time": NOW + 1, "id": 8, "x": 2}, {"time": NOW, "id": 7, "x": 1}], "x"),
        ({"rows": [{"t": NOW + 1, "v": 2}, {"t": NOW, "v": 1}]}, "rows.v"),
        ({"x": [[NOW + 1, 2], [NOW, 1]]}, "x"),
        ({"ts": [NOW + 1, NOW], "x": [2, 1]}, "x"),
        ([{"name": "a", "ts": NOW + 1, "value": 2}, {"name": "a", "ts": NOW, "value": 1}], "a.value"),
        ('m x=2i 1773480601000\r\n# note\nm x=1u,ok=t,s="a b" 1773480600\n', "x"),
        ([{"bn": "x", "t": 1, "v": 2}, {"v": 1}], "x"),
    ],
)
def test_a_time_batch_is_one_series_in_order(payload, field):
    rig = Rig()
    assert rig.timed("a", payload) == rig.timed("a", payload) == [(field, 1, 0), (field, 2, 1)]


def test_a_profile_can_say_that_untimed_elements_are_rows():
    assert Rig().timed("v1/gateway/telemetry", {"A": [{"x": 1}, {"x": 2}]}) == [("A.x", 1, None), ("A.x", 2, None)]


def test_named_elements_keep_their_series_when_they_change_places():
    rig, elements = Rig(), [{"id": "in", "temp": 1}, {"id": "out", "temp": 2}, {"name": "energy", "value": 3}]
    assert rig.values("a", elements) == rig.values("a", elements[::-1]) == {"in.temp": 1, "out.temp": 2}


def test_a_faulty_line_costs_only_itself():
    rig = Rig()
    rows = rig.rows("a", "m,a=1 x=1\nm x=\nm,b=1 x=2\nenergy value=3")
    assert [(row.source.key, row.value) for row in rows] == [(("m", "a=1"), 1), (("m", "b=1"), 2)]
    assert rig.notices.refused == {"bad_payload": 1}


def test_text_is_a_fault_only_where_readings_have_come():
    rig = Rig()
    rig.batch([("log", "booting"), ("a", "1"), ("a", "booting"), ("a", {"value": "x"}), ("a", {"value": "x"})])
    assert rig.notices.refused == {"bad_payload": 3}


@pytest.mark.parametrize(
    ("stamp", "rule", "offset"),
    [
        (NOW * 1e6, {}, 0),
        ("1773480600.5", {}, 0.5),
        ("2026-03-14T10:30:00+0100", {}, 0),
        ("2026/03/14 09:30:00 UTC", {}, 0),
        ("20260314T093000Z", {}, 0),
        (1386018900, {}, 1386018900 - NOW),
        ("1958-03-29T00:00:00Z", {}, -371174400 - NOW),
        ("2026-03-14 10:30:00", {}, None),
        ("2026-03-14 10:30:00", {"zone": "Europe/Berlin"}, 0),
        ("1970-01-01T00:00:19Z", {}, None),
        ("1970-01-01T00:00:19", {"zone": "Europe/Berlin"}, None),
        ("0001-01-01T00:00:00Z", {}, None),
        (0, {}, None),
        (1e300, {"time_unit": "s"}, None),
        (5000, {"time_unit": "ms"}, 5 - NOW),
        ("soon", {}, None),
        (None, {}, None),
        (NOW, {"time": ""}, None),
    ],
)
def test_stamps(stamp, rule, offset):
    rig, payload = Rig(rule), {"timestamp": stamp, "x": 1}
    assert rig.timed("a", payload) == rig.timed("a", payload) == [("x", 1, offset)]


def test_the_hour_that_comes_twice_is_told_by_arrival():
    rig, first = Rig({"zone": "Europe/Berlin"}), 1792888200
    for arrival in (first, first + 3600):
        assert rig.rows("a", {"time": "2026-10-25T02:30:00", "x": 1}, arrival + 2)[0].stamp == arrival


def test_the_best_time_field_is_used():
    rig = Rig()
    assert rig.timed("a", {"t": 21.5}) == [("t", 21.5, None)]
    assert rig.timed("a", {"t": NOW}) == []
    assert rig.timed("a", {"ts": 1234, "time": "2026-03-14T09:30:00Z", "x": 1}) == [("x", 1, 0)]
    assert rig.timed("a", {"ts": NOW, "ping": {"time": 12, "x": 1}}) == [("ping.x", 1, 0)]
    assert Rig({"time": "head.when"}).timed("a", {"head": {"when": NOW}, "x": 1}) == [("x", 1, 0)]


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ({"q": True}, {"q": False}),
        ({"quality": "Good"}, {"quality": "BAD_COMM_FAILURE"}),
        ({"StatusCode": 0}, {"StatusCode": 0x80000000}),
        ({"Status": 0x40000000}, {"Status": 0x808C0000}),  # an uncertain value is still used
        ({"status": "bad"}, {"status": 0x80000000}),
        ({}, {"StatusCode": {"Symbol": "BadMonitoredItemIdInvalid", "Code": 2151809024}}),
        ({"Status": {"Code": 0x40000000}}, {"Status": {"Code": 0x80000000}}),
        ({"statusCode": {"value": 0}}, {"statusCode": {"value": 0x80000000}}),
    ],
)
def test_a_value_of_bad_quality_is_missing_and_not_zero(good, bad):
    rig = Rig()
    rows = rig.batch(("a", {"values": [{"id": "flow", "v": 0} | quality]}) for quality in (good, good, bad, good))
    assert [math.isnan(row.value) for row in rows] == [False, False, True, False]
    assert rig.values("air", {"co2": 2000, "quality": "bad"}) == {"co2": 2000}


@pytest.mark.parametrize("value", [{"Type": 11, "Body": 1.5}, {"dataType": "Double", "value": 1.5}, [1.5]])
def test_a_bad_status_voids_a_wrapped_value(value):
    rows = Rig().batch(("a", {"Flow": {"Value": value, "Status": code}}) for code in (0, 0, 1 << 31, 1 << 31, 0))
    assert [math.isnan(row.value) for row in rows] == [False, False, True, True, False]


@pytest.mark.parametrize(
    ("payload", "fields"),
    [
        ([{"device": "a", "type": kind, "value": 1} for kind in ("co2", "pm25")], ["a.co2.value", "a.pm25.value"]),
        ([{"name": name, "type": "Float32", "value": 1} for name in "ab"], ["a.value", "b.value"]),
        ([{"type": "report", "measurementId": n, "x": 1} for n in (4097, 4098)], ["4097.x", "4098.x"]),
        ([{"ts": NOW, "parameter": name, "value": 1} for name in ("no2", "o3")], ["no2.value", "o3.value"]),
        ([{"ts": NOW, "machineId": name, "x": 1} for name in "ab"], ["a.x", "b.x"]),
        ([{"ts": NOW + n, "location": f"52.{n},4.4", "x": 1} for n in range(2)], ["x", "x"]),
        ([{"room": "loft", "id": name, "x": 1} for name in "ab"], ["loft.a.x", "loft.b.x"]),
        ([{"bn": "x", "bu": "%RH", "v": 1}, {"u": "lx", "v": 1}], ["x", "x.lx"]),
    ],
)
def test_different_quantities_in_one_array_never_mix(payload, fields):
    assert [row.source.field for row in Rig().rows("a", payload)] == fields


def test_a_message_of_endless_names_is_refused():
    rig = Rig(readings=1000)
    assert rig.rows("a", {"x": 1} | {f"n{n}_id": 1 for n in range(2000)})
    assert not rig.rows("a", {"x": 1} | {f"n{n}_id": 1 for n in range(2100)})
    assert rig.notices.refused == {"readings": 1}
