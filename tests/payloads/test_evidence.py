"""What a reader makes of descriptions, units, secrets, lists and shared topics. The labels are model-labelled."""

import numpy as np
import pytest

from planish.payloads import Description
from tests.payloads.harness import NOW, Rig

SECRETS = """
pin PIN pin_code userPin otp passcode password Passwort wachtwoord mot_de_passe contraseña пароль 密码 secret card
card_number phone telefonnummer network_key apiKey access_token totp cvv lat lon lng Latitude longitude_i gps_lat
gpslon latitud longitud Breitengrad Längengrad широта 经度 coordinates
"""
ORDINARY = (
    "pin4 P_in card_temp phone_battery lat_ms latency lateral_accel keyboard_temp gps_speed spin accel_lat low_pass"
)
VALVE = {
    "friendly_name": "hall/valve",
    "ieee_address": "0x01",
    "definition": {
        "exposes": [
            {"type": "climate", "features": [{"type": "numeric", "property": "frost", "access": 7, "unit": "°C"}]},
            {"type": "composite", "property": "eco", "features": [{"type": "numeric", "property": "to", "access": 3}]},
            {"type": "list", "property": "week", "access": 3},
            {"type": "enum", "property": "gear", "access": 1, "values": [1, 2]},
            {"type": "numeric", "property": "pressure", "label": "Pressure", "access": 1, "unit": "kPa"},
            {"type": "numeric", "property": "position", "access": 1, "unit": "%", "category": "diagnostic"},
            {"type": "numeric", "property": "summ", "access": 1, "unit": "kWh"},
        ]
    },
}


def described(rig, topic, payload):
    return {row.source.field: rig.reader.describe(row.source) for row in rig.rows(topic, payload)}


@pytest.mark.parametrize("name", SECRETS.split())
def test_a_secret_is_read_only_by_a_rule_that_names_it(name):
    messages = [("a", {name: 48.25}), ("a", {"b": {name: "4821"}}), ("a", {name: [1, 2]}), (f"a/{name}", "4821")]
    messages += [("a", {"name": name, "value": 48.25}), ("a", f"m {name}=48.25"), ("a", [{"n": name, "v": 48.25}])]
    for rule in ({}, {"include": "*"}, {"field": "b.*"}, {"kind": "measurement"}):
        rig = Rig(rule)
        rig.rows("homeassistant/sensor/s/config", {"stat_t": f"a/{name}", "stat_cla": "measurement"})
        assert rig.batch(messages) == []
        assert "4821" not in repr([(notice.field, notice.why) for notice in rig.notices.recent()])
    for rule in ({"field": name}, {"include": name}):
        assert [(row.value, row.source.private) for row in Rig(rule).rows("a", {name: 48.25})] == [(48.25, True)]


@pytest.mark.parametrize("name", ORDINARY.split())
def test_a_name_that_only_resembles_a_secret_is_read(name):
    assert Rig().values("a", {name: 4.5}) == {name: 4.5}


@pytest.mark.parametrize(
    "payload",
    ["52.5201,13.4049", {"ort": "52.5201; 13.4049"}, {"gps": {"x": 52.5, "y": 13.4}}, {"position": [13.4, 52.5]}],
)
def test_a_position_is_not_read_in_any_form(payload):
    assert Rig().rows("car", payload) == []


@pytest.mark.parametrize("name", ["burnstarts", "ubauptime", "housecode", "seq_num", "rxpackets", "fanmode"])
def test_a_name_written_without_a_break_is_understood(name):
    assert Rig().values("a", {name: 12, "rettemp": 39}) == {"rettemp": 39}


@pytest.mark.parametrize(
    ("topic", "read"),
    [
        ("zwave/cellar/dryer/50/0/value/66049", True),
        ("zwave/nodeID_4/meter/endpoint_0/value/65537", False),
        ("zwave/4/50/0/value/196609", False),
        ("zwave/4/112/0/3", False),
        ("N/01/vebus/276/Bms/AllowToCharge", False),
        ("N/01/system/0/DynamicEss/Strategy", False),
        ("N/01/battery/512/TimeToGo", True),
    ],
)
def test_a_profile_knows_numbered_topics_and_enumerations(topic, read):
    assert bool(Rig().rows(topic, {"value": 3})) == read


