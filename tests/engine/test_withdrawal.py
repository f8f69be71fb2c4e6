import pytest

from tests.engine.rig import Rig
from tests.home import devices

HOME = {"home_assistant": {"discovery": True}}


def send(rig, messages):
    for topic, payload, _ in messages:
        rig.send(topic, payload.encode() if isinstance(payload, str) else payload)
    rig.wait(3)


def names(rig):
    return {name.removeprefix("smooth/") for name in rig.engine.directory.numbers}


def kept(*rigs):
    """What a broker would retain."""
    last = {topic: payload for rig in rigs for topic, payload in rig.retained.items()}
    return {topic for topic, payload in last.items() if payload}


@pytest.mark.parametrize(
    ("settings", "left"),
    [
        ({"topics": "a"}, {"a/temp", "a/hum"}),
        ({"rules": [{"exclude": "hum"}]}, {"a/temp", "b/temp"}),
        ({"rules": [{"field": ["hum", "energy"]}]}, {"a/hum", "a/energy"}),
        ({}, {"a/temp", "a/hum", "b/temp"}),
        ({"limits": {"topic_bytes": 1}, "topics": "c"}, set()),
    ],
)
def test_what_the_settings_no_longer_cover_is_withdrawn(settings, left):
    first = Rig(rules=[{"include": "energy"}], **HOME)
    send(first, [("a", {"temp": 1.5, "hum": 40.5, "energy": 12.5}, False), ("b", {"temp": 2.5}, False)])
    second = first.restarted(first.save(), **settings, **HOME)
    second.engine.resume(second.now)
    second.wait(3)
    assert names(second) == left
    assert len(kept(first, second)) == 3 * len(left)  # an output, its availability and its entity


def test_the_same_settings_withdraw_nothing():
    settings = {"rules": [{"topic": "odd", "unit": "kWh"}, {}]}
    first = Rig(**settings)
    send(first, [*devices.descriptions(), *devices.reports()])
    send(
        first,
        [
            ("odd", {"level": 1.5}, False),
            ("a/total", {"value": 12.5, "unit": "W"}, False),
            ("b/mode", {"mode": 1.5}, False),
        ],
    )
    send(first, [("c/state", {"type": "temperature", "value": 3}, False), ("d", "energy power=1.5", False)])
    assert {"odd/level", "a/total/value", "b/mode/mode"} <= names(first)
    second = first.restarted(first.save(), **settings)
    second.wait(3)
    assert names(second) == names(first)


@pytest.mark.parametrize("settings", [HOME, {}])
def test_a_source_that_is_renamed_is_withdrawn(settings):
    rig = Rig(**settings)
    send(rig, [*devices.zigbee_network(attic="0x01"), *devices.zigbee_report("attic")])
    assert "zigbee2mqtt/attic/temperature" in names(rig)
    send(rig, devices.zigbee_network(loft="0x01"))
    assert (names(rig), kept(rig)) == (set(), set())


def test_a_source_that_loses_its_entity_and_talks_on_gets_none_even_after_a_restart():
    rig = Rig(**HOME)
    send(rig, [*devices.home_made("tank", "{{ 200 - value | float }}"), ("shed/tank", "30.5", False)])
    send(rig, [("homeassistant/sensor/tank/config", "", True)])
    assert (names(rig), kept(rig)) == (set(), set())
    later = rig.restarted(rig.save(), **HOME)
    send(later, [("shed/tank", "30.5", False)])
    assert kept(later) == {"smooth/shed/tank", "planish/availability/smooth/shed/tank"}
    send(later, devices.home_made("tank", "{{ 200 - value | float }}"))
    assert len(kept(later)) == 3


