import math
import subprocess
import sys

import pytest

from planish.payloads import OFFLINE
from planish.payloads.formats.sparkplug_wire import Payload
from tests.payloads.harness import NOW, Rig
from tests.payloads.test_devices import feed, restarted


def send(rig, verb, *metrics, device=""):
    payload = Payload(timestamp=int(NOW * 1000), metrics=metrics).SerializeToString()
    return rig.rows(f"spBv1.0/g/{verb}/n{device}", payload)


def session(number):
    return {"name": b"bdSeq", "datatype": 8, "long_value": number}


def test_a_birth_is_remembered_and_shares_its_series_with_data():
    rig = Rig()
    born = feed(rig, "spb_nbirth")
    data = feed(restarted(rig), "spb_ndata_alias")
    assert [(row.source, row.value) for row in data] == [(born[0].source, -20), (born[1].source, 4.75)]


@pytest.mark.parametrize(
    ("datatype", "wire", "value"),
    [
        (1, {"int_value": 0xFF}, -1),
        (1, {"int_value": 0xFFFFFFFF}, -1),
        (2, {"int_value": 0x8000}, -32768),
        (3, {"long_value": 2**64 - 5}, -5),
        (4, {"long_value": 2**64 - 5}, -5),
        (7, {"int_value": 0xFFFFFFFF}, 2**32 - 1),
        (10, {"double_value": 0.0}, 0),
    ],
)
def test_integers_get_their_sign_from_the_birth(datatype, wire, value):
    rig = Rig()
    send(rig, "NBIRTH", {"name": b"x", "alias": 0, "datatype": datatype, "is_null": True})
    assert [row.value for row in send(rig, "NDATA", {"alias": 0} | wire)] == [value]


def test_without_a_birth_only_what_is_certain_is_read():
    rig = Rig()
    rows = send(rig, "NDATA", {"name": b"x", "int_value": 5}, {"name": b"y", "int_value": 2**32 - 5}, {"alias": 3})
    assert ([row.value for row in rows], rig.notices.refused) == ([5], {"unknown_alias": 2})


def test_templates_units_and_quality():
    rig = Rig()
    unit = {"keys": [b"engUnit"], "values": [{"string_value": b"rpm"}]}
    speed = {"name": b"Speed", "datatype": 9, "float_value": 1.5, "properties": unit}
    definition = {"name": b"Motor", "datatype": 19, "template_value": {"is_definition": True, "metrics": [speed]}}
    instance = {"name": b"M1", "alias": 4, "datatype": 19, "template_value": {"metrics": [speed]}}
    date = {"name": b"x", "datatype": 13, "long_value": 5}
    [row] = send(rig, "NBIRTH", definition, instance, date)
    assert (row.source.field, row.source.unit, row.value) == ("M1/Speed", "rpm", 1.5)
    stale = {"name": b"Speed", "float_value": 2, "properties": {"keys": [b"Quality"], "values": [{"int_value": 500}]}}
    [missing] = send(rig, "NDATA", {"alias": 4, "template_value": {"metrics": [stale]}})
    assert missing.source == row.source
    assert math.isnan(missing.value)


def test_deaths():
    rig, x = Rig(), {"name": b"x", "datatype": 9, "float_value": 1}
    send(rig, "NBIRTH", session(3), x)
    send(rig, "DBIRTH", x, device="/a")
    send(rig, "DBIRTH", x, device="/sensor")
    assert [row.source.topic for row in send(rig, "DDEATH", device="/sensor")] == ["spBv1.0/g/DDATA/n/sensor"]
    assert send(rig, "NDEATH", session(2)) == []
    assert [row.value for row in send(rig, "NDEATH", session(3))] == [OFFLINE] * 3


def test_a_new_session_voids_the_devices_aliases():
    rig = Rig()
    send(rig, "DBIRTH", {"name": b"x", "alias": 1, "datatype": 9, "float_value": 1}, device="/a")
    send(rig, "NBIRTH", session(1))
    assert send(rig, "DDATA", {"alias": 1, "float_value": 2}, device="/a") == []


def test_commands_are_left_alone():
    assert send(Rig(), "NCMD", {"name": b"x", "datatype": 9, "float_value": 1}) == []


def test_remembered_births_are_bounded():
    rig = Rig(series=1, readings=1)
    birth = Payload(metrics=[session(1)]).SerializeToString()
    sizes = []
    for start in (1000, 2000):
        rig.batch((f"spBv1.0/g/NBIRTH/{node}", birth) for node in range(start, start + 1000))
        sizes.append(len(rig.reader.remember()))
    assert sizes[0] == sizes[1]


def test_protobuf_is_not_loaded_until_needed():
    code = "import sys, planish.payloads; sys.exit('google.protobuf' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_nodes_death_takes_down_devices_whose_births_are_forgotten():
    rig = Rig()
    send(rig, "DBIRTH", {"name": b"x", "datatype": 9, "float_value": 1}, device="/a")
    rig.reader.recall(b"")
    assert [row.value for row in send(rig, "NDEATH", session(3))] == [OFFLINE]


@pytest.mark.parametrize(("born", "died", "heeded"), [(3, 4, True), (255, 0, True), (0, 255, False)])
def test_only_the_death_of_an_earlier_session_is_ignored(born, died, heeded):
    rig = Rig()
    send(rig, "NBIRTH", session(born), {"name": b"x", "datatype": 9, "float_value": 1})
    assert bool(send(rig, "NDEATH", session(died))) == heeded


def test_data_from_a_node_whose_birth_was_missed_keeps_its_devices_aliases():
    rig = Rig()
    send(rig, "DBIRTH", {"name": b"x", "alias": 1, "datatype": 9, "float_value": 1}, device="/a")
    send(rig, "NDATA", {"name": b"y", "float_value": 1})
    assert [row.value for row in send(rig, "DDATA", {"alias": 1, "float_value": 2}, device="/a")] == [2]
