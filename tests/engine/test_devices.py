"""What real devices do, from their bytes to the output."""

import base64
import json

import numpy as np
import pytest

from tests.conftest import DATA
from tests.engine.rig import Rig

CASES = {case["name"]: case for case in map(json.loads, (DATA / "payloads.jsonl").read_text("utf-8").splitlines())}


def send(rig, name, after=0.0):
    case = CASES[name]
    payload = base64.b64decode(case["payload"]) if case.get("encoding") else case["payload"].encode()
    rig.send(case["topic"], payload, after)


def outputs_ending(rig, ending):
    (topic,) = (topic for topic in rig.heard if topic.startswith("smooth/") and topic.endswith(ending))
    return rig.outputs(topic.removeprefix("smooth/"))


def test_a_radio_repeat_counts_once_and_a_later_equal_reading_counts_again():
    rig = Rig()
    for after in (0, 0.05, 0.05):
        send(rig, "rtl_event_a", after)
    assert len(outputs_ending(rig, "temperature_C")) == 1
    send(rig, "rtl_event_a", after=16)
    assert len(outputs_ending(rig, "temperature_C")) == 2


def test_a_cached_field_counts_once_while_the_changed_one_counts_twice():
    rig = Rig()
    send(rig, "z2m_climate")
    send(rig, "z2m_cached_repeat", after=0.02)
    assert (len(rig.outputs("zigbee2mqtt/study/temperature")), len(rig.outputs("zigbee2mqtt/study/humidity"))) == (1, 2)


def test_an_ordinary_sensor_that_repeats_itself_counts_each_time():
    rig = Rig()
    rig.send_each("lab/temp", [20] * 5, every=0.01)
    assert len(rig.outputs("lab/temp")) == 5


def test_devices_on_one_topic_are_kept_apart():
    rig = Rig()
    for name in ("rtl_event_a", "rtl_event_b") * 3:
        send(rig, name, after=10)
    temperatures = [topic for topic in rig.heard if topic.startswith("smooth/") and topic.endswith("temperature_C")]
    assert [{json.loads(sent)["value"] for sent in rig.heard[topic]} for topic in temperatures] == [{4.8}, {-18.2}]


@pytest.mark.parametrize(
    ("reading", "farewell"),
    [("tasmota_energy", "tasmota_lwt"), ("z2m_climate", "z2m_availability"), ("spb_nbirth", "spb_ndeath")],
)
def test_a_device_that_says_it_is_gone_goes_unavailable(reading, farewell):
    rig = Rig()
    rig.send("other/temp", 1)
    send(rig, reading)
    send(rig, farewell, after=1)
    states = [sent for topic, sent in rig.heard.items() if topic.startswith("planish/availability/")]
    assert states[0] == [b"online"]
    assert len(states) > 2
    assert all(state == [b"online", b"offline"] for state in states[1:])


def test_a_run_of_nan_means_unavailable_and_never_zero():
    rig = Rig()
    rig.send_each("cistern/level", [b"1.2", b"nan", b"", b"unavailable", b"null", b"None"])
    assert (rig.outputs("cistern/level", "value"), rig.availability("cistern/level")) == ([1.2], ["online", "offline"])


def test_sparkplug_aliases_and_signs_survive_a_restart():
    rig = Rig()
    send(rig, "spb_nbirth")
    rig = rig.restarted(rig.save())
    send(rig, "spb_ndata_alias", after=1)
    assert [output["raw"] for output in outputs_ending(rig, "Offset")] == [-20]


def test_wind_across_north_stays_north():
    rig = Rig()
    rig.send_each("roof", [{"wind_direction": angle} for angle in (359, 1) * 20])
    values = np.array(rig.outputs("roof/wind_direction", "value"))
    assert np.all((values >= 0) & (values < 360) & (np.abs(values - 180) > 175))


def test_a_counter_is_left_alone_unless_a_rule_names_it_and_then_it_is_not_averaged():
    readings = [{"energy_total": total} for total in (100, 101, 103, 0, 104, 110)]
    plain, ruled = Rig(), Rig(rules=[{"field": "energy_total"}])
    plain.send_each("meter", readings)
    ruled.send_each("meter", readings)
    assert not plain.heard
    assert ruled.outputs("meter/energy_total", "value") == [100, 101, 103, 103, 104, 110]


def test_a_flickering_contact_becomes_a_probability():
    rig = Rig(rules=[{"topic": "door", "pipeline": "logistic"}])
    rig.send_each("door", [b"OFF"] * 30 + [b"ON"] * 30)
    values = rig.outputs("door", "value")
    assert 0 <= values[29] < 0.2 < 0.8 < values[-1] <= 1


def test_a_whole_curve_is_published_beside_the_values():
    rig = Rig(pipeline=[{"stage": "spline", "window": 16, "refit_every": 16, "curve": True}])
    rig.send_each("a", range(64))
    curve = json.loads(rig.heard["planish/curve/smooth/a"][-1])
    assert rig.outputs("a", "seq") == list(range(1, 65))
    assert np.diff(curve["ts"]).tolist() == [1] * 15
    assert np.allclose(np.diff(curve["value"]), 1)
