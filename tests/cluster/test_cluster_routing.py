"""The partitions' engines together give what one engine does. No server is needed for that."""

import json
import random
import struct
from collections import defaultdict
from copy import deepcopy
from pathlib import Path

import msgspec
import pytest

from planish.engine import Engine
from planish.messages import Batch, Timer
from planish.notices import Notices
from planish.payloads.formats.sparkplug import Nodes
from planish.payloads.formats.sparkplug_wire import Payload
from planish.settings import validated
from tests.cluster.rig import nats  # noqa: F401
from tests.engine.rig import START
from tests.home import devices
from tests.payloads.harness import encoded

from planish.cluster.entries import Entry, cut_up, joined  # isort: skip
from planish.cluster.feed import Stored  # isort: skip
from planish.cluster.follower import Follower  # isort: skip
from planish.cluster.layout import Layout  # isort: skip
from planish.cluster.names import NONE_SETTLED, Names  # isort: skip
from planish.cluster.routing import Router, split  # isort: skip
from planish.cluster.shared_settings import pack  # isort: skip


def by_topic(publications):
    heard = defaultdict(list)
    for group in publications:
        for at, (topic, payload) in enumerate(zip(group.topics, group.payloads, strict=True)):
            heard[topic].append((payload, group.qos, group.retain, group.properties[at] if group.properties else b""))
    return heard


class Shared:
    def __init__(self, **given):
        self.settings, self.notices = validated({"broker": {"client_id": "test"}} | given), Notices()
        self.layout = layout = Layout.of(self.settings)
        self.followers = [Follower(at, layout, Notices()) for at in range(layout.partitions)]
        for follower in self.followers:
            follower.adopt(pack(self.settings))
        self.hidden = {}
        self.replace_receiver(NONE_SETTLED)

    def replace_receiver(self, names=None):
        self.names = Names(names or self.names.packed(), self.notices)
        self.hidden = msgspec.msgpack.decode(msgspec.msgpack.encode(self.hidden), type=Nodes)
        self.router = Router(self.layout, Engine(self.settings, Notices(), ""), self.names, self.hidden, self.notices)

    def entry(self, event):
        event = deepcopy(event)  # the router takes things out of it
        events = [event] if isinstance(event, Timer) else list(split(event, self.router.homes(event), [0] * 16))
        return joined(cut_up(Entry(0, events, [], "", False, msgspec.Raw(b"\xc0"), self.names.packed()), 300))[0]

    def handle(self, event):
        entries = [Stored(1, self.entry(event), 0)]
        return [out for one in self.followers for call in one.calls(entries) for out in one.handle(call, True)]

    def journalled(self, *messages):
        return b"".join(bytes(packed) for parts in self.entry(batch_of(messages)).events for packed in parts.values())

    def beside_one_engine(self, rounds):
        """Each round's messages a second apart. What the partitions publish, and what one engine does."""
        engine, together, alone = Engine(self.settings, Notices(), "planish/test/status"), [], []
        for step, messages in enumerate(rounds):
            for event in batch_of([(*one, False) for one in messages], START + step), Timer("tick", START + step):
                together += self.handle(event)
                alone += engine.handle(event)
        return by_topic(together), by_topic(alone)


def batch_of(messages, now=START):
    batch = Batch()
    for topic, payload, retained in messages:
        batch.add(topic, encoded(payload), now, 1, retained)
    return batch


def sparkplug(verb, node, *metrics):
    return f"spBv1.0/plant/{verb}/{node}", Payload(metrics=metrics).SerializeToString(), False


