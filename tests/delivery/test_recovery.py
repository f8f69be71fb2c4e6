"""The recorder and its parts, with no broker. A copy of the store's folder is what a crash would leave."""

import asyncio
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planish.engine import Engine, EngineSettings
from planish.messages import Batch, Publications
from planish.notices import Fatal, Notices
from planish.state.journal import Timer
from planish.state.outbox import Outbox
from planish.state.receipts import Receipts
from planish.state.recorder import Recorder
from planish.state.store import Store
from planish.status import Status

SETTINGS = EngineSettings(pipeline="3RH", silence={"settle": "5s", "expire": "20s"})


def recovered(store, replay_time=3600, notices=None):
    notices = notices or Notices()
    recorder = Recorder(Engine(SETTINGS, notices, "status"), store, replay_time, notices, Status())
    recorder.recover()
    return recorder


def deliver(outbox):
    sent = [message for _, group in outbox.take(60_000) for message in zip(group.topics, group.payloads, strict=True)]
    outbox.in_flight.clear()
    return sent


def one(topic, value, now=1.7e9, packet_id=1):
    return None, Batch([topic], [str(value).encode()], [now], [1], [False]), [packet_id]


def calls():
    """Bursts of samples, with silences long enough to settle and to expire."""
    for step in range(60):
        now = 1.7e9 + step + 30 * (step // 15)
        yield Timer("tick", now), Batch(), []
        yield one(f"level/{step % 3}", step * step % 11, now)


async def record(recorder, some_calls):
    for call in some_calls:
        await recorder.make_room()
        assert recorder.record(*call)
        await asyncio.sleep(0.001)


@pytest.mark.parametrize("replay_time", [1e-9, 3600])
@pytest.mark.parametrize("crash_at", [33, 61, 90])
async def test_a_crash_repeats_undelivered_outputs_timers_included(tmp_path, crash_at, replay_time):
    everything = list(calls())
    with Store(tmp_path / "unbroken", None) as store:
        recorder = recovered(store, replay_time)
        await record(recorder, everything[: crash_at - 10])
        deliver(recorder.outbox)
        await record(recorder, everything[crash_at - 10 : crash_at])
        await asyncio.sleep(0.2)  # a folder can be copied only while it is at rest
        shutil.copytree(store.folder, tmp_path / "crashed")
        await record(recorder, everything[crash_at:])
        expected = deliver(recorder.outbox)
        await recorder.finish()
    with Store(tmp_path / "crashed", None) as store:
        recorder = recovered(store)
        await record(recorder, everything[crash_at:])
        assert deliver(recorder.outbox) == expected
    assert any(payload == b"offline" for _, payload in expected) or crash_at > 60


async def test_the_store_stays_bounded(tmp_path):
    sizes, padded = [], Batch(["level"] * 50, [b"1" + b" " * 20_000] * 50, [1.7e9] * 50, [1] * 50, [False] * 50)
    with Store(tmp_path, None) as store:
        recorder = recovered(store, replay_time=0.01)
        for _ in range(250):
            store.journal.progress.confirmed = store.journal.progress.received
            await record(recorder, [(None, padded, list(range(1, 51)))])
            sizes.append(sum(path.stat().st_size for path in tmp_path.glob("*.db")))
        await recorder.finish()
    assert max(sizes) < 150e6 < 250 * 50 * 20_000


async def test_a_snapshot_that_fails_is_reported_and_loses_nothing(tmp_path):
    notices = Notices()
    with Store(tmp_path, None) as store:
        recorder = recovered(store, notices=notices)
        await record(recorder, [one(f"level/{i}", i) for i in range(200)])
        store.snapshots._database.execute("PRAGMA max_page_count = 2")
        await recorder.finish()
        assert "disk is full" in notices.recent()[0].why
        store.snapshots._database.execute("PRAGMA max_page_count = 1000")
        await recorder.finish()
    with Store(tmp_path, None) as store:
        assert store.snapshots.latest.position == 200
        assert len(recovered(store).engine) == 200


async def test_a_journal_whose_snapshot_is_missing_is_corrupt(tmp_path):
    with Store(tmp_path, None) as store:
        await record(recovered(store), calls())
    with closing(sqlite3.connect(tmp_path / "journal.db")) as database, database:
        database.execute("DELETE FROM journal WHERE position < 9")
    with Store(tmp_path, None) as store, pytest.raises(Fatal, match="is corrupt"):
        recovered(store)


@pytest.mark.parametrize("name", ["journal.db", "snapshots.db", "session.db"])
@pytest.mark.parametrize("kept", [None, 0, 1, 600])
async def test_a_file_that_is_missing_or_cut_short_is_reported_and_left_alone(tmp_path, name, kept):
    with Store(tmp_path, None) as store:
        await record(recorder := recovered(store), [one("level", 1)])
        await recorder.finish()
    path = tmp_path / name
    path.unlink() if kept is None else path.write_bytes(path.read_bytes()[:kept])
    found = {path: path.read_bytes() for path in tmp_path.glob("*.db")}
    with pytest.raises(Fatal, match="is corrupt"), Store(tmp_path, None) as store:
        recovered(store)
    assert {path: path.read_bytes() for path in tmp_path.glob("*.db")} == found


async def test_runs_that_are_all_short_and_cut_off_still_trim_the_journal(tmp_path):
    for run in range(3):
        with Store(tmp_path, None) as store:
            recorder = recovered(store, replay_time=1e-9)
            for value in range(20):
                store.journal.progress.confirmed = store.journal.progress.received
                await record(recorder, [one("level", value)])
            await asyncio.sleep(0.2)
            oldest = store.journal._writer.execute("SELECT min(position) FROM journal").fetchone()[0]
            assert oldest > 20 * (run - 1)


async def test_snapshots_of_one_busy_series_among_many_do_not_pile_up(tmp_path):
    with Store(tmp_path, None) as store:
        recorder = recovered(store)
        for call in [one(f"level/{i}", 1) for i in range(128)]:
            recorder.record(*call)
        for value in range(100):
            recorder.record(*one("level/0", value))
            await recorder.finish()
        assert store.snapshots._database.execute("SELECT sum(closing) FROM slices").fetchone()[0] <= 64


@pytest.mark.parametrize("jump", [3600, 400 * 86400, -3600])
@pytest.mark.parametrize("first", ["tick", "sample"])
async def test_a_jump_of_the_wall_clock_is_no_sensors_silence(tmp_path, monkeypatch, jump, first):
    with Store(tmp_path, None) as store:
        recorder, before = recovered(store), time.time()
        await record(recorder, [one("level/0", 1, before)])
        deliver(recorder.outbox)
        monkeypatch.setattr(time, "time", lambda real=time.time: real() + jump)
        late = [one("level/1", 1, before)]  # it was waiting its turn
        sample = [one("level/2", 1, before + jump)] * (first == "sample")
        await record(recorder, [*late, *sample, (Timer("tick", before + jump + 1), Batch(), [])])
        assert {payload for _, payload in deliver(recorder.outbox)} == {b"online"}
        await record(recorder, [(Timer("tick", before + jump + 21), Batch(), [])])
        assert [payload for _, payload in deliver(recorder.outbox)].count(b"offline") == 2 + len(sample)
        await recorder.finish()


def test_settings_come_back_from_the_store_as_they_were():
    stages = [{"stage": "range", "max": 9}, "angle,53RH", {"stage": "spline", "window": 30}]
    rule = {"topic": "a/#", "field": "t", "pipeline": stages, "output": {"decimals": 1}, "silence": {"settle": "1m"}}
    settings = EngineSettings(topics="b", rules=[rule, {"pipeline": "counter"}], pipeline="auto", profiles="folder")
    given = settings.model_dump(exclude_unset=True)
    assert EngineSettings.model_validate(given) == settings


def test_only_a_duplicate_that_follows_the_journal_is_a_repeat(tmp_path):
    with Store(tmp_path, None) as store:
        for packet_id in (65534, 65535, 1, 2):
            store.journal.append(*one("a", 5, packet_id=packet_id))
        store.journal.progress.confirmed = 1

        def repeats(*messages):
            receipts = Receipts(store.journal)
            return [receipts.is_repeat(packet_id, "a", payload, again) for packet_id, payload, again in messages]

        assert repeats((1, b"5", True), (2, b"5", True), (3, b"5", True)) == [True, True, False]
        assert repeats((65534, b"5", True)) == repeats((1, b"6", True)) == repeats((1, b"5", False)) == [False]


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 9)), max_size=8), st.randoms())
def test_the_outbox_delivers_everything_across_lost_connections(shapes, dice):
    outbox, numbers, arrived = Outbox(), iter(range(100)), set()
    for qos, size in shapes:
        outbox.add([Publications([str(next(numbers)) for _ in range(size)], [b""] * size, qos)])
    while outbox.delivered < outbox.added:
        arrived.update(int(topic) for _, group in outbox.take(4) if not group.qos for topic in group.topics)
        assert len(outbox.in_flight) <= 4
        if outbox.in_flight:
            arrived.add(int(outbox.topic(outbox.in_flight.pop(dice.choice(list(outbox.in_flight))))))
        assert arrived >= set(range(outbox.delivered))
        if dice.random() > 0.9:
            outbox.rewind()
    assert arrived == set(range(sum(size for _, size in shapes)))
