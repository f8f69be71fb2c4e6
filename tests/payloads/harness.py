"""A reader over a plain series table."""

import json
from typing import NamedTuple

from planish.messages import Batch
from planish.notices import Notices
from planish.payloads import Limits, Reader, ReadRule, Source

NOW = 1773480600.0


class Table:
    def __init__(self, room):
        self.room, self.sources, self.numbers = room, [], {}

    def __len__(self):
        return len(self.sources)

    def find(self, source, create):
        identity = source.topic, source.key, source.path
        if create and identity not in self.numbers and len(self.sources) < self.room:
            self.numbers[identity] = len(self.sources)
            self.sources.append(source)
        return self.numbers.get(identity, -1)

    def look_up(self, source):
        return self.find(source, False)

    def make_room(self, count):
        """Its series are never evicted."""

    def source(self, series):
        return self.sources[series]

    def of_device(self, device):
        return [number for number, source in enumerate(self.sources) if device in (source.device, source.gateway)]


class Row(NamedTuple):
    source: Source
    value: float
    stamp: float
    trusted: bool


def encoded(payload):
    if isinstance(payload, bytes):
        return payload
    return (payload if isinstance(payload, str) else json.dumps(payload)).encode()


class Rig:
    def __init__(self, *rules, folders=(), **limits):
        limits = Limits(**limits)
        self.table, self.notices = Table(limits.series), Notices()
        rules = [ReadRule(**rule) for rule in rules or [{}]]
        self.reader = Reader(self.table, self.notices, rules, limits, ["smooth", "planish"], folders)

    def batch(self, messages, arrival=NOW):
        batch = Batch()
        for topic, payload in messages:
            batch.add(topic, encoded(payload), arrival)
        readings = self.reader.read(batch)
        assert "reader_fault" not in self.notices.refused, self.notices.recent()[0]
        return [Row(self.table.sources[series], *rest) for _, series, *rest in readings.tolist()]

    def rows(self, topic, payload, arrival=NOW):
        return self.batch([(topic, payload)], arrival)

    def values(self, topic, payload):
        return {row.source.field: row.value for row in self.rows(topic, payload)}

    def timed(self, topic, payload):
        """Each reading's field, value and seconds after NOW, or None for arrival time."""
        rows = self.rows(topic, payload)
        return [(row.source.field, row.value, row.stamp - NOW if row.trusted else None) for row in rows]
