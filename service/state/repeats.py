"""Tells a message that the journal already holds from one that only looks the same.

A message that we never acknowledged is certain to come again, so it is known by its content: if a new one with the
same topic and payload is taken for it, the repeat then counts in its place. The doubt is about those whose
acknowledgements may have been lost. MQTT says that they come first, marked as duplicates, under their old packet ids.
But some brokers give new ids, some leave out the mark, and some send them out of order or half a minute later.
"""

import time
from collections import Counter
from collections.abc import Callable, Container, Sequence
from itertools import takewhile
from typing import NamedTuple

from .journal import Awaited
from .outbox import PACKET_IDS
from .receipts import Receipts, digests

_LONGEST_WAIT = 600.0  # seconds for a repeat
_NEARBY = 2000  # packet ids
_LATEST_REPEAT = 5000  # new messages; well before the packet ids can come round to those in doubt
_TELLING = 3  # different payloads, which would hardly all recur by chance
_SURE = 8  # different messages


class Delivery(NamedTuple):
    packet_id: int
    topic: str
    payload: bytes
    is_duplicate: bool


class Repeats:
    """Follows one connection. Show it the first QoS 1 messages with `study`, then ask about each in turn."""

    def __init__(self, receipts: Receipts, is_stamped: Callable[[str, bytes], bool], is_mqtt5: bool) -> None:
        self._receipts, self._progress, self._is_stamped = receipts, receipts.progress, is_stamped
        self._has_changed = False
        self._index(receipts.awaited)
        self.needs_study = bool(self._entries)
        self.opening_size = 2 * len(self._entries) + 8  # messages that are worth studying
        self._is_prompt = is_mqtt5  # which allows repeats only at the start of a connection
        self._is_unmarked = False
        self._new, self._deadline = 0, time.monotonic() + _LONGEST_WAIT

    def __bool__(self) -> bool:
        return bool(self._entries)

    def recognised(self, opening: Sequence[Delivery]) -> int | None:
        """How many of these look like repeats. None if waiting for more would tell nothing."""
        first, count = opening[0], sum(self._digest(message) is not None for message in opening)
        keeps_ids = first.is_duplicate and first.packet_id > 1 and (first.packet_id, self._digest(first)) in self._exact
        is_plain = self._progress.marks_duplicates and (not opening[-1].is_duplicate or not self._doubtful)
        return None if keeps_ids or is_plain or count >= len(self._entries) else count

    def study(self, opening: Sequence[Delivery], strays: Container[str] = ()) -> None:
        """If the broker is sending messages again in a way that MQTT does not provide for, work out which.

        `strays` are topics that never reach the journal.
        """
        self.needs_study = False
        self._progress.marks_duplicates |= any(message.is_duplicate for message in opening)
        marks, entries = self._progress.marks_duplicates, list(self._entries.values())
        candidates = [(one, self._digest(one)) for one in opening if one.is_duplicate or not marks]
        known = [(message, digest) for message, digest in candidates if digest is not None]
        if not known or (marks and self._keeps_ids(candidates)):
            return
        start, missing = _returned_end(entries, [digest for _, digest in known])
        # A broker that marks its repeats is taken to keep their order, unless a long run has come back whole.
        if marks and (start or len({entry.digest for entry in entries}) < _SURE):
            start = _ordered_start(entries, start, [digest for one, digest in candidates if one.topic not in strays])
        returned = {entry.digest for entry in entries[start:]}
        again = [message for message, digest in known if digest in returned and _covers_payload(digest, message)]
        is_owed = any(entry.is_certain for entry in entries[start:]) and missing < len(entries) - self._doubtful
        # A count that carries on is the sign of a broker that remembers its ids, and would have used the old ones.
        step = (opening[0].packet_id - entries[-1].packet_id) % PACKET_IDS
        carries_on = opening[0].packet_id > 1 and 0 < step <= _NEARBY
        is_telling = not (missing or (marks and carries_on)) and _variety(again, by_topic=carries_on) >= _TELLING
        # Acknowledgements travel in groups, so the last few of one are more likely new messages that look the same.
        is_chance = start > 0 and entries[start - 1].digest not in returned and returned <= _common(entries)
        is_likely = (is_owed or (marks and not is_chance)) and not carries_on
        is_stamped = any(self._is_stamped(message.topic, message.payload) for message in again[:_TELLING])
        is_due = is_owed and (self._is_prompt or (not missing and (marks or len(returned) > 1)))
        if is_telling or is_likely or is_stamped or is_due:
            self._is_unmarked = not marks
            is_over = self._is_prompt or opening[0].packet_id == 1  # so no more will come under their old ids
            earlier = [entry for entry in entries[:start] if entry.is_certain or not is_over]
            self._index([*earlier, *(entry._replace(is_certain=True) for entry in entries[start:])])

    def take(self, message: Delivery) -> int | None:
        """The digest under which the journal holds this message, or None if it is new."""
        marks = self._progress.marks_duplicates = self._progress.marks_duplicates or message.is_duplicate
        if (message.is_duplicate or not marks) and (digest := self._digest(message)) is not None:
            alike = self._alike[digest]
            place = self._exact.get((message.packet_id, digest)) if message.is_duplicate else None
            if place is None and (message.is_duplicate or self._is_unmarked):
                place = next((place for place in alike if self._entries[place].is_certain), None)
            if place is None and _covers_payload(digest, message) and self._is_stamped(message.topic, message.payload):
                place = next(iter(alike))
            if place is not None:
                self._remove(place)
                return digest
        self._new += 1
        if (place := self._by_id.get(message.packet_id, -1)) in self._entries and not self._entries[place].is_certain:
            self._remove(place)  # its id is free again, so the acknowledgement did arrive
        if self._doubtful and self._is_prompt and (self._new > _LATEST_REPEAT or (marks and not message.is_duplicate)):
            self._index([entry for entry in self._entries.values() if entry.is_certain])
        return None

    def save(self) -> None:
        """Hand what is still awaited back to the receipts, for the next entry of the journal."""
        if time.monotonic() > self._deadline:
            self._index([])
        if self._has_changed:
            self._has_changed = False
            self._receipts.set_awaited(list(self._entries.values()))

    def _index(self, entries: Sequence[Awaited]) -> None:
        self._entries, self._has_changed = dict(enumerate(entries)), True
        self._doubtful = sum(not entry.is_certain for entry in entries)
        self._exact = {(entry.packet_id, entry.digest): place for place, entry in enumerate(entries)}
        self._by_id = {entry.packet_id: place for place, entry in enumerate(entries)}
        self._alike: dict[int, dict[int, None]] = {}  # by digest, an ordered set of places
        for place, entry in enumerate(entries):
            self._alike.setdefault(entry.digest, {})[place] = None

    def _remove(self, place: int) -> None:
        entry, self._has_changed = self._entries.pop(place), True
        self._doubtful -= not entry.is_certain
        self._exact.pop((entry.packet_id, entry.digest), None)
        del self._alike[entry.digest][place]

    def _digest(self, message: Delivery) -> int | None:
        """A receipt may leave the payload out."""
        return next(filter(self._alike.get, digests([message.topic] * 2, [message.payload, b""])), None)

    def _keeps_ids(self, duplicates: Sequence[tuple[Delivery, int | None]]) -> bool:
        """With new ids, some would match by chance, but not all."""
        keys = [(message.packet_id, digest) for message, digest in duplicates[:_NEARBY]]
        under_old_ids = [key for key in keys if key[0] in self._by_id]
        first = next((key for key in keys if key[1] is not None), None)
        is_sure = first in self._exact or len({digest for _, digest in under_old_ids}) > 1
        return is_sure and all(key in self._exact for key in under_old_ids)


