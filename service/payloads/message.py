"""The slow path: one message, read in full."""

import re
from collections.abc import Callable, Iterable, Iterator
from math import isfinite, isnan, nan
from operator import attrgetter
from typing import Any, Literal

import msgspec

from ..notices import Sighting
from .entities import UNDECLARED, WHOLE, Declared, Entity, declared_for
from .formats import lines, senml, tree
from .names import PRIVATE, is_anonymous
from .profile import GENERIC, Profile, Profiles
from .readings import FULL_TURN, SeriesTable, Source
from .rules import Limits
from .samples import Place, Refusal, Sample, past_limit
from .selection import WHY, Choice, Said, Selector, device_of, left_alone
from .senders import Senders
from .shapes import is_plain
from .stamps import tracks_clock
from .units import conversion, spelled
from .values import as_list, is_text, read_value
from .vocabulary import VOCABULARY

_JSON = re.compile(r'\{|\[\s*+(?:[][{"0-9-]|null|true|false|nan|NaN)')
_SERIAL = re.compile(r"(?=.*[A-F])0[0-9A-F]{3,}|\+?[0-9A-F]{10,}", re.IGNORECASE)  # in quotes
PADDING = " \t\r\n\0\N{BYTE ORDER MARK}"
_NOT_A_NUMBER = "text, not a number"

Syntax = Literal["json", "text", "lines", "sparkplug"]


def as_text(payload: bytes) -> str:
    return payload.decode(errors="replace").strip(PADDING)


class Found(msgspec.Struct, gc=False):
    source: Source
    value: float
    sample: Sample
    doubt: str  # why it starts no series, if it does not
    doubtful: bool  # another value of this field may be judged otherwise
    anonymous: bool
    sent_unit: str  # with this very reading

    def is_in(self, unit: str) -> bool:
        return not self.sent_unit or conversion(self.sent_unit, unit) == (1, 0)

    def value_in(self, unit: str) -> float:
        """A device may write 950 W and then 1.2 kW, but its series has one unit."""
        factor, offset = conversion(self.sent_unit, unit)
        value = self.value * factor + offset
        return value if isfinite(value) else nan

    def source_on(self, topic: str, device: str | None, profile: Profile) -> Source:
        device = device_of(topic, device, self.source.path, self.anonymous)
        return msgspec.structs.replace(self.source, topic=topic, device=device, gateway=profile.gateway_of(topic))

    @property
    def starts_series(self) -> bool:
        return not isnan(self.value) and not self.doubt


