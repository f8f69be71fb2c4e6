"""A mirror is its input, with other numbers where the measurements were."""

import json
import re

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import planish
from planish.engine import EngineSettings
from planish.engine.facts import Facts
from planish.messages import Batch
from planish.payloads.formats.sparkplug_wire import Payload
from tests.engine.rig import START, Rig

MIRROR = {"format": "mirror"}
NUMBER = rb"-?[0-9]+(?:\.[0-9]+)?(?:e-?[0-9]+)?"
PLUS_ONE = [{"stage": "calibrate", "offset": 1}]


def mirroring(topic="#", **rule):
    return Rig(rules=[{"topic": topic, "output": MIRROR, **rule}])


def outputs_of(rig):
    return {topic: sent for topic, sent in rig.heard.items() if not topic.startswith("planish/")}


# A document is drawn as text with holes, so that what the mirror must keep does not depend on any parser.
SPACE = st.sampled_from(["", " ", "\n  ", "\t"])
BYSTANDERS = st.sampled_from(
    [
        '"B-17"',
        r'"say \"1\", or: [2]"',
        r'"a\\"',
        '"é}"',
        r'"\u00e9"',
        "true",
        "null",
        "1.50",
        "123456789012345678901",
        "[]",
        "{ }",
    ]
)
NAMES = ["temperature", "pressure", "humidity", "voltage", r"fl\u006fw", "torque speed"]
OTHER_NAMES = ["id", "serial", "batch_id", "firmware", "mode"]
HOLES = {"\0": "{!r}", "\1": "{:.0f}", "\2": '"{:.3f}"', "\3": '"{:.2f} bar"'}


@st.composite
def objects(draw, depth=2):
    measured = st.sampled_from(list(HOLES))
    values = measured | st.lists(measured, min_size=2, max_size=3).map(lambda holes: f"[{', '.join(holes)}]")
    fields = [
        (name, draw(values)) for name in draw(st.sets(st.sampled_from(NAMES), min_size=1, max_size=3).map(sorted))
    ]
    fields += [(name, draw(BYSTANDERS)) for name in draw(st.sets(st.sampled_from(OTHER_NAMES)).map(sorted))]
    fields += [(f"unit{i}", draw(objects(depth - 1))) for i in range(draw(st.integers(0, depth)))]
    parts = [f'{draw(SPACE)}"{name}"{draw(SPACE)}:{draw(SPACE)}{text}' for name, text in draw(st.permutations(fields))]
    return "{" + ",".join(parts) + draw(SPACE) + "}"


@st.composite
def lines(draw):
    value = st.sampled_from(["\0", "\1i", "\3"])

    def line(tag):
        fields = [f"{name}={draw(value)}" for name in ("temperature", r"oil\ pressure")]
        fields += ["batch_id=17i", 'note="a=1, b=2 \\"3\\""', "running=t"]
        return rf"press,site=a\ b\=1,cell={tag} " + ",".join(draw(st.permutations(fields)))

    return draw(st.sampled_from(["", "# a=1\n", "\n"])) + "\n".join(map(line, range(draw(st.integers(1, 3))))) + "\n"


def packs():
    record = st.sampled_from(['{{"n":"temperature{}","u":"Cel","v":\0}}', '{{"v": \1, "n":"pressure{}"}}'])
    others = '[{"bn":"urn:dev:1:","n":"label","vs":"21.5"},{"n":"open","vb":true},'
    return st.lists(record, min_size=1, max_size=4).map(
        lambda records: others + ",".join(one.format(at) for at, one in enumerate(records)) + "]"
    )


