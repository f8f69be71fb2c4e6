"""What the journal's QoS 1 messages are known by, for as long as the broker may send them again."""

import struct
from collections import deque
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import suppress
from itertools import chain, compress
from operator import invert
from typing import BinaryIO
from zlib import crc32

from ..engine.facts import Facts
from ..messages import Batch
from .journal import Awaited, Progress, Receipt

_COUNTS = struct.Struct("<QQ")


def digests(topics: Iterable[str], payloads: Iterable[bytes]) -> Iterator[int]:
    """The topic's checksum is inverted, or `12` on `s/1` would have the digest of `2` on `s/11`."""
    return map(crc32, payloads, map(invert, map(crc32, map(str.encode, topics))))


def receipt_for(
    batch: Batch, packet_ids: Sequence[int | None], facts: Facts | None, secret_topics: Set[str] = frozenset()
) -> Receipt | None:
    """A payload that gave no reading, or has a secret beside one, is left out of its digest: it could be guessed."""
    if not any(packet_ids):
        return None
    payloads = batch.payloads
    gave_readings: set[int] = set()
    for part in (*facts.earlier, facts) if facts else ():
        if readings := part.readings:
            places = readings.values.read()["message"].tolist()
            gave_readings.update(map(readings.first.__add__, places) if readings.first else places)
    if len(gave_readings) < len(payloads) or (secret_topics and not secret_topics.isdisjoint(batch.topics)):
        payloads = [
            payloads[place] if place in gave_readings and topic not in secret_topics else b""
            for place, topic in enumerate(batch.topics)
        ]
    found = digests(compress(batch.topics, packet_ids), compress(payloads, packet_ids))
    return Receipt(list(filter(None, packet_ids)), list(found))


class Receipts:
    """Counts the journal's QoS 1 messages: received, acknowledged, and confirmed by the broker's answer to a ping.

    The last two change between entries, so they are kept in a file of their own, which is never synced.
    """

    def __init__(
        self, file: BinaryIO, progress: Progress, unconfirmed: Iterable[Receipt], awaited: list[Awaited]
    ) -> None:
        self.progress, self.unconfirmed, self.awaited = progress, deque(unconfirmed), awaited
        self.has_news = False  # `awaited` has changed since the last entry
        self._kept = sum(len(receipt.packet_ids) for receipt in self.unconfirmed)
        self._file, self._acknowledged = file, 0

    def keep(self, receipt: Receipt | None) -> None:
        if receipt:
            self.unconfirmed.append(receipt)
            self._kept += len(receipt.packet_ids)
        self._trim()

    def recover(self, power_was_cut: bool) -> None:
        """Once the journal has been read. Without the file, any message may have been acknowledged."""
        self._acknowledged, confirmed = self.progress.received, 0
        with suppress(OSError, struct.error):
            if not power_was_cut:
                self._file.seek(0)
                self._acknowledged, confirmed = _COUNTS.unpack(self._file.read())
        self.confirm(min(confirmed, self.progress.received))

    def acknowledge(self, count: int) -> None:
        """Before the acknowledgements of this many are sent."""
        self._acknowledged = count
        self._write()

    def confirm(self, count: int) -> None:
        """The broker has read the acknowledgements of this many."""
        self.progress.confirmed = max(self.progress.confirmed, count)
        self._trim()
        self._write()

    def connected(self, has_session: bool) -> None:
        """What is unconfirmed is now awaited. Each repeat gets a new receipt, in the order of this connection."""
        progress = self.progress
        keys = chain.from_iterable(zip(one.packet_ids, one.digests, strict=True) for one in self.unconfirmed)
        numbered = enumerate(keys, progress.received - self._kept)
        recent = [
            Awaited(*key, number >= self._acknowledged) for number, key in numbered if number >= progress.confirmed
        ]
        if recent or self.awaited:
            doubtful = [entry for entry in self.awaited if not entry.is_certain]
            certain = [entry for entry in self.awaited if entry.is_certain]
            self.set_awaited([*doubtful, *recent, *certain] if has_session else [])
        progress.confirmed, progress.marks_duplicates = progress.received, progress.marks_duplicates and has_session
        self._trim()

    def set_awaited(self, awaited: list[Awaited]) -> None:
        self.awaited, self.has_news = awaited, True

    def _trim(self) -> None:
        needed = self.progress.received - self.progress.confirmed
        while self.unconfirmed and self._kept - len(self.unconfirmed[0].packet_ids) >= needed:
            self._kept -= len(self.unconfirmed.popleft().packet_ids)

    def _write(self) -> None:
        with suppress(OSError):  # old counts would mislead, so on a failure there are none
            try:
                self._file.seek(0)
                self._file.write(_COUNTS.pack(self._acknowledged, self.progress.confirmed))
            except OSError:
                self._file.truncate(0)