def happenings(rng):
    """A home, and a little of a plant, with everything that one topic can say about another."""
    value = round(rng.gauss(20, 1), 1)
    word, node = rng.choice(["online", "offline"]), f"node{rng.randrange(4)}"
    yield from devices.reports()
    yield from devices.zigbee_report("attic", value)
    yield from devices.tasmota_report(int(30 * value))
    yield devices.BRIDGE, {"state": word}, False
    yield "zigbee2mqtt/hall/availability", {"state": word}, False
    yield "homeassistant/status", "online", False
    yield from devices.zigbee_network(attic="0x01", **{rng.choice(["hall", "porch"]): "0x02"})
    yield f"{node}/sensor/depth/state", value, False
    yield f"{node}/status", word, False
    yield f"site/{node}/status", {"state": word, "temperature": value}, False
    yield f"site/{node}/level", value, False
    yield "planish/other/prefix", "theirs", False
    yield "theirs/level", value, False
    yield f"cmnd/{node}/Password1", "1234", False
    yield sparkplug("NBIRTH", node, {"name": b"flow", "alias": 1, "datatype": 10, "double_value": value})
    yield sparkplug("NDATA", node, {"alias": 1, "double_value": value})
    yield sparkplug("DDATA", f"{node}/pump", {"name": b"speed", "datatype": 10, "double_value": value})
    yield sparkplug("NDEATH", node)


@pytest.mark.parametrize(
    "given",
    [
        {"home_assistant": {"discovery": True}},
        {"output": {"format": "mirror", "retain": True}},
        {"output": {"every": "2s", "topic": "clean/{topic}", "fields": ["min", "count"]}},
    ],
    ids=["discovery", "mirrors", "windows"],
)
def test_partitions_publish_what_one_engine_does(given):
    rng, shared, together, alone = random.Random(7), Shared(**given), [], []
    engine = Engine(shared.settings, Notices(), "planish/test/status")
    events = [batch_of(devices.descriptions())]
    for step in range(1, 150):
        now = START + step / 2 + 900 * (step > 135)
        events.append(batch := batch_of(rng.choices(list(happenings(rng)), k=rng.randrange(1, 9)), now))
        batch.properties[len(batch) - 1] = b"\x01\x01"
        events.append(Timer("tick", now))
    for event in events:
        alone += engine.handle(event)
        together += shared.handle(event)
    assert by_topic(together) == by_topic(alone)
    assert sum(len(one.engine) > 0 for one in shared.followers) >= 8
    assert sum(len(one.engine) for one in shared.followers) == len(engine)
    assert sum(b"offline" in group.payloads for group in alone) > 20


def test_what_no_rule_reads_stays_out_of_the_journal():
    messages = [("cmnd/plug/Password1", "correct-horse", False), ("planish/availability/smooth/a", "online", True)]
    packed = msgspec.msgpack.encode(Shared().entry(batch_of(messages)))
    assert (b"Password1" in packed, b"correct-horse" in packed, b"availability" in packed) == (True, False, False)


@pytest.mark.parametrize(
    ("filters", "same", "apart"),
    [
        (["#"], ["zigbee2mqtt/attic", "zigbee2mqtt/attic/temperature"], "zigbee2mqtt/hall"),
        (["#"], ["tele/plug/SENSOR", "stat/plug/STATUS8"], "tele/lamp/SENSOR"),
        (["plant/line/#"], ["plant/line/1", "plant/line/1/a/b"], "plant/line/2"),
        (["site/+/+/data/#"], ["site/a/1/data", "site/a/1/data/x"], "site/a/2/data"),
    ],
)
def test_a_devices_topics_share_a_partition(filters, same, apart):
    layout = Layout.of(validated({"topics": filters, "cluster": {"partitions": 1024}}))
    assert layout.partition_of(same[0]) == layout.partition_of(same[1]) != layout.partition_of(apart)


