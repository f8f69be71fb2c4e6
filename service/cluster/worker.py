"""`planish run --cluster nats://...`: holds a lease, and does a fair share of the jobs."""

import asyncio
import logging
import math
import random
import secrets
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from zlib import crc32

from ..engine import Engine
from ..engine.view import View
from ..notices import Fatal, Notices
from ..runtime.daemon import LONGEST_PAUSE
from ..runtime.process import warm_up
from ..runtime.reconnecting import Reconnector
from ..runtime.reloading import Reloader
from ..settings import Settings
from ..state.outbox import Outbox
from ..status import Status
from ..transport.client import connect as connect_to_broker
from ..transport.connection import Client, Connection
from ..transport.faults import BrokerError
from ..web.server import serve_http
from . import redaction, streams
from .context import Context
from .feed import Feed
from .lease import Lease, holders
from .link import FAULTS, Link, Superseded, connect, explained
from .partition import Partition
from .receiver import Receiver
from .shared_settings import pack, unpack, with_profiles_read
from .store import RECEIVER, JobStore

log = logging.getLogger("planish")

_ROUND = 0.5  # seconds
_FAREWELL = 4.0  # seconds for each step of leaving; a partition that misses it is replayed from an earlier snapshot
_UNHEARD = 5.0  # seconds without an entry, though a receiver writes several a second
_DIFFERING = 3.0  # seconds for which settings may differ unreported, as they do while every file is being changed


class _Job(NamedTuple):
    role: Partition | Receiver
    task: asyncio.Task[None]


async def serve(settings: Settings, reloader: Reloader) -> None:
    """Until cancelled, whereupon it saves its partitions and hands its jobs back."""
    reloader.listen()
    settings = with_profiles_read(settings)
    notices, status, engines = Notices(), Status(settings.broker.address), dict[int, Engine]()
    totals = Engine(settings, notices, "")  # has no series, and keeps the counts of the engines that have left
    warm_up(totals)
    redaction.warm_up()
    async with (
        serve_http(settings.http, View(totals, engines.values()), status, notices) as page,
        connect(settings.cluster, notices) as link,
    ):
        log.info("the live page is at %s", page)
        layout, records = await streams.read_layout(link, settings), await streams.records(link)
        context = Context(settings, link, layout, records, Feed(link), notices, status)
        worker = Worker(context, totals, engines)
        async with reloader.following(worker.reload, notices):
            await worker.run()


def fair_share(partitions: int, workers: list[str], worker: str) -> int:
    return len(range(workers.index(worker), partitions, len(workers)))


