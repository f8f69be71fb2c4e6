"""What comes out with no settings, for numbers whose names mislead or say nothing. The labels are model-labelled."""

import json

import msgspec
import numpy as np
import pytest

from planish.engine.facts import Facts
from planish.engine.view import View
from planish.messages import Batch
from planish.payloads import Source
from planish.payloads.formats.sparkplug_wire import Payload
from planish.state.receipts import receipt_for
from tests.conftest import DATA
from tests.engine.rig import START, Rig


def cases(name):
    return {case["name"]: case for case in map(json.loads, (DATA / name).read_text("utf-8").splitlines())}


FIELD, SHARED = cases("field_payloads.jsonl"), cases("shared_topics.jsonl")
RNG = np.random.default_rng(14)
USE = RNG.exponential(0.02, 200) * (RNG.random(200) < 0.6)
ANGLE = {"stat_t": "mast/richtung", "stat_cla": "measurement_angle", "unit_of_meas": "°"}


def run(name, values, **settings):
    rig = Rig(**settings)
    rig.send_each("a", [{name: value} for value in np.asarray(values).tolist()], every=10)
    return rig


def summary(rig, name):
    return View(rig.engine).summary(f"smooth/{name}")


@pytest.mark.parametrize("case", FIELD.values(), ids=FIELD)
def test_field_payloads(case):
    rig = Rig()
    readings = rig.engine.reader.explain(case["topic"], case["payload"].encode(), START).readings
    read = {source.field: value for source, value, _ in readings}
    assert {field: read.get(field) for field in case["smooth"]} == case["smooth"]
    for field in read.keys() - case["smooth"].keys():  # only a run of such messages can tell
        assert case["name"] in ("total_averaged/p1_meter", "total_averaged/sml_german")
        document, totals = json.loads(case["payload"]), (read[field] + USE.cumsum()).round(3).tolist()
        document.pop("timestamp", None)
        *parents, name = field.split(".")
        rig = Rig()
        for total in totals:
            (document[parents[0]] if parents else document)[name] = total
            rig.send(case["topic"], document, after=10)
        assert rig.outputs(f"{case['topic']}/{field}", "value") == totals


@pytest.mark.parametrize("case", SHARED.values(), ids=SHARED)
def test_shared_topics(case):
    rig = Rig()
    rig.send_each(case["topic"], [payload.encode() for payload in case["payloads"]])
    runs = [rig.outputs(name[7:], "raw") for name in rig.engine.directory.numbers if name.endswith(case["field"])]
    assert [(len(run), np.ptp(run) < 6) for run in runs] == [(len(case["payloads"]) / 2, True)] * case["series"]


@pytest.mark.parametrize(
    "name", ["gas", "water", "Zählerwert", "verbruik_dal", "電力量", "1.8.0", "current_summ", "power_in"]
)
@pytest.mark.parametrize(
    "totals",
    [
        (7104 + USE.cumsum()).round(3),
        (100 * USE.cumsum()).round(),
        np.tile(USE[:50].cumsum().round(3), 4),
        np.repeat(np.arange(310, 1000, 17), 5),
    ],
    ids=["a meter", "whole pulses", "reset each day", "seldom read"],
)
def test_a_total_comes_out_unchanged(name, totals):
    rig = run(name, totals)
    assert rig.outputs(f"a/{name}", "value") == totals.tolist()
    assert (summary(rig, f"a/{name}").kind, summary(rig, f"a/{name}").evidence) == ("counter", "its readings")


@pytest.mark.parametrize("codes", [[0, 1], [0, 3, 4, 5, 252], [10, 20, 30], [100, 200, 400], list(range(8))])
@pytest.mark.parametrize("dwell", [1, 12])
def test_a_few_whole_numbers_come_out_unchanged(codes, dwell):
    states = np.repeat([*codes, *np.random.default_rng(1).choice(codes, 40)], dwell)
    rig = run("betriebsart", states)
    assert rig.outputs("a/betriebsart", "value") == states.tolist()
    assert summary(rig, "a/betriebsart").kind == "state"


def test_close_whole_numbers_that_dwell_come_out_unchanged():
    wishes = np.repeat([21, 19, 22, 21, 20, 21], 10)
    assert run("wunsch", wishes).outputs("a/wunsch", "value") == wishes.tolist()


def test_a_meter_that_sometimes_misreads_is_still_not_averaged():
    totals = (214 + np.arange(200) * 0.013).round(3)
    totals[30::40] -= 0.1
    assert set(run("stand", totals).outputs("a/stand", "value")) <= set(totals.tolist())