COLLIDING = {
    "a field and a topic": ({}, [("attic", {"temperature": 20.5}), ("attic/temperature", 7.5)]),
    "one topic and two": ({}, [("attic/hum", 7.5), ("attic/temp", 8.5), ("attic", {"temp": 20.5, "hum": 40.5})]),
    "three templates": (
        {
            "rules": [
                {"topic": "a/+", "output": {"topic": "clean/{2}/x/temp"}},
                {"topic": "b/+/+", "output": {"topic": "clean/{2}/{3}"}},
                {"topic": "c/+", "output": {"topic": "clean/one/{2}"}},
            ]
        },
        [("a/one", 1.5), ("b/one/x", {"temp": 2.5}), ("c/x", {"temp": 3.5})],
    ),
}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("given", "messages"), COLLIDING.values(), ids=COLLIDING)
def test_series_that_want_one_output_topic_are_parted_as_by_one_engine(given, messages, order):
    shared, messages = Shared(**given), messages[::order]
    assert len({shared.layout.partition_of(topic) for topic, _ in messages}) == len(messages)

    def rounds():
        yield messages
        shared.replace_receiver()
        yield from 3 * [messages[::-1]]

    together, alone = shared.beside_one_engine(rounds())
    assert together == alone
    assert any(topic.endswith("~2") for topic in together)


@pytest.mark.parametrize(
    ("rules", "first", "collides"),
    [([{"field": "temp"}], "20.5", False), ([], "-", False), ([], "1.2.3", False), ([], "20.5 °C", True)],
)
def test_a_topic_takes_an_output_topic_only_if_it_has_a_series(rules, first, collides):
    together, alone = Shared(rules=rules).beside_one_engine([[("room/temp", first)], [("room", {"temp": 20.5})]])
    assert together == alone
    assert ("smooth/room/temp~2" in together) == collides


@pytest.mark.parametrize("qualities", [[0x80000000], [0x80000000, 0x40000000]], ids=["void", "then good"])
def test_a_missing_value_takes_no_output_topic(qualities):
    rounds = [[("room", {"value": 20.5, "status_code": quality})] for quality in qualities]
    together, alone = Shared().beside_one_engine([*rounds, [("room/value", 7.5)]])
    assert together == alone
    assert ("smooth/room/value~2" in together) == (len(qualities) == 2)


def test_a_mirror_gives_way_to_a_series_in_another_partition():
    shared = Shared(topics=["#"], rules=[{"topic": "attic/+", "output": {"format": "mirror"}}])
    together, alone = shared.beside_one_engine(2 * [[("attic", {"temperature": 20.5}), ("attic/temperature", 7.5)]])
    assert together == alone
    assert "smooth/attic/temperature~" in together


def test_a_topic_that_a_new_receiver_gave_away_unknowingly_ends_with_one_series():
    shared, old, new = Shared(), ("attic", {"temperature": 20.5}, False), ("attic/temperature", 7.5, False)
    shared.handle(batch_of([old]))
    shared.replace_receiver()
    shared.handle(batch_of([new], START + 1))
    heard = by_topic(shared.handle(batch_of([old, new], START + 2)))
    raws = {topic: [json.loads(one[0])["raw"] for one in heard[topic]] for topic in heard if topic.startswith("smooth")}
    assert raws == {"smooth/attic/temperature": [7.5], "smooth/attic/temperature~2": [20.5]}


ENERGY = {"Time": "2026-03-14T10:30:00", "ENERGY": {"Power": 742.5}}


def entities(heard):
    configs = [messages[-1][0] for topic, messages in heard.items() if topic.endswith("/config")]
    return sorted(json.loads(config)["state_topic"] for config in configs if config)


@pytest.mark.parametrize("devices", [[], ["+/+/+"], ["+/+/+/+"]], ids=len)
@pytest.mark.parametrize("full_topic", ["{0}/{1}", "{1}/{0}", "home/{0}/{1}", "home/{1}/{0}"])
def test_second_copies_lose_to_the_same_series_as_in_one_engine(full_topic, devices):
    messages = [(f"{full_topic.format('stat', 'dryer')}/STATUS10", {"StatusSNS": ENERGY})]
    messages += [(f"{full_topic.format('tele', 'dryer')}/SENSOR", ENERGY)]
    messages += [("porch/temperature_f", 68.9), ("porch/temperature_c", 20.5)]
    shared = Shared(home_assistant={"discovery": True}, cluster={"devices": devices})
    together, alone = map(entities, shared.beside_one_engine(6 * [messages]))
    assert (together, len(alone)) == (alone, 2)


