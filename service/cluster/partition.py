"""Runs one partition. Any fault ends it, and whoever takes it next replays the stream from its snapshot."""

import asyncio
import time
from contextlib import nullcontext, suppress
from typing import NamedTuple

from nats.js.api import StreamState

from ..engine import Engine
from ..messages import Batch, Timer
from ..notices import Notices
from ..settings import Settings
from ..state.format1_engine import counting_as_then
from ..status import Status
from ..transport.faults import BrokerError
from .feed import Feed, open_feed
from .lease import Lease
from .ledger import Ledger
from .link import Link
from .outlet import Outlet

_GATHER = 0.003  # seconds, for each partition here, of waiting after a small batch: each batch has a fixed cost
_SMALL_BATCH = 256
_CLOCK_STEP = 0.25  # seconds between looks at the engine's timer
_LONGEST_SILENCE = 10.0  # seconds; ticks keep a quiet partition's position near the end of the stream
_BOOKKEEPING = 1.0  # seconds between notes of what was delivered, which a successor then does not repeat
_REPLAY, _REPLAY_PER_SERIES = 20_000, 10  # messages, past both of which a snapshot is cheaper than replaying


class Context(NamedTuple):
    """What a worker's partitions share."""

    settings: Settings
    lease: Lease
    status: Status
    notices: Notices
    turn: asyncio.Lock  # to make an engine call; one for each pass of the event loop, so that the lease is not starved
    transfer: asyncio.Lock  # of a snapshot; more at once would crowd out the samples


class Partition:
    def __init__(self, context: Context, link: Link, ledger: Ledger) -> None:
        self.engine = Engine(context.settings, context.notices, "")
        self.leaving = asyncio.Event()
        self._context, self._link, self._ledger = context, link, ledger
        self._position = self._inspected = ledger.record.saved
        self._between_calls = asyncio.Lock()
        self._unsaved = 0  # messages
        self._taken_at = self._saved_at = time.monotonic()
        self._follows_format1 = False
        self._near_the_edge = False  # the stream may soon drop what a replay from the snapshot would need

    async def run(self) -> None:
        """Until it has been handed back, after `leaving` is set."""
        link, ledger = self._link, self._ledger
        async with self._context.transfer:
            self._follows_format1 = await ledger.restore(self.engine) == 1
        async with (
            open_feed(link, ledger.partition, self._position) as feed,
            link.tap() as receipts,
            asyncio.TaskGroup() as group,
        ):
            outlet = Outlet(link, receipts, self._context.notices)
            tasks = group.create_task(self._relay(feed, outlet)), group.create_task(self._keep_time(feed))
            await self._keep_books()
            async with self._context.transfer:
                async with self._between_calls:  # first, so that a successor with other rules has nothing to replay
                    for task in tasks:
                        task.cancel()
                await self._save()
        await ledger.write(owner="", delivered=max(self._position, ledger.record.delivered))

    def inspect(self, stream: StreamState) -> None:
        """The server silently skips what it has dropped, so compare its oldest with where we were at the last look."""
        if (dropped := stream.first_seq - 1 - self._inspected) > 0:
            why = (
                f"the stream dropped {dropped} messages before partition {self._ledger.partition} had passed them, "
                "so its samples among them may be lost: add workers, or raise cluster.stream_bytes or stream_age"
            )
            self._context.notices.refuse("stream_dropped", "", why)
        self._inspected = max(self._position, stream.first_seq - 1)
        middle = (stream.first_seq + stream.last_seq) // 2
        self._near_the_edge = stream.first_seq > 1 and self._ledger.record.saved < middle < self._position

    async def _relay(self, feed: Feed, outlet: Outlet) -> None:
        status, delivered = self._context.status, self._ledger.record.delivered
        while True:
            status.lags[self._ledger.partition] = feed.unread
            before = self._unsaved
            for position, event in await feed.read(cut_after=delivered):
                async with self._between_calls:
                    await self._apply(event, outlet if position > delivered else None)
                    self._position = position
            running = len(status.lags) - status.lags.count(None)
            await asyncio.sleep(_GATHER * running if 0 < self._unsaved - before < _SMALL_BATCH else 0)

    async def _apply(self, event: Timer | Batch, outlet: Outlet | None) -> None:
        """With no outlet, it is a replay of what has been delivered."""
        context, status = self._context, self._context.status
        async with context.turn:
            with counting_as_then(self.engine, event) if self._follows_format1 and not outlet else nullcontext():
                outputs = self.engine.handle(event, publish=outlet is not None)
            await asyncio.sleep(0)
        if not context.lease.held_since(self._taken_at):  # a successor may already have published newer values
            raise BrokerError("the lease ran out")
        if outlet:
            await outlet.publish(outputs)
            status.count_outputs(outputs)
        if isinstance(event, Batch):
            self._unsaved += len(event)
            if outlet:
                status.messages_in += len(event)
                status.note_answered(event)
            else:
                status.redeliveries += len(event)

    async def _keep_time(self, feed: Feed) -> None:
        awaited = await feed.add_timer("resume")
        while True:
            latest = time.time() + _LONGEST_SILENCE
            while self._position < awaited or time.time() < min(self.engine.next_timer, latest):
                await asyncio.sleep(_CLOCK_STEP)
            awaited = await feed.add_timer("tick")
            await asyncio.sleep(_CLOCK_STEP)

    async def _keep_books(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_BOOKKEEPING):
                    await self.leaving.wait()
                return
            if self._position > self._ledger.record.delivered:
                await self._ledger.write(delivered=self._position)
            if self._position > self._ledger.record.saved and self._snapshot_is_due():
                async with self._context.transfer:
                    await self._save()

    def _snapshot_is_due(self) -> bool:
        if self._follows_format1:  # once all that the old release delivered has been replayed
            return self._position >= self._ledger.record.delivered
        old = time.monotonic() - self._saved_at > self._context.settings.cluster.snapshot_interval
        return old or self._near_the_edge or self._unsaved > max(_REPLAY, _REPLAY_PER_SERIES * len(self.engine))

    async def _save(self) -> None:
        async with self._between_calls:
            self._unsaved, self._saved_at, self._near_the_edge = 0, time.monotonic(), False
        await self._ledger.save(self.engine, self._position)  # which begins before the relay can run again
        self._follows_format1 = False
        self._context.status.snapshots.observe(time.monotonic() - self._saved_at)