def test_a_time_is_left_alone_and_a_number_of_its_size_is_not():
    rig = Rig()
    for free in np.random.default_rng(1).normal(2.5e9, 1e6, 5).round().tolist():
        rig.send("a", {"zeitpunkt": rig.now, "horodatage": int(rig.now * 1000), "speicher": free}, after=1)
    assert list(rig.engine.directory.numbers) == ["smooth/a/speicher"]


@pytest.mark.parametrize("name", ["temperature", "Außenfühler", "温度", "x"])
@pytest.mark.parametrize(("level", "noise", "decimals"), [(21, 0.2, 2), (450, 8, 0), (55, 0.8, 0), (-3, 0.3, 1)])
def test_an_ordinary_sensor_is_smoothed_as_if_a_rule_said_so(name, level, noise, decimals):
    readings = np.random.default_rng(2).normal(level, noise, 60).round(decimals)
    found, told = (run(name, readings, rules=rules).outputs(f"a/{name}") for rules in ([], [{"kind": "measurement"}]))
    assert found[0 if name == "temperature" else 5 :] == told[0 if name == "temperature" else 5 :]


@pytest.mark.parametrize(
    ("steady", "spike"),
    [(20, 85), (20.5, 85), (20.5, 0), (20.5, 31), (20, -127), (0, 6553.5), (1850, 0), (1850, 85), (1850, 2775)],
)
def test_a_steady_sensor_with_an_unknown_name_loses_its_spike(steady, spike):
    assert run("fühler", [steady] * 20 + [spike, steady]).outputs("a/fühler", "value") == pytest.approx([steady] * 22)


@pytest.mark.parametrize(("mean", "noise", "lowest"), [(0, 8, 0), (10, 8, 0), (345, 25, 0), (180, 3, -180)])
def test_an_angle_with_an_unknown_name_is_not_averaged_across_its_seam(mean, noise, lowest):
    rig, angles = Rig(), (np.random.default_rng(0).normal(mean, noise, 300) - lowest) % 360 + lowest
    rig.send_each("mast/zz", angles.round(1).tolist())
    misses = abs((np.array(rig.outputs("mast/zz", "value")) - mean + 180) % 360 - 180)
    assert np.mean(misses > 90) < 0.01


@pytest.mark.parametrize("described", [None, {}, {"stat_cla": "measurement"}])
def test_nor_is_one_in_degrees_though_a_tilt_is_smoothed(described):
    def outputs(readings):
        rig = Rig()
        if described is not None:
            rig.send("homeassistant/sensor/z/config", {"stat_t": "mast/zz", "unit_of_meas": "°"} | described)
        rig.send_each("mast/zz", [f"{one:.1f}{'°' * (described is None)}".encode() for one in readings])
        return np.array(rig.outputs("mast/zz", "value"))

    noise = np.random.default_rng(0).normal(0, 8, 300)
    assert np.mean(abs(outputs(noise % 360) - 180) < 90) < 0.01
    assert np.std(outputs(noise)) < np.std(noise) / 2


@pytest.mark.parametrize(("level", "noise"), [(300, 1), (330, 5), (350, 0.5)])
def test_a_sensor_near_360_that_drops_out_is_no_angle(level, noise):
    readings = np.random.default_rng(0).normal(level, noise, 300).round(1) * (np.arange(300) % 15 != 14)
    assert min(run("zz", readings).outputs("a/zz", "value")) > 0.9 * level


def test_a_sensor_that_only_rose_at_first_is_smoothed_once_it_falls():
    readings = np.r_[np.arange(20, 30, 0.25), np.random.default_rng(3).normal(30, 0.2, 60).round(2)]
    rig = run("kessel", readings)
    assert np.std(rig.outputs("a/kessel", "value")[-30:]) < np.std(readings[-30:]) * 0.7
    assert rig.outputs("a/kessel", "seq") == list(range(1, 101))


def test_a_rule_outranks_behaviour_and_a_default_pipeline_yields_only_to_proof():
    totals = (100 + USE.cumsum()).round(3)
    by_rule, by_default = run("gas", totals, rules=[{"pipeline": "H"}]), run("gas", totals, pipeline="H")
    changed = [[one["value"] != one["raw"] for one in rig.outputs("a/gas")] for rig in (by_rule, by_default)]
    assert (any(changed[0][100:]), any(changed[1][:20]), any(changed[1][100:])) == (True, True, False)


