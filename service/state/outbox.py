"""Outputs, from when the engine makes them until the broker has them."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile

from ..messages import Publications

PACKET_IDS = 65535


def part(group: Publications, start: int, stop: int | None = None) -> Publications:
    cut = slice(start, stop)
    return Publications(group.topics[cut], group.payloads[cut], group.qos, group.retain, group.properties[cut])


class Outbox:
    """Messages are numbered from 0 as they are added. Number n travels with packet id `n % PACKET_IDS + 1`."""

    def __init__(self) -> None:
        self.added = 0
        self.sent = 0
        self.in_flight: dict[int, int] = {}  # packet id -> number, oldest first; a connection pops what is acknowledged
        self._waiting: deque[tuple[int, Publications]] = deque()  # each with its first number
        self._travelling: deque[tuple[int, Publications]] = deque()

    @property
    def delivered(self) -> int:
        """The broker has every message numbered below this."""
        return next(iter(self.in_flight.values()), self.sent)

    def add(self, groups: Iterable[Publications]) -> None:
        self._forget_delivered()
        for group in groups:
            if group.topics:
                self._waiting.append((self.added, group))
                self.added += len(group.topics)

    def take(self, window: int, until: int = sys.maxsize) -> Iterator[tuple[list[int], Publications]]:
        """What may be sent now, with its packet ids, if no more than `window` may await acknowledgement."""
        self._forget_delivered()
        while self._waiting:
            first, group = self._waiting[0]
            start, end = self.sent, first + len(group.topics)
            stop = min(end, until, self.delivered + window if group.qos else end)
            if stop <= start:
                return
            packet_ids = []
            if group.qos:
                past = start % PACKET_IDS + stop - start + 1
                packet_ids = [*range(start % PACKET_IDS + 1, min(past, PACKET_IDS + 1)), *range(1, past - PACKET_IDS)]
                self.in_flight.update(zip(packet_ids, range(start, stop), strict=True))
            self.sent = stop
            if stop == end:
                self._travelling.append(self._waiting.popleft())
            yield packet_ids, group if (start, stop) == (first, end) else part(group, start - first, stop - first)

    def topics_waiting(self) -> Iterator[str]:
        return chain.from_iterable(group.topics[max(0, self.sent - first) :] for first, group in self._waiting)

    def topics_in_flight(self) -> Iterator[str]:
        numbers = set(self.in_flight.values())
        for first, group in (*self._travelling, *islice(self._waiting, 1)):
            yield from (topic for number, topic in enumerate(group.topics, first) if number in numbers)

    def message(self, number: int) -> Publications:
        """One that was in flight until now."""
        first, group = next(self._groups_from(number))
        return part(group, number - first, number - first + 1)

    def topic(self, number: int) -> str:
        return self.message(number).topics[0]

    def has_sent_later(self, number: int) -> bool:
        """Whether another message has followed this one on its topic."""
        topic, groups = self.topic(number), takewhile(lambda one: one[0] < self.sent, self._groups_from(number))
        return any(topic in group.topics[max(0, number + 1 - first) : self.sent - first] for first, group in groups)

    def undelivered(self) -> list[Publications]:
        self._forget_delivered()
        return [part(group, max(0, self.delivered - first)) for first, group in (*self._travelling, *self._waiting)]

    def rewind(self) -> None:
        """Send again whatever the broker may lack."""
        groups = self.undelivered()
        self.added = self.sent = self.delivered
        self.in_flight.clear()
        self._travelling.clear()
        self._waiting.clear()
        self.add(groups)

    def _groups_from(self, number: int) -> Iterator[tuple[int, Publications]]:
        groups = chain(self._travelling, self._waiting)
        return ((first, group) for first, group in groups if number < first + len(group.topics))

    def _forget_delivered(self) -> None:
        delivered, groups = self.delivered, self._travelling
        while groups and groups[0][0] + len(groups[0][1].topics) <= delivered:
            groups.popleft()
