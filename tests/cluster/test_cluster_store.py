"""Snapshots and the journal in JetStream, and who may write them."""

import asyncio
import struct
from contextlib import suppress

import msgspec
import pytest

from planish.engine import Engine, EngineSettings
from planish.messages import Batch, Timer
from planish.notices import Fatal, Notices
from planish.payloads.formats.sparkplug_wire import Payload
from planish.settings import validated
from planish.status import Status
from tests.cluster.rig import Cluster
from tests.engine.rig import Rig
from tests.engine.test_archive import everything, feed

from planish.cluster import streams  # isort: skip
from planish.cluster.appender import Appender  # isort: skip
from planish.cluster.feed import Feed  # isort: skip
from planish.cluster.link import Superseded, connect  # isort: skip
from planish.cluster.store import JobStore  # isort: skip


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), "", change=lambda text: text + "max_payload: 65536") as cluster:
        yield validated({"broker": {"url": cluster.broker_url}, "cluster": {"url": cluster.servers[0].url}})


@pytest.fixture
async def link(settings):
    async with connect(settings.cluster, Notices(), 30) as link:
        yield link


def engine_with(series):
    engine, batch = Engine(EngineSettings(), Notices(), ""), Batch()
    for number in range(series):
        batch.add(f"in/{number}", b"%d.5" % number, 100.0)
    engine.process(batch)
    return engine


async def taken(link, partition, owner):
    store = JobStore(link, await streams.records(link), partition)
    await store.read()
    await store.take(owner)
    return store


async def save(store, engine, position):
    await store.commit(await store.upload(engine), position, b"")


async def restored(link, partition):
    store, engine = await taken(link, partition, "next"), engine_with(0)
    await store.restore(engine)
    return store.record.saved, len(engine)


async def test_a_large_snapshot_is_cut_up_and_replaces_only_its_predecessor(link):
    neighbour, store = await taken(link, 0, "a"), await taken(link, 1, "a")
    await save(neighbour, engine_with(3), 5)
    for position in (10, 20):
        await save(store, engine_with(2000), position)
    assert len(store.record.chunks) > 2
    stored = await link.js.stream_info("planish-states", subjects_filter="$planish.planish.states.1")
    assert list(stored.state.subjects.values()) == [len(store.record.chunks)]
    assert (await restored(link, 0), await restored(link, 1)) == ((5, 3), (20, 2000))


async def test_a_snapshot_takes_the_history_along(link):
    rig, engine = Rig(), engine_with(0)
    feed(rig, ["in/temp"], range(200))
    await save(await taken(link, 7, "a"), rig.engine, 200)
    await (await taken(link, 7, "next")).restore(engine)
    assert everything(engine, "smooth/in/temp")["raw"].tolist() == list(range(200))


async def test_a_former_owner_cannot_replace_the_snapshot(link):
    former, owner = await taken(link, 2, "former"), await taken(link, 2, "owner")
    await save(owner, engine_with(2), 10)
    with pytest.raises(Superseded):
        await save(former, engine_with(7), 20)
    assert await restored(link, 2) == (10, 2)


@pytest.mark.parametrize(("at", "message"), [(1, "newer planish"), (-100, "is corrupt")])
async def test_a_snapshot_that_is_newer_or_damaged_is_refused(link, at, message):
    store = await taken(link, 3, "a")
    snapshot = bytearray(await link.get("planish-states", *await store.upload(engine_with(1))))
    snapshot[at] ^= 64
    await store.write(chunks=((await link.js.publish("$planish.planish.states.3", bytes(snapshot))).seq,))
    with pytest.raises(Fatal, match=message):
        await store.restore(engine_with(0))


@pytest.fixture
async def appender(link, settings):
    tasks, layout = [], await streams.read_layout(link, settings)

    async def start(last=None):
        appender = Appender(link, layout, settings, Notices(), Status(), last)
        tasks.append(asyncio.create_task(appender.syncer.run(await Feed(link).find_end(), 0)))
        return appender

    yield start
    for task in tasks:
        task.cancel()
        with suppress(Superseded, asyncio.CancelledError):
            await task


async def test_a_receiver_leaves_its_receipts_to_the_next_and_can_then_write_no_more(link, appender):
    former = await appender()
    former.record(Batch(["in/a"], [b"1.5"], [100.0], [1], [False]), [77])
    await former.syncer.wait()
    reader = Feed(link)
    successor = await appender(await reader.last(await reader.find_end()))
    successor.receipts.connected(has_session=True)
    assert [awaited.packet_id for awaited in successor.receipts.awaited] == [77]
    successor.mark()
    await successor.syncer.wait()
    former.record(Timer("tick", 101.0))
    with pytest.raises(Superseded):
        await former.syncer.wait()


async def test_the_next_receiver_knows_which_sparkplug_aliases_to_hide(link, appender):
    async def journalled(receiver, verb, **metric):
        payload = Payload(metrics=[{"alias": 1, "double_value": 47.11, **metric}]).SerializeToString()
        receiver.record(Batch([f"spBv1.0/g/{verb}/n"], [payload], [100.0], [0], [False]))
        await receiver.syncer.wait()
        reader = Feed(link)
        return await reader.last(await reader.find_end())

    for name, is_kept in [(b"Level", True), (b"lat", False)]:
        born = await journalled(await appender(), "NBIRTH", name=name)
        stored = await journalled(await appender(born), "NDATA")
        assert (struct.pack("d", 47.11) in msgspec.msgpack.encode(stored.entry.events)) == is_kept


async def test_writes_whose_answers_get_lost_count_once(link, appender, monkeypatch):
    store, writer, before = await taken(link, 4, "a"), await appender(), await Feed(link).find_end()
    publish, answered = type(link.js).publish, []

    async def losing_every_other_answer(*arguments, **options):
        answered.append(not answered or not answered[-1])
        answer = await publish(*arguments, **options)
        if answered[-1]:
            raise TimeoutError
        return answer

    monkeypatch.setattr(type(link.js), "publish", losing_every_other_answer)
    writer.mark()
    await writer.syncer.wait()
    monkeypatch.setattr(store, "_revision", store._revision - 1)
    monkeypatch.setattr(type(link.js), "publish", publish)
    await store.write(delivered=9)
    assert (answered, await Feed(link).find_end(), (await store.read()).delivered) == ([True, False], before + 1, 9)
