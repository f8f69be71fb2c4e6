"""A partition's part of the stream, as calls to make to its engine."""

import json
from bisect import bisect_right
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Literal

from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy

from ..messages import Batch
from ..state.journal import Timer
from ..transport.faults import BrokerError
from .link import Frame, Link, Tap
from .subjects import INPUT, MESSAGES, to_topic

Method = Literal["tick", "resume"]

_MOST_MESSAGES = 4096
_PULL = json.dumps({"batch": _MOST_MESSAGES, "max_bytes": 8 << 20, "expires": 10**9}).encode()
_PULL_ENDED = b"NATS/1.0 408", b"NATS/1.0 409 Message Size"
_TIMERS: dict[str, Method] = {"$tick": "tick", "$resume": "resume"}  # no routed topic starts with $
# A message's reply subject is $JS.ACK.stream.consumer.attempt.position.count.nanoseconds.unread
_POSITION, _COUNT, _NANOSECONDS, _TOKENS = 5, 6, 7, 9


@lru_cache(1 << 18)
def _topic(subject: bytes) -> str:
    return to_topic(subject.decode(errors="replace").removeprefix(f"{INPUT}.").partition(".")[2])


class Feed:
    def __init__(self, link: Link, tap: Tap, partition: int, consumer: str, unread: int) -> None:
        self.unread = unread
        self._link, self._tap, self._partition, self._consumer = link, tap, partition, consumer
        self._received = self._awaited = 0

    async def add_timer(self, method: Method) -> int:
        """Timers go through the stream, so that a replay meets them at the same position, which is returned."""
        return (await self._link.js.publish(f"{INPUT}.{self._partition}.${method}")).seq

    async def read(self, cut_after: int) -> list[tuple[int, Timer | Batch]]:
        """What has come within about a second, each with its last position. No batch spans the one given."""
        if not self._awaited:
            self._awaited = _MOST_MESSAGES
            await self._link.publish(f"$JS.API.CONSUMER.MSG.NEXT.{MESSAGES}.{self._consumer}", _PULL, self._tap.subject)
        frames = await self._tap.take()
        self._awaited -= len(frames)
        if not frames[-1][1]:  # a status, which ends the pull
            status, self._awaited = frames.pop()[2], 0
            if not status.startswith(_PULL_ENDED):
                raise BrokerError(f"the stream answered {status.decode().splitlines()[0]}")
        return list(self._calls(frames, cut_after)) if frames else []

    def _calls(self, frames: list[Frame], cut_after: int) -> Iterator[tuple[int, Timer | Batch]]:
        subjects, replies, headers, payloads = zip(*frames, strict=True)
        tokens = b".".join(filter(None, replies)).split(b".")
        self._received += len(frames)
        if len(tokens) != _TOKENS * len(frames) or int(tokens[_COUNT - _TOKENS]) != self._received:
            raise BrokerError("messages went astray between the servers")
        self.unread = int(tokens[-1])
        positions, topics = tokens[_POSITION::_TOKENS], list(map(_topic, subjects))
        arrivals = [int(nanoseconds) / 1e9 for nanoseconds in tokens[_NANOSECONDS::_TOKENS]]
        qos = [1 if b"Nmqtt-Pub:1" in header else 0 for header in headers]
        ends = {len(frames), bisect_right(positions, cut_after, key=int)}
        if not _TIMERS.keys().isdisjoint(topics):
            ends.update(end for index, topic in enumerate(topics) if topic in _TIMERS for end in (index, index + 1))
        start = 0
        for end in sorted(ends - {0}):
            part, position = slice(start, end), int(positions[end - 1])
            if method := _TIMERS.get(topics[start]):
                yield position, Timer(method, arrivals[start])
            else:
                retained = [False] * (end - start)
                yield position, Batch(topics[part], list(payloads[part]), arrivals[part], qos[part], retained)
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
    consumer = await link.js.add_consumer(MESSAGES, config)
    async with link.tap() as tap:
        yield Feed(link, tap, partition, consumer.name, consumer.num_pending or 0)