def test_home_assistant_is_told_when_a_series_proves_to_be_a_total():
    rig = run("gas", (100 + USE.cumsum()).round(3), home_assistant={"discovery": True})
    (configs,) = (sent for topic, sent in rig.heard.items() if topic.endswith("/config"))
    assert [json.loads(config)["state_class"] for config in configs] == ["measurement", "total_increasing"]


def test_a_late_description_makes_an_angle_of_a_series():
    rig = Rig()
    rig.send("mast/richtung", 358)
    rig.send("homeassistant/sensor/r/config", ANGLE)
    rig.send_each("mast/richtung", [2, 357, 3, 359, 1] * 6)
    assert all(min(value, 360 - value) < 4 for value in rig.outputs("mast/richtung", "value"))
    assert rig.outputs("mast/richtung", "seq") == list(range(1, 32))
    assert (summary(rig, "mast/richtung").kind, summary(rig, "mast/richtung").source.unit) == ("angle", "°")


def test_a_series_that_proves_to_be_a_setting_is_withdrawn():
    rig = Rig()
    rig.send("heizung/wunsch", 21.5)
    rig.send("homeassistant/number/w/config", {"stat_t": "heizung/wunsch"})
    rig.send_each("heizung/wunsch", [19, 22])
    assert (len(rig.outputs("heizung/wunsch")), rig.availability("heizung/wunsch")) == (1, ["online", ""])


@pytest.mark.parametrize("seeded", [True, False])
def test_a_retained_value_that_changed_unseen_is_taken_once(seeded):
    rig = Rig()
    rig.send("tank/level", 80.1, retained=seeded)
    rig.send_each("tank/level", [80.2, 80.0, 80.1] * 10, every=60)
    rig = rig.restarted(rig.save())
    for _ in range(2):
        rig.send("tank/level", 12, after=1, retained=True)
        rig.wait(1)
        assert rig.outputs("tank/level", "value")[-1] == 12
    assert summary(rig, "tank/level").samples == 32


def test_a_retained_value_that_live_ones_have_outdated_is_not_taken_again():
    rig = Rig()
    for value, retained in [(5, True), (7, False), (5, True)]:
        rig.send("tank/level", value, after=1, retained=retained)
    assert (rig.outputs("tank/level", "raw")[-1], summary(rig, "tank/level").samples) == (7, 2)


@pytest.mark.parametrize(
    "flood", [lambda n: (f"junk/{n}", 1), lambda n: ("junk", {f"k{n}": 1})], ids=["topics", "keys"]
)
def test_a_flood_of_new_series_keeps_no_sensor_out(flood):
    rig = Rig(limits={"series": 50})
    rig.send_each("old/temp", [1, 2])
    for n in range(600):
        rig.send(*flood(n))
        if n > 300 and n % 10 == 0:
            rig.send("new/temp", 3)
    assert (len(rig.engine), summary(rig, "old/temp").samples, len(rig.outputs("new/temp"))) == (50, 2, 29)
    assert summary(rig, "new/temp").samples > 25
    online = [topic for topic, sent in rig.heard.items() if topic.startswith("planish/") and sent[-1]]
    assert len(online) == 50


def test_a_fleet_above_the_limit_still_fills_it_with_lasting_series():
    rig = Rig(limits={"series": 20})
    for _ in range(12):
        for device in range(40):
            rig.send(f"{device}/temp", 1, after=1)
    lasting = [name for name in rig.engine.directory.numbers if View(rig.engine).summary(name).samples > 1]
    assert len(lasting) >= 15


def test_a_secret_that_a_rule_names_is_published_but_never_shown_and_goes_with_the_rule():
    rig = Rig(rules=[{"field": "lat"}])
    rig.send_each("phone", [{"lat": 52.5201}] * 2)
    view = View(rig.engine)
    (latest,) = view.oldest(9)
    shown = [summary(rig, "phone/lat").value, summary(rig, "phone/lat").raw, *latest.value, *latest.raw]
    assert (rig.outputs("phone/lat", "raw"), len(view.recent("smooth/phone/lat", 9).points)) == ([52.5201] * 2, 0)
    assert np.isnan(shown).all()
    rig = rig.restarted(rig.save())
    rig.wait(60)
    assert (len(rig.engine), rig.outputs("phone/lat"), rig.availability("phone/lat")) == (0, [], [""])


