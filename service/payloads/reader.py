"""Turns batches of messages into readings."""

import struct
from collections.abc import Iterable, Sequence
from math import isnan, nan
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from ..messages import Batch
from ..notices import Notices
from .interpreter import Interpreter
from .judge import WHY
from .message import Found, Message
from .plans import Plan
from .readings import OFFLINE, Description, Directory, Explanation, Reading, Readings, Source
from .rules import Limits, ReadRule
from .samples import NO_STAMP, Refusal, Sample, Stamp, in_time
from .shapes import BARE, Shapes
from .topics import has_wildcard, matches
from .vocabulary import VOCABULARY

_ROW = np.dtype([("message", "i8"), ("series", "i8"), ("value", "f8"), ("stamp", "f8"), ("trusted", "?")])
_pack = struct.Struct("=qqdd?").pack

_SPARE_PLANS = 20_000  # for topics that have no series
_MOST_TOLD = 50_000


class Reader:
    """Its readings depend only on the messages, the directory and what `remember` holds. The rest is cache."""

    def __init__(
        self,
        directory: Directory,
        notices: Notices,
        rules: Sequence[ReadRule],
        limits: Limits,
        own_prefixes: Sequence[str],
        profile_folders: Sequence[Path] = (),
    ) -> None:
        """A field that no rule covers is left alone. A faulty profile raises ValueError."""
        self._directory, self._notices, self._limits = directory, notices, limits
        self._interpreter = Interpreter(rules, limits, own_prefixes, profile_folders)
        self._plans: dict[str, Plan] = {}
        self._shapes = Shapes()
        self._told: set[int] = set()
        self._redescribed: set[str] = set()

    def read(self, batch: Batch) -> Readings:
        rows, plans, largest = bytearray(), self._plans, self._limits.payload_bytes
        payloads = batch.payloads
        for position, topic in enumerate(batch.topics):
            payload, plan = payloads[position], plans.get(topic)
            if plan is not None and (shape := plan.shape) is not None and len(payload) <= largest:
                try:
                    record = shape.decode(payload)
                except ValueError:
                    pass
                else:
                    if shape.flat:
                        rows += _pack(position, plan.series, record.value, record.stamp / plan.ticks, plan.trusted)
                        continue
                    if shape is BARE:
                        rows += _pack(position, plan.series, record, nan, False)
                        continue
                    if shape.pins is None or shape.pins(record) == plan.pinned:
                        for series, value, (stamp, trusted) in plan.rows(shape, record, batch.arrivals[position]):
                            rows += _pack(position, series, float(value), stamp, trusted)
                        continue
            for series, value, (stamp, trusted) in self._read_in_full(topic, payload, batch.arrivals[position]):
                rows += _pack(position, series, value, stamp, trusted)
        table = np.frombuffer(rows, _ROW)
        return Readings(*[table[column].copy() for column in Readings._fields])

    def explain(self, topic: str, payload: bytes, arrival: float) -> Explanation:
        """What `read` would make of a message. Nothing is created, counted or remembered."""
        try:
            message = self._interpreter.interpret(topic, payload, arrival, self._interpreter.judge(topic), learn=False)
        except Refusal as refusal:
            return Explanation([], [("", refusal.why)], "")
        readings, skipped = [], [(_field(sample), why) for sample, why in message.skipped]
        skipped += [(field, refusal.why) for field, refusal in message.refused]
        skipped += [("", f"marks the series of {device} as unavailable") for device in message.gone]
        for found, (seconds, trusted) in sorted([(one, one.sample.stamp) for one in message.found], key=in_time):
            if found.doubtful and not found.starts_series and self._directory.find(found.source, False) < 0:
                skipped.append((found.source.field, WHY["state"]))
            else:
                readings.append(Reading(found.source, found.value, seconds if trusted else None))
        return Explanation(readings, list(dict.fromkeys(skipped)), message.profile.name)

    def forget(self, topic: str) -> None:
        """Some series of this topic are gone, and their numbers may be used again."""
        self._plans.pop(topic, None)

    def remember(self) -> bytes:
        """What must survive a restart: births, Home Assistant's entities, other instances' prefixes and senders."""
        return self._interpreter.remember()

    def recall(self, remembered: bytes) -> None:
        self._interpreter.recall(remembered)
        self._plans.clear()

    def describe(self, source: Source) -> Description:
        """What the source's own discovery message says, or else what its unit implies."""
        given = self._interpreter.entities.describe(source.topic, source.field)
        if given.unit or not source.unit:
            return given
        return replace(given, unit=source.unit, device_class=VOCABULARY.device_classes.get(source.unit, ""))

    def redescribed(self) -> set[str]:
        """The topics for which `describe` has changed since the last call."""
        topics, self._redescribed = self._redescribed, set()
        return topics

    def _read_in_full(self, topic: str, payload: bytes, arrival: float) -> list[tuple[int, float, Stamp]]:
        if self._shapes.full or len(self._plans) > self._limits.series + _SPARE_PLANS:
            self._plans.clear()
            self._shapes = Shapes()
        try:
            plan = self._plans.get(topic) or self._new_plan(topic)
            plan.shape = None  # this message may create a series that the old plan takes to be absent
            message = self._interpreter.interpret(topic, payload, arrival, (plan.judge, plan.device), learn=True)
        except Refusal as refusal:
            self._notices.refuse(refusal.reason, topic, refusal.why)
            return []
        except Exception as error:  # the journal would replay this message, and a crash with it, at every start
            self._notices.refuse("reader_fault", topic, f"a fault in planish, please report it: {error!r}")
            return []
        if plan.fruitful and message.garbled:
            message.refused.append(("", Refusal("bad_payload", "text on a topic that has carried numbers")))
        read, complete = self._find_series(topic, message)
        plan.fruitful |= bool(read)
        self._report(topic, message)
        self._unlearn(message.stale)
        if message.plannable and complete and not message.refused:
            plan.learn(message, payload, read, self._shapes)
        if message.gone:
            return [(one, OFFLINE, NO_STAMP) for device in message.gone for one in self._directory.of_device(device)]
        return sorted([(series, found.value, stamp) for series, found, stamp in read], key=in_time)

    def _find_series(self, topic: str, message: Message) -> tuple[list[tuple[int, Found, Stamp]], bool]:
        """The readings that have a series, and whether the same message again would give just these."""
        read, absent, complete = [], None, True
        for found in message.found:
            if (series := self._directory.find(found.source, found.starts_series)) >= 0:
                read.append((series, found, found.sample.stamp))
                complete &= absent != (found.source.key, found.source.path)
            elif found.starts_series:
                complete = False
            else:
                absent = found.source.key, found.source.path
                self._tell(topic, found.source.field, "it has no value yet" if isnan(found.value) else WHY["state"])
        return read, complete

    def _new_plan(self, topic: str) -> Plan:
        plan = self._plans[topic] = Plan(*self._interpreter.judge(topic))
        return plan

    def _unlearn(self, filters: Iterable[str]) -> None:
        for one in filters:
            topics = [topic for topic in self._plans if matches(one, topic)] if has_wildcard(one) else [one]
            for topic in topics:
                self.forget(topic)
            if len(self._redescribed) < self._limits.series:
                self._redescribed.update(topics)

    def _report(self, topic: str, message: Message) -> None:
        for field, refusal in message.refused:
            self._notices.refuse(refusal.reason, topic, refusal.why, field)
        for sample, why in message.skipped:
            if not (sample and sample.why and message.document):  # a time or a key is used, not skipped
                self._tell(topic, _field(sample), why)

    def _tell(self, topic: str, field: str, why: str) -> None:
        if (decision := hash((topic, field, why))) not in self._told:
            if len(self._told) >= _MOST_TOLD:
                self._told.clear()
            self._told.add(decision)
            self._notices.skip(topic, why, field)


def _field(sample: Sample | None) -> str:
    return ".".join(sample.path) if sample else ""
