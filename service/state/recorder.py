"""Runs the engine so that a crash changes nothing: each call is journalled first, and snapshots keep replay short."""

import asyncio
import logging
import math
import sqlite3
import time
from collections import deque
from contextlib import suppress

from ..engine import Engine
from ..messages import Batch, Publications
from ..notices import Notices
from ..status import Status
from .database import cause, explaining
from .journal import Entry, Timer
from .outbox import Outbox
from .snapshots import Closing
from .store import Store

log = logging.getLogger("planish")

_FLUSH_BYTES = 16 << 20
_SNAPSHOT_BYTES = 64 << 20  # of journal, however quickly it would replay
_MOST_SLICES_IN_MEMORY = 16
_MOST_PARTIAL_SNAPSHOTS = 64  # each has a header and undelivered outputs, however few series have changed
_CLOCK_JUMP = 2.0  # seconds


def call(engine: Engine, event: Timer | Batch, publish: bool, notices: Notices) -> list[Publications]:
    """Make a call that has been recorded."""
    try:
        if isinstance(event, Batch):
            return engine.process(event, publish)
        if event.method == "tick":
            return engine.tick(event.now)
        engine.resume(event.now)
    except Exception as error:  # replay would meet it again, so raising would stop every later start too
        if not notices.refused["bug"]:
            log.exception("the engine failed")
        count = len(event) if isinstance(event, Batch) else 1
        notices.refuse("bug", "", f"a batch was cut short by {error!r}", count=count)
    return []


class Recorder:
    def __init__(self, engine: Engine, store: Store, replay_time: float, notices: Notices, status: Status) -> None:
        self.engine, self.outbox = engine, Outbox()
        self._store, self.journal, self._snapshots = store, store.journal, store.snapshots
        self._replay_time, self._notices, self._status = replay_time, notices, status
        self._deliveries: deque[tuple[int, int]] = deque()  # journal positions, with the outbox's count after each
        self._work = 0.0  # seconds in the engine since the last snapshot
        self._saved_at, self._flushed_at = 0, -math.inf  # by the journal's count of bytes; short runs must trim too
        self._epoch = time.time() - time.monotonic()  # moves when the wall clock is set, or the machine sleeps
        self._saving: asyncio.Task[None] | None = None
        self._flushing: asyncio.Task[None] | None = None
        self._may_append = asyncio.Event()
        self._may_append.set()

    def recover(self, repeatable: bool = True) -> None:
        """Bring the engine to where it was, and queue the outputs that the broker may lack, if they can be repeated."""
        latest, delivered = self._snapshots.latest, self.journal.progress.delivered
        with explaining(self._store.folder):
            self.engine.restore(self._snapshots.slices())
            if latest.position > delivered:
                self._queue(latest.position, latest.undelivered)
            for position, entry in self.journal.after(latest.position):
                outputs = self._call(entry, publish := repeatable and position > delivered)
                if publish:  # a tick gives its outputs regardless
                    self._queue(position, outputs)

    async def make_room(self) -> None:
        """Wait, if the disk is behind. The journal may be used from then until the next `await`."""
        await self._snapshots.catch_up(_MOST_SLICES_IN_MEMORY)
        await self._may_append.wait()

    def record(self, timer: Timer | None, batch: Batch, packet_ids: list[int | None]) -> bool:
        """Journal a call, make it and queue its outputs. If the journal cannot be written, do nothing and say False."""
        now = time.time()
        jump = now - time.monotonic() - self._epoch
        moment = timer.now if timer else batch.arrivals[-1] if batch else now - jump
        if abs(jump) > _CLOCK_JUMP and abs(moment - now) < abs(moment - now + jump):  # the first call by the new time
            if not self._record(Timer("resume", moment), Batch(), []):  # no sensor was silent for the time skipped
                return False
            self._epoch += jump
            batch = Batch(batch.topics, batch.payloads, [moment] * len(batch), batch.qos, batch.retained)
        return self._record(timer, batch, packet_ids)

    async def finish(self) -> None:
        """Leave nothing to replay."""
        await asyncio.gather(*filter(None, (self._saving, self._flushing)))
        if self._store.has_entries_to_replay:
            await self._save()
        await self._flush()

    def _record(self, timer: Timer | None, batch: Batch, packet_ids: list[int | None]) -> bool:
        self._note_deliveries()
        try:
            entry = self.journal.append(timer, batch, packet_ids)
        except sqlite3.Error as error:
            self._status.store_fault = f"cannot write the journal in {self._store.folder}: {cause(error)}"
            self._notices.refuse("store_write", "", f"{self._status.store_fault}; input waits at the broker")
            return False
        if self._status.store_fault:
            self._status.store_fault = ""
            log.info("the journal can be written again")
        added = self.outbox.added
        self._queue(self.journal.position, self._call(entry))
        self._status.messages_out += self.outbox.added - added
        self._start_due_work()
        return True

    def _call(self, entry: Entry, publish: bool = True) -> list[Publications]:
        started = time.perf_counter()
        outputs = call(self.engine, entry.timer or entry.batch, publish, self._notices)
        self._work += time.perf_counter() - started
        return outputs

    def _queue(self, position: int, outputs: list[Publications]) -> None:
        self.outbox.add(outputs)
        self._deliveries.append((position, self.outbox.added))

    def _note_deliveries(self) -> None:
        delivered = self.outbox.delivered
        while self._deliveries and self._deliveries[0][1] <= delivered:
            self.journal.progress.delivered = self._deliveries.popleft()[0]

    def _start_due_work(self) -> None:
        written = self.journal.written
        if (self._work > self._replay_time or written > self._saved_at + _SNAPSHOT_BYTES) and _is_over(self._saving):
            self._saving = asyncio.create_task(self._save())
        if written > self._flushed_at + _FLUSH_BYTES and _is_over(self._flushing):
            self._flushing = asyncio.create_task(self._flush())

    async def _save(self) -> None:
        started, self._work, self._saved_at = time.perf_counter(), 0.0, self.journal.written
        least = math.ceil(len(self.engine) / _MOST_PARTIAL_SNAPSHOTS)
        additions = self._snapshots.latest.additions + max(self.engine.changed, least)
        full = additions >= len(self.engine)  # so the store holds no more than two copies of the state
        closing = Closing(self.journal.position, self.outbox.undelivered(), 0 if full else additions)
        snapshot = self.engine.snapshot(self._snapshots.write, full)
        while not snapshot.step():
            await self._snapshots.catch_up(2)
        try:
            await self._snapshots.commit(closing, full)
        except sqlite3.Error as error:
            snapshot.abandon()
            why = f"cannot write a snapshot in {self._store.folder}: {cause(error)}"
            self._notices.refuse("store_write", "", why)
        else:
            self._status.snapshots.observe(time.perf_counter() - started)

    async def _flush(self) -> None:
        self._flushed_at = self.journal.written
        with suppress(sqlite3.Error):  # nothing is lost by waiting, and `record` reports a disk that stays full
            await asyncio.to_thread(self.journal.flush)
            self._may_append.clear()
            await asyncio.to_thread(self.journal.trim, self._snapshots.latest.position)
        self._may_append.set()


def _is_over(task: asyncio.Task[None] | None) -> bool:
    """Raises what the task raised."""
    return task is None or (task.done() and task.result() is None)