class Worker:
    """It has a lease and partitions only while it is connected to the broker, and it takes them only afterwards.

    Whoever takes a job from it then ends that connection. So a worker that was frozen cannot publish old values.
    """

    def __init__(self, context: Context, totals: Engine, engines: dict[int, Engine]) -> None:
        self._context, self._totals, self._engines = context, totals, engines
        self._link: Link = context.link
        self._name = secrets.token_hex(3)
        self._lease, self._reconnector = Lease(context.link, self._name), Reconnector(context.status)
        self._client = Client(self._client_id(self._name), notices=context.notices)
        self._jobs: dict[int, _Job] = {}
        self._delivered = Counter[int]()  # positions, for partitions that were here before
        self._balanced: tuple[list[str], set[int]] | None = None  # workers and our jobs, when last in balance
        self._own_settings = self._shown_settings = crc32(pack(context.settings))  # checksums
        self._report_at = time.monotonic() + _DIFFERING  # unless the cluster's settings are ours by then
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        context.status.client_id, context.status.lags = self._client.id, [None] * context.layout.partitions

    async def run(self) -> None:
        working = self._reconnector.run(self._connect_once, LONGEST_PAUSE)
        tasks = [asyncio.create_task(work) for work in (working, self._context.feed.follow())]
        try:
            await next(asyncio.as_completed([*tasks, self._failure]))
        except (*FAULTS, BrokerError) as fault:
            raise Fatal(f"{self._link.settings.address}: {explained(fault)}") from None
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self._hand_back(RECEIVER)
            with suppress(*FAULTS, BrokerError):
                await asyncio.wait_for(self._lease.give_up(), _FAREWELL / 4)

    async def reload(self, settings: Settings) -> None:
        """They count for the whole cluster, while this worker receives."""
        self._context.settings = settings = with_profiles_read(settings)
        self._own_settings, self._report_at = crc32(pack(settings)), time.monotonic() + _DIFFERING
        if (job := self._jobs.get(RECEIVER)) and isinstance(job.role, Receiver) and job.role.daemon:
            await job.role.daemon.reload(settings)

    async def _connect_once(self) -> None:
        self._client.outbox, self._balanced = Outbox(), None
        async with connect_to_broker(self._context.settings.broker, self._client) as connection:
            self._reconnector.connected()
            renewing, watching = asyncio.create_task(self._lease.keep()), asyncio.create_task(self._watch(connection))
            sharing = asyncio.create_task(self._keep_sharing(connection))
            try:
                await next(asyncio.as_completed([renewing, watching, sharing]))
            except asyncio.CancelledError:
                watching.cancel()
                sharing.cancel()
                self._context.status.broker_fault = "stopping"
                await self._hand_back(*self._engines)
                raise
            finally:
                for task in (renewing, watching, sharing):
                    task.cancel()
                await self._drop(*self._engines)

    async def _watch(self, connection: Connection) -> None:
        """Until the connection is lost."""
        due = 0.0
        while True:
            if time.monotonic() >= due:
                self._update_status()
                self._mind_settings()
                due = time.monotonic() + _ROUND
            await asyncio.sleep(_ROUND / 10)
            if connection.fault:
                raise connection.fault

    async def _keep_sharing(self, connection: Connection) -> None:
        while True:
            workers = await holders(self._link)
            if self._lease.is_settled and self._name in workers and self._balanced != (workers, set(self._jobs)):
                await self._share_out(workers, connection)
            await asyncio.sleep(_ROUND)

    async def _share_out(self, workers: list[str], connection: Connection) -> None:
        context, running = self._context, set(self._jobs)  # noted first, as a job may be handed back meanwhile
        stores = [JobStore(self._link, context.records, job) for job in range(RECEIVER, context.layout.partitions)]
        await asyncio.gather(*(store.read() for store in stores))
        stores = [store for store in stores if store.job not in running]
        ours = [store for store in stores if store.record.owner == self._name]
        free = [store for store in stores if store.record.owner not in workers]
        random.shuffle(free)  # so that workers seldom reach for the same one
        staying = [job.role for number, job in self._jobs.items() if number >= 0 and not job.role.leaving.is_set()]
        room = fair_share(context.layout.partitions, workers, self._name) - len(staying)
        for partition in staying[: max(0, -room)]:
            partition.leaving.set()
        wanted = ours + [store for store in free if store.job == RECEIVER]
        room -= sum(store.job != RECEIVER for store in ours)
        wanted += [store for store in free if store.job != RECEIVER][: max(0, room)]
        self._balanced = None if wanted or room else (workers, running)

        gone = {store.record.owner for store in wanted} - {"", self._name}
        taken = await asyncio.gather(*map(self._take, wanted))
        await asyncio.gather(*map(self._disconnect, gone))
        for store in filter(None, taken):
            self._start(store, connection)

    async def _take(self, store: JobStore) -> JobStore | None:
        with suppress(Superseded):
            await store.take(self._name)
            return store
        return None

    async def _disconnect(self, worker: str) -> None:
        """A broker ends a connection when another comes with its client id."""
        with suppress(BrokerError):
            async with connect_to_broker(self._context.settings.broker, Client(self._client_id(worker))):
                pass

    def _start(self, store: JobStore, connection: Connection) -> None:
        role: Partition | Receiver
        if store.job == RECEIVER:
            role = Receiver(self._context, store)
        else:
            role = Partition(self._context, store, connection, self._delivered[store.job])
            self._engines[store.job] = role.engine
        task = asyncio.create_task(role.run())
        task.add_done_callback(partial(self._end, store.job, connection))
        self._jobs[store.job] = _Job(role, task)
        log.info("%s taken", _named(store.job))

    def _end(self, number: int, connection: Connection, task: asyncio.Task[None]) -> None:
        role, self._balanced = self._jobs.pop(number).role, None
        fault = None if task.cancelled() else task.exception()
        while isinstance(fault, BaseExceptionGroup):
            fault = fault.exceptions[0]
        if number == RECEIVER and isinstance(fault, Fatal) and not self._failure.done():
            self._failure.set_exception(fault)
        elif fault and not isinstance(fault, Superseded) and fault is not connection.fault:
            self._context.notices.refuse("partition_restart", "", f"{_named(number)} starts again: {explained(fault)}")
        log.info("%s left", _named(number))
        if isinstance(role, Partition):
            self._delivered[number], self._context.status.lags[number] = role.delivered, None
            self._client.denied.clear()  # they could undo what the next owner publishes
            self._totals.tally += self._engines.pop(number).tally
            self._totals.stage_seconds += role.engine.stage_seconds

    async def _hand_back(self, *numbers: int) -> None:
        jobs = [self._jobs[number] for number in numbers if number in self._jobs]
        for job in jobs:
            job.role.leaving.set()
        try:
            if jobs:
                await asyncio.wait([job.task for job in jobs], timeout=_FAREWELL)
        finally:
            await self._drop(*numbers)

    async def _drop(self, *numbers: int) -> None:
        tasks = [self._jobs[number].task for number in numbers if number in self._jobs]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _update_status(self) -> None:
        """Every worker is ready only while the cluster receives."""
        status, feed, settings = self._context.status, self._context.feed, self._context.settings
        status.store_fault, status.lag, fault = "", 0.0, "waiting for a share of the partitions" * (not self._balanced)
        for number, (role, _) in self._jobs.items():
            if isinstance(role, Receiver):
                _take_over_counts(status, role.status)
            elif role.entry and feed.latest:
                status.lags[number] = max(0, feed.latest.counts[number] - role.entry.counts[number])
                status.lag = max(status.lag, feed.latest.now - role.entry.now)
            else:
                fault = f"{_named(number)} is being restored"
        is_late = status.lag >= settings.broker.lag_warning
        status.lag_fault = f"a partition is {status.lag:.0f} s behind the journal: add workers" * is_late
        if not feed.latest or time.monotonic() - feed.heard > _UNHEARD:
            fault = "nothing comes into the journal: no worker receives, or most of the NATS servers are down"
        if fault := (feed.latest and feed.latest.fault) or fault:
            status.broker_fault = fault
        elif status.broker_fault:
            self._reconnector.ready(f"through the cluster {settings.cluster.name}, as {self._client.id}")

    def _mind_settings(self) -> None:
        """The page shows the cluster's, and a notice says if a failover to this worker would change them."""
        if not (in_force := self._context.feed.latest and self._context.feed.latest.settings):
            return
        for role, _ in self._jobs.values():
            if in_force != self._shown_settings and isinstance(role, Partition) and crc32(role.settings) == in_force:
                self._totals.reconfigure(unpack(role.settings))
                self._shown_settings = in_force
        if in_force == self._own_settings:
            self._context.notices.withdraw("settings_differ")
            self._report_at = time.monotonic() + _DIFFERING
        elif time.monotonic() > self._report_at:
            why = "the cluster runs under the receiver's settings, and would change to this worker's if it took over"
            self._context.notices.refuse("settings_differ", "", f"{why}: give every worker the same")
            self._report_at = math.inf

    def _client_id(self, worker: str) -> str:
        return f"{self._context.layout.client_id}-{worker}"


def _take_over_counts(status: Status, receivers: Status) -> None:
    status.store_fault, status.broker_dropped = receivers.store_fault, receivers.broker_dropped
    status.messages_in += receivers.messages_in
    status.redeliveries += receivers.redeliveries
    receivers.messages_in = receivers.redeliveries = 0


def _named(job: int) -> str:
    return "receiving" if job == RECEIVER else f"partition {job}"
