"""Tells a message that the journal already holds from one that only looks the same."""

from collections import deque

from .journal import Journal


class Receipts:
    """Follows one connection through the journal's QoS 1 messages.

    A broker opens a resumed session with the messages that it holds no acknowledgement for: in order, marked as
    duplicates, under the same packet ids. Those that we had journalled come first.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        keys = (
            hash(message)
            for entry in journal.unconfirmed()
            for message in zip(entry.packet_ids, entry.batch.topics, entry.batch.payloads, strict=True)
            if message[0]
        )
        self.expected = deque(keys, journal.progress.received - journal.progress.confirmed)

    @property
    def reached(self) -> int:
        """How many of the journal's messages the broker will not send again, once it has our acknowledgements."""
        return self._journal.progress.received - len(self.expected)

    def is_repeat(self, packet_id: int, topic: str, payload: bytes, duplicate: bool) -> bool:
        """Ask once for each QoS 1 message, in order."""
        while self.expected:
            if self.expected.popleft() == hash((packet_id, topic, payload)) and duplicate:
                return True
        return False