@settings(max_examples=60)
@given(objects() | lines() | packs() | st.sampled_from(["\0", " \1\n", "\2", "\3"]), st.integers(0, 2**32))
def test_a_mirror_differs_from_its_input_only_in_the_measured_numbers(form, seed):
    rng, holes = np.random.default_rng(seed), re.findall("[\0-\3]", form)
    noisy = rng.uniform(-500, 500, len(holes)) + rng.normal(0, 3, (12, len(holes)))
    texts = [[HOLES[hole].format(value) for hole, value in zip(holes, row, strict=True)] for row in noisy.tolist()]
    sent = np.array([[float(re.search(NUMBER, text.encode())[0]) for text in row] for row in texts])
    pattern = re.escape(form.encode())
    for hole, style in HOLES.items():
        pattern = pattern.replace(hole.encode(), re.sub(rb"\{.*\}", lambda _: b"(" + NUMBER + b")", style.encode()))
    rig = mirroring(pipeline="auto")
    payloads = [re.sub("[\0-\3]", lambda _, row=row: row.pop(0), form).encode() for row in texts]
    rig.send_each("plant/press", payloads)

    assert list(outputs_of(rig)) == ["smooth/plant/press"]
    written = [re.fullmatch(pattern, payload).groups() for payload in rig.heard["smooth/plant/press"]]
    assert len(written) == len(payloads)
    for hole, numbers, raw in zip(holes, zip(*written, strict=True), sent.T, strict=True):
        expected = planish.smooth(START + 1 + np.arange(len(raw)), raw)
        assert list(map(float, numbers)) == (expected.round() if hole == "\1" else expected).tolist()
        assert all((b"." in number) == (hole != "\1") for number in numbers)
    assert not rig.notices.refused


@pytest.mark.parametrize(
    ("sent", "mirrored", "rule"),
    [
        ("21.5 °C", "22.5 °C", {}),
        ('\ufeff"+21.5"\r\n\0', '\ufeff"+22.5"\r\n\0', {}),
        ("-0,5 bar", "0,5 bar", {}),
        ("1.234,5", "1.235,5", {"decimal": ","}),
        ("999,999.5 W", "1,000,000.5 W", {}),
        ("17.5;63.25;1", "18.5;64.25;2.0", {}),
        (r'{"temp": "\u22123.5 \u00B0C"}', r'{"temp": "\u22122.5 \u00B0C"}', {}),
        ('{"temp": 1.5, "temp": 2.5, "hum": NaN}', '{"temp": 1.5, "temp": 3.5, "hum": NaN}', {}),
        ('{"temp": 1.5}\n{"temp": 2.5}\n', '{"temp": 2.5}\n{"temp": 3.5}\n', {}),
        ('{"value": 0, "quality": "bad"}', '{"value": 0, "quality": "bad"}', {}),
        ('[{"bv":100,"n":"temp","v":1.5}]', '[{"bv":100,"n":"temp","v":2.5}]', {}),
        ("m temp=1,load=7u,temp=5 1773480600000000000", "m temp=2.0,load=8u,temp=5 1773480600000000000", {}),
        ('{"temp": 1.5, "hum": 2.5}', '{"temp": 2.5, "hum": 2.5}', {"field": "temp"}),
    ],
)
def test_numbers_are_written_as_they_came(sent, mirrored, rule):
    rig = mirroring(pipeline=PLUS_ONE, **rule)
    rig.send_each("a", [sent.encode()] * 3)
    assert [payload.decode() for payload in rig.heard["smooth/a"]] == [mirrored] * 3


def test_a_reading_in_another_unit_stays_in_it():
    rig = mirroring(pipeline=[{"stage": "calibrate", "offset": 100}])
    rig.send_each("power", [b"950 W", b"1.5 kW"])
    assert rig.heard["smooth/power"] == [b"1050.0 W", b"1.6 kW"]


def test_a_time_batch_in_any_order_gets_each_value_in_its_own_row():
    rng, rig = np.random.default_rng(0), mirroring()
    t, y = START + np.arange(40.0), (20 + rng.normal(0, 1, 40)).round(0) + 0.5
    for start in range(0, 40, 8):
        rig.send("a", [{"ts": t[at], "temp": y[at]} for at in start + rng.permutation(8)], after=8)
    rows = sorted((row["ts"], row["temp"]) for batch in rig.outputs("a") for row in batch)
    assert [value for _, value in rows] == planish.smooth(t, y).tolist()


