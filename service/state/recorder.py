"""Runs the engine so that a crash changes nothing: the facts of each call are journalled before its outputs go out."""

import asyncio
import logging
import math
import sqlite3
import time
from collections import deque
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from ..engine import Engine, EngineSettings
from ..engine.facts import Facts
from ..messages import Batch, Publications, Timer
from ..notices import Fatal, Notices
from ..status import Status
from .clock import ClockWatch
from .database import cause, explaining
from .headroom import LEAST_HEADROOM, Headroom
from .journal import Entry, Receipt
from .outbox import Outbox
from .receipts import Receipts, receipt_for
from .snapshots import Closing
from .store import Store
from .syncer import Syncer

log = logging.getLogger("planish")

_SNAPSHOT_BYTES = 64 << 20  # of journal, however quickly it would replay
_MOST_SLICES_IN_MEMORY = 16
_MOST_PARTIAL_SNAPSHOTS = 64  # each has a header and undelivered outputs, however few series have changed


def pack(settings: EngineSettings) -> bytes:
    """The settings that a replay needs."""
    given = settings.model_dump(include=set(EngineSettings.model_fields) - {"profiles"}, exclude_unset=True)
    return msgspec.msgpack.encode(given, enc_hook=str)


class Recorder:
    def __init__(self, engine: Engine, store: Store, replay_time: float, notices: Notices, status: Status) -> None:
        self.engine, self.outbox, self.syncer = engine, Outbox(), Syncer(store)
        saved = store.snapshots.latest
        self.progress = replace(saved.progress)
        self.receipts = Receipts(store.acknowledged, self.progress, saved.unconfirmed, saved.awaited)
        self._store, self._journal, self._snapshots = store, store.journal, store.snapshots
        self._replay_time, self._notices, self._status = replay_time, notices, status
        self._dropped = self.progress.dropped  # as last journalled
        self._unwritten: deque[Entry] = deque()
        self._withheld: deque[tuple[int, list[Publications]]] = deque()  # written, but past the headroom
        self._headroom = Headroom(self.syncer)
        self._deliveries: deque[tuple[int, int]] = deque()  # journal positions, with the outbox's count after each
        self._work = 0.0  # seconds in the engine since the last snapshot
        self._clock = ClockWatch()
        self._saving: asyncio.Task[None] | None = None

    @property
    def position(self) -> int:
        """Of the latest entry, written or not."""
        return self._journal.position + len(self._unwritten)

    @property
    def is_waiting(self) -> bool:
        """Some outputs wait for `make_room`."""
        return bool(self._unwritten or self._withheld)

    async def recover(self) -> None:
        """Bring the engine to where it was, and queue the outputs that the broker may lack."""
        with explaining(self._store.folder):
            self.engine.restore(self._snapshots.slices())
            started = time.perf_counter()
            self.engine.replay(self._read_journal())
        self._work = time.perf_counter() - started
        self.receipts.recover(self._store.power_was_cut)
        if self._store.power_was_cut:
            skip = max(self.progress.headroom, LEAST_HEADROOM)
            log.warning("the machine went down with the last run, so each seq skips %d, which it may have used", skip)
            self._note(self.engine.skip_numbers(skip), self.engine.facts(), None)
        if not await self.make_room():
            raise Fatal(self._status.store_fault)
        await self.syncer.wait()
        self._store.begin_run()

    async def make_room(self) -> bool:
        """Wait, if the disk is behind. False while the journal cannot be written, when no input should be taken."""
        await self._snapshots.catch_up(_MOST_SLICES_IN_MEMORY)
        if self.syncer.failure:
            raise self.syncer.failure
        if self.is_waiting:
            self._advance()
        if self._withheld:
            await self.syncer.wait()
            self._advance()
        return not self.is_waiting

    def record(self, event: Batch | Timer, packet_ids: Sequence[int] = (), repeats: Receipt | None = None) -> None:
        """Make a call to the engine, journal it and queue its outputs. `repeats` came with it, and were left out."""
        event = self._clock.follow(event, self.engine.resume)
        started = time.perf_counter()
        outputs = self.engine.handle(event)
        facts, work = self.engine.facts(), time.perf_counter() - started
        receipt = None
        if packet_ids and isinstance(event, Batch):
            receipt = receipt_for(event, packet_ids, facts, self.engine.reader.secret_topics)
        if repeats and receipt:
            receipt = Receipt(repeats.packet_ids + receipt.packet_ids, repeats.digests + receipt.digests)
        receipt = receipt or repeats
        if outputs or receipt or not facts.is_empty or self.receipts.has_news or self.progress.dropped != self._dropped:
            self._work += work
            self._note(outputs, facts, receipt)
            is_due = self._work > self._replay_time or self._journal.size > _SNAPSHOT_BYTES
            if is_due and _is_over(self._saving):
                self._saving = asyncio.create_task(self.save())

    async def finish(self, full: bool = False) -> None:
        """Leave nothing to replay, and nothing that a power cut could take."""
        if self._saving:
            await self._saving
        await self.make_room()
        await self.save(full)
        await self.syncer.wait()
        self._store.remember(unfinished=False)

    async def let_out(self, settings: EngineSettings) -> None:
        """Publish the samples that the engine holds, wherever these settings would not carry them on."""
        if await self.make_room():
            outputs = self.engine.let_out(settings)
            self._note(outputs, self.engine.facts(), None)
            await self.make_room()

    async def reconfigure(self, settings: EngineSettings) -> None:
        """No call may be made meanwhile. A snapshot comes first, since a journal is replayed under one set of settings.

        If this raises, the old ones still hold.
        """
        if self._saving:
            await asyncio.shield(self._saving)
        await self.let_out(settings)
        self._saving = asyncio.create_task(self.save())
        await asyncio.shield(self._saving)
        if self.is_waiting or self._snapshots.latest.position != self.position:
            raise Fatal(f"the state could not be saved first, in {self._store.folder}")
        earlier = self._store.run.settings
        self._store.remember(settings=pack(settings))
        try:
            self.engine.reconfigure(settings)
        except Exception:
            self._store.remember(settings=earlier)
            raise

    async def save(self, full: bool = False) -> None:
        """Write a snapshot, while calls go on. A full one replaces all that went before."""
        if self.is_waiting:  # the engine is ahead of the journal or of the outbox
            return
        started, self._work = time.perf_counter(), 0.0
        least = math.ceil(len(self.engine) / _MOST_PARTIAL_SNAPSHOTS)
        additions = self._snapshots.latest.additions + max(self.engine.changed, least)
        full |= additions >= len(self.engine)  # so the store holds no more than two copies of the state
        undelivered, progress = self.outbox.undelivered(), replace(self.progress)
        receipts = list(self.receipts.unconfirmed), self.receipts.awaited
        closing = Closing(self.position, undelivered, 0 if full else additions, progress, *receipts)
        snapshot = self.engine.snapshot(self._snapshots.write, full, history=False)
        history = self.engine.directory.archive.seal()
        try:
            self._journal.start_file()
            while not snapshot.step():
                await self._snapshots.catch_up(2)
            await self.syncer.wait()  # a snapshot is of no use without the file that follows it
            await self._snapshots.commit(closing, full, history)
        except (OSError, sqlite3.Error) as error:
            snapshot.abandon()
            self._notices.refuse("store_write", "", f"cannot write a snapshot in {self._store.folder}: {cause(error)}")
        else:
            if not self._status.store_fault:
                self._notices.withdraw("store_write")
            await asyncio.to_thread(self._journal.trim, closing.position)
            self._status.snapshots.observe(time.perf_counter() - started)

    def _read_journal(self) -> Iterator[Facts]:
        owed = deque([(self._journal.position, self._snapshots.latest.undelivered)])
        for entry in self._journal.read(self._store.power_was_cut):
            self.progress = self.receipts.progress = entry.progress
            self._dropped = entry.progress.dropped
            self.receipts.keep(entry.receipt)
            if entry.awaited is not None:
                self.receipts.awaited = entry.awaited
            owed.append((self._journal.position, entry.outputs))
            while owed[0][0] <= entry.progress.delivered:
                owed.popleft()
            yield entry.facts
        for position, outputs in owed:
            self._queue(position, outputs)

    def _note(self, outputs: list[Publications], facts: Facts, receipt: Receipt | None) -> None:
        progress, delivered = self.progress, self.outbox.delivered
        while self._deliveries and self._deliveries[0][1] <= delivered:
            progress.delivered = self._deliveries.popleft()[0]
        if receipt:
            progress.received += len(receipt.packet_ids)
            self.receipts.keep(receipt)
        awaited, self.receipts.has_news = self.receipts.awaited if self.receipts.has_news else None, False
        progress.headroom = self._headroom.for_entry(self.position + 1, self._status.count_outputs(outputs))
        self._dropped = progress.dropped
        self._unwritten.append(Entry(replace(progress), facts, outputs, receipt, awaited))
        self._advance()

    def _advance(self) -> None:
        """Write what is unwritten, and queue the outputs that may then go out."""
        try:
            while self._unwritten:
                self._journal.append(self._unwritten[0])
                self._withheld.append((self._journal.position, self._unwritten.popleft().outputs))
                self.syncer.soon()
        except OSError as error:
            self._status.store_fault = f"cannot write the journal in {self._store.folder}: {cause(error)}"
            self._notices.refuse("store_write", "", f"{self._status.store_fault}; input waits at the broker")
            return
        if self._status.store_fault:
            self._status.store_fault = ""
            self._notices.withdraw("store_write")
            log.info("the journal can be written again")
        while self._withheld and not self._headroom.is_exceeded:
            self._queue(*self._withheld.popleft())

    def _queue(self, position: int, outputs: list[Publications]) -> None:
        self.outbox.add(outputs)
        self._deliveries.append((position, self.outbox.added))


def _is_over(task: asyncio.Task[None] | None) -> bool:
    """Raises what the task raised."""
    return task is None or (task.done() and task.result() is None)
