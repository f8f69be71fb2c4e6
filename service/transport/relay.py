"""Moves messages from one connection through the recorder, and their outputs back."""

import asyncio
import time
from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

from mqtt5 import PublishPacket

from ..messages import Batch
from ..state.journal import Timer
from ..state.receipts import Receipts
from ..state.recorder import Recorder
from ..status import Status
from .connection import Connection
from .inbox import BATCH
from .subscriptions import Subscriptions

_MOST_UNSENT = 200_000  # outputs that draining may pile up
_RETRY = 1.0  # seconds between attempts to write the journal
_LONGEST_SLEEP = 10.0  # timers follow the wall clock, which can jump


class _Parcel(NamedTuple):
    batch: Batch
    packet_ids: list[int | None]  # of the batch
    owed: list[int | None]  # of all that came with it, repeats and strays included


def _pause_after(messages: int, seconds: float) -> float:
    if seconds > 0.01:
        return 0.002  # an HTTP request takes several turns of the loop, and should not wait for a slow batch at each
    # Each batch has a fixed cost, so small ones are worth a short wait; less so when traffic is light anyway.
    return 0.001 if messages < 16 else 0.003 if messages < 256 else 0


class Relay:
    def __init__(
        self,
        connection: Connection,
        recorder: Recorder,
        subscriptions: Subscriptions,
        status: Status,
        overhear: Callable[[PublishPacket], None],
    ) -> None:
        """`overhear` is shown the messages that are not for the engine. Make this right after `make_room`."""
        self._connection, self._recorder, self._subscriptions = connection, recorder, subscriptions
        self._status, self._overhear = status, overhear
        self._receipts = Receipts(recorder.journal)
        self._parcel: _Parcel | None = None  # taken from the inbox, and not yet in the journal
        self._resumed = False  # the engine has been told that we were away

    async def run(self) -> None:
        """Until the connection is lost. It may be cancelled at any point, and followed by `drain`."""
        connection, engine = self._connection, self._recorder.engine
        await self._call(Timer("resume", time.time()))
        self._resumed = True
        while True:
            if connection.congested or connection.fault:
                await connection.wait()
            elif self._parcel or connection.inbox:
                await self._step()
            else:
                await connection.wait(min(_LONGEST_SLEEP, max(0, engine.next_timer - time.time())))
                if not connection.inbox and not connection.fault:
                    await self._tick_if_due()

    async def drain(self) -> None:
        """Take in what has arrived so far, without waiting for the broker."""
        outbox, goal = self._recorder.outbox, self._status.messages_in + len(self._connection.inbox)
        while (self._parcel or self._status.messages_in < goal) and outbox.added - outbox.sent < _MOST_UNSENT:
            if not await self._relay_batch():
                return
            await asyncio.sleep(0)

    async def finish(self) -> int:
        """Close the connection and drain, since not all input would come again. Returns how many messages are lost."""
        await self._connection.close()
        await self.drain()
        left = [self._parcel] if self._parcel else []
        while self._connection.inbox:
            left.append(self._unpack(*self._connection.inbox.take()))
        return sum(len(parcel.batch) - sum(map(bool, parcel.packet_ids)) for parcel in left)

    async def _step(self) -> None:
        connection, started = self._connection, time.monotonic()
        behind, messages = connection.inbox.holds_a_batch, len(connection.inbox)
        if not await self._relay_batch():
            return await self._listen(_RETRY)
        if not (behind or connection.inbox):
            await self._tick_if_due()
        if not connection.congested:
            pause = _pause_after(BATCH if behind else messages, time.monotonic() - started)
            await (connection.gather(pause) if pause else asyncio.sleep(0))

    async def _relay_batch(self) -> bool:
        """False if the journal cannot be written."""
        connection, recorder = self._connection, self._recorder
        await recorder.make_room()
        # A connection that ends before `run` still has a backlog to drain.
        self._resumed = self._resumed or recorder.record(Timer("resume", time.time()), Batch(), [])
        if not self._resumed:
            return False
        parcel = self._parcel = self._parcel or self._unpack(*connection.inbox.take())
        progress = recorder.journal.progress
        progress.confirmed = max(progress.confirmed, connection.confirmed)
        if not recorder.record(None, parcel.batch, parcel.packet_ids):
            return False
        self._parcel = None
        connection.send(parcel.owed, self._receipts.reached)
        if parcel.batch.arrivals:
            self._status.latency.observe(max(0, time.time() - parcel.batch.arrivals[0]), len(parcel.batch))
        return True

    def _unpack(self, packets: list[PublishPacket], arrivals: list[float]) -> _Parcel:
        self._status.messages_in += len(packets)
        topics, owed = [packet.topic for packet in packets], self._packet_ids(packets)
        unwanted, packet_ids = self._subscriptions.unwanted(topics), owed
        if unwanted or (self._receipts.expected and any(owed)):
            fresh = [self._is_fresh(packet, unwanted) for packet in packets]
            packets, arrivals = list(compress(packets, fresh)), list(compress(arrivals, fresh))
            topics, packet_ids = list(compress(topics, fresh)), self._packet_ids(packets)
        if arrivals:
            self._status.last_message = arrivals[-1]
        payloads, retained = [packet.payload for packet in packets], [packet.retain for packet in packets]
        qos = [1 if packet_id else 0 for packet_id in packet_ids or (packet.packet_id for packet in packets)]
        return _Parcel(Batch(topics, payloads, arrivals, qos, retained), packet_ids, owed)

    def _packet_ids(self, packets: list[PublishPacket]) -> list[int | None]:
        return [packet.packet_id for packet in packets] if self._connection.defers_acknowledgement else []

    def _is_fresh(self, packet: PublishPacket, unwanted: set[str]) -> bool:
        if packet.topic in unwanted:
            self._overhear(packet)
            return False
        packet_id = packet.packet_id
        if packet_id and self._receipts.is_repeat(packet_id, packet.topic, packet.payload, packet.duplicate):
            self._status.redeliveries += 1
            return False
        return True

    async def _tick_if_due(self) -> None:
        if (now := time.time()) >= self._recorder.engine.next_timer:
            await self._call(Timer("tick", now))

    async def _call(self, timer: Timer) -> None:
        await self._recorder.make_room()
        while not self._recorder.record(timer, Batch(), []):
            await self._listen(_RETRY)
            await self._recorder.make_room()
        self._connection.send()

    async def _listen(self, seconds: float) -> None:
        """Keep the connection alive without taking anything in."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            await self._connection.wait(left)
