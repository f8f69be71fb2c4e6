"""Moves a cluster of release 0.1.0 over. It lay in the server's own MQTT stream, and had other partitions."""

import asyncio
import logging
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import NamedTuple

import lz4.block
import msgspec
import numpy as np
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy
from nats.js.errors import NotFoundError

from ..engine import Engine
from ..engine.records import CHANGED
from ..engine.snapshot import Header
from ..messages import Batch, Timer
from ..notices import Fatal, Notices
from ..settings import Settings
from ..state.format1_engine import counting_as_then, translate
from ..status import Status
from ..transport.bulk import BATCH
from ..transport.client import connect
from ..transport.connection import Client
from ..transport.faults import FAILURE, BrokerError
from ..transport.subscriptions import disjoint
from . import streams
from .appender import Appender
from .follower import Follower
from .layout import Layout
from .link import Link
from .shared_settings import pack
from .store import JobStore, Record

log = logging.getLogger("planish")

_MESSAGES, _SNAPSHOTS = "$MQTT_msgs", "planish-snapshots"
_WORKERS, _PARTITIONS = "planish-workers", "planish-partitions"
_DESCRIPTION = re.compile(r"planish with (\d+) partitions")
_LISTENING_TIMES = "heard", "settle_at", "expire_at", "close_at"


class _Message(NamedTuple):
    position: int
    topic: str  # or the name of a timer
    payload: bytes
    arrival: float
    qos: int


async def old_partitions(link: Link) -> int:
    """0 if there is no such cluster."""
    with suppress(NotFoundError):
        await link.insist(partial(link.js.key_value, _PARTITIONS))
        info = await link.insist(partial(link.js.stream_info, _MESSAGES))
        if match := _DESCRIPTION.fullmatch(info.config.description or ""):
            return int(match[1])
    return 0


async def move(link: Link, settings: Settings, layout: Layout, partitions: int) -> str:
    """Into new, empty streams. The old ones are only read. Returns what was moved."""
    await _wait_for_old_workers(link)
    # The broker queues from here on, and the old stream has the rest.
    filters = await _open_session(settings, layout, link.patience)
    end = (await link.insist(partial(link.js.stream_info, _MESSAGES))).state.last_seq
    sorter, backlog = _Sorter(settings, layout), list[_Message]()
    for number in range(partitions):
        store = JobStore(link, await link.insist(partial(link.js.key_value, _PARTITIONS)), number)
        record = await store.read()
        engine, now = await _restored(link, record, settings)
        for message in await _messages(link, number, record.saved, end):
            if message.position <= record.delivered:
                event, now = _event([message]), message.arrival
                with counting_as_then(engine, event):
                    engine.handle(event, publish=False)
            elif not message.topic.startswith("$"):
                backlog.append(message)
        sorter.add(engine, now)
        await asyncio.sleep(0)
    await sorter.store(link)
    await _append(link, settings, layout, filters, sorted(backlog))
    return f"{sorter.series} series and {len(backlog)} waiting messages"


async def delete_old(link: Link) -> None:
    """The server's own stream stays, as MQTT clients may depend on it."""
    for delete, name in ((link.js.delete_key_value, _PARTITIONS), (link.js.delete_key_value, _WORKERS)):
        with suppress(NotFoundError):
            await link.insist(partial(delete, name))
    with suppress(NotFoundError):
        await link.insist(partial(link.js.delete_stream, _SNAPSHOTS))


class _Sorter:
    """Deals the series of the old partitions out among the new ones."""

    def __init__(self, settings: Settings, layout: Layout) -> None:
        self.series = 0
        self._settings, self._layout = settings, layout
        self._slices: list[list[bytes]] = [[] for _ in range(layout.partitions)]
        self._learnt = Engine(settings, Notices(), "").reader
        self._born, self._now = 0, 0.0

    def add(self, engine: Engine, now: float) -> None:
        """Each engine counted its serials and its time away by itself, so both are brought to one scale."""
        directory, away, homes = engine.directory, engine.disconnected_seconds, []
        self._learnt.relearn(engine.reader.remember())
        for group in directory.groups:
            rows = np.flatnonzero(group.statuses["serial"])
            group.statuses["serial"][rows] += self._born
            group.series["sampled"][rows] += away
            for name in _LISTENING_TIMES:
                group.statuses[name][rows] += away
            homes.append((group, rows, np.array([self._layout.partition_of(group.sources[row].topic) for row in rows])))
        for number, slices in enumerate(self._slices):
            for group, rows, home in homes:
                group.marks[:] = 0
                group.marks[rows[home == number]] = CHANGED
            blobs: list[bytes] = []
            snapshot = engine.snapshot(blobs.append, full=False, history=False)
            while not snapshot.step():
                pass
            slices += map(lz4.block.compress, blobs[1:])  # without the header
        self.series, self._born, self._now = self.series + len(engine), self._born + directory.born, max(self._now, now)

    async def store(self, link: Link) -> None:
        header = msgspec.msgpack.encode(Header(self._now, 0.0, self._learnt.remember(), self._born, []))
        for number, slices in enumerate(self._slices):
            await (store := JobStore(link, await streams.records(link), number)).read()
            follower = Follower(number, self._layout, Notices())
            follower.adopt(pack(self._settings))
            follower.engine.restore([header, *map(lz4.block.decompress, slices)])
            await store.commit(await store.upload(follower.engine), 0, follower.settings)