def test_a_description_that_moves_to_another_topic_keeps_its_series():
    rig, sensor = Rig(**HOME), {"stat_t": "shed/tank", "unit_of_meas": "m"}
    send(rig, [("homeassistant/sensor/tank/config", sensor, True), ("shed/tank", "30.5", False)])
    send(rig, [("homeassistant/device/tank/config", {"cmps": {"a": sensor | {"p": "sensor"}}}, True)])
    send(rig, [("homeassistant/sensor/tank/config", "", True), ("shed/tank", "30.5", False)])
    assert (rig.outputs("shed/tank", "seq"), len(kept(rig))) == ([1, 2], 3)


def test_a_series_is_back_when_both_its_device_and_its_bridge_are():
    rig, device = Rig(), "zigbee2mqtt/attic/availability"
    send(rig, [*devices.zigbee_network(attic="0x01"), *devices.zigbee_report("attic")])
    steps = [(devices.BRIDGE, "offline"), (device, "offline"), (devices.BRIDGE, "online"), (device, "online")]
    states = []
    for topic, state in steps:
        send(rig, [(topic, {"state": state}, True)])
        states.append(rig.availability("zigbee2mqtt/attic/temperature")[-1])
    assert states == ["offline", "offline", "offline", "online"]
    rig.wait(26 * 3600)
    send(rig, [(topic, {"state": state}, True) for topic, state in steps])
    assert rig.availability("zigbee2mqtt/attic/temperature")[-1] == "offline"  # it had expired, and says nothing


@pytest.mark.parametrize(
    ("topic", "added"),
    [
        ("#", []),
        ("zigbee2mqtt/#", []),
        ("zigbee2mqtt/+", ["zigbee2mqtt/bridge/devices", "zigbee2mqtt/bridge/state"]),
    ],
)
def test_a_filter_brings_the_topics_that_describe_it(topic, added):
    assert Rig(topics=topic).engine.settings.subscriptions == [topic, *added]


def test_nothing_stays_under_an_old_prefix():
    first = Rig(**HOME)
    send(first, [("a", {"temp": 1.5}, False)])
    second = first.restarted(first.save(), output={"prefix": "clean"}, **HOME)
    second.engine.resume(second.now)
    send(second, [("a", {"temp": 1.5}, False)])
    assert [("clean" in topic) for topic in kept(first, second)] == [True] * 3


def only(topic, /, **output):
    return {"rules": [{"topic": topic, "output": output}], "topics": "b"}


@pytest.mark.parametrize("is_reloaded", [False, True])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (only("a", retain=True), {"topics": "b"}),
        (only("a", retain=True), {}),
        (only("a", retain=True), only("a", topic="clean/{topic}")),
        (only("a", format="mirror", retain=True), {"topics": "b"}),
        (only("a", format="mirror", retain=True), only("a", format="mirror", retain=True, topic="clean/{topic}")),
        (only("a", format="mirror") | HOME, {"topics": "b"} | HOME),
        (HOME, only("a", format="mirror") | HOME),
        (only("a", format="mirror") | HOME, only("a", format="mirror")),
        (HOME, {"topics": "b"}),
        (HOME, {}),
        (HOME, {"home_assistant": {"discovery": True, "prefix": "other"}}),
    ],
)
def test_new_settings_leave_on_the_broker_what_a_first_start_would(before, after, is_reloaded):
    def report(rig, value):
        send(rig, [("a", {"temp": value, "hum": 40 + value}, False), ("b", {"temp": value}, False)])

    first, fresh = Rig(**before), Rig(**after)
    report(first, 1.5)
    if is_reloaded:
        (second := first).engine.reconfigure(fresh.engine.settings)
    else:
        (second := first.restarted(first.save(), **after)).engine.resume(first.now)
    for rig in (second, fresh):
        report(rig, 2.5)
    assert kept(first, second) == kept(fresh)


def test_a_retained_mirror_goes_with_its_last_series():
    def rules(*exclude):
        return [{"exclude": exclude, "output": {"format": "mirror", "retain": True}}]

    rig = Rig(rules=rules())
    send(rig, [("a", {"temp": 1.5, "hum": 40.5}, False)])
    for exclude in (["hum"], ["hum", "temp"]):
        assert "smooth/a" in kept(rig)
        rig.engine.reconfigure(Rig(rules=rules(*exclude)).engine.settings)
        rig.wait(3)
    assert kept(rig) == set()


