"""A partition's part of the stream, as calls to make to its engine."""

import json
import time
from bisect import bisect_right
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from typing import Literal

from nats.js.api import AckPolicy, ConsumerConfig, ConsumerInfo, DeliverPolicy

from ..messages import Batch, Timer
from ..payloads.declarations import convention
from ..transport.faults import BrokerError
from .link import PATIENCE, BulkInbox, Frame, Link
from .subjects import INPUT, MESSAGES, to_subject, to_topic

Method = Literal["tick", "resume"]

_MOST_MESSAGES, _PULL_SECONDS = 1024, 1
_PULL = json.dumps({"batch": _MOST_MESSAGES, "max_bytes": 2 << 20, "expires": _PULL_SECONDS * 10**9}).encode()
_EXPIRED, _FULL = b"NATS/1.0 408", b"NATS/1.0 409 Message Size"
_TIMERS: dict[str, Method] = {"$tick": "tick", "$resume": "resume"}  # no routed topic starts with $
_COPY = "$copy"  # before the topic of a message that another partition has passed on
# A message's reply subject is $JS.ACK.stream.consumer.attempt.position.count.nanoseconds.unread
_POSITION, _COUNT, _NANOSECONDS, _TOKENS = 5, 6, 7, 9


@lru_cache(1 << 18)
def _topic(subject: bytes) -> str:
    return to_topic(subject.decode(errors="replace").removeprefix(f"{INPUT}.").partition(".")[2])


def _with_copies(batch: Batch) -> Batch:
    """A copy counts as retained, which no other message in a cluster does."""
    batch.retained[:] = [topic.startswith(f"{_COPY}/") for topic in batch.topics]
    batch.topics[:] = [topic.removeprefix(f"{_COPY}/") for topic in batch.topics]
    return batch


class Feed:
    def __init__(self, link: Link, inbox: BulkInbox, partition: int, consumer: str, unread: int) -> None:
        self.unread = unread
        self._link, self._inbox, self._partition, self._consumer = link, inbox, partition, consumer
        self._received = self._awaited = self._unanswered = 0
        self._expiry = 0.0

    async def add_timer(self, method: Method) -> int:
        """Timers go through the stream, so that a replay meets them at the same position, which is returned."""
        return (await self._link.js.publish(f"{INPUT}.{self._partition}.${method}")).seq

    async def share_descriptions(self, batch: Batch, partitions: int) -> None:
        """A message that describes other topics comes to one partition, and those topics may belong to any."""
        for topic, payload, is_copy in zip(batch.topics, batch.payloads, batch.retained, strict=True):
            if not is_copy and convention(topic):
                for other in set(range(partitions)) - {self._partition}:
                    await self._link.js.publish(f"{INPUT}.{other}.{_COPY}.{to_subject(topic)}", payload)

    async def read(self, cut_after: int) -> list[tuple[int, Timer | Batch]]:
        """What has come within about a second, each with its last position. No batch spans the one given."""
        if self._awaited <= 0 or time.monotonic() >= self._expiry:  # the server may not say that a pull expired
            if self._unanswered > PATIENCE / _PULL_SECONDS:
                raise TimeoutError
            self._awaited, self._expiry = _MOST_MESSAGES, time.monotonic() + _PULL_SECONDS
            self._unanswered += 1
            await self._link.publish(
                f"$JS.API.CONSUMER.MSG.NEXT.{MESSAGES}.{self._consumer}", _PULL, self._inbox.subject
            )
        try:
            frames = await self._inbox.take(self._expiry - time.monotonic())
        except TimeoutError:
            return []
        messages = [frame for frame in frames if frame[1]]
        self._awaited, self._unanswered = self._awaited - len(messages), 0
        if len(messages) < len(frames):
            for status in (header for _, reply, header, _ in frames if not reply):
                if status.startswith(_FULL):
                    self._awaited = 0
                elif not status.startswith(_EXPIRED):
                    raise BrokerError(f"the stream answered {status.decode().splitlines()[0]}")
        return list(self._calls(messages, cut_after)) if messages else []

    def _calls(self, frames: list[Frame], cut_after: int) -> Iterator[tuple[int, Timer | Batch]]:
        subjects, replies, headers, payloads = zip(*frames, strict=True)
        tokens = b".".join(replies).split(b".")
        self._received += len(frames)
        if int(tokens[_COUNT - _TOKENS]) != self._received:
            raise BrokerError("messages went astray between the servers")
        self.unread = int(tokens[-1])
        positions, topics = tokens[_POSITION::_TOKENS], list(map(_topic, subjects))
        arrivals = [int(nanoseconds) / 1e9 for nanoseconds in tokens[_NANOSECONDS::_TOKENS]]
        qos = [1 if b"Nmqtt-Pub:1" in header else 0 for header in headers]
        ends = {len(frames), bisect_right(positions, cut_after, key=int)}
        if not _TIMERS.keys().isdisjoint(topics):
            ends.update(end for index, topic in enumerate(topics) if topic in _TIMERS for end in (index, index + 1))
        start, has_copies = 0, _COPY.encode() in b"".join(subjects)
        for end in sorted(ends - {0}):
            part, position = slice(start, end), int(positions[end - 1])
            if method := _TIMERS.get(topics[start]):
                yield position, Timer(method, arrivals[start])
            else:
                batch = Batch(topics[part], list(payloads[part]), arrivals[part], qos[part], [False] * (end - start))
                yield position, _with_copies(batch) if has_copies else batch
            start = end


@asynccontextmanager
async def open_feed(link: Link, partition: int, after: int) -> AsyncIterator[Feed]:
    """The consumer is ours alone and keeps nothing that matters. The server removes it once it is idle."""
    config = ConsumerConfig(
        deliver_policy=DeliverPolicy.BY_START_SEQUENCE,
        opt_start_seq=after + 1,
        filter_subject=f"{INPUT}.{partition}.>",
        ack_policy=AckPolicy.NONE,
        inactive_threshold=30,
        num_replicas=1,
        mem_storage=True,
    )
    consumer = await _add_consumer(link, config)
    async with link.bulk_inbox() as inbox:
        yield Feed(link, inbox, partition, consumer.name, consumer.num_pending or 0)


async def _add_consumer(link: Link, config: ConsumerConfig) -> ConsumerInfo:
    """It is placed at random, even on a dead server, and then no answer comes."""
    for timeout in (0.5, 0.5, 1, 2):
        with suppress(TimeoutError):
            return await link.js.add_consumer(MESSAGES, config, timeout)
    return await link.js.add_consumer(MESSAGES, config)
