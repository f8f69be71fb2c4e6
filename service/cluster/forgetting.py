"""`planish forget`, for a cluster. The broker is cleared before the snapshots, so a failure can be tried again."""

import asyncio

from ..notices import Fatal, Notices
from ..runtime.forgetting import Forgetting
from ..settings import Settings
from ..status import Status
from ..transport.faults import BrokerError
from . import streams
from .appender import Appender
from .feed import Feed
from .follower import Follower
from .layout import Layout
from .lease import holders
from .link import FAULTS, Link, Superseded, connect, explained
from .setup import PATIENCE
from .store import JobStore

_OWNER = "forget"  # it has no lease, so a worker that starts meanwhile takes the partitions back


async def forget_series(settings: Settings, filters: list[str] | None, dry_run: bool) -> tuple[list[str], list[str]]:
    """No filters stand for all, and for the cluster itself. Returns the series' output topics, and some remarks."""
    try:
        async with connect(settings.cluster, Notices(), PATIENCE) as link:
            layout = await streams.read_layout(link, settings)
            if await holders(link):
                await asyncio.sleep(settings.cluster.lease + 1)  # a killed one's lease is there for so long
                if await holders(link):
                    raise Fatal(f"the cluster {settings.cluster.name} has workers: stop them first")
            job = Forgetting(settings, filters, Notices(), layout.client_id)
            await _forget(job, link, layout, settings, dry_run, filters is None)
    except (*FAULTS, BrokerError) as fault:
        raise Fatal(f"{settings.cluster.address}: {explained(fault)}") from None
    except Superseded:
        raise Fatal("a worker has started meanwhile: stop it, and try again") from None
    return sorted(job.outputs), job.remarks


async def _forget(job: Forgetting, link: Link, layout: Layout, settings: Settings, dry_run: bool, is_all: bool) -> None:
    """One partition is in memory at a time."""
    feed, records, affected = Feed(link), await streams.records(link), []
    await feed.find_end()

    async def as_delivered(store: JobStore) -> Follower:
        follower = Follower(store.job, layout, Notices())
        await follower.restore(store)
        for position in range(store.record.saved + 1, store.record.delivered + 1):
            if stored := await feed.at(position):
                for event in follower.calls([stored]):
                    follower.handle(event, publish=False)
        return follower

    for number in range(layout.partitions):
        await (store := JobStore(link, records, number)).read()
        before = len(job.outputs)
        job.choose_stored((await as_delivered(store)).engine)
        affected += [store] * (len(job.outputs) > before)
    await job.clear_broker(dry_run)
    if dry_run:
        return
    if is_all:
        await streams.delete(link)
        job.remarks.append(f"The cluster {settings.cluster.name} is deleted: `planish cluster` creates it anew.")
        return
    last = await feed.last(feed.end)
    appender = Appender(link, layout, settings, Notices(), Status(), last)
    for store in affected:
        await store.take(_OWNER)
        follower = await as_delivered(store)
        job.remove_from(engine := follower.engine)
        await store.commit(await store.upload(engine), store.record.delivered, follower.settings)
        await store.write(owner="")
        sources = map(engine.directory.source, engine.directory.numbers.values())
        appender.names.release(store.job, {*engine.directory.numbers, *map(engine.reader.inspector.quantity, sources)})
    if last and appender.names.packed() != last.entry.names:
        async with appender.writing(feed.end, 0):
            appender.mark()
