"""Runs one partition. Any fault ends it, and whoever takes it next replays the journal from its snapshot."""

import asyncio
import time
from collections import deque
from contextlib import suppress

from ..messages import Batch, Publications
from ..transport.connection import Connection
from .context import Context
from .entries import Entry
from .feed import Stored
from .follower import Follower
from .store import JobStore

_NOTE_EVERY = 1.0  # seconds between notes of what was delivered, which a successor then does not repeat
_LEAST_REPLAY = 50_000  # messages; fewer are not worth a snapshot, however small
_BYTES_PER_MESSAGE = 200  # of a snapshot, which cost about as much as replaying it


class Partition:
    def __init__(self, context: Context, store: JobStore, connection: Connection, delivered: int) -> None:
        """`delivered` may be later than the record says."""
        self.leaving = asyncio.Event()
        self._follower = Follower(store.job, context.layout, context.notices)
        self.engine = self._follower.engine
        self.entry: Entry | None = None  # the latest that it has passed
        self._context, self._store, self._connection = context, store, connection
        self._delivered = self._replayed = max(delivered, store.record.delivered)
        self._owed: deque[tuple[int, int]] = deque()  # positions that had outputs, with the outbox's count after each
        self._between_entries, self._uploading = asyncio.Lock(), asyncio.Lock()
        self._unsaved_messages = self._unsaved_bytes = 0
        self._saved_at = time.monotonic()

    @property
    def delivered(self) -> int:
        """The broker has all outputs up to this position, and none was made between it and the next that is owed."""
        while self._owed and self._owed[0][1] <= self._connection.outbox.delivered:
            self._delivered = self._owed.popleft()[0]
        return self._delivered

    @property
    def settings(self) -> bytes:
        """Those in force, packed."""
        return self._follower.settings

    async def run(self) -> None:
        """Until it has been handed back, after `leaving` is set."""
        await self._context.compiler.prepare(self._store.record.settings)
        async with self._context.transfer:
            await self._follower.restore(self._store)
        async with asyncio.TaskGroup() as group:
            following = group.create_task(self._follow())
            await self._store_progress()
            async with self._context.transfer:
                async with self._between_entries:  # so that the next owner replays nothing
                    following.cancel()
                await self._save()
        await self._store.write(owner="")

    async def _follow(self) -> None:
        is_replaying = True
        async for entries in self._context.feed.read(self._follower.position):
            # First, so that settings which cannot be read do not end a pass midway, whose outputs would come again.
            for settings in (event for stored in entries for event in stored.entry.events if isinstance(event, bytes)):
                await self._context.compiler.prepare(settings)
            replayed = [stored for stored in entries if stored.position <= self._replayed]
            if replayed:
                await self._pass(replayed, publish=False)
            if new := entries[len(replayed) :]:
                if is_replaying:
                    is_replaying = False
                    self._follower.announce_anew()
                await self._pass(new, publish=True)

    async def _pass(self, entries: list[Stored], publish: bool) -> None:
        context, follower, connection = self._context, self._follower, self._connection
        async with self._between_entries:
            added = 0
            for event in follower.calls(entries):
                if isinstance(event, bytes):
                    async with self._uploading:  # the next cannot start before this pass ends
                        pass
                async with context.turn:
                    while connection.congested or connection.fault:
                        await connection.wait()
                    outputs = follower.handle(event, publish)
                    if publish and outputs:
                        added = self._publish(outputs)
                    await asyncio.sleep(0)
                if isinstance(event, Batch):
                    self._count(event, publish)
            follower.position, self.entry = entries[-1].position, entries[-1].entry
            self._unsaved_bytes += sum(stored.stream_bytes for stored in entries)
            if added:
                self._owed.append((follower.position, added))

    def _publish(self, outputs: list[Publications]) -> int:
        self._context.status.count_outputs(outputs)
        self._connection.outbox.add(outputs)
        self._connection.send()
        return self._connection.outbox.added

    def _count(self, batch: Batch, is_new: bool) -> None:
        self._unsaved_messages += len(batch)
        if is_new:
            self._context.status.note_answered(batch)
        else:
            self._context.status.redeliveries += len(batch)

    async def _store_progress(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_NOTE_EVERY):
                    await self.leaving.wait()
                return
            if self.delivered > self._store.record.delivered:
                await self._store.write(delivered=self.delivered)
            if self._snapshot_is_due():
                async with self._context.transfer:
                    await self._save()

    def _snapshot_is_due(self) -> bool:
        cluster = self._context.settings.cluster
        return self._follower.position > self._store.record.saved and (
            time.monotonic() - self._saved_at > cluster.snapshot_interval
            or self._unsaved_messages > max(_LEAST_REPLAY, self._store.snapshot_bytes / _BYTES_PER_MESSAGE)
            or self._unsaved_bytes > cluster.stream_bytes / 4  # the journal is trimmed only up to the snapshots
        )

    async def _save(self) -> None:
        follower, outbox = self._follower, self._connection.outbox
        async with self._between_entries:
            self._unsaved_messages, self._unsaved_bytes, self._saved_at = 0, 0, time.monotonic()
        # Nothing is awaited between the lock and the snapshot's start, so the position and the state agree.
        position, settings, added = follower.position, follower.settings, outbox.added
        async with self._uploading:
            chunks = await self._store.upload(self.engine)
        while outbox.delivered < added:
            await self._connection.wait(0.05)
        await self._store.commit(chunks, position, settings)
        self._context.status.snapshots.observe(time.monotonic() - self._saved_at)