@pytest.mark.parametrize("base", ["zigbee2mqtt", "home/z2m"])
def test_zigbee2mqtt_says_what_is_a_setting_and_in_what_unit(base):
    rig, others = Rig(), [VALVE | {"friendly_name": str(number)} for number in range(600)]  # past payload_bytes
    rig.rows(f"{base}/bridge/devices", [{"definition": None}, 7, VALVE, *others])
    state = {"frost": 7.5, "eco": {"to": 1.5}, "week": [1.5], "gear": 2, "pressure": 99.5, "position": 40, "summ": 1.5}
    assert described(rig, f"{base}/hall/valve", state | {"linkquality": 9}) == {
        "pressure": Description("kPa", "pressure", "", "Pressure", None, "0x01", "hall/valve"),
        "position": Description("%", device="0x01", device_name="hall/valve", diagnostic=True),
    }
    assert not rig.notices.refused


def test_tasmota_says_which_topics_are_its_own():
    rig, config = Rig(), {"dn": "Pump", "mac": "0200AB", "t": "pump", "ft": "farm/%topic%/%prefix%/"}
    rig.rows("tasmota/discovery/0200AB/config", config | {"tp": ["c", "s", "t"]})
    assert described(rig, "farm/pump/t/SENSOR", {"ENERGY": {"Power": 5, "Period": 1, "ExportActive": 1.5}}) == {
        "ENERGY.Power": Description("W", "power", device="0200AB", device_name="Pump")
    }
    assert rig.rows("farm/pump/t/STATE", {"LoadAvg": 19}) == []


def test_homie_says_what_its_properties_are():
    properties = {
        "vorlauf": {"datatype": "float", "unit": "°C", "name": "Vorlauf", "settable": False},
        "wunsch": {"datatype": "float", "unit": "°C", "settable": True},
        "stufe": {"datatype": "enum"},
        "bezug": {"datatype": "float", "unit": "kWh"},
    }
    old, new = Rig(), Rig()
    for name, attributes in properties.items():
        old.batch((f"homie/boiler/n/{name}/${key}", value) for key, value in attributes.items())
    new.rows("homie/5/boiler/$description", {"nodes": {"n": {"properties": properties}}})
    for rig, device in ((old, "homie/boiler"), (new, "homie/5/boiler")):
        (row,) = rig.batch((f"{device}/n/{name}", "2.5") for name in properties)
        assert rig.reader.describe(row.source) == Description("°C", "temperature", "", "Vorlauf", None, device)


@pytest.mark.parametrize(
    ("config", "kind"),
    [
        ({"dev_cla": "wind_direction", "stat_cla": "measurement"}, "angle"),
        ({"dev_cla": "gas", "unit_of_meas": "m³"}, None),
        ({"dev_cla": "timestamp"}, None),
        ({"dev_cla": "enum"}, None),
        ({"unit_of_meas": "kWh"}, None),
        ({"unit_of_meas": "kWh", "stat_cla": "measurement"}, "measurement"),
    ],
)
def test_home_assistant_says_what_kind_a_sensor_is(config, kind):
    rig = Rig()
    rig.rows("homeassistant/sensor/s/config", config | {"stat_t": "a/b"})
    assert [row.source.kind for row in rig.rows("a/b", "2.5")] == [kind] * bool(kind)


@pytest.mark.parametrize(
    ("sent", "values"),
    [
        ([(990, "W"), (1.01, "kW"), (1.02, "kW"), (980, "W")], [990, 1010, 1020, 980]),
        ([(20, "°C"), (68, "F"), (293.15, "K")], [20, 20, 20]),
        ([(1013, "hPa"), (1.013, "bar"), (101.3, "kPa")], [1013] * 3),
        ([(36, "km/h"), (10, "m/s")], [36, 36]),
    ],
)
@pytest.mark.parametrize(
    "form",
    [
        lambda value, unit: f"{value} {unit}",
        lambda value, unit: {"value": value, "unit": unit},
        lambda value, unit: {"x": f"{value}{unit}"},
    ],
)
def test_a_series_keeps_one_unit(sent, values, form):
    rig, messages = Rig(), [("a", form(*one)) for one in sent]
    assert [row.value for row in rig.batch(messages * 2)] == pytest.approx(values * 2)
    rig.reader.recall(b"")
    rig.reader.forget("a")
    assert rig.batch([("b", form(*sent[1])), messages[1]])[1].value == pytest.approx(values[1])


def test_a_padded_number_is_read_like_any_other():
    rows = Rig().batch(("a", {"SINSTS": text, "chip": "00E5"}) for text in ("01384", "10240", "00000", "00950"))
    assert [row.value for row in rows] == [1384, 10240, 0, 950]