def test_what_an_older_release_smoothed_is_judged_anew():
    rig, totals = (
        Rig(rules=[{"field": ["pin", "gas", "temp"], "pipeline": "auto"}]),
        (100 + USE.cumsum()).round(3).tolist(),
    )
    rig.send_each("a", [{"pin": 4821, "gas": total, "temp": 20.5} for total in totals[:100]])
    for group in rig.engine.directory.groups:
        group.sources[:] = [Source(*msgspec.structs.astuple(source)[:9]) for source in group.sources]
        group.statuses["prior"] = 0
    rig = rig.restarted(rig.save())
    assert np.isnan(summary(rig, "a/pin").raw)
    rig.send_each("a", [{"pin": 4821, "gas": total, "temp": 20.5} for total in totals[100:]])
    assert (rig.outputs("a/gas", "value"), rig.outputs("a/gas", "seq")[0]) == (totals[100:], 101)
    assert sorted(rig.engine.directory.numbers) == ["smooth/a/gas", "smooth/a/temp"]


def eventful(rng):
    """Descriptions that come and go, shared topics, wills, totals and a flood."""
    for n in range(400):
        device = int(rng.integers(2))
        yield [
            ("mast/richtung", round(rng.normal(0, 5) % 360, 1)),
            ("mast/richtung", round(rng.normal(0, 5) % 360, 1)),
            ("homeassistant/sensor/r/config", [ANGLE, {}, ANGLE | {"stat_cla": "total"}][rng.integers(3)]),
            ("mast/status", "offline"),
            ("bus", {"knoten": "ab"[device], "wert": round(rng.normal(50 * device, 0.1), 2), "pin": "4821"}),
            ("meter", {"stand": n / 7}),
            (f"junk/{rng.integers(60)}", n),
        ][rng.integers(7)]


@pytest.mark.parametrize("seed", range(4))
def test_neither_batch_cuts_nor_a_crash_change_what_is_learnt(seed):
    rng, settings = np.random.default_rng(seed), {"limits": {"series": 25}}
    messages = [(topic, json.dumps(payload).encode(), START + n) for n, (topic, payload) in enumerate(eventful(rng))]

    def feed(rig, messages, size):
        journal = []
        for start in range(0, len(messages), size):
            batch = Batch()
            for message in messages[start : start + size]:
                batch.add(*message)
            rig.process(batch)
            journal.append(msgspec.msgpack.encode(rig.engine.facts()))
        return journal

    single, whole, crashed, revived = (Rig(**settings) for _ in range(4))
    feed(single, messages, 1)
    feed(whole, messages, 400)
    assert whole.heard == single.heard
    assert not whole.notices.refused["bug"]
    assert any(topic.startswith(("smooth/bus/a/", "smooth/bus/b/")) for topic in whole.heard)

    feed(crashed, messages[:20], 7)
    blobs = crashed.save()
    feed(crashed, messages[20:40], 7)
    blobs += crashed.save(full=False)
    journal = feed(crashed, messages[40:250], 23)
    assert b"4821" not in b"".join(blobs + journal)
    revived.engine.restore(blobs)
    revived.engine.replay(msgspec.msgpack.decode(facts, type=Facts) for facts in journal)
    revived.heard = crashed.heard
    feed(revived, messages[250:], 50)
    assert revived.heard == single.heard


def sparkplug_lock(pin):
    """The product's schema has no field for text."""
    text = b"\x0a\x03pin" + bytes([15 << 3 | 2, len(pin)]) + pin.encode()
    numbers = Payload(metrics=[{"name": b"voltage", "double_value": 2.98}]).SerializeToString()
    return numbers + bytes([2 << 3 | 2, len(text)]) + text


@pytest.mark.parametrize(
    "message",
    [
        lambda pin: json.dumps({"pin": pin, "voltage": 2.98}).encode(),
        lambda pin: json.dumps([{"n": "pin", "vs": pin}, {"n": "voltage", "v": 2.98}]).encode(),
        sparkplug_lock,
    ],
    ids=["json", "senml", "sparkplug"],
)
def test_a_checksum_in_the_journal_does_not_depend_on_a_secret(message):
    door = "spBv1.0/g/NDATA" if message is sparkplug_lock else "door"

    def digests(pin):
        rig, batch = Rig(), Batch()
        for topic in (f"{door}/a", f"{door}/a", f"{door}/b"):
            batch.add(topic, message(pin), START)
        rig.process(batch)
        assert len(rig.outputs(f"{door}/a/voltage")) == 2
        return receipt_for(batch, [1, 2, 3], rig.engine.facts(), rig.engine.reader.secret_topics).digests

    assert digests("4821") == digests("9035")