def test_the_copies_that_a_users_profile_names_get_one_entity(tmp_path):
    (tmp_path / "acme.toml").write_text('topics = ["acme/#"]\ncopies = ["/live", "/report"]')
    shared, topics = Shared(home_assistant={"discovery": True}, profiles=[tmp_path]), ["acme/live/a", "acme/report/a"]
    assert len(set(map(shared.layout.partition_of, topics))) == 2
    together, _ = shared.beside_one_engine(6 * [[(topic, {"temp": 20.5}) for topic in topics]])
    assert entities(together) == ["smooth/acme/live/a/temp"]


@pytest.mark.parametrize("described_at", [0, 2])
def test_a_sensor_that_two_gateways_hear_gets_one_entity(described_at):
    shared, topics = Shared(home_assistant={"discovery": True}), ["home/north/ble", "home/south/ble"]
    assert len(set(map(shared.layout.partition_of, topics))) == 2
    heard = [(topic, {"temp": 20.5}) for topic in topics]
    rounds = 6 * [[*heard, ("home/south/ble", {"hum": 40.5})]]
    config = {"stat_t": "home/+/ble", "val_tpl": "{{ value_json.temp }}", "uniq_id": "ble"}
    rounds.insert(described_at, [("homeassistant/sensor/ble/config", config)])
    together, _ = shared.beside_one_engine(rounds)
    assert entities(together) == ["smooth/home/north/ble/temp", "smooth/home/south/ble/hum"]


@pytest.mark.parametrize(
    ("topic", "text"),
    [
        ("door/lock", '{"temp": 20.5, "pin": SECRET}'),
        ("door/lock", '{"temp": 20.5, "user": {"password": "xSECRET"}, "frame": "aSECRETb"}'),
        ("door/lock", '{"temp": 20.5, "left_out": SECRET}'),
        ("door/lock", '[{"name": "pin", "value": SECRET}, {"name": "temp", "value": 20.5}]'),
        ("door/lock", '[{"n": "lat", "v": 0.SECRET}, {"n": "word", "vs": "SECRET"}, {"n": "temp", "v": 20.5}]'),
        ("door/lock", 'lock,door=front temp=20.5,pin=SECRETi,token="SECRET"'),
        ("door/lock/status", '{"state": "online", "temp": 20.5, "pin": SECRET}'),
        ("door", '{"temp": 20.5, "pin": SECRET}'),
        ("door/lock/pin", "SECRET"),
        ("door/camera", "JFIF SECRET"),
        ("door/lock", '{"pin": SECRET, "temp'),
    ],
)
def test_secrets_stay_out_of_the_journal(topic, text):
    shared = Shared(rules=[{"topic": "#", "exclude": ["left_out", "frame"]}])
    shared.journalled((topic, '{"temp": 20.5, "hum": 4711}', False))
    for secret in ("4711", "4712", "4711"):
        journalled = shared.journalled((topic, text.replace("SECRET", secret), False))
        assert (secret.encode() in journalled, b"20.5" in journalled) == (False, "20.5" in text)


EXCLUDING = [{"exclude": ["ch2", "a-b", "a.b", "*.2.value", "2.value", "1"]}]
OF_ONE_DEVICE = [{"device": "7", "exclude": "level", "priority": 1}, {"key": "id"}]