@pytest.mark.parametrize("text", ["17.8;63.5", "17,8;63,5", "17.8, 63.5", "17.8|63.5", "17.8 63.5", "17.8;63.5;"])
def test_a_list_in_text_is_read_as_an_array_is(text):
    rig = Rig()
    for _ in range(2):
        assert rig.values("a", text) == {"0": 17.8, "1": 63.5}
        assert rig.values("b", {"x": text, "id": text}) == {"x.0": 17.8, "x.1": 63.5}


def test_a_comma_parts_numbers_on_a_topic_that_has_carried_a_list():
    rows = Rig().batch([("a", "486,73"), ("b", "486,73.5"), ("b", "486,73"), ("b", "486,730")])
    assert [row.value for row in rows] == [486.73, 486, 73.5, 486, 73, 486, 730]


def shared(name, senders, count=60, seed=0):
    rng = np.random.default_rng(seed)
    for n in range(count):
        turn = n % len(senders)
        yield "bus", {name: senders[turn], "nr": n, "wert": round(rng.normal(10 * turn, 0.1), 2)}


@pytest.mark.parametrize(
    ("name", "senders", "mixed"),
    [
        ("id", [7, 8], 3),
        ("id", ["kitchen", "cellar", "loft"], 4),
        ("capteur", ["cave", "grenier"], 7),
        ("设备", ["甲", "乙"], 7),
        ("knoten", [1100000001, 2200000002], 8),
        ("addr", list(range(12)), 18),
    ],
)
def test_a_field_that_untangles_readings_is_a_key(name, senders, mixed):
    rig = Rig()
    rows = [row for row in rig.batch(shared(name, senders)) if row.source.field == "wert"]
    assert {(row.source.key, round(row.value / 10)) for row in rows[mixed:]} == {
        ((str(sender),) if turn else (), turn) for turn, sender in enumerate(senders)
    }
    assert {row.source.key for row in Rig({"key": []}).batch(shared(name, senders))} == {()}


@pytest.mark.parametrize(
    "other",
    [
        lambda rng, n, level: {"id": n},
        lambda rng, n, level: {"id": n % 16},
        lambda rng, n, level: {"id": f"m{rng.integers(1e9)}"},
        lambda rng, n, level: {"channel": int(rng.integers(3))},
        lambda rng, n, level: {"tendenz": str(rng.choice(["steigt", "fällt"]))},
        lambda rng, n, level: {"stufe": "hoch" if level > 20 else "tief"},
        lambda rng, n, level: {"roh": round(level * 10)},
        lambda rng, n, level: {"grob": round(level)},
    ],
)
@pytest.mark.parametrize("noise", [0.05, 0.3])
def test_a_field_that_merely_varies_is_no_key(other, noise, monkeypatch):
    rig, rng = Rig(), np.random.default_rng(5)
    for topic in map(str, range(20)):
        levels = rng.normal(20, noise, 100).round(1).tolist()
        messages = [(topic, {"wert": level} | other(rng, n, level)) for n, level in enumerate(levels)]
        assert {row.source.key for row in rig.batch(messages)} == {()}
    monkeypatch.setattr(rig.table, "find", None)  # and the topic is back on the fast path
    assert rig.batch(messages[-3:])


def test_a_field_that_was_the_time_is_read_once_it_is_not():
    rig = Rig()
    assert [len(rig.rows("a", {"temp": 1, "x": x})) for x in (NOW, NOW + 1, 1.2e9, NOW)] == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("topic", "payload", "read"),
    [
        ("door/password/ann", "123456", []),
        ("secrets/wifi", {"home": 12345678}, []),
        ("door", {"password": {"new": 123456}, "credentials": {"ann": {"b": 1234}}, "zz": 1.5}, ["zz"]),
        ("secret_garden/pond", {"temperature": 1.5}, ["temperature"]),
        ("secret_garden/temperature", {"value": 1.5}, ["value"]),
        ("office/secretary", {"zz": 1.5}, ["zz"]),
        ("secret_garden/pond", {"zz": 1.5}, ["zz"]),
        ("boiler/sec_ret", {"zz": 1.5, "bypass_water": {"zz": 1.5}}, ["bypass_water.zz", "zz"]),
        ("phone/ann", {"zz": 1.5}, ["zz"]),
        (
            "car",
            [{"n": "a", "u": "lat", "v": 60.07965}, {"n": "b", "u": "lon", "v": 24.3}, {"n": "c", "v": 1.5}],
            ["c"],
        ),
        ("router/info", "192.168.178.120", []),
    ],
)
def test_what_lies_below_a_secrets_name_is_not_read_nor_is_an_address(topic, payload, read):
    assert list(Rig().values(topic, payload)) == read
