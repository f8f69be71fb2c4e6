"""Turns batches of messages into readings."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from math import isnan
from pathlib import Path

import msgspec

from ..jit import Records
from ..messages import Batch
from ..notices import Notices
from .cache import Cache, Row
from .inspector import Inspector
from .interpreter import Interpreter
from .message import Found, Message
from .readings import BACK, OFFLINE, Description, Explanation, Reading, SeriesTable, Source
from .rewriting import Stencil, Trace
from .rules import Limits, ReadRule
from .samples import Refusal, Sample, Stamp, in_time
from .scope import Scope, device_above
from .selection import Selector
from .skips import fields_read, skips_of
from .units import device_class_of, spelled

_SPARE_TOPICS = 20_000  # remembered beyond limits.series, since some topics have no series


class _Topic(msgspec.Struct, gc=False):
    selector: Selector
    device: str | None
    had_numbers: bool = False  # so text on it is a fault, and not just another kind of message


class Reader:
    """Its readings depend only on the messages, the series table and what `remember` holds. The rest is cache."""

    def __init__(
        self,
        table: SeriesTable,
        notices: Notices,
        rules: Sequence[ReadRule],
        limits: Limits,
        own_prefixes: Sequence[str],
        profile_folders: Sequence[Path] = (),
        announces: bool = False,
        own_filters: Sequence[str] = (),
        is_mirrored: Callable[[str], object] | None = None,
    ) -> None:
        """A field that no rule covers is left alone. A faulty profile raises Fatal.

        If planish `announces` its series to Home Assistant, they may come back from there, and are not read.
        """
        self._table, self._notices, self._limits = table, notices, limits
        self._interpreter = Interpreter(table, rules, limits, own_prefixes, profile_folders, announces, own_filters)
        self.traces: list[Trace] = []  # one for each message on a mirrored topic, in the latest batch
        self._is_mirrored = is_mirrored
        self.inspector, self.scope = Inspector(self._interpreter), Scope(self._interpreter)
        self.is_foreign: Callable[[str], bool] | None = None  # of topics whose series another engine has
        self.secret_topics: set[str] = set()  # whose messages have held a secret or a position
        self._topics: dict[str, _Topic] = {}
        self._cache = Cache(limits.payload_bytes, self)
        self._redescribed: set[str] = set()
        self._hand_over: Callable[[Records], None] | None = None

    def read(self, batch: Batch, hand_over: Callable[[Records], None] | None = None) -> Records:
        """The batch's readings, in order.

        A series' number changes when it is described anew, and ends when it makes room for another. The readings up to
        such a point go to `hand_over` first, so that it makes no difference where the batch was cut.
        """
        self._hand_over, self.traces = hand_over, []
        return self._cache.get(batch)

    def hand_over(self) -> None:
        """For the series table to call before it changes a number."""
        if self._hand_over and len(readings := self._cache.take()):
            self._hand_over(readings)

    def explain(self, topic: str, payload: bytes, arrival: float) -> Explanation:
        """What `read` would make of a message. Nothing is created, counted or remembered."""
        try:
            message = self._interpreter.interpret(
                topic, payload, arrival, self._interpreter.selector(topic), learn=False
            )
        except Refusal as refusal:
            return Explanation([], [("", refusal.why)], "")
        readings, skipped = [], [(_field(sample), why) for sample, why in message.skipped]
        skipped += [(field, refusal.why) for field, refusal in message.refused]
        if why := f"marks the series of {message.gone} as unavailable" if message.gone else message.purpose:
            skipped.append(("", why))
        for found, (seconds, trusted) in sorted([(one, one.sample.stamp) for one in message.found], key=in_time):
            series = self._table.look_up(found.source)
            if found.doubt and series < 0:
                skipped.append((found.source.field, found.doubt))
            else:
                readings.append(Reading(found.source, self._value(series, found), seconds if trusted else None))
        return Explanation(readings, list(dict.fromkeys(skipped)), message.profile.name)

    def forget(self, topic: str) -> None:
        """Some series of this topic are gone, and their numbers may be used again."""
        self._topics.pop(topic, None)
        self.secret_topics.discard(topic)
        self._cache.forget(topic)
        self._interpreter.keys.forget(topic)

    def remember(self) -> bytes:
        """What must survive a restart: births, descriptions, other instances' prefixes, senders and keys."""
        return self._interpreter.remember()

    def recall(self, remembered: bytes) -> None:
        self._interpreter.recall(remembered)
        self._cache.clear()

    def learnt(self) -> bytes:
        """What has changed since the last call in all that `remember` holds. Empty if nothing has."""
        return self._interpreter.learnt()

    def relearn(self, learnt: bytes) -> None:
        if learnt:
            self._interpreter.relearn(learnt)
            self._cache.clear()

    def describe(self, source: Source) -> Description:
        """What the source says of itself, or else what its readings came with."""
        given = self._interpreter.entities.describe(source.topic, source.path)
        said = spelled(given.unit)
        unit = (source.declared and source.unit) or said or source.unit  # a rule may have overruled it
        device_class = (unit == said and given.device_class) or device_class_of(unit, source.field or source.topic)
        return msgspec.structs.replace(given, unit=unit, device_class=device_class)

    def redescribed(self) -> set[str]:
        """The topics and filters for which `describe` has changed since the last call."""
        topics, self._redescribed = self._redescribed, set()
        return topics

    def _note(self, topic: str, known: _Topic) -> None:
        if len(self._topics) > self._limits.series + _SPARE_TOPICS:
            self._topics.clear()
            self.secret_topics.clear()
            self._cache.clear()
        self._topics[topic] = known

    def is_ordinary(self, topic: str) -> bool:
        return self._interpreter.is_ordinary(topic)

    def selector_if_new(self, topic: str) -> Selector | None:
        if topic in self._topics or not self.is_ordinary(topic) or (self._is_mirrored and self._is_mirrored(topic)):
            return None
        try:
            known = _Topic(*self._interpreter.selector(topic))
        except Exception:  # reading the message in full meets the same fault, and reports it
            return None
        self._note(topic, known)
        return known.selector

    def start_series(self, topic: str, example: Message) -> tuple[int, ...] | None:
        if len(self._table) + len(example.found) > self._limits.series:
            return None
        known = self._topics[topic]
        sources = [found.source_on(topic, known.device, example.profile) for found in example.found]
        series = tuple([self._table.find(source, True) for source in sources])
        if not all(map(self._is_unconverted, series, example.found)):
            return None
        known.had_numbers = max(series, default=-1) >= 0
        self._report(topic, example, b"")
        return series

    def read_in_full(self, topic: str, payload: bytes, arrival: float) -> Iterable[Row]:
        if self.is_foreign and self.is_foreign(topic):
            return self._overhear(topic, payload, arrival)
        if not (self._is_mirrored and self._is_mirrored(topic)):
            return self._read_anew(topic, payload, arrival, None)
        self.traces.append(trace := Trace())
        if (rows := self._cache.get_traced(topic, payload, arrival, trace)) is not None:
            return rows
        trace.is_input = self._interpreter.is_input(topic)
        return self._read_anew(topic, payload, arrival, trace)

    def _overhear(self, topic: str, payload: bytes, arrival: float) -> list[Row]:
        """Take only what it says of other topics. The engine that it belongs to mirrors it, and reports any fault."""
        if self._is_mirrored and self._is_mirrored(topic):
            self.traces.append(Trace(is_input=False))
        if (device := device_above(topic)) and not self._table.of_device(device):
            return []
        try:
            message = self._interpreter.interpret(
                topic, payload, arrival, self._interpreter.selector(topic), learn=True
            )
        except Exception:
            return []
        self._drop_outdated_plans(message)
        return self._word_of(message.gone or message.back, OFFLINE if message.gone else BACK)

    def _read_anew(self, topic: str, payload: bytes, arrival: float, trace: Trace | None) -> list[Row]:
        try:
            known = self._topics.get(topic) or _Topic(*self._interpreter.selector(topic))
            message = self._interpreter.interpret(topic, payload, arrival, (known.selector, known.device), learn=True)
        except Refusal as refusal:
            self._notices.refuse(refusal.reason, topic, refusal.why)
            return []
        except Exception as error:  # the broker would deliver the message again, and the crash with it, at every start
            self._notices.refuse("reader_fault", topic, f"a fault in planish, please report it: {error!r}")
            return []
        if message.purpose:  # such topics can outnumber the series, so they are neither remembered nor reported
            self._drop_outdated_plans(message)
            return []
        if message.gone:
            return self._word_of(message.gone, OFFLINE)
        if known.had_numbers and message.garbled:
            message.refused.append(("", Refusal("bad_payload", "text on a topic that has carried numbers")))
        self._make_room(message)
        self._note(topic, known)
        series_before = len(self._table)
        read, complete = self._find_series(message)
        known.had_numbers |= bool(read)
        self._report(topic, message, payload)
        # Older plans for the topic leave out the fields that now have a series.
        if len(self._table) != series_before or message.unsettled:
            self._cache.forget(topic)
        stencil = None
        if trace:
            with_units = [(found, self._table.source(series).unit) for series, found, _ in read]
            stencil = Stencil(message, with_units, known.selector.decimal)
            trace.stencil, trace.order = (
                stencil if read else None,
                sorted(range(len(read)), key=lambda at: in_time(read[at])),
            )
        if message.plannable and complete and not message.refused and not message.back:
            self._cache.learn(topic, known.selector, message, payload, read, stencil)
        rows: list[Row] = [(series, self._value(series, found), stamp) for series, found, stamp in read]
        return sorted(rows, key=in_time) + (self._word_of(message.back, BACK) if message.back else [])

    def _word_of(self, device: str, word: float) -> list[Row]:
        """A series that is described is as available as its source's entity. Another waits for its next sample."""
        rows: list[Row] = []
        for series in self._table.of_device(device):
            source = self._table.source(series)
            if word == OFFLINE or source.declared or source.gateway == device:
                rows.append((series, word, (source.stamp_for(device), False)))
        return rows

    def _make_room(self, message: Message) -> None:
        if len(self._table) + len(message.found) > self._limits.series:
            new = {one.source for one in message.found if one.starts_series and self._table.look_up(one.source) < 0}
            if len(self._table) + len(new) > self._limits.series:
                self._table.make_room(len(new))

    def _is_unconverted(self, series: int, found: Found) -> bool:
        return not found.sent_unit or series < 0 or found.is_in(self._table.source(series).unit)

    def _value(self, series: int, found: Found) -> float:
        if not found.sent_unit:
            return found.value
        return found.value_in((self._table.source(series) if series >= 0 else found.source).unit)

    def _find_series(self, message: Message) -> tuple[list[tuple[int, Found, Stamp]], bool]:
        """The readings that have a series, and whether the same message again would give just these."""
        read, absent, complete = [], None, True
        for found in message.found:
            if (series := self._table.find(found.source, found.starts_series)) >= 0:
                read.append((series, found, found.sample.stamp))
                complete &= absent != (found.source.key, found.source.path) and self._is_unconverted(series, found)
            elif found.starts_series:
                complete = False
            else:
                absent = found.source.key, found.source.path
                message.skipped.append((found.sample, "it has no value yet" if isnan(found.value) else found.doubt))
        return read, complete

    def _drop_outdated_plans(self, message: Message) -> None:
        if message.silenced:
            self._cache.forget_below(message.silenced)
        for topic in message.redescribed:  # filters are among them, but only exact topics have plans or get roles
            self._cache.forget(topic)
            if topic.endswith("/"):
                self._cache.forget_below(topic)
            if len(self._redescribed) < self._limits.series:
                self._redescribed.add(topic)

    def _report(self, topic: str, message: Message, payload: bytes) -> None:
        if message.has_secret:
            self.secret_topics.add(topic)
        if message.refused:
            faults = Counter((field, refusal.reason, refusal.why) for field, refusal in message.refused)
            for (field, reason, why), count in faults.items():
                self._notices.refuse(reason, topic, why, field, count)
        # Only a message that is read in full can begin or end a notice, so the topic's plans go when one changes.
        if topic in self._notices.sightings and self._notices.unsight(topic, fields_read(message)):
            self._cache.forget(topic)
        if message.skipped and (skips := skips_of(message, payload)):
            message.sighting, is_new = self._notices.sight(topic, skips, message.arrival)
            if is_new and any(self._has_series(topic, sample) for sample, _ in message.skipped):
                self._cache.forget(topic)

    def _has_series(self, topic: str, sample: Sample | None) -> bool:
        return sample is not None and self._table.look_up(Source(topic, sample.key, sample.path)) >= 0


def _field(sample: Sample | None) -> str:
    return ".".join(sample.path) if sample else ""
