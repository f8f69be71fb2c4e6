"""Snapshots in JetStream, and who may replace them."""

import pytest

from planish.engine import Engine, EngineSettings
from planish.messages import Batch
from planish.notices import Notices
from planish.transport.settings import BrokerSettings
from tests.cluster.rig import Cluster, nats

from planish.cluster.ledger import Ledger  # isort: skip
from planish.cluster.link import connect  # isort: skip


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), 'topics = ["in/#"]') as cluster:
        yield cluster


@pytest.fixture
async def link(cluster):
    broker = BrokerSettings(url=cluster.servers[0].url)
    async with connect(broker, broker.address) as link:
        yield link


def engine_with(series):
    engine, batch = Engine(EngineSettings(), Notices(), ""), Batch()
    for number in range(series):
        batch.add(f"in/{number}", b"1.5", 100.0)
    engine.process(batch)
    return engine


async def taken(link, partition, owner):
    ledger = Ledger(link, await link.js.key_value("planish-partitions"), partition)
    await ledger.read()
    await ledger.write(owner=owner)
    return ledger


async def restored(link, partition):
    ledger, engine = await taken(link, partition, "next"), engine_with(0)
    await ledger.restore(engine)
    return ledger.record.saved, len(engine)


async def test_a_large_snapshot_is_cut_up_and_replaces_only_its_predecessor(link):
    neighbour, ledger = await taken(link, 0, "a"), await taken(link, 1, "a")
    await neighbour.save(engine_with(3), 5)
    for position in (10, 20):
        await ledger.save(engine_with(1000), position)
    assert len(ledger.record.chunks) > 2
    stored = await link.js.stream_info("planish-snapshots", subjects_filter="$PLANISH.snapshot.1")
    assert list(stored.state.subjects.values()) == [len(ledger.record.chunks)]
    assert (await restored(link, 0), await restored(link, 1)) == ((5, 3), (20, 1000))


async def test_a_former_owner_cannot_replace_the_snapshot(link):
    former, owner = await taken(link, 2, "former"), await taken(link, 2, "owner")
    await owner.save(engine_with(2), 10)
    with pytest.raises(nats.js.errors.KeyWrongLastSequenceError):
        await former.save(engine_with(7), 20)
    assert await restored(link, 2) == (10, 2)
