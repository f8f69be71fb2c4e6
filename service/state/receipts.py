"""Tells a message that the journal already holds from one that only looks the same."""

from collections import deque
from collections.abc import Iterable, Iterator, Set
from itertools import chain, compress
from zlib import crc32

import numpy as np

from ..engine.facts import Facts
from ..messages import Batch
from .journal import Progress, Receipt


def _digests(topics: Iterable[str], payloads: Iterable[bytes]) -> Iterator[int]:
    return map(crc32, payloads, map(crc32, map(str.encode, topics)))


def receipt_for(
    batch: Batch, packet_ids: list[int | None], facts: Facts | None, secret_topics: Set[str] = frozenset()
) -> Receipt | None:
    """A payload that gave no reading, or has a secret beside one, is left out of its digest: it could be guessed."""
    if not any(packet_ids):
        return None
    payloads, gave_readings = batch.payloads, np.zeros(len(batch), bool)
    for part in (*facts.earlier, facts) if facts else ():
        if part.readings:
            gave_readings[part.readings.first + part.readings.values.read()["message"]] = True
    if secret_topics:
        gave_readings &= [topic not in secret_topics for topic in batch.topics]
    if not gave_readings.all():
        payloads = [payload if used else b"" for payload, used in zip(payloads, gave_readings.tolist(), strict=True)]
    digests = _digests(compress(batch.topics, packet_ids), compress(payloads, packet_ids))
    return Receipt(list(filter(None, packet_ids)), list(digests))


class Receipts:
    """Follows one connection through the journal's QoS 1 messages.

    A broker opens a resumed session with the messages that it holds no acknowledgement for: in order, marked as
    duplicates, under the same packet ids. Those that we had journalled come first.
    """

    def __init__(self, unconfirmed: Iterable[Receipt], progress: Progress) -> None:
        self._progress = progress
        keys = chain.from_iterable(zip(one.packet_ids, one.digests, strict=True) for one in unconfirmed)
        self.expected = deque(keys, progress.received - progress.confirmed)

    @property
    def reached(self) -> int:
        """How many of the journal's messages the broker will not send again, once it has our acknowledgements."""
        return self._progress.received - len(self.expected)

    def is_repeat(self, packet_id: int, topic: str, payload: bytes, duplicate: bool) -> bool:
        """Ask once for each QoS 1 message, in order."""
        keys = [(packet_id, digest) for digest in _digests([topic, topic], [payload, b""])]
        while self.expected:
            if self.expected.popleft() in keys and duplicate:
                return True
        return False