@pytest.mark.parametrize("topic", ["lab/a", "lab"], ids=["plain", "watched"])
@pytest.mark.parametrize(
    ("rules", "harmless", "secret"),
    [
        (EXCLUDING, '{"ch1": 5, "temp": 20.5}', '{"ch2": 4711, "temp": 20.5}'),
        (EXCLUDING, '{"ab": 5}', '{"a-b": 4711}'),
        (EXCLUDING, '{"ab": 5}', '{"a.b": 4711}'),
        (EXCLUDING, '{"0": 5}', '{"1": 4711}'),
        (EXCLUDING, "m,tag=a ch1=5,temp=20.5 17", "m,tag=a ch2=4711,temp=20.5 17"),
        (EXCLUDING, '[{"n": "ch1", "v": 5}]', '[{"n": "ch2", "v": 4711}]'),
        (EXCLUDING, '[{"n": "0", "v": 5}]', '[{"n": "1", "v": 4711}]'),
        (EXCLUDING, '[{"channel": 1, "value": 5}]', '[{"channel": 2, "value": 4711}]'),
        (EXCLUDING, '[{"channel": "1", "value": 5}]', '[{"channel": "2", "value": 4711}]'),
        (EXCLUDING, "[1700000000, 5]", "[17, 4711]"),
        (OF_ONE_DEVICE, '{"id": 6, "level": 5}', '{"id": 7, "level": 4711}'),
        ([], '{"pin4": 5}', '{"pin": 4711}'),
        ([], '{"name": "pin4", "value": 5}', '{"name": "pin", "value": 4711}'),
        ([], "m temp=1.5i,pin=5", "m temp=1i,pin=4711"),
        ([], "m temp=1i,pin4=5", "m temp=1.5i,pin=4711"),
        ([], "20.5", "555-4711"),
        ([], "20.5", "10.0.0.4711"),
        ([], "1.5;2.5", "52.4711;13.4050"),
    ],
)
def test_a_secret_does_not_pass_for_a_harmless_message_with_other_digits(rules, harmless, secret, topic):
    shared = Shared(rules=rules)
    shared.journalled(*2 * [(topic, harmless, False)])
    assert b"4711" not in shared.journalled((topic, secret, False))


@pytest.mark.parametrize(
    "text",
    [
        "NUMBER",
        "NUMBER °C",
        '{"id": 7, "Time": "2026-03-14T10:30:1DIGIT", "ch1": NUMBER, "hum": "40.DIGIT"}',
        '[["2026-03-14T10:30:1DIGIT", NUMBER]]',
        '[{"n": "ch1", "v": NUMBER, "t": 170000000DIGIT}]',
        'm,host=a1 ch1=NUMBER,count=DIGITi,up="DIGIT days" 170000000DIGIT',
    ],
)
def test_other_readings_and_times_need_no_closer_look(text, monkeypatch):
    shared, numbers = Shared(), ["20.5", "-3", "1234.25", "1.5e-05"]
    first, *later = (text.replace("NUMBER", one).replace("DIGIT", str(at)) for at, one in enumerate(numbers))
    shared.journalled(("lab/a", first, False))
    monkeypatch.delattr(Router, "_look_at")
    assert all(one.encode() in shared.journalled(("lab/a", one, False)) for one in later)


def test_devices_that_differ_in_a_text_each_get_the_quick_way(monkeypatch):
    monkeypatch.setattr("planish.cluster.redaction._MOST_REMEMBERED", 3)
    shared = Shared()
    messages = [(f"lab/{at}", {"id": f"probe{at // 2}", "fw": f"v{at}", "temp": 20.5}, False) for at in range(20)]
    shared.journalled(*messages)
    monkeypatch.delattr(Router, "_look_at")
    assert shared.journalled(*messages).count(b"20.5") == 20


def with_text(metric, text):
    """The product's schema has no field for text."""
    return type(Payload().metrics.add()).FromString(
        Payload(metrics=[metric]).metrics[0].SerializeToString() + bytes([15 << 3 | 2, len(text)]) + text
    )