def _covers_payload(digest: int, message: Delivery) -> bool:
    """Otherwise it fits every message on the topic, and what the payload holds proves nothing."""
    return digest in digests([message.topic], [message.payload])


def _variety(messages: Sequence[Delivery], by_topic: bool) -> int:
    """How many payloads differ: among all, or on one topic, since steady sensors all say the same again."""
    different = {(message.topic if by_topic else "", message.payload) for message in messages}
    return max(Counter(topic for topic, _ in different).values(), default=0)


def _common(entries: Sequence[Awaited]) -> set[int]:
    return {digest for digest, count in Counter(entry.digest for entry in entries).items() if count > 1}


def _returned_end(entries: Sequence[Awaited], arrived: list[int]) -> tuple[int, int]:
    """From where on these have come again, since a broker reads acknowledgements in order; and how many have not."""
    left, start, missing = Counter(arrived), len(entries), 0
    for entry in reversed(entries):
        if not left[entry.digest] and not entry.is_certain:
            break
        missing += not left[entry.digest]
        left[entry.digest] -= bool(left[entry.digest])
        start -= 1
    # A new message may have stood in for one just before the true start. If the order was kept, that shows it.
    common = _common(entries) | {digest for digest, count in Counter(arrived).items() if count > 1}
    ordered = _ordered_start(entries, start, arrived)
    is_shown = ordered < len(entries) and all(entry.digest in common for entry in entries[start:ordered])
    return ordered if is_shown else start, missing


def _ordered_start(entries: Sequence[Awaited], start: int, arrived: Sequence[int | None]) -> int:
    """The first place from which these have come again in their order, passing over only doubtful ones; or `start`."""
    sequence = [entry.digest for entry in entries]
    doubtful = list(takewhile(lambda entry: not entry.is_certain, entries[start : start + _NEARBY]))
    places = range(start, start + len(doubtful) + 1)
    return next((place for place in places if arrived[: len(entries) - place] == sequence[place:]), start)
