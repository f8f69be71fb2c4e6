"""`planish run --broker nats://...`: holds a lease, and runs a fair share of the partitions."""

import asyncio
import logging
import random
import re
import secrets
import time
from collections import deque
from contextlib import suppress
from functools import partial

from nats.js.errors import KeyWrongLastSequenceError
from nats.js.kv import KeyValue

from ..engine import Engine
from ..engine.view import View
from ..notices import Notices
from ..runtime.process import warm_up
from ..runtime.reconnecting import Reconnector
from ..settings import Settings
from ..status import Status
from ..web.server import serve_http
from . import routing, streams
from .lease import Lease
from .link import FAULTS, Link, connect, explained
from .partition import Context, Partition
from .store import PartitionStore
from .subjects import PARTITIONS

log = logging.getLogger("planish")

_ROUND = 0.5  # seconds
_SETTLE = 1.0  # seconds; after an outage every lease has run out, and the others need a moment to renew theirs
_FAREWELL = 5.0  # seconds for last snapshots; a partition that misses them is replayed from an earlier one


async def serve(settings: Settings) -> None:
    """Until cancelled, whereupon it saves its partitions and hands them back."""
    routing.check(settings)
    worker = Worker(settings)
    async with serve_http(settings.http, worker.view, worker.status, worker.notices) as page:
        log.info("the live page is at %s", page)
        await worker.reconnector.run(worker.connect_once, _ROUND)


def fair_share(partitions: int, workers: list[str], worker: str) -> int:
    return len(range(workers.index(worker), partitions, len(workers)))


class Worker:
    def __init__(self, settings: Settings) -> None:
        name = re.sub(r"[^a-zA-Z0-9_-]", "_", settings.broker.client_id or "planish")
        self._settings, self._lease = settings, Lease(f"{name}-{secrets.token_hex(4)}", settings.cluster.lease)
        self.notices = Notices()
        self.status = Status(settings.broker.address, self._lease.worker, lags=[None] * settings.cluster.partitions)
        self._context = Context(settings, self._lease, self.status, self.notices, asyncio.Lock(), asyncio.Lock())
        self._running: dict[int, tuple[Partition, asyncio.Task[None]]] = {}
        self._engines: dict[int, Engine] = {}
        self._totals = Engine(settings, self.notices, "")  # has no series, and keeps the counts of engines that left
        self.view = View(self._totals, self._engines.values())
        self._balanced: tuple[list[str], set[int]] | None = None  # workers and our partitions, when last in balance
        self._addresses, self.reconnector = deque([settings.broker.address]), Reconnector(self.status)
        warm_up(self._totals)

    async def connect_once(self) -> None:
        """To each of the cluster's servers in turn."""
        addresses = self._addresses
        self.status.broker = addresses[0]
        try:
            async with connect(self._settings.broker, addresses[0]) as link:
                self.reconnector.connected()
                try:
                    await self._work(link)
                finally:
                    addresses += {f"nats://{url.netloc}" for url in link.discovered_servers} - set(addresses)
        except FAULTS as fault:
            raise explained(fault) from None
        finally:
            addresses.rotate(-1)

    async def _work(self, link: Link) -> None:
        """Until the link is lost."""
        bucket, renewing = None, asyncio.create_task(self._lease.keep(link.js))
        try:
            while link.is_connected:
                try:
                    stream = await streams.inspect(link.js, self._settings.cluster)
                    bucket = bucket or await link.js.key_value(PARTITIONS)
                    await self._share_out(link, bucket)
                    for partition, _ in self._running.values():
                        partition.inspect(stream)
                except FAULTS as fault:
                    self.reconnector.report(explained(fault))
                await asyncio.sleep(_ROUND)
        except asyncio.CancelledError:
            self.status.broker_fault = "stopping"
            await self._hand_back()
            renewing.cancel()
            with suppress(*FAULTS):
                await self._lease.give_up(link.js)
            raise
        finally:
            renewing.cancel()
            await self._drop(*self._running)

    async def _share_out(self, link: Link, bucket: KeyValue) -> None:
        lease, count = self._lease, self._settings.cluster.partitions
        workers = await lease.holders(link.js)
        if not lease.held_since(time.monotonic() - _SETTLE):
            self.status.broker_fault = self.status.broker_fault or "waiting for a lease"
            return
        running = set(self._running)  # taken before the records are read, as a partition may leave meanwhile
        if self._balanced == (workers, running) and not self.status.broker_fault:
            return
        self._balanced = None
        stores = [PartitionStore(link, bucket, number) for number in range(count)]
        await asyncio.gather(*(store.read() for store in stores))
        ours = [store for store in stores if store.record.owner == lease.worker]
        await self._drop(*running - {store.partition for store in ours})
        await asyncio.gather(*(self._take(link, store) for store in ours if store.partition not in running))

        staying = [partition for partition, _ in self._running.values() if not partition.leaving.is_set()]
        share = fair_share(count, workers, lease.worker)
        for partition in staying[share:]:
            partition.leaving.set()
        free = [store for store in stores if store.record.owner not in workers]
        random.shuffle(free)  # so that workers seldom reach for the same one
        await asyncio.gather(*(self._take(link, store) for store in free[: max(0, share - len(staying))]))
        if len(ours) == len(running) == share:
            self._balanced = workers, running
        if self.status.broker_fault:
            self.reconnector.ready(f"at {self.status.broker} as {lease.worker}, one of {len(workers)}")

    async def _take(self, link: Link, store: PartitionStore) -> None:
        """The write fails if another worker came first, and makes the last owner's writes fail if not."""
        with suppress(KeyWrongLastSequenceError):
            await store.write(owner=self._lease.worker)
            partition = Partition(self._context, link, store)
            task = asyncio.create_task(partition.run())
            task.add_done_callback(partial(self._forget, store.partition))
            self._running[store.partition], self._engines[store.partition] = (partition, task), partition.engine
            log.info("partition %d taken", store.partition)

    def _forget(self, number: int, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (fault := task.exception()):
            why = f"partition {number} goes back to its snapshot: {explained(fault)}"
            self.notices.refuse("partition_restart", "", why)
        log.info("partition %d left", number)
        del self._running[number]
        engine, self.status.lags[number] = self._engines.pop(number), None
        self._totals.tally += engine.tally
        self._totals.stage_seconds += engine.stage_seconds

    async def _drop(self, *numbers: int) -> None:
        tasks = [self._running[number][1] for number in numbers if number in self._running]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _hand_back(self) -> None:
        for partition, _ in self._running.values():
            partition.leaving.set()
        if self._running:
            await asyncio.wait([task for _, task in self._running.values()], timeout=_FAREWELL)
        await self._drop(*self._running)