def test_fields_may_change_their_order():
    rig = mirroring(pipeline=PLUS_ONE)
    rig.send_each("a", [{"temp": 1.5, "hum": 50.5}, {"hum": 51.5, "temp": 2.5}] * 2)
    assert rig.outputs("a") == [{"temp": 2.5, "hum": 51.5}, {"hum": 52.5, "temp": 3.5}] * 2


def test_a_spike_written_as_a_whole_number_is_not_kept_by_rounding():
    rig = mirroring()
    rig.send_each("temp", [*(0.35 + np.random.default_rng(0).normal(0, 0.002, 60)).round(3).tolist(), 0])
    assert rig.outputs("temp")[-1] == pytest.approx(0.35, abs=0.01)


def test_cryptic_tags_are_smoothed_and_cryptic_counters_states_and_ids_are_kept():
    rng, rig = np.random.default_rng(0), mirroring()
    sent = [
        {"TT4711": round(80 + rng.normal() + 500 * (i == 150), 2), "AI07": int(2000 + rng.normal(0, 9))}
        | {"X1": i % 90, "X2": [1, 2, 900][i // 7 % 3], "X3": 4000 + i // 60 * 5000, "X4": 10**17 + i}
        for i in range(200)
    ]
    rig.send_each("plant/press", sent)
    mirrored = rig.outputs("plant/press")
    for tag in ("X1", "X2", "X3", "X4"):
        assert [one[tag] for one in mirrored] == [one[tag] for one in sent]
    assert np.std([one["TT4711"] for one in mirrored[30:]]) < 0.5
    assert np.std([one["AI07"] for one in mirrored[30:]]) < 4.5
    assert {type(one["AI07"]) for one in mirrored} == {int}


def test_an_on_off_reading_keeps_its_words():
    rig = mirroring(kind="binary")
    rig.send_each("door", [{"a": on, "b": "ON" if on else "OFF"} for on in [True] * 20 + [False]])
    assert rig.outputs("door")[-1] == {"a": True, "b": "ON"}


@pytest.mark.parametrize(
    "payload",
    [b"", b"RUN", b'{"state": "idle"}', b'{"temp": ', b"\xff\x00\x01", b"offline", b"1" * 300_000],
    ids=range(7),
)
def test_a_message_with_no_measurement_passes_through(payload):
    rig = mirroring()
    rig.send("plant/status", {"temp": 1.5})
    rig.send_each("plant/status", [payload] * 2)
    assert rig.heard["smooth/plant/status"][1:] == [payload] * 2


def test_sparkplug_keeps_its_types_aliases_and_unknown_fields():
    rig, seq = mirroring("spBv1.0/#", pipeline=[{"stage": "calibrate", "offset": 1.25}]), b"\x18\x07"

    def birth(temperature, pressure, level, flow):
        motor = {"metrics": [{"name": b"Flow", "datatype": 10, "double_value": flow}]}
        return [
            {"name": b"bdSeq", "datatype": 8, "long_value": 3},
            {"name": b"Temperature", "alias": 1, "datatype": 2, "int_value": temperature},
            {"name": b"Pressure", "alias": 2, "datatype": 9, "float_value": pressure},
            {"name": b"Level", "alias": 3, "datatype": 5, "int_value": level},
            {"name": b"Running", "alias": 4, "datatype": 11, "boolean_value": True},
            {"name": b"Motor", "datatype": 19, "template_value": motor},
        ]

    for verb, sent, mirrored in [
        ("NBIRTH", birth(2**32 - 20, 4.5, 255, 1.0), birth(2**32 - 19, 5.75, 255, 2.25)),
        ("NDATA", [{"alias": 1, "int_value": 2**16 - 9}], [{"alias": 1, "int_value": 2**16 - 8}]),
        ("NDEATH", birth(0, 0, 0, 0)[:1], birth(0, 0, 0, 0)[:1]),
    ]:
        rig.send(f"spBv1.0/g/{verb}/n", Payload(metrics=sent).SerializeToString() + seq, after=1)
        assert rig.heard[f"smooth/spBv1.0/g/{verb}/n"] == [Payload(metrics=mirrored).SerializeToString() + seq]


def test_a_repeat_and_a_sentinel_get_the_last_value_until_the_sensor_is_dead():
    rig = mirroring(pipeline=[{"stage": "range", "sentinels": [-127]}, *PLUS_ONE])
    rig.send_each("a", [{"ts": START + 0.5, "temp": value} for value in [20.5, 20.5, *[-127] * 5]])
    assert rig.outputs("a", "temp") == [21.5] * 6 + [-127]


def test_the_brokers_old_copy_is_not_mirrored_again():
    rig = mirroring()
    rig.send_each("temp", [20.5, 20.6])
    rig.send("temp", 20.6, after=1, retained=True)
    assert len(rig.outputs("temp")) == 2


def test_a_device_that_reports_on_change_is_followed_with_no_correction():
    rig, sent = mirroring(), [0.5, 2000.5] * 10
    for value, after in zip(sent, np.random.default_rng(0).uniform(300, 3000, 20).tolist(), strict=True):
        rig.send("heater/power", value, after=after)
    rig.wait(3600)
    assert rig.outputs("heater/power") == pytest.approx(sent, abs=20)


@pytest.mark.parametrize(
    ("death", "verb", "after", "value"), [(1, "NBIRTH", 1, 80), (0, "NDATA", 1, 0), (0, "NDATA", 7.3, 80)]
)
def test_a_sparkplug_change_that_may_be_the_last_shows_at_once(death, verb, after, value):
    rig = mirroring("spBv1.0/#")

    def message(value):
        return Payload(metrics=[{"name": b"Pressure", "double_value": value}]).SerializeToString()

    rig.send_each("spBv1.0/g/NDATA/n", map(message, [*(20 + np.random.default_rng(0).normal(0, 0.1, 40)), 999, 20]))
    assert Payload.FromString(rig.heard["smooth/spBv1.0/g/NDATA/n"][-2]).metrics[0].double_value < 21
    rig.send_each("spBv1.0/g/NDEATH/n", [b""] * death)
    rig.send(f"spBv1.0/g/{verb}/n", message(value), after=after)
    assert rig.heard[f"smooth/spBv1.0/g/{verb}/n"][-1] == message(value)


class Host:
    """Follows a Sparkplug node's mirror as a host application does."""

    def __init__(self):
        self.values, self.seq, self.messages = {}, None, 0

    def hear(self, publications):
        for group in publications:
            for topic, payload in zip(group.topics, group.payloads, strict=True):
                if topic.startswith("smooth/"):
                    self.read(topic.split("/")[3], Payload.FromString(payload))

    def read(self, verb, message):
        assert message.seq == (0 if verb == "NBIRTH" else (self.seq + 1) % 256)
        self.seq, self.messages = message.seq, self.messages + 1
        for metric in message.metrics:
            assert bool(metric.name) == verb.endswith("BIRTH")
            for member in metric.template_value.metrics:
                self.values[member.name.decode()] = member.double_value
            if metric.HasField("double_value"):
                self.values[metric.alias] = metric.double_value


class Node:
    """Has a pressure and a motor's two flows, and a device with a pressure. It reports only what it is given."""

    def __init__(self, restart):
        self.given = {"rules": [{"topic": "spBv1.0/#", "output": MIRROR}]}
        self.rig, self.host, self.restart, self.seq, self.sent = Rig(**self.given), Host(), restart, 0, 0

    def report(self, verb, values):
        self.seq, self.sent = 0 if verb == "NBIRTH" else (self.seq + 1) % 256, self.sent + 1
        members = [{"name": name.encode(), "double_value": values[name]} for name in values if type(name) is str]
        metrics = [{"alias": alias, "double_value": values[alias]} for alias in values if type(alias) is int]
        metrics += [{"alias": 9, "template_value": {"metrics": members}}] * bool(members)
        if verb.endswith("BIRTH"):
            metrics = [one | {"name": b"Motor" if one["alias"] == 9 else b"Pressure"} for one in metrics]
        topic = f"spBv1.0/g/{verb}/n" + "/pump" * verb.startswith("D")
        payload = Payload(metrics=metrics, seq=self.seq).SerializeToString()
        self.wait(0.05)
        self.call(lambda engine: engine.process(Batch([topic], [payload], [self.rig.now], [0], [False])))

    def wait(self, seconds):
        self.rig.now += seconds
        self.call(lambda engine: engine.tick(self.rig.now))

    def call(self, method):
        blobs = self.rig.save() if self.restart == "replay" else []
        self.host.hear(method(self.rig.engine))
        if self.restart:
            facts = msgspec.msgpack.decode(msgspec.msgpack.encode(self.rig.engine.facts()), type=Facts)
            self.rig = self.rig.restarted(blobs or self.rig.save(), **self.given)
            self.rig.engine.replay([facts] if blobs and not facts.is_empty else [])


def running_node(restart=None, count=40):
    node = Node(restart)
    for at, value in enumerate(noisy(count)):
        node.report("NDATA" if at else "NBIRTH", {1: value, "Flow": value, "Return flow": value})
        node.report("DDATA" if at else "DBIRTH", {2: value})
    return node


@pytest.mark.parametrize("restart", [None, "snapshot", "replay"])
def test_sparkplug_metrics_that_end_on_a_step_are_corrected_in_an_unbroken_sequence(restart):
    node = running_node(restart, count=12 if restart else 120)
    node.report("NDATA", {1: 80.5, "Flow": 20.0, "Return flow": 70.5})
    node.report("DDATA", {2: 60.5})
    assert max(node.host.values.values()) < 21
    for value in noisy(40):
        node.report("NDATA", {"Flow": value})
    assert node.host.values == {1: 80.5, 2: 60.5, "Flow": pytest.approx(20, abs=0.3), "Return flow": 70.5}
    assert node.host.messages == node.sent + 3
    node.report("NBIRTH", {1: 80.5})
    node.report("NDATA", {1: 80.5})


@pytest.mark.parametrize(("verb", "values"), [("NDATA", {1: 20.0}), ("NBIRTH", {1: 20.0}), ("NBIRTH", {3: 20.0})])
def test_a_sparkplug_correction_gives_way_to_a_later_reading_or_birth(verb, values):
    node = running_node()
    node.report("NDATA", {1: 80.5})
    node.report(verb, values)
    node.wait(60)
    assert (node.host.messages, node.host.values[1]) == (node.sent, pytest.approx(20, abs=0.3))


def test_a_gap_in_a_nodes_sequence_still_shows_after_a_correction():
    node = running_node()
    node.report("NDATA", {1: 80.5})
    node.wait(60)
    node.seq, node.host.seq = node.seq + 1, node.host.seq + 1
    node.report("NDATA", {1: 80.5})
    assert node.host.seq == node.seq + 1


def test_a_slow_sensors_spike_on_schedule_is_still_removed():
    rig = mirroring()
    rig.send_each("temp", [*(20 + np.random.default_rng(0).normal(0, 0.1, 40)).tolist(), 85.0], every=300)
    assert rig.outputs("temp")[-1] < 21


def noisy(count, level=20):
    return (level + np.random.default_rng(0).normal(0, 0.1, count)).round(3).tolist()


def ending_on_a_step(rig, count=40, **fields):
    rig.send_each("a", [{"temp": one, "hum": 30 + one, **fields} for one in noisy(count)], every=0.1)
    rig.send("a", {"temp": 80.5, "hum": 50.1, **fields}, after=0.1, qos=1)


@pytest.mark.parametrize("count", [6, 40, 400])
@pytest.mark.parametrize(
    "rule", [{}, {"pipeline": "spline"}, {"pipeline": [{"stage": "calibrate", "scale": -2}, "auto"]}]
)
def test_a_stream_that_ends_on_a_step_is_corrected_once(count, rule):
    rig, expected = mirroring(**rule), -161 if len(rule.get("pipeline", ())) == 2 else 80.5
    ending_on_a_step(rig, count, batch_id="B-17")
    last = rig.outputs("a")[-1]
    rig.wait(2)
    assert rig.outputs("a")[-1] == last | {"temp": pytest.approx(expected, abs=0.5)}
    rig.wait(3600)
    assert len(rig.outputs("a")) == count + 1 + (abs(last["temp"] - expected) > 0.5)
    assert rig.flags["smooth/a"] == (1, False)


def test_a_wide_stream_of_mere_noise_has_one_output_for_each_input():
    rig, rows = mirroring(), (20 + np.random.default_rng(0).normal(0, 0.1, (60, 100))).tolist()
    rig.send_each("a", [{f"temp{tag}": value for tag, value in enumerate(row)} for row in rows])
    rig.wait(3600)
    assert len(rig.outputs("a")) == len(rows)


def test_a_mirror_that_never_settles_is_never_corrected():
    rig = mirroring(silence={"settle": "never"})
    ending_on_a_step(rig)
    rig.wait(3600)
    assert len(rig.outputs("a")) == 41


@pytest.mark.parametrize(
    ("later", "is_corrected"),
    [({"room": "hall", "hum": 50.2}, False), (b"STOP", False), ({"room": "yard", "temp": 5.5}, True)],
)
def test_a_correction_never_undoes_a_later_message_of_its_device(later, is_corrected):
    rig = mirroring(key="room")
    ending_on_a_step(rig, room="hall")
    rig.send("a", later, after=0.1)
    rig.wait(3600)
    assert [b"80.5" in payload for payload in rig.heard["smooth/a"][42:]] == [True] * is_corrected


@pytest.mark.parametrize("event", [{"action": "shake"}, {"last_event": 3}, {"cmd": {"stop": True}}])
def test_a_message_with_an_event_is_never_repeated(event):
    rig = mirroring()
    ending_on_a_step(rig, **event)
    rig.wait(3600)
    assert len(rig.outputs("a")) == 41


def test_a_correction_that_would_round_to_the_same_message_is_not_sent():
    rig = mirroring(pipeline="spline")
    rig.send_each("a", [{"level": 20 + max(i - 40, 0)} for i in range(42)])
    rig.wait(3600)
    assert rig.outputs("a", "level")[40:] == [20, 21]


def test_a_device_that_goes_offline_is_owed_no_correction():
    rig = mirroring()
    for value in [*noisy(40), 80.5]:
        rig.send("zigbee2mqtt/a", {"temp": value, "pin": 4821}, after=2)
    assert any(b"4821" in blob for blob in rig.save())
    rig.send("zigbee2mqtt/bridge/state", b"offline")
    assert not any(b"4821" in blob for blob in rig.save())
    rig.send("zigbee2mqtt/bridge/state", b"online", after=86400)
    rig.wait(3600)
    assert len(rig.outputs("zigbee2mqtt/a")) == 41


def test_one_fields_silence_does_not_let_out_anothers_spike():
    rig = mirroring()
    rig.send_each("a", [{"hum": one} for one in noisy(39)], every=2)
    rig.send_each("a", [{"temp": one} for one in [*noisy(20), 80.5]], every=0.01)
    rig.send("a", {"hum": 900.5}, after=0.5)
    rig.wait(1.9)
    assert b"900.5" not in b"".join(rig.heard["smooth/a"])


def test_a_message_journals_only_its_own_correction():
    rig = mirroring(key="room", kind="counter", pipeline=[{"stage": "rate"}])
    for turn in range(4):
        rig.send_each("a", [{"room": f"r{room}", "total": 0.5 + turn} for room in range(50)], every=0.02)
    assert len(rig.engine.facts().owed) == 1
    rig.wait(60)
    assert sorted(rig.outputs("a", "total")[200:]) == [0] * 50


def test_a_correction_brings_back_no_earlier_spike_of_a_time_batch():
    rig, values = mirroring(), [*noisy(60), 900.5, 20.0, 20.1, 80.5]
    for start in range(0, 64, 8):
        rig.send("a", [{"ts": START + at / 8, "temp": values[at]} for at in range(start, start + 8)], after=1)
    rig.wait(60)
    assert [row["temp"] for row in rig.outputs("a")[-1]] == pytest.approx([20] * 7 + [80.5], abs=0.5)


def test_a_mirrored_rate_ends_on_zero():
    rig = mirroring(kind="counter", pipeline=[{"stage": "rate"}])
    rig.send_each("a", [1000.5 + 2 * i for i in range(20)])
    rig.wait(60)
    assert rig.outputs("a")[-2:] == [2, 0]


@pytest.mark.parametrize("how", ["snapshot", "replay", "reload", "unpublished"])
def test_a_correction_is_still_owed_after_a_restart(how):
    given = {"rules": [{"output": MIRROR}]}
    rig = Rig(**given)
    rig.send_each("a", [{"temp": one} for one in noisy(40)])
    blobs, step = rig.save(), Batch(["a"], [b'{"temp": 80.5}'], [rig.now + 1], [1], [False], {0: b"packed"})
    rig.engine.process(step, publish=how != "unpublished")
    facts = msgspec.msgpack.decode(msgspec.msgpack.encode(rig.engine.facts()), type=Facts)
    if how == "reload":
        rig.engine.reconfigure(EngineSettings(**given))
    elif how != "unpublished":
        rig = rig.restarted(blobs if how == "replay" else rig.save(), **given)
        rig.engine.replay([facts] * (how == "replay"))
    (correction,) = rig.engine.tick(rig.now + 60)
    assert (correction.topics, correction.payloads, correction.properties) == (["smooth/a"], step.payloads, [b"packed"])
    assert not any(b"80.5" in blob for blob in rig.save())


def test_qos_and_properties_follow_each_message_and_the_order_is_kept():
    rig = mirroring()
    batch = Batch(["a", "b", "a"], [b"1.5", b"idle", b"1.5"], [START] * 3, [1, 0, 0], [False] * 3, {1: b"packed"})
    published = [one for one in rig.engine.process(batch) if one.topics[0].startswith("smooth/")]
    assert [(one.topics, one.qos, one.retain, one.properties) for one in published] == [
        (["smooth/a"], 1, False, []),
        (["smooth/b", "smooth/a"], 0, False, [b"packed", b""]),
    ]


@pytest.mark.parametrize(("output", "topic"), [({}, "smooth/a"), ({"topic": "clean/{topic}"}, "clean/a")])
def test_a_mirror_is_never_read_back(output, topic):
    rig = Rig(output=MIRROR | output)
    rig.send("a", {"temp": 1.5})
    rig.send(topic, rig.heard[topic][0])
    rig.send("planish/other/status", b"online")
    assert (list(outputs_of(rig)), len(rig.engine)) == ([topic], 1)


def test_other_rules_for_its_fields_join_a_mirror_unless_they_ask_for_outputs():
    rules = [
        {"topic": "a", "field": "temp", "pipeline": PLUS_ONE},
        {"topic": "a", "field": "hum", "pipeline": PLUS_ONE, "output": {"format": "bare"}},
        {"topic": "b"},
        {"topic": "#", "output": MIRROR},
    ]
    rig = Rig(rules=rules, output={"fields": ["slope"], "dead_band": 5})
    rig.send("a", {"temp": 1.5, "hum": 2.5})
    rig.send("b", {"temp": 1.5})
    assert list(outputs_of(rig)) == ["smooth/a/hum", "smooth/a", "smooth/b/temp"]
    assert (rig.outputs("a"), rig.outputs("a/hum")) == ([{"temp": 2.5, "hum": 2.5}], [3.5])


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"rules": [{"output": MIRROR, "pipeline": "3RH"}]}, r"rules\[0\].output: .* 3R has a delay"),
        ({"output": MIRROR, "pipeline": [{"stage": "spline", "lag": 2}]}, "spline has a delay"),
        ({"rules": [{"topic": "a", "field": "x", "pipeline": "H"}, {"output": MIRROR}]}, "H has a delay"),
        ({"rules": [{"output": MIRROR | {"every": "1s"}}]}, "every needs"),
        ({"rules": [{"topic": "a/+/+", "output": MIRROR | {"topic": "b/{2}-{3}"}}]}, "put a / between"),
        ({"output": MIRROR | {"dead_band": 1}}, "dead_band needs"),
        ({"rules": [{"output": MIRROR | {"topic": "clean/{topic}/{field}"}}]}, "all of a message's fields"),
    ],
)
def test_what_a_mirror_cannot_do_is_refused(given, why):
    with pytest.raises(ValueError, match=why):
        Rig(**given)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("hall/+", "clean/{2}"), ("yard/pump", "clean/pump")),
        (("hall/+/a", "clean/{2}/a"), ("yard/b/+", "clean/b/{3}")),
        (("hall/#", None), ("yard/pump", "{prefix}/hall/pump")),
        (("hall/+", "clean/pump-{2}"), ("yard/pump", "clean/pump-1")),
        (("hall/+", "clean/a-{2}"), ("yard/+", "clean/{2}-b")),
        (("hall/+", "clean/a-{2}"), ("yard/+", "clean/a-b-{2}")),
        (("hall/+", "clean/a-{2}/x"), ("yard/+", "clean/a-1/{2}")),
        (("hall/#", "clean/{topic}_ok"), ("yard/+", "clean/hall/a/{2}")),
        (("hall/+", "clean/{1}-{2}"), ("+/pump", "clean/{1}-{2}")),
        (("hall/pump", "clean/main"), ("hall/+", "clean/{2}")),
        (("hall/+", "clean/{2}"), ("+/hall", "clean/{1}")),
        (("hall/+/+", "clean/{1}/{2}/{3}"), ("+/+/+", "clean/{1}/{3}/{2}")),
    ],
)
def test_mirrors_that_could_meet_on_a_topic_are_refused(first, second):
    def rules(*pairs):
        return [{"topic": topic, "output": MIRROR | {"topic": template}} for topic, template in pairs]

    with pytest.raises(ValueError, match=r"rules\[1\].* rules\[0\].output could collide"):
        Rig(rules=rules(first, second))
    rig = Rig(rules=rules(first, (second[0], "other/{topic}")))
    rig.send(topic := second[0].replace("+", "a"), 1.5)
    assert list(outputs_of(rig)) == [f"other/{topic}"]


