"""The slow path: one message, read in full."""

import re
from collections.abc import Iterable
from math import isfinite, isnan, nan
from operator import attrgetter
from typing import Any

import msgspec

from .formats import lines, senml, tree
from .names import is_anonymous
from .notation import scales
from .profile import GENERIC, Profile, Profiles
from .readings import Source
from .rules import Limits
from .samples import Place, Refusal, Sample, past_limit
from .selection import WHY, Selector, device_of
from .senders import Senders
from .values import read_value
from .vocabulary import VOCABULARY, Role

_JSON = re.compile(r'\{|\[\s*+(?:[][{"0-9-]|null|true|false|nan|NaN)')
_SERIAL = re.compile(r"0[0-9A-F]{3,}|[0-9A-F]{10,}", re.IGNORECASE)  # in quotes
_PADDING = " \t\r\n\0"
_LONGEST_UNIT = 32
_NOT_A_NUMBER = "text, not a number"


def as_text(payload: bytes) -> str:
    return payload.decode(errors="replace").strip(_PADDING + "\N{BYTE ORDER MARK}")


class Found(msgspec.Struct, gc=False):
    source: Source
    value: float
    sample: Sample
    doubtful: bool
    anonymous: bool
    typed_unit: str  # after the number

    def value_in(self, unit: str) -> float:
        """A device may write 950 W and then 1.2 kW, but its series has one unit."""
        value = self.value * scales(unit).get(self.typed_unit, 1.0)
        return value if isfinite(value) else nan

    def source_on(self, topic: str, device: str | None) -> Source:
        device = device_of(topic, device, self.source.path, self.anonymous)
        return msgspec.structs.replace(self.source, topic=topic, device=device)

    @property
    def starts_series(self) -> bool:
        return not isnan(self.value) and not (self.doubtful and self.value.is_integer())


class Message:
    """Collects what one message yields, for `read` and `explain` alike."""

    def __init__(
        self, topic: str, selector: Selector, device: str | None, declared: dict[str, Role], limits: Limits
    ) -> None:
        self.found: list[Found] = []
        self.skipped: list[tuple[Sample | None, str]] = []
        self.refused: list[tuple[str, Refusal]] = []
        self.purpose = ""  # set if it holds no readings: it is planish's own, or describes other topics
        self.gone = ""  # the device that it reports as offline
        self.gateway = ""
        self.silenced = ""  # a prefix that is no longer to be read
        self.redescribed: Iterable[str] = ()  # topics and filters
        self.plannable = False  # a later message of the same shape could be read without looking closer
        self.profile: Profile = selector.profile
        self.document: Any = None  # if it was JSON of no fixed format
        self.consulted: list[Place] = []  # the values that were looked at
        self._subject: str | None = None  # what its sender says that it measures
        self._topic, self._selector, self._device = topic, selector, device
        self._declared, self._limits = declared, limits

    def read(self, text: str, arrival: float, profiles: Profiles, senders: Senders, learn: bool) -> None:
        selector = self._selector
        if _JSON.match(text):
            document = tree.decode(text, self._limits)
            if senml.is_pack(document):
                self.take(senml.read_pack(document, arrival))
            else:
                self.document, self.profile = document, profiles.of_document(document) or self.profile
                self._read_tree(arrival, senders, learn)
        elif "=" in text and lines.is_line_protocol(text):
            self.take(lines.read_lines(text, selector.time_format, arrival))
        else:
            self.take([Sample((), text.strip('"'))])

    @property
    def garbled(self) -> bool:
        """It has text where its one number would be."""
        texts = (sample for sample, why in self.skipped if sample and why is _NOT_A_NUMBER)
        return not self.found and any(is_anonymous(sample.path) for sample in texts)

    @property
    def portable(self) -> bool:
        """Any other ordinary topic with the same selector would read it alike, whatever series exist."""
        if self._subject is not None:  # whether a sender gets a key depends on the topic's past
            return False
        if self.document is None and any(one.source.unit for one in self.found):  # it may have been typed
            return False
        if self.profile.units and any(one.anonymous for one in self.found):  # its unit follows from its topic
            return False
        return all(one.starts_series and not one.doubtful for one in self.found)

    def _read_tree(self, arrival: float, senders: Senders, learn: bool) -> None:
        selector, profile = self._selector, self.profile
        time = profile.time if selector.time is None else selector.time
        key = profile.key if selector.key is None else selector.key
        settings = tree.Settings(selector.time_format, time, key, profile.rows)
        walked = tree.Tree(self.document, settings, self._limits, arrival)
        if selector.key is None and profile is GENERIC and type(self.document) is dict:
            self._subject = senders.separate(self._topic, self.document, walked, learn)
        self.consulted = walked.consulted
        self.take(walked.samples)
        if profile.otherwise and not self.found:
            self.skipped.append((None, profile.otherwise))

    def take(self, samples: Iterable[Sample | Refusal]) -> None:
        """Choose among a format's samples, in an order that does not depend on that of an object's fields."""
        limits, names = self._limits, set()
        for count, sample in enumerate(samples, 1):
            if isinstance(sample, Refusal):
                self.refused.append(("", sample))
            elif sum(map(len, sample.path + sample.key)) > limits.topic_bytes:
                raise Refusal("topic_bytes", "a field's name or key is longer than limits.topic_bytes")
            elif why := sample.why or self._choose_one(sample):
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

    def _choose_one(self, sample: Sample) -> str:
        """Why a sample is left alone, if it is."""
        path, raw, profile = sample.path, sample.raw, self.profile
        declared = self._declared.get(".".join(path)) if self._declared else None
        if not declared and sample.unit in VOCABULARY.counter_units:
            declared = "counter"
        subject = self._subject if self._subject is not None else sample.key[0] if sample.key else ""
        choice = self._selector.choose(profile, path, subject, declared)
        if choice.why:
            return choice.why
        self.consulted.append(sample.place)
        if path and type(raw) is str and _SERIAL.fullmatch(raw):
            return WHY["identifier"]
        try:
            read = read_value(raw, self._selector.decimal, choice.kind == "binary")
        except Refusal as refusal:
            self.refused.append((".".join(path), refusal))
            return ""
        if read is None:
            return WHY["state"] if str(raw).lower() in VOCABULARY.states else _NOT_A_NUMBER
        unit = choice.unit or sample.unit or read[1] or self._usual_unit(choice.usual_unit, choice.anonymous)
        unit = VOCABULARY.spellings.get(unit, unit[:_LONGEST_UNIT])
        device = device_of(self._topic, self._device, path, choice.anonymous)
        hints = choice.kind, unit, device, profile.repeat_window, profile.on_change, self.gateway, profile.cached
        source = Source(self._topic, sample.key, path, *hints)
        self.found.append(Found(source, read[0], sample, choice.doubtful, choice.anonymous, read[1]))
        return ""

    def _usual_unit(self, unit: str, anonymous: bool) -> str:
        if anonymous and self.profile.units:
            unit = self.profile.unit(self._topic)
        if not unit.startswith("{"):
            return unit
        name = unit.strip("{}")
        if type(self.document) is not dict or type(self.document.get(name)) is not str:
            return ""
        self.consulted.append((name,))
        return str(self.document[name])
