"""Turns batches of messages into readings."""

import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from math import isnan, nan
from pathlib import Path

import msgspec
import numpy as np

from ..jit import Records
from ..messages import Batch
from ..notices import Notices
from .interpreter import Interpreter
from .judge import WHY, Judge
from .message import Found, Message
from .plans import Plans, Row
from .readings import OFFLINE, READING, Description, Directory, Explanation, Reading, Source
from .rules import Limits, ReadRule
from .samples import NO_STAMP, Refusal, Sample, Stamp, in_time
from .shapes import BARE
from .vocabulary import VOCABULARY

_pack = struct.Struct("=qqdd?7x").pack  # a READING

_SPARE_TOPICS = 20_000  # that have no series
_MOST_TOLD = 50_000
_MOST_TOLD_AT_ONCE = 100


class _Topic(msgspec.Struct, gc=False):
    judge: Judge
    device: str | None
    fruitful: bool = False  # it has carried readings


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
        """A field that no rule covers is left alone. A faulty profile raises Fatal."""
        self._directory, self._notices, self._limits = directory, notices, limits
        self._interpreter = Interpreter(rules, limits, own_prefixes, profile_folders)
        self._topics: dict[str, _Topic] = {}
        self._plans = Plans(self._interpreter.is_ordinary)
        self._told: set[int] = set()
        self._redescribed: set[str] = set()

    def read(self, batch: Batch) -> Records:
        """The batch's readings, in order."""
        rows, plans, largest = bytearray(), self._plans.last, self._limits.payload_bytes
        payloads = batch.payloads
        for position, topic in enumerate(batch.topics):
            payload, plan = payloads[position], plans.get(topic)
            if plan is not None and len(payload) <= largest:
                shape = plan.shape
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
                        for series, value, (stamp, trusted) in plan.rows(record, batch.arrivals[position]):
                            rows += _pack(position, series, float(value), stamp, trusted)
                        continue
            for series, value, (stamp, trusted) in self._read_otherwise(topic, payload, batch.arrivals[position]):
                rows += _pack(position, series, float(value), stamp, trusted)
        return np.frombuffer(rows, READING)

    def explain(self, topic: str, payload: bytes, arrival: float) -> Explanation:
        """What `read` would make of a message. Nothing is created, counted or remembered."""
        try:
            message = self._interpreter.interpret(topic, payload, arrival, self._interpreter.judge(topic), learn=False)
        except Refusal as refusal:
            return Explanation([], [("", refusal.why)], "")
        readings, skipped = [], [(_field(sample), why) for sample, why in message.skipped]
        skipped += [(field, refusal.why) for field, refusal in message.refused]
        if why := f"marks the series of {message.gone} as unavailable" if message.gone else message.purpose:
            skipped.append(("", why))
        for found, (seconds, trusted) in sorted([(one, one.sample.stamp) for one in message.found], key=in_time):
            series = self._directory.find(found.source, False)
            if found.doubtful and not found.starts_series and series < 0:
                skipped.append((found.source.field, WHY["state"]))
            else:
                readings.append(Reading(found.source, self._value(series, found), seconds if trusted else None))
        return Explanation(readings, list(dict.fromkeys(skipped)), message.profile.name)

    def forget(self, topic: str) -> None:
        """Some series of this topic are gone, and their numbers may be used again."""
        self._topics.pop(topic, None)
        self._plans.forget(topic)

    def remember(self) -> bytes:
        """What must survive a restart: births, Home Assistant's entities, other instances' prefixes and senders."""
        return self._interpreter.remember()

    def recall(self, remembered: bytes) -> None:
        self._interpreter.recall(remembered)
        self._plans.clear()

    def learnt(self) -> bytes:
        """What has changed since the last call in all that `remember` holds. Empty if nothing has."""
        return self._interpreter.learnt()

    def relearn(self, learnt: bytes) -> None:
        if learnt:
            self._interpreter.relearn(learnt)
            self._plans.clear()

    def describe(self, source: Source) -> Description:
        """What the source's own discovery message says, or else what its unit implies."""
        given = self._interpreter.entities.describe(source.topic, source.field)
        if given.unit or not source.unit:
            return given
        device_class = VOCABULARY.device_classes.get(source.unit, "")
        return msgspec.structs.replace(given, unit=source.unit, device_class=device_class)

    def redescribed(self) -> set[str]:
        """The topics and filters for which `describe` has changed since the last call."""
        topics, self._redescribed = self._redescribed, set()
        return topics

    def _read_otherwise(self, topic: str, payload: bytes, arrival: float) -> Iterable[Row]:
        if self._plans.shapes.full or len(self._topics) > self._limits.series + _SPARE_TOPICS:
            self._topics.clear()
            self._plans.clear()
        rows = None
        if len(payload) <= self._limits.payload_bytes:
            shortcut = self._plans.try_earlier if topic in self._topics else self._try_precedent
            rows = shortcut(topic, payload, arrival)
        return self._read_in_full(topic, payload, arrival) if rows is None else rows

    def _try_precedent(self, topic: str, payload: bytes, arrival: float) -> list[Row] | None:
        if not self._interpreter.is_ordinary(topic):
            return None
        try:
            judge, device = self._interpreter.judge(topic)
        except Exception:  # which the slow path meets again, and reports
            return None
        known = self._topics[topic] = _Topic(judge, device)
        if not (precedent := self._plans.find_precedent(judge, payload)):
            return None
        plan, message, record = precedent
        series = tuple([self._directory.find(found.source_on(topic, device), True) for found in message.found])
        plan = plan.for_series(series)
        if -1 not in series:
            self._plans.last[topic] = plan
        rows = [row for row in plan.rows(record, arrival) if row[0] >= 0]
        known.fruitful = bool(rows)
        self._report(topic, message)
        return rows

    def _read_in_full(self, topic: str, payload: bytes, arrival: float) -> list[Row]:
        try:
            known = self._topics.get(topic) or _Topic(*self._interpreter.judge(topic))
            message = self._interpreter.interpret(topic, payload, arrival, (known.judge, known.device), learn=True)
        except Refusal as refusal:
            self._notices.refuse(refusal.reason, topic, refusal.why)
            return []
        except Exception as error:  # the journal would replay this message, and a crash with it, at every start
            self._notices.refuse("reader_fault", topic, f"a fault in planish, please report it: {error!r}")
            return []
        if message.purpose:  # there may be several such topics for each series, so none is remembered or listed
            self._unlearn(message)
            return []
        if message.gone:
            return [(series, OFFLINE, NO_STAMP) for series in self._directory.of_device(message.gone)]
        if known.fruitful and message.garbled:
            message.refused.append(("", Refusal("bad_payload", "text on a topic that has carried numbers")))
        self._topics[topic], series_before = known, len(self._directory)
        read, complete = self._find_series(message)
        known.fruitful |= bool(read)
        self._report(topic, message)
        if len(self._directory) != series_before:  # which the topic's plans may take to be absent
            self._plans.forget(topic)
        if message.plannable and complete and not message.refused:
            self._plans.learn(topic, known.judge, message, payload, read)
        return sorted([(series, self._value(series, found), stamp) for series, found, stamp in read], key=in_time)

    def _value(self, series: int, found: Found) -> float:
        if not found.typed_unit:
            return found.value
        return found.value_in((self._directory.source(series) if series >= 0 else found.source).unit)

    def _find_series(self, message: Message) -> tuple[list[tuple[int, Found, Stamp]], bool]:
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
                message.skipped.append((found.sample, "it has no value yet" if isnan(found.value) else WHY["state"]))
        return read, complete

    def _unlearn(self, message: Message) -> None:
        if message.silenced:
            for topic in [topic for topic in self._plans.last if topic.startswith(message.silenced)]:
                self._plans.forget(topic)
        for topic in message.redescribed:  # a filter declares no role, so it spoils no plan
            self._plans.forget(topic)
            if len(self._redescribed) < self._limits.series:
                self._redescribed.add(topic)

    def _report(self, topic: str, message: Message) -> None:
        if message.refused:
            faults = Counter((field, refusal.reason, refusal.why) for field, refusal in message.refused)
            for (field, reason, why), count in faults.items():
                self._notices.refuse(reason, topic, why, field, count)
        for sample, why in message.skipped[:_MOST_TOLD_AT_ONCE]:
            is_used = sample and sample.why and message.document  # as a time or a key
            if not is_used and why != WHY["output"]:
                self._tell(topic, _field(sample), why)

    def _tell(self, topic: str, field: str, why: str) -> None:
        if (decision := hash((topic, field, why))) not in self._told:
            if len(self._told) >= _MOST_TOLD:
                self._told.clear()
            self._told.add(decision)
            self._notices.skip(topic, why, field)


def _field(sample: Sample | None) -> str:
    return ".".join(sample.path) if sample else ""