@pytest.mark.parametrize(
    ("interim", "pause"), [(b"", 1), ({"migrate_discovery": True}, 60), ({"migr_discvry": True}, 60)]
)
def test_a_description_that_is_being_renewed_costs_nothing(interim, pause):
    rig, topic, config = Rig(**HOME), "homeassistant/sensor/tank/config", {"stat_t": "shed/tank", "unit_of_meas": "m"}
    send(rig, [(topic, config, True), ("shed/tank", "30.5", False)])
    rig.send(topic, interim)
    rig.send(topic, config, after=pause)
    rig.wait(5)
    rig.send("shed/tank", 30.6)
    assert not [topic for topic, sent in rig.heard.items() if b"" in sent]
    assert rig.outputs("shed/tank", "seq") == [1, 2]


def test_clearing_the_list_of_devices_from_the_broker_removes_none():
    rig = Rig()
    _, listed, *_ = devices.zigbee_network(attic="0x01")
    send(rig, [listed, *devices.zigbee_report("attic")])
    send(rig, [("zigbee2mqtt/bridge/devices", b"", True)])
    assert "zigbee2mqtt/attic/temperature" in names(rig)
    send(rig, [("zigbee2mqtt/bridge/devices", [], True)])
    assert names(rig) == set()


def keyed(key):
    return {"rules": [{} if key is None else {"key": key}]}


@pytest.mark.parametrize("is_reloaded", [False, True])
@pytest.mark.parametrize("after", [None, [], ["cell"], ["room"], ["cell", "room"]])
@pytest.mark.parametrize("before", [None, [], ["cell"], ["room"]])
def test_another_key_leaves_the_series_that_a_first_start_would(before, after, is_reloaded):
    def report(rig):
        for room, cell in [("hall", "x"), ("yard", "y"), ("loft", "z")]:
            rig.send("a", {"room": room, "cell": cell, "temp": 1.5})
        send(rig, [("b", {"temp": 1.5}, False)])

    first, fresh = Rig(**keyed(before)), Rig(**keyed(after))
    report(first)
    if is_reloaded:
        (second := first).engine.reconfigure(fresh.engine.settings)
    else:
        (second := first.restarted(first.save(), **keyed(after))).engine.resume(first.now)
    for rig in (second, fresh):
        report(rig)
    assert (names(second), kept(first, second)) == (names(fresh), kept(fresh))
    assert second.outputs("b/temp", "seq")[-1] == 2


def test_a_new_key_leaves_the_series_of_line_protocol_alone():
    rig = Rig()
    rig.send_each("a", [b"air temp=1.5", b"air,site=x temp=1.5"])
    rig.engine.reconfigure(Rig(**keyed(["room"])).engine.settings)
    rig.send("a", b"air temp=1.5")
    rig.wait(10)
    assert len(rig.engine) == 2


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("any", "online offline online online"), ("latest", "offline offline online offline"), (None, None)],
)
def test_a_source_with_several_availability_topics_is_followed_in_its_mode(mode, expected):
    rig, states = Rig(**HOME), []
    watches = {"avty": [{"t": "north/LWT"}, {"t": "south/status"}]} | ({"avty_mode": mode} if mode else {})
    send(rig, [*devices.home_made("tank", "", **watches), ("shed/tank", "30.5", False)])
    for topic, word in [
        ("north/LWT", "offline"),
        ("south/status", "offline"),
        ("north/LWT", "online"),
        ("south/status", "offline"),
    ]:
        send(rig, [(topic, word, True)])
        states.append(rig.availability("shed/tank")[-1])
        rig.engine = rig.restarted(rig.save(), **HOME).engine
    assert states == (expected or "offline offline online offline").split()
