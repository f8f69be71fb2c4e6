"""Outputs depend on each series' own messages alone: not on batches, other series, snapshots or restarts."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planish.messages import Batch
from tests.engine.rig import START, Rig

PIPELINES = ["auto", "3RH", "angle,5,H"]
SEEDS = st.integers(0, 2**32)


def traffic(rng, count=600):
    messages, now = [], START
    for _ in range(count):
        now += float(rng.choice([0, 0.001, 0.3, 2]))
        value = float(np.round(rng.normal() + 40 * (rng.random() < 0.05), rng.integers(3)))
        series = rng.integers(6)
        payload = [value, {"ts": now + rng.normal(), "v": value}, {"x": value, "y": {"z": -value}}][series % 3]
        text = b"nan" if rng.random() < 0.05 else json.dumps(payload).encode()
        messages.append((f"s/{series}", text, now, int(rng.integers(2)), bool(rng.random() < 0.02)))
    return messages


def feed(rig, messages, cuts):
    for start, end in zip([0, *cuts], [*cuts, len(messages)], strict=True):
        rig.process(Batch(*map(list, zip(*messages[start:end], strict=True))))
    return rig.heard


@pytest.mark.parametrize("pipeline", PIPELINES)
@settings(max_examples=10)
@given(SEEDS)
def test_batches_and_interleaving_do_not_matter(pipeline, seed):
    rng = np.random.default_rng(seed)
    messages = traffic(rng)
    options = {"pipeline": pipeline, "topics": ["#"], "rules": [{"topic": "s/3", "pipeline": "3"}]}
    one_by_one = feed(Rig(**options), messages, range(1, len(messages)))
    assert sum(map(len, one_by_one.values())) > 600
    assert feed(Rig(**options), messages, []) == one_by_one
    assert feed(Rig(**options), messages, sorted(rng.integers(0, 600, 30))) == one_by_one
    regrouped = sorted(messages, key=lambda message: message[0], reverse=True)
    assert feed(Rig(**options), regrouped, sorted(rng.integers(0, 600, 30))) == one_by_one


def live(rig, messages):
    for topic, payload, arrival, qos, retained in messages:
        rig.send(topic, payload, arrival - rig.now, qos, retained)


@pytest.mark.parametrize("pipeline", PIPELINES)
@settings(max_examples=5)
@given(SEEDS)
def test_a_snapshot_holds_the_moment_at_which_it_began(pipeline, seed):
    messages = traffic(np.random.default_rng(seed))
    rig = Rig(pipeline=pipeline, silence={"settle": "never", "expire": "never"})
    live(rig, messages[:200])
    blobs = rig.save()
    live(rig, messages[200:203])
    assert 0 < rig.engine.changed < len(rig.engine)
    snapshot, began = rig.engine.snapshot(blobs.append, full=False), rig.now
    rig.heard.clear()
    live(rig, messages[203:])
    while not snapshot.step():
        pass
    other = rig.restarted(blobs, pipeline=pipeline, silence={"settle": "never", "expire": "never"})
    other.now = began
    live(other, messages[203:])
    assert other.heard == rig.heard


def test_timers_survive_a_restart():
    rig = Rig(pipeline="3")
    rig.send_each("a", [5] * 10 + [0])
    other = rig.restarted(rig.save(), pipeline="3")
    other.wait(10)
    assert other.outputs("a", "value") == [0]


def test_an_evicted_series_stays_gone():
    rig = Rig(limits={"series": 2})
    rig.send("a", 1)
    rig.send("b", 1)
    blobs = rig.save()
    rig.send_each("b", [1] * 25, every=3600)
    assert list(rig.restarted(blobs + rig.save(full=False)).engine.directory.numbers) == ["smooth/b"]


def test_a_failed_snapshot_disturbs_nothing_and_leaves_its_work_to_the_next():
    def full_disk(blob):
        raise OSError("no space")

    rig = Rig()
    rig.send("a", 1)
    rig.send("b", 1)
    snapshot = rig.engine.snapshot(full_disk, full=False)
    rig.send("a", 1)
    assert rig.outputs("a", "seq") == [1, 2]
    with pytest.raises(OSError, match="no space"):
        snapshot.step()
    snapshot.abandon()
    assert len(rig.restarted(rig.save(full=False)).engine) == 2


def test_a_changed_rule_warms_the_filters_of_its_series_and_touches_no_others():
    def rules(changed):
        return [{"topic": "kept", "pipeline": "3"}, {"topic": "changed", "pipeline": changed}]

    rig = Rig(rules=rules("3"))
    for value in (1, 2, 3):
        rig.send("kept", value, after=1)
        rig.send("changed", value)
    rig = rig.restarted(rig.save(), rules=rules("H")[::-1], history=10, output={"decimals": 3})
    for value in (100, 4):
        rig.send("kept", value, after=1)
        rig.send("changed", value)
    assert rig.outputs("kept", "value") == [3, 4]
    assert [(output["value"], output["seq"]) for output in rig.outputs("changed")] == [(2 / 4 + 100 / 2 + 4 / 4, 3)]


def test_a_series_whose_rule_changed_and_that_is_saved_again_still_moves_to_its_new_group():
    rig, rules = Rig(), [{"topic": "a/x", "kind": "counter"}]
    rig.send_each("a/x", [1, 1])
    rig = rig.restarted(rig.save(), rules=rules)
    rig = rig.restarted(rig.save(), rules=rules)
    feed(rig, [("a/status", b"offline", rig.now, 0, False), ("a/x", b"100", rig.now, 0, False)], [])
    rig = rig.restarted(rig.save(full=False), rules=rules)
    rig.send_each("a/x", [0, 101])
    assert [(output["value"], output["seq"]) for output in rig.outputs("a/x")] == [(100, 4), (101, 5)]


def test_a_new_prefix_keeps_filters_and_suffixes_and_states_availability_anew():
    rig = Rig()
    rig.send("room", {"temp": 1})
    rig.send("room/temp", 2)
    rig = rig.restarted(rig.save(), output={"prefix": "clean/x"})
    rig.send("room/temp", 2, after=1)
    assert json.loads(*rig.heard["clean/x/room/temp~2"])["seq"] == 2
    assert rig.heard["planish/availability/clean/x/room/temp~2"] == [b"online"]


def test_a_restart_keeps_a_zero_and_a_long_outage_leaves_no_stale_level():
    rig = Rig()
    rig.send_each("a", [0] * 20)
    rig = rig.restarted(rig.save())
    rig.send_each("a", [900, 0])
    rig.now += 30 * 86400
    rig.engine.resume(rig.now)
    rig.send_each("a", [50, 50])
    values = rig.outputs("a", "value")
    assert (values[:2], values[-1]) == ([0, 0], pytest.approx(50))


@settings(max_examples=10)
@given(SEEDS)
def test_a_chain_of_snapshots_survives_evictions_shared_topics_and_failures(seed):
    rng = np.random.default_rng(seed)
    options = {"topics": ["#"], "rules": [{"topic": "r1/#", "pipeline": "3"}], "limits": {"series": 6}}

    def carry_on(rigs):
        for _ in range(8):
            room, value, after = f"r{rng.integers(4)}", rng.normal(), int(rng.choice([0, 1, 40_000]))
            message = [(room, {"x": value}), (f"{room}/x", value), (f"{room}/status", b"offline")][rng.integers(3)]
            for rig in rigs:
                rig.send(*message, after)

    rig, blobs = Rig(**options), []
    for _ in range(10):
        carry_on([rig])
        written = []
        snapshot = rig.engine.snapshot(written.append, full=False)
        snapshot.step()
        carry_on([rig])
        if rng.random() < 0.3:
            snapshot.abandon()
            continue
        while not snapshot.step():
            pass
        blobs += written
    other = rig.restarted(blobs + rig.save(full=False), **options)
    other.engine.next_timer = rig.engine.next_timer  # as the journal's ticks would have it
    rig.heard.clear()
    for _ in range(5):
        carry_on([rig, other])
    assert other.heard == rig.heard


@pytest.mark.parametrize("pipeline", ["3RH", [{"stage": "spline", "lag": 3, "window": 8, "curve": True}]])
def test_held_samples_follow_a_series_that_is_restored_to_another_row(pipeline):
    rig = Rig(pipeline=pipeline, limits={"series": 2})
    rig.send("evicted", 1)
    rig.send_each("kept", range(30), every=3600)
    other = rig.restarted(rig.save(), pipeline=pipeline)
    rig.heard.clear()
    for one in (rig, other):
        one.send("new", 1)
        one.send_each("kept", range(10))
    assert other.heard == rig.heard
