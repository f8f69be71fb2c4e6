"""The receiver's recorder. Where a daemon runs its engine and journals the result, this journals the input."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from io import BytesIO
from itertools import compress
from typing import Any
from zlib import crc32

import msgspec
from nats.js.api import Header
from nats.js.errors import BadRequestError

from ..engine import Engine, EngineSettings
from ..messages import Batch, Timer
from ..notices import Notices
from ..payloads.formats.sparkplug import Nodes
from ..runtime.pacing import Pacer
from ..settings import Settings
from ..state.clock import ClockWatch
from ..state.journal import Awaited, Progress, Receipt
from ..state.outbox import Outbox
from ..state.receipts import Receipts, digests
from ..state.store import Run
from ..status import Status
from .entries import Entry, Event, cut_up, extend
from .feed import Stored
from .layout import Layout
from .link import Link, Superseded
from .names import NONE_SETTLED, Names
from .routing import Router, split
from .shared_settings import pack
from .streams import JOURNAL

log = logging.getLogger("planish")

_TICK = 0.25  # seconds
_GRACE = 2.0  # seconds after connecting, for the backlog to arrive
_WRONG_LAST_SEQUENCE = 10071
_OVERHEAD = 20  # bytes for a message, beside its topic and payload
_MOST_UNWRITTEN = 4 << 20  # bytes


class Handover(msgspec.Struct):
    """What a receiver must know of the session that it carries on."""

    run: Run
    progress: Progress = msgspec.field(default_factory=Progress)
    unconfirmed: list[Receipt] = []
    awaited: list[Awaited] = []
    hidden: Nodes = {}  # the Sparkplug metrics whose values stay out of the journal


class Front(Engine):
    """It stands for all the partitions' engines, and passes on what they must be told. It has no series."""

    def __init__(self, settings: Settings, record: Callable[[Timer], None]) -> None:
        super().__init__(settings, Notices(), "")
        self.turns_dots, self._record = False, record

    def resume(self, now: float) -> None:
        self._record(Timer("resume", now))

    def announce_dots_as_slashes(self) -> None:
        self.turns_dots = True