@pytest.mark.parametrize("named", [False, True])
def test_sparkplug_secrets_stay_out_of_the_journal_under_any_receiver(named):
    shared, secret, level = Shared(rules=[{"topic": "#", "exclude": "Recipe/*"}]), 47.11, 20.5
    values = {b"Level": level, b"GPS/Latitude": secret, b"PIN": secret, b"Recipe/Sugar": secret}

    def message(verb, names):
        metrics = [{"name": name, "double_value": value} for name, value in values.items()]
        members = [{"name": b"pin", "double_value": secret}]
        metrics += [{"name": b"Door", "template_value": {"metrics": members}}, {"name": b"Operator"}]
        metrics = [one | {"alias": at, "name": one["name"] if names else None} for at, one in enumerate(metrics)]
        return sparkplug(verb, "n/press", *metrics[:-1], with_text(metrics[-1], b"correct-horse"))

    for verb, names in [("DBIRTH", True), ("DDATA", named), ("DDATA", named)]:
        sent = message(verb, names)
        wanted = struct.pack("d", level), struct.pack("d", secret), b"correct-horse"
        assert [part in sent[1] for part in wanted] == [True, True, True]
        assert [part in shared.journalled(sent) for part in wanted] == [True, False, False]
        shared.replace_receiver()


@pytest.mark.parametrize(
    "rules", [[], [{"topic": "#", "include": ["lat", "Level"]}], [{"topic": "#", "exclude": "b*"}]]
)
def test_hiding_sparkplug_metrics_changes_no_output(rules):
    unit = {"keys": [b"engUnit"], "values": [{"string_value": b"bar"}]}

    def rounds():
        for session, names in enumerate([(b"lat", b"Level"), (b"Level", b"lat"), (b"Flow", b"Level")]):
            born = [{"name": name, "alias": alias, "double_value": 1.5} for alias, name in enumerate(names)]
            born += [{"name": b"Secrets/x", "double_value": 2.5, "properties": unit}]
            yield [sparkplug("NBIRTH", "n", {"name": b"bdSeq", "long_value": session + 1}, *born)[:2]]
            yield [sparkplug("NDEATH", "n", {"name": b"bdSeq", "long_value": session})[:2]]
            data = [{"alias": 0, "double_value": 1.6}, {"alias": 1, "double_value": 1.7}]
            yield [sparkplug("NDATA", "n", *data, {"name": b"Secrets/x", "double_value": 2.6})[:2]]

    together, alone = Shared(rules=rules).beside_one_engine(rounds())
    assert together == alone
    assert len(together["smooth/spBv1.0/plant/NDATA/n/Level"]) == 6


def test_an_alias_that_was_born_again_under_a_mirror_is_no_longer_hidden():
    shared = Shared()
    shared.journalled(sparkplug("NBIRTH", "n", {"name": b"lat", "alias": 1, "double_value": 1.5}))
    for given, message in [
        ({"output": {"format": "mirror"}}, sparkplug("NBIRTH", "n", {"name": b"Level", "alias": 1})),
        ({}, sparkplug("NDATA", "n", {"alias": 1, "double_value": 20.5})),
    ]:
        shared.settings = Shared(**given).settings
        shared.replace_receiver()
        assert message[1] in shared.journalled(message)


def test_a_value_is_hidden_only_under_the_name_that_asks_for_it():
    rules = [{"topic": "a/b", "device": "7", "field": "lat", "priority": 1}, {"topic": "#", "exclude": "t2"}]
    messages = [("a/c", [{"name": name, "value": 1.5}, {"name": "key", "value": 2}]) for name in ("pin", "temp")]
    messages += [("a/d", {name: 1.5, "pin": 1}) for name in ("t2", "t1")]
    messages += [("a/b", {"device_id": device, "lat": 50.5, "temp": 1.5}) for device in (6, 7)]
    together, alone = Shared(rules=rules).beside_one_engine(2 * [messages])
    assert together == alone
    assert {"smooth/a/c/temp.value", "smooth/a/d/t1", "smooth/a/b/7/lat"} < together.keys()


def test_real_payloads_give_the_same_outputs_without_their_secrets():
    files = (Path(__file__).parents[1] / "data" / name for name in ("payloads.jsonl", "field_payloads.jsonl"))
    cases = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    messages = [(case["topic"], case["payload"]) for case in cases if "payload" in case]
    together, alone = Shared().beside_one_engine(3 * [messages])
    assert together == alone
    assert len(together) > 100