class Message:
    """Collects what one message yields, for `read` and `explain` alike."""

    def __init__(
        self, topic: str, selector: Selector, device: str | None, declared: Declared, limits: Limits, arrival: float
    ) -> None:
        self.found: list[Found] = []
        self.skipped: list[tuple[Sample | None, str]] = []
        self.declined: list[tuple[Sample, Choice]] = []  # those of them whose value played no part in that
        self.sighting: Sighting | None = None  # of the skipped, once they have been reported
        self.refused: list[tuple[str, Refusal]] = []
        self.purpose = ""  # set if it holds no readings: it is planish's own, or describes other topics
        self.gone = ""  # the device that it reports as offline
        self.back = ""  # or as online
        self.gateway = ""
        self.silenced = ""  # a prefix that is no longer to be read
        self.redescribed: Iterable[str] = ()  # topics and filters
        self.plannable = False  # a later message of the same shape could be read without looking closer
        self.holds: Callable[[], bool] | None = None  # whether an earlier message that this one relied on still stands
        self.profile: Profile = selector.profile
        self.syntax: Syntax = "sparkplug"  # unless it is read as text
        self.document: Any = None  # if it was JSON of no fixed format
        self.consulted: list[Place] = []  # the values that were looked at
        self.texts: list[Place] = []  # those that were left alone as any text would be
        self.watched: list[Place] = []  # those that may prove to be a key
        self.clocks: list[Place] = []  # those that are the time
        self.unsettled = False  # it is evidence for a key, so earlier plans for its topic do not hold
        self.has_secret = False
        self._has_past = self._has_list = False
        self._key_fields: tuple[str, ...] = ()
        self._subject: str | None = None  # what its sender says that it measures
        self._topic, self._selector, self._device = topic, selector, device
        self._declared, self._limits, self.arrival = declared, limits, arrival

    def read(self, text: str, profiles: Profiles, senders: Senders, table: SeriesTable, learn: bool) -> None:
        if WHOLE in self._declared:
            self.profile = profiles.by_name.get(self._declared[WHOLE].profile, self.profile)
        if _JSON.match(text):
            self.syntax, document = "json", tree.decode(text, self._limits)
            if senml.is_pack(document):
                self.take(senml.read_pack(document, self.arrival))
            else:
                self.document, self.profile = document, profiles.of_document(document) or self.profile
                self._read_tree(senders, learn)
        elif "=" in text and lines.is_line_protocol(text):
            self.syntax = "lines"
            self.take(lines.read_lines(text, self._selector.time_format, self.arrival))
        else:
            self.syntax = "json" if is_plain(text) else "text"
            # On a topic that has carried a list, 486,73 is two numbers.
            listing = "," in text and table.look_up(Source(self._topic, (), ("1",))) >= 0
            self.take(self._parted([Sample((), text.strip('"'))], listing or self.profile.lists))

    @property
    def is_repeatable(self) -> bool:
        """Another message with the same types and the same consulted values would be read alike."""
        return not (self.unsettled or self._has_list)

    @property
    def garbled(self) -> bool:
        """It has text where its one number would be."""
        texts = (sample for sample, why in self.skipped if sample and why is _NOT_A_NUMBER)
        return not self.found and any(is_anonymous(sample.path) for sample in texts)

    @property
    def portable(self) -> bool:
        """Any other ordinary topic with the same selector would read it alike, whatever series exist."""
        if self._has_past or self.clocks:  # whether a sender gets a key depends on the topic's past
            return False
        if self.document is None and any(one.source.unit for one in self.found):  # it may have been typed
            return False
        if self.profile.units and any(one.anonymous for one in self.found):  # its unit follows from its topic
            return False
        return all(one.starts_series and not one.doubtful for one in self.found)

    def _read_tree(self, senders: Senders, learn: bool) -> None:
        selector, profile = self._selector, self.profile
        time = profile.time if selector.time is None else selector.time
        key = profile.key if selector.key is None else selector.key
        settings = tree.Settings(selector.time_format, time, key, profile.rows)
        walked = tree.Tree(self.document, settings, self._limits, self.arrival)
        if selector.key is None and profile is GENERIC and type(self.document) is dict:
            self._separate(senders, walked, learn)
        self.consulted, self._key_fields = walked.consulted, walked.key_fields
        self.take(self._parted(walked.samples, profile.lists))
        if profile.otherwise and not self.found:
            self.skipped.append((None, profile.otherwise))

    def _separate(self, senders: Senders, walked: tree.Tree, learn: bool) -> None:
        self._subject = senders.by_name(self._topic, self.document, walked, learn)
        if self._subject is not None:
            self._has_past = True
            return
        before = senders.keys.inquiries.get(self._topic)
        if (watched := senders.by_behaviour(self._topic, walked, self._choice, learn)) is not None:
            self._has_past, self.watched = True, [sample.place for sample in watched]
            self.unsettled = before is not None and senders.keys.inquiries.get(self._topic) is not before

    def _parted(self, samples: Iterable[Sample], commas_part: bool) -> Iterator[Sample]:
        """A list in text is read as an array would be."""
        decimal = self._selector.decimal
        for sample in samples:
            parts = as_list(sample.raw, decimal) if type(sample.raw) is str and not sample.why else []
            if parts and (commas_part or not _is_number(sample, decimal)) and not self._choice(sample).why:
                self._has_list = True
                for position, part in enumerate(parts):
                    yield msgspec.structs.replace(sample, path=(*sample.path, str(position)), raw=part, part=position)
            else:
                yield sample

    def take(self, samples: Iterable[Sample | Refusal]) -> None:
        """Choose among a format's samples, in an order that does not depend on that of an object's fields."""
        limits, names = self._limits, set()
        for count, sample in enumerate(samples, 1):
            if isinstance(sample, Refusal):
                self.refused.append(("", sample))
            elif sum(map(len, sample.path + sample.key)) > limits.topic_bytes:
                raise Refusal("topic_bytes", "a field's name or key is longer than limits.topic_bytes")
            elif why := self._choose_one(sample):
                self.skipped.append((sample, why))
                names.add(() if sample.why else sample.path)
            if (
                len(self.found) > limits.readings
                or count > limits.fields
                or len(names) + len(self.found) > limits.names
            ):
                raise past_limit("readings", limits.readings)
        if len(self.found) > 1:
            self.found.sort(key=attrgetter("source.key", "source.path"))

    def _entity(self, sample: Sample) -> Entity:
        return declared_for(self._declared, sample.path) if self._declared else UNDECLARED

    def _choice(self, sample: Sample, typed_unit: str = "") -> Choice:
        entity = self._entity(sample)
        unit = typed_unit or sample.unit or entity.description.unit
        said = Said(entity.role, entity.read_only, unit and spelled(unit))
        subject = self._subject if self._subject is not None else sample.key[0] if sample.key else ""
        device = sample.key if sample.key in self._selector.devices else None  # so that the others share an answer
        return self._selector.choose(self.profile, sample.path, subject, said, device)

    def _choose_one(self, sample: Sample) -> str:
        """Why a sample is left alone, if it is."""
        path, raw, choice = sample.path, sample.raw, self._choice(sample)
        self.has_secret |= choice.role in PRIVATE
        if sample.why:
            return sample.why
        if choice.why:
            self.declined.append((sample, choice))
            return choice.why
        if path and type(raw) is str and _SERIAL.fullmatch(raw):
            self.consulted.append(sample.place)
            return WHY["identifier"]
        try:
            read = read_value(raw, self._selector.decimal, choice.kind == "binary")
        except Refusal as refusal:
            self.refused.append((".".join(path), refusal))
            return ""
        if read and read[1]:
            choice = self._choice(sample, read[1])
        if read and choice.evidence == "none" and type(raw) is not str and tracks_clock(read[0], self.arrival):
            self.clocks.append(sample.place)
            self._keep(sample, choice, *read, left_alone("time", "none"))
            return ""
        if read or self.document is None or choice.kind == "binary":
            self.consulted.append(sample.place)
        elif type(raw) is str:  # true and false are left alone for their type
            (self.texts if is_text(raw) else self.consulted).append(sample.place)
        if read is None:
            return WHY["state"] if str(raw).lower() in VOCABULARY.states else _NOT_A_NUMBER
        if not choice.why:
            is_code = choice.doubtful and read[0].is_integer()
            self._keep(sample, choice, *read, left_alone("state", choice.evidence) if is_code else "")
        return choice.why

    def _keep(self, sample: Sample, choice: Choice, value: float, typed_unit: str, doubt: str) -> None:
        profile, entity = self.profile, self._entity(sample)
        usual = profile.unit(self._topic if choice.anonymous else ".".join(sample.path)) if profile.units else ""
        sent_unit = spelled(typed_unit or sample.unit or self._unit_in(usual))
        usual = "" if entity.read_only or usual.startswith("{") else usual
        source = Source(
            self._topic,
            sample.key,
            sample.path,
            choice.kind,
            spelled(choice.unit or entity.description.unit or sent_unit or usual),
            device_of(self._topic, self._device, sample.path, choice.anonymous),
            profile.repeat_window,
            profile.on_change,
            self.gateway or profile.gateway_of(self._topic),
            profile.cached,
            choice.evidence,
            declared="" if entity is UNDECLARED else entity.digest,
            private=choice.role in PRIVATE,
            period=entity.period if choice.kind == "angle" else FULL_TURN,
            rule_key=self._selector.key,
            key_fields=self._key_fields,
            watched=entity.setup.watched if entity.setup else (),
            needs_any=bool(entity.setup and entity.setup.needs_any),
        )
        self.found.append(Found(source, value, sample, doubt, choice.doubtful, choice.anonymous, sent_unit))

    def _unit_in(self, usual: str) -> str:
        """From the field that a profile names in braces."""
        name = usual.strip("{}")
        if name == usual or type(self.document) is not dict or type(self.document.get(name)) is not str:
            return ""
        self.consulted.append((name,))
        return str(self.document[name])


def _is_number(sample: Sample, decimal: str | None) -> bool:
    try:
        return read_value(sample.raw, decimal, binary=False) is not None
    except Refusal:  # it is one, in either of two notations
        return True