@pytest.mark.parametrize(
    "pairs",
    [
        [("hall/pump", "clean/pump"), ("hall/+", "clean/{2}")],
        [("+/+", "clean/{1}/{1}-{2}")],
        [("hall/+", "clean/{1}-{2}")],
        [("hall/+", "clean/a-{2}"), ("yard/+", "clean/b-{2}")],
        [("hall/+", "clean/{2}-a"), ("yard/+", "clean/{2}-b")],
        [("hall/#", "clean/{topic}"), ("+/pump", "clean/{topic}")],
        [("hall/+", "clean/{2}"), ("hall/pump", "clean/main")],
    ],
)
def test_mirrors_may_overlap_where_they_agree_or_only_one_applies(pairs):
    rig = Rig(rules=[{"topic": topic, "output": MIRROR | {"topic": template}} for topic, template in pairs])
    rig.send_each("hall/pump", [1.5])
    rig.send_each("hall/main", [1.5])
    assert [len(sent) for sent in outputs_of(rig).values()] == [1, 1]


def test_home_assistant_gets_a_state_topic_for_each_mirrored_series():
    rig = Rig(home_assistant={"discovery": True}, rules=[{"topic": "press", "name": "Press {field}", "output": MIRROR}])
    rig.send("press", {"temp": 1.5})
    rig.wait(3)
    (config,) = (json.loads(sent[-1]) for topic, sent in rig.heard.items() if topic.endswith("/config"))
    assert (config["name"], json.loads(rig.heard[config["state_topic"]][0])["value"]) == ("Press temp", 1.5)
    assert (rig.flags[config["state_topic"]], rig.flags["smooth/press"]) == ((0, True), (0, False))