async def _wait_for_old_workers(link: Link) -> None:
    """A killed one's lease is there for some seconds yet."""
    with suppress(NotFoundError):
        leases = await link.insist(partial(link.js.key_value, _WORKERS))
        if (before := await link.insist(leases.status)).values:
            await asyncio.sleep((before.ttl or 0) + 1)
            if (await link.insist(leases.status)).values:
                raise Fatal("workers of planish 0.1.0 are still running: stop them all first")


async def _open_session(settings: Settings, layout: Layout, patience: float) -> tuple[str, ...]:
    """NATS's own listener turns clients away until its streams have leaders."""
    filters, deadline = disjoint(settings.subscriptions), time.monotonic() + patience
    while True:
        try:
            async with connect(settings.broker, Client(layout.client_id, keeps_session=True)) as connection:
                codes = await connection.subscribe(filters)
            return tuple(text for text, code in zip(filters, codes, strict=True) if code < FAILURE)
        except BrokerError as fault:
            if fault.lasting or time.monotonic() > deadline:
                raise Fatal(f"{settings.broker.address}: {fault}") from None
        await asyncio.sleep(1)


async def _restored(link: Link, record: Record, settings: Settings) -> tuple[Engine, float]:
    """With the time of its snapshot."""
    engine, stored = Engine(settings, Notices(), ""), BytesIO()
    for chunk in record.chunks:
        stored.write((await link.insist(partial(link.js.get_msg, _SNAPSHOTS, chunk))).data or b"")
    stored.seek(0)

    def slices() -> Iterator[bytes]:
        while size := stored.read(8):
            yield stored.read(int.from_bytes(size))

    try:
        engine.restore(translate(slices(), settings))
    except (msgspec.DecodeError, OverflowError) as error:
        raise Fatal(f"an old snapshot is corrupt ({error}). The old cluster is left as it is") from None
    return engine, engine.next_timer if record.chunks else 0.0


async def _messages(link: Link, partition: int, after: int, end: int) -> list[_Message]:
    config = ConsumerConfig(
        deliver_policy=DeliverPolicy.BY_START_SEQUENCE,
        opt_start_seq=after + 1,
        ack_policy=AckPolicy.NONE,
        inactive_threshold=30,
    )
    subscribe = partial(link.js.pull_subscribe, f"$PLANISH.in.{partition}.>", stream=_MESSAGES, config=config)
    subscription, messages = await link.insist(subscribe), list[_Message]()
    left = (await link.insist(subscription.consumer_info)).num_pending or 0
    while left:
        for message in await subscription.fetch(min(left, BATCH), timeout=30):
            topic = "/".join("" if token == "/" else token for token in message.subject.split(".")[3:])
            about, qos, left = message.metadata, int((message.headers or {}).get("Nmqtt-Pub") == "1"), left - 1
            messages.append(_Message(about.sequence.stream, topic, message.data, about.timestamp.timestamp(), qos))
    await subscription.unsubscribe()
    return [message for message in messages if message.position <= end]


def _event(messages: list[_Message]) -> Batch | Timer:
    if (first := messages[0]).topic in ("$tick", "$resume"):
        return Timer("tick" if first.topic == "$tick" else "resume", first.arrival)
    batch = Batch()
    for message in messages:
        batch.add(*message[1:])
    return batch


async def _append(
    link: Link, settings: Settings, layout: Layout, filters: tuple[str, ...], backlog: list[_Message]
) -> None:
    appender = Appender(link, layout, settings, Notices(), Status(), None)
    async with appender.writing(0, 0):
        appender.remember(filters=filters)
        for start in range(0, len(backlog), BATCH):
            appender.record(_event(backlog[start : start + BATCH]))
            await appender.syncer.wait()
