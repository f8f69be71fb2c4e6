"""The daemon's main loop. It moves messages from one connection through the recorder, and their outputs back."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, compress, islice

from ..messages import Timer
from ..state.journal import Receipt
from ..state.repeats import Delivery, Repeats
from ..status import Status
from ..transport.connection import TIMER_STEP, Connection
from ..transport.faults import BrokerError
from ..transport.inbox import Received
from ..transport.states import State
from .acknowledger import Acknowledger
from .lag import LagWatch
from .pacing import DENSE, LARGE, PAUSE, Pacer
from .roles import Recording
from .subscriber import Subscriber

_MOST_UNSENT = 200_000  # outputs that draining may pile up
_RETRY = 1.0  # seconds between attempts to write the journal
_LONGEST_SLEEP = 10.0  # timers follow the wall clock, which can jump
_SLOW_BATCH = 0.01  # seconds
_BREATH = 0.002  # after one: an HTTP request takes several turns of the loop, and should not wait for a batch at each
_REPEATS_END = 0.5  # seconds without another, after which the broker is taken to have sent all its repeats


class Relay:
    def __init__(
        self,
        connection: Connection,
        recorder: Recording,
        subscriber: Subscriber,
        status: Status,
        overhear: Callable[[str, bytes], None],
        gate: asyncio.Event,
    ) -> None:
        """`overhear` is shown the messages that are not for the engine. Input waits while `gate` is clear."""
        self._connection, self._recorder, self._subscriber = connection, recorder, subscriber
        self._status, self._overhear, self._gate = status, overhear, gate
        recorder.receipts.connected(connection.resumed)
        self._repeats = Repeats(recorder.receipts, self._is_stamped, connection.is_mqtt5)
        self._acknowledger, self._pacer = Acknowledger(connection, recorder), Pacer(connection.settings.gather)
        self._lag = LagWatch(connection, recorder, self._acknowledger, status)
        recorder.engine.resume(time.time())

    async def run(self) -> None:
        """Until the connection is lost. It may be cancelled at any point, and followed by `drain`."""
        connection, recorder, has_gathered = self._connection, self._recorder, False
        connection.send()
        while True:
            if connection.congested or connection.fault:
                await connection.wait()
            elif not await self._may_take_in():
                await connection.listen(_RETRY)
            elif connection.inbox:
                has_gathered = await self._step(has_gathered)
            elif connection.state is State.OVERRUN:
                await recorder.syncer.wait()
                await connection.publish()
                raise BrokerError("more QoS 1 input came than fits in memory; connecting again to fetch the rest")
            else:
                await self._rest()

    async def drain(self) -> None:
        """Take in and acknowledge what has arrived so far, without waiting for the broker."""
        outbox, goal = self._recorder.outbox, self._status.messages_in + len(self._connection.inbox)
        while (
            await self._may_take_in() and self._status.messages_in < goal and outbox.added - outbox.sent < _MOST_UNSENT
        ):
            self._relay_batch()
            await asyncio.sleep(0)
        await self._recorder.syncer.wait()

    async def finish(self) -> int:
        """Close the connection and drain, since not all input would come again. Returns how many messages are lost."""
        self._lag.stop()
        await self._connection.close()
        await self.drain()
        lost = 0
        while messages := self._connection.inbox.take():
            unwanted = self._subscriber.unwanted(messages)
            lost += messages.only([topic not in unwanted for topic in messages.topics]).packet_ids.count(0)
        return lost

    async def _may_take_in(self) -> bool:
        """Waits for the disk, the gate and the broker's repeats. False if the journal cannot be written."""
        if self._acknowledger.is_full:
            await self._recorder.syncer.wait()
        while True:
            was_waiting, has_room = self._recorder.is_waiting, await self._recorder.make_room()
            if was_waiting:
                self._connection.send()
            if not self._gate.is_set():
                await self._gate.wait()
            elif self._repeats.needs_study and self._opening():
                await self._study_repeats()
            else:
                return has_room

    async def _rest(self) -> None:
        """Until input comes, or a timer runs out."""
        connection = self._connection
        if connection.is_gathering:
            await connection.wait()
        else:
            patience = self._acknowledger.mind_silence()
            await connection.wait(min(_LONGEST_SLEEP, patience, max(0, self._recorder.engine.next_timer - time.time())))
        if not connection.inbox and not connection.fault and self._gate.is_set():
            self._tick_if_due()

    async def _step(self, has_gathered: bool) -> bool:
        """Either let input gather, and return True, or relay a batch."""
        connection, started = self._connection, time.monotonic()
        if not (has_gathered or connection.has_gathered) and (
            patience := self._pacer.patience(len(connection.inbox), started)
        ):
            waited = time.time() - next(iter(connection.inbox)).arrivals[0]
            await self._gather(min(max(patience - waited, 0), patience))
            return True
        self._pacer.note_batch(count := self._relay_batch(), started)
        may_gather = not connection.inbox and self._acknowledger.room >= LARGE
        connection.gather_next(
            self._pacer.patience(0, started) if may_gather else 0, within=0 if count >= DENSE else PAUSE
        )
        if not connection.inbox:
            self._tick_if_due()
        if time.monotonic() - started > _SLOW_BATCH:
            await asyncio.sleep(_BREATH)
        elif connection.inbox:
            await asyncio.sleep(0)
        return False

    async def _gather(self, seconds: float) -> None:
        """Once a small window is full nothing more can come, so then each arrival is watched."""
        connection, deadline = self._connection, time.monotonic() + seconds
        if self._acknowledger.room >= LARGE:
            return await connection.gather(seconds)
        while len(connection.inbox) < self._acknowledger.room and (left := deadline - time.monotonic()) >= TIMER_STEP:
            await connection.wait(left)

    def _relay_batch(self) -> int:
        messages = self._connection.inbox.take()
        count, owed, repeats = len(messages.topics), messages.packet_ids, None
        self._status.messages_in += count
        if unwanted := self._subscriber.unwanted(messages):
            for topic, payload in zip(messages.topics, messages.payloads, strict=True):
                if topic in unwanted:
                    self._overhear(topic, payload)
            messages = messages.only([topic not in unwanted for topic in messages.topics])
        if self._repeats and any(owed):
            messages, repeats = self._without_repeats(messages)
        self._recorder.record(messages, messages.packet_ids, repeats)
        self._connection.send()
        self._acknowledger.hold(owed)
        self._status.note_answered(messages)
        if messages.arrivals:
            self._lag.note(messages.arrivals[0])
        return count

    def _without_repeats(self, messages: Received) -> tuple[Received, Receipt | None]:
        repeats, is_new = Receipt([], []), []
        for message in map(Delivery, messages.packet_ids, messages.topics, messages.payloads, messages.duplicates):
            digest = self._repeats.take(message) if message.packet_id else None
            is_new.append(digest is None)
            if digest is not None:
                repeats.packet_ids.append(message.packet_id)
                repeats.digests.append(digest)
        self._repeats.save()
        self._status.redeliveries += len(repeats.digests)
        return (messages.only(is_new), repeats) if repeats.digests else (messages, None)

    async def _study_repeats(self) -> None:
        """Once the first QoS 1 message is here, wait for the repeats behind it, which are best judged together."""
        connection, before, deadline = self._connection, -1, 0.0
        while (opening := self._opening()) and connection.may_send and len(opening) < self._repeats.opening_size:
            count = self._repeats.recognised(opening)
            if count is None or (count == before and time.monotonic() > deadline):
                break
            if count > before:
                before, deadline = count, time.monotonic() + _REPEATS_END
            with suppress(BrokerError):
                await connection.listen(0.02)
        self._repeats.study(opening, self._subscriber.subscriptions.unwanted([one.topic for one in opening]))

    def _opening(self) -> list[Delivery]:
        return list(islice(chain.from_iterable(map(_deliveries, self._connection.inbox)), self._repeats.opening_size))

    def _is_stamped(self, topic: str, payload: bytes) -> bool:
        readings = self._recorder.engine.reader.explain(topic, payload, time.time()).readings
        return any(reading.time is not None for reading in readings)

    def _tick_if_due(self) -> None:
        if (now := time.time()) >= self._recorder.engine.next_timer:
            self._recorder.record(Timer("tick", now))
            self._connection.send()


def _deliveries(messages: Received) -> Iterator[Delivery]:
    """Those of QoS 1."""
    every = map(Delivery, messages.packet_ids, messages.topics, messages.payloads, messages.duplicates)
    return compress(every, messages.packet_ids) if any(messages.packet_ids) else iter(())
