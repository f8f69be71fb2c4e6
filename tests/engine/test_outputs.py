from urllib.parse import unquote

import numpy as np
import pytest

import planish
from planish.messages import Batch
from tests.engine.rig import START, Rig


def test_a_bare_number_comes_out_in_the_documented_shape():
    rig = Rig()
    rig.send("attic/temp", b"21.5")
    assert rig.outputs("attic/temp") == [{"ts": START, "value": 21.5, "raw": 21.5, "seq": 1, "flag": "ok"}]
    assert rig.flags["smooth/attic/temp"] == (0, False)


def test_each_field_is_a_series_with_the_payloads_time():
    rig = Rig()
    rig.send("loft", {"ts": START - 5, "air": {"temp": 20, "humidity": 50}})
    assert rig.outputs("loft/air.temp", "value") == [20]
    assert rig.outputs("loft/air.humidity", "ts") == [START - 5]


@pytest.mark.parametrize("pipeline", ["auto", "3RH", "5,H"])
def test_the_engine_gives_the_librarys_numbers(pipeline):
    rng = np.random.default_rng(1)
    t, y = START + np.cumsum(rng.uniform(0.5, 1.5, 400)), rng.normal(size=400) + 30 * (rng.random(400) < 0.03)
    rig = Rig(pipeline=pipeline)
    rig.send_each("a", [{"ts": ts, "value": value} for ts, value in zip(t, y, strict=True)])
    values = rig.outputs("a/value", "value")
    assert len(values) > 380
    assert values == planish.smooth(t, y, pipeline)[: len(values)].tolist()
    assert rig.outputs("a/value", "ts") == t[: len(values)].tolist()


def test_outputs_keep_the_qos_and_order_of_their_inputs():
    qos = [0, 1, 1, 0]
    published = Rig().engine.process(Batch(["a"] * 4, [b"1"] * 4, [START] * 4, qos, [False] * 4))
    assert [group.qos for group in published if not group.retain for _ in group.topics] == qos


def test_output_settings():
    rig = Rig(output={"format": "bare", "decimals": 1, "qos": 1, "retain": True, "prefix": "clean/"})
    rig.send("a", b"-0.04")
    rig.send("b", b"21.46")
    assert (rig.heard["clean/a"], rig.heard["clean/b"], rig.flags["clean/b"]) == ([b"0.0"], [b"21.5"], (1, True))


def test_extra_fields():
    rig = Rig(pipeline="3,H", output={"fields": ["stages", "slope"]})
    rig.send_each("a", [0, 4, 100, 8, 12, 16])
    third = rig.outputs("a")[2]
    assert (third["stages"], third["slope"]) == ({"3": 8, "3,H": 8}, None)


def test_a_rule_overrides_only_what_it_sets():
    rules = [{"topic": "coarse/#", "output": {"decimals": 0}}]
    rig = Rig(topics=["#"], rules=rules, output={"decimals": 2, "format": "bare"})
    rig.send("coarse/a", b"1.256")
    rig.send("fine/a", b"1.256")
    assert (rig.heard["smooth/coarse/a"], rig.heard["smooth/fine/a"]) == ([b"1.0"], [b"1.26"])


def test_dead_band_withholds_small_moves_but_the_output_still_settles():
    rig = Rig(pipeline="counter", output={"dead_band": 1})
    rig.send_each("a", [0, 0.4, 0.8, 1.2, 1.6])
    rig.wait(60)
    assert rig.outputs("a", "value") == [0, 1.2, 1.6]
    assert rig.outputs("a", "seq") == [1, 2, 3]


def test_minimum_interval():
    rig = Rig(output={"min_interval": "10s"})
    rig.send_each("a", range(25))
    assert np.diff(rig.outputs("a", "ts")).tolist() == [10, 10]


@pytest.mark.parametrize("name", ["a/b", "a+b", "#", "a\x00b", "a\nb", "\uffff", "100%", "\U0001fffe"])
def test_a_field_name_cannot_break_its_topic(name):
    rig = Rig(rules=[{"include": "*"}])
    rig.send("t", {name: 1.5})
    (topic,) = (topic for topic in rig.heard if topic.startswith("smooth/"))
    level = topic.removeprefix("smooth/t/")
    assert level.isprintable()
    assert not set(level) & set("/+#")
    assert unquote(level) == name


def test_series_that_would_share_a_topic_never_mix():
    rig = Rig()
    for _ in range(3):
        rig.send("room/temp", b"20", after=1)
        rig.send("room", {"temp": 70})
    rig = rig.restarted(rig.save())
    rig.send("room", {"temp": 70}, after=1)
    rig.send("room/temp", b"20")
    assert (rig.outputs("room/temp", "value"), rig.outputs("room/temp~2", "value")) == ([20], [70])
    assert rig.outputs("room/temp~2", "seq") == [4]


def test_it_never_reads_what_it_publishes():
    rig = Rig(home_assistant={"discovery": True}, output={"format": "bare"})
    rig.send("a", b"1")
    rig.wait(1)
    for topic, payloads in list(rig.heard.items()):
        rig.send(topic, payloads[-1])
    assert len(rig.engine) == 1


def test_a_spike_within_range_is_shown_and_flagged():
    rig = Rig()
    rig.send_each("plug/power", [2.1, 2.0, 2.2] * 10 + [6553.5, 2.1])
    spike = rig.outputs("plug/power")[30]
    assert (spike["raw"], spike["flag"], round(spike["value"])) == (6553.5, "outlier", 2)


@pytest.mark.parametrize("pipeline", ["auto", "3RH,spline"])
def test_the_largest_numbers_give_finite_outputs_and_are_recovered_from(pipeline):
    rig = Rig(pipeline=pipeline, output={"decimals": 12})
    rig.send_each("a", [1, 1.79e308, 1.79e308, -1.79e308, -1.79e308, 5e-324] * 10 + [20] * 300)
    values = rig.outputs("a", "value")
    assert None not in values
    assert values[-1] == pytest.approx(20)


def test_only_a_few_series_may_want_one_topic():
    rig, levels = Rig(), list("abcdefghijk")
    rig.send("t", {".".join(levels[:cut]): {".".join(levels[cut:]): 1} for cut in range(1, 11)})
    assert (len(rig.engine), rig.notices.refused) == (9, {"topic_taken": 8, "output_topic": 1})