class Appender:
    """It is also its own syncer, and the store for what one run leaves for the next.

    Each append names the position that it follows, so it fails once another receiver has written.
    """

    def __init__(
        self, link: Link, layout: Layout, settings: Settings, notices: Notices, status: Status, stored: Stored | None
    ) -> None:
        """`stored` is the journal's last entry."""
        last = stored and stored.entry
        handover = msgspec.msgpack.decode(last.handover, type=Handover) if last else Handover(Run(layout.client_id))
        self.run, self.progress, self.outbox = handover.run, handover.progress, Outbox()
        self.receipts = Receipts(BytesIO(), self.progress, handover.unconfirmed, handover.awaited)
        self.receipts.recover(power_was_cut=True)  # which acknowledgements were sent is not known
        self.engine, self.syncer = Front(settings, self.record), Writer(link, self._entry, notices, status)
        self.syncer.last_entry = stored.position + 1 - stored.pieces if stored else 0
        self.names = Names(last.names if last else NONE_SETTLED, notices)
        self.position = 0  # calls, written or not
        self._layout, self._notices, self._status, self._hidden = layout, notices, status, handover.hidden
        self._router, self._clock = self._new_router(), ClockWatch()
        self._counts = list(last.counts) if last else [0] * layout.partitions
        self._unwritten_settings, self._checksum = pack(settings), last.settings if last else 0
        self._events: list[Event] = []
        self._batch, self._homes = Batch(), list[int]()  # the messages after those events
        self._tick = 0.0  # when one fell due among them
        self._bytes, self._most_bytes = 0, min(_MOST_UNWRITTEN, link.settings.stream_bytes // 8)

    @property
    def is_waiting(self) -> bool:
        return self._bytes > self._most_bytes

    @asynccontextmanager
    async def writing(self, end: int, gather: float) -> AsyncIterator[asyncio.TaskGroup]:
        """After the stream's last position, `end`. All that was recorded is in the stream when this is left.

        Tasks that wait for the writer belong in its group. It then ends with them, even if NATS never answers.
        """
        async with asyncio.TaskGroup() as group:
            task = group.create_task(self.syncer.run(end, gather))
            yield group
            await self.syncer.wait()
            task.cancel()

    async def make_room(self) -> bool:
        """False while the journal cannot be written, when no input should be taken."""
        if self.syncer.failure:
            raise self.syncer.failure
        if self.is_waiting and not self._status.store_fault:
            await self.syncer.wait()
        return not self.is_waiting

    def record(self, event: Batch | Timer, packet_ids: Sequence[int] = (), repeats: Receipt | None = None) -> None:
        """`repeats` came with it, and were left out."""
        if self._unwritten_settings:
            self._write_settings()
        event = self._clock.follow(event, self.engine.resume)
        if isinstance(event, Timer):
            # An engine's next timer is not in its snapshot, so a replay is exact only if every engine gets every tick.
            self.engine.next_timer = event.now + (_TICK if event.method == "tick" else _GRACE)
            self._bytes += _OVERHEAD
            if event.method == "tick":
                self._tick = event.now
            else:
                self._close_batch()
                self._events.append(event)
        else:
            sent = list(event.payloads)
            self._homes += self._router.homes(event)
            if sent != event.payloads:  # a secret could be guessed from its checksum
                sent = [old if old is new else b"" for old, new in zip(sent, event.payloads, strict=True)]
            self._bytes += sum(map(len, event.topics)) + sum(map(len, event.payloads)) + _OVERHEAD * len(event)
            found = digests(compress(event.topics, packet_ids), compress(sent, packet_ids))
            for receipt in (repeats, Receipt(list(filter(None, packet_ids)), list(found))):
                if receipt and receipt.packet_ids:
                    self.progress.received += len(receipt.packet_ids)
                    self.receipts.keep(receipt)
            extend(self._batch, event)
        self.mark()

    async def reconfigure(self, settings: EngineSettings) -> None:
        next_timer, packed = self.engine.next_timer, pack(settings)
        self.engine.reconfigure(settings)
        self.engine.next_timer, self._router, self._unwritten_settings = next_timer, self._new_router(), packed

    def remember(self, **changes: Any) -> None:
        self.run = msgspec.structs.replace(self.run, **changes)
        self.mark()

    def mark(self) -> None:
        """Have an entry written, even if there are no events."""
        self.position += 1
        self.syncer.soon(self.position)

    def _new_router(self) -> Router:
        return Router(self._layout, self.engine, self.names, self._hidden, self._notices)

    def _write_settings(self) -> None:
        """Not until an event needs them: partitions may skip the empty entries that fill a gap in the journal."""
        self._close_batch()
        self._events.append(packed := self._unwritten_settings)
        if self._checksum not in (0, crc32(packed)):
            log.info("the cluster's settings change to those of this worker, which receives")
        self._unwritten_settings, self._checksum = b"", crc32(packed)

    def _close_batch(self) -> None:
        """A tick waits until here, or it would cut every partition's batch in two."""
        self._events += filter(None, split(self._batch, self._homes, self._counts))
        if self._tick:
            self._events.append(Timer("tick", max([self._tick, *self._batch.arrivals[-1:]])))
        self._batch, self._homes, self._tick = Batch(), [], 0.0

    def _entry(self) -> Entry:
        self._close_batch()
        events, self._events, self._bytes = self._events, [], 0
        receipts = self.receipts
        handover = Handover(self.run, self.progress, list(receipts.unconfirmed), receipts.awaited, self._hidden)
        fault, packed = self._status.broker_fault or self._status.lag_fault, msgspec.msgpack.encode(handover)
        turns_dots, names = self.engine.turns_dots, self.names.packed()
        return Entry(time.time(), events, self._counts, fault, turns_dots, msgspec.Raw(packed), names, self._checksum)


class Writer:
    """Appends one entry at a time, with all that has gathered meanwhile."""

    def __init__(self, link: Link, entry: Callable[[], Entry], notices: Notices, status: Status) -> None:
        self.position = 0  # up to which the calls are in the stream
        self.last_entry = 0  # where that begins in the stream
        self.failure: Exception | None = None
        self.on_synced: Callable[[], None] = lambda: None
        self._link, self._entry, self._notices, self._status = link, entry, notices, status
        self._wanted = self._end = 0
        self._is_due, self._is_urgent, self._has_moved = asyncio.Event(), asyncio.Event(), asyncio.Event()

    def soon(self, position: int) -> None:
        self._wanted = position
        self._is_due.set()

    def hurry(self) -> None:
        self._is_urgent.set()

    async def wait(self) -> None:
        """Until all that has been recorded is in the stream."""
        wanted = self._wanted
        while self.position < wanted and not self.failure:
            self.hurry()
            self._has_moved.clear()
            await self._has_moved.wait()
        if self.failure:
            raise self.failure

    async def run(self, end: int, gather: float) -> None:
        """Steady input gathers for so many seconds at most."""
        self._end, pacer, dealt = end, Pacer(gather), 0
        try:
            while await self._is_due.wait():
                self._is_due.clear()
                self._is_urgent.clear()
                position, first, started, entry = self._wanted, self._end + 1, time.monotonic(), self._entry()
                before, dealt = dealt, sum(entry.counts) // len(entry.counts)
                pacer.note_batch(dealt - (before or dealt), started)  # as each partition will find it
                for piece in cut_up(entry, self._link.piece_bytes):
                    await self._append(piece)
                self.position, self.last_entry, self._status.store_fault = position, first, ""
                self.on_synced()
                self._has_moved.set()
                with suppress(TimeoutError):
                    async with asyncio.timeout(started + pacer.patience(0, started) - time.monotonic()):
                        await self._is_urgent.wait()
        finally:
            self.failure = Superseded()
            self._has_moved.set()

    async def _append(self, piece: bytes) -> None:
        link, headers = self._link, {Header.EXPECTED_LAST_SEQUENCE.value: str(self._end)}
        try:
            await link.insist(partial(link.js.publish, link.subject(JOURNAL), piece, headers=headers), self._report)
        except BadRequestError as refusal:
            if refusal.err_code != _WRONG_LAST_SEQUENCE:
                raise
            if await link.get(link.stream(JOURNAL), self._end + 1) != piece:  # or else only the answer got lost
                raise Superseded from None
        self._end += 1

    def _report(self, why: str) -> None:
        advice = "; a partition is behind, or cluster.stream_bytes is too low" * ("maximum bytes" in why)
        self._status.store_fault = f"cannot write the journal at {why}{advice}"
        self._notices.refuse("store_write", "", f"{self._status.store_fault}; input waits at the broker")
