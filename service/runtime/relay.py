"""The daemon's main loop. It moves messages from one connection through the recorder, and their outputs back."""

import asyncio
import time
from collections.abc import Callable
from itertools import compress

from mqtt5 import PublishPacket

from ..messages import Batch, Timer
from ..state.receipts import Receipts
from ..state.recorder import Recorder
from ..status import Status
from ..transport.connection import Connection
from ..transport.faults import BrokerError
from ..transport.inbox import BATCH
from ..transport.states import State
from ..transport.subscriptions import Subscriptions
from .acknowledger import Acknowledger

PacketIds = list[int | None]  # None at QoS 0

_MOST_UNSENT = 200_000  # outputs that draining may pile up
_RETRY = 1.0  # seconds between attempts to write the journal
_LONGEST_SLEEP = 10.0  # timers follow the wall clock, which can jump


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
        """`overhear` is shown the messages that are not for the engine."""
        self._connection, self._recorder, self._subscriptions = connection, recorder, subscriptions
        self._status, self._overhear = status, overhear
        self._receipts = Receipts(recorder.unconfirmed, recorder.progress)
        self._acknowledger = Acknowledger(connection, recorder.syncer)
        recorder.engine.resume(time.time())

    async def run(self) -> None:
        """Until the connection is lost. It may be cancelled at any point, and followed by `drain`."""
        connection, recorder = self._connection, self._recorder
        connection.send()
        while True:
            if connection.congested or connection.fault:
                await connection.wait()
            elif not await self._make_room():
                await self._listen(_RETRY)
            elif connection.inbox:
                await self._step()
            elif connection.state is State.OVERRUN:
                await recorder.syncer.wait()
                await connection.publish()
                raise BrokerError("more QoS 1 input came than fits in memory; connecting again to fetch the rest")
            else:
                await connection.wait(min(_LONGEST_SLEEP, max(0, recorder.engine.next_timer - time.time())))
                if not connection.inbox and not connection.fault:
                    self._tick_if_due()

    async def drain(self) -> None:
        """Take in and acknowledge what has arrived so far, without waiting for the broker."""
        outbox, goal = self._recorder.outbox, self._status.messages_in + len(self._connection.inbox)
        while await self._make_room() and self._status.messages_in < goal and outbox.added - outbox.sent < _MOST_UNSENT:
            self._relay_batch()
            await asyncio.sleep(0)
        await self._recorder.syncer.wait()

    async def finish(self) -> int:
        """Close the connection and drain, since not all input would come again. Returns how many messages are lost."""
        await self._connection.close()
        await self.drain()
        self._recorder.confirm(self._connection.confirmed)
        lost = 0
        while self._connection.inbox:
            batch, packet_ids, _ = self._unpack(*self._connection.inbox.take())
            lost += len(batch) - sum(map(bool, packet_ids))
        return lost

    async def _make_room(self) -> bool:
        """False if the journal cannot be written."""
        if self._acknowledger.is_full:
            await self._recorder.syncer.wait()
        was_waiting, has_room = self._recorder.is_waiting, await self._recorder.make_room()
        if was_waiting:
            self._connection.send()
        return has_room

    async def _step(self) -> None:
        connection, started = self._connection, time.monotonic()
        behind, messages = connection.inbox.holds_a_batch, len(connection.inbox)
        self._relay_batch()
        if not (behind or connection.inbox):
            self._tick_if_due()
        if not connection.congested:
            pause = _pause_after(BATCH if behind else messages, time.monotonic() - started)
            await (connection.gather(pause) if pause else asyncio.sleep(0))

    def _relay_batch(self) -> None:
        connection, recorder = self._connection, self._recorder
        batch, packet_ids, owed = self._unpack(*connection.inbox.take())
        recorder.confirm(connection.confirmed)
        recorder.record(batch, packet_ids)
        connection.send()
        self._acknowledger.hold(owed, recorder.position, self._receipts.reached)
        self._status.note_answered(batch)

    def _unpack(self, packets: list[PublishPacket], arrivals: list[float]) -> tuple[Batch, PacketIds, PacketIds]:
        """The batch for the engine, its packet ids, and those of all the packets, repeats and strays included."""
        self._status.messages_in += len(packets)
        topics, owed = [packet.topic for packet in packets], self._packet_ids(packets)
        unwanted, packet_ids = self._subscriptions.unwanted(topics), owed
        if unwanted or (self._receipts.expected and any(owed)):
            fresh = [self._is_fresh(packet, unwanted) for packet in packets]
            packets, arrivals = list(compress(packets, fresh)), list(compress(arrivals, fresh))
            topics, packet_ids = list(compress(topics, fresh)), self._packet_ids(packets)
        payloads, retained = [packet.payload for packet in packets], [packet.retain for packet in packets]
        qos = [1 if packet_id else 0 for packet_id in packet_ids or (packet.packet_id for packet in packets)]
        return Batch(topics, payloads, arrivals, qos, retained), packet_ids, owed

    def _packet_ids(self, packets: list[PublishPacket]) -> PacketIds:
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

    def _tick_if_due(self) -> None:
        if (now := time.time()) >= self._recorder.engine.next_timer:
            self._recorder.record(Timer("tick", now))
            self._connection.send()

    async def _listen(self, seconds: float) -> None:
        """Keep the connection alive without taking anything in."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            await self._connection.wait(left)
