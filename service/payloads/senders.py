"""Keeps apart the devices that share a topic when no rule or profile gives a key."""

from collections.abc import Callable
from math import isfinite
from typing import Any
from zlib import crc32

from .formats.tree import IS_KEY, Tree, key_text
from .keys import Inquiry, Keys, Look, Suspect
from .samples import Path, Refusal, Sample
from .selection import Choice
from .stamps import is_date
from .values import is_position, read_value
from .vocabulary import VOCABULARY

_MOST_TOPICS = 20_000
_LONGEST_KEY = 64
_EXACT = 2**53
_SENDERS = frozenset(VOCABULARY.senders + VOCABULARY.places)
_LABELS = _SENDERS.union(VOCABULARY.labels)


class Senders:
    """A topic's first sender has its plain series, as most topics never have a second. Later ones get a key."""

    def __init__(self, first: dict[str, int], inquiries: dict[str, Inquiry]) -> None:
        self.first = first  # a checksum of the sender, by topic
        self.news: dict[str, int] = {}  # those added since they were last fetched
        self.keys = Keys(inquiries)

    def by_name(self, topic: str, document: dict[str, Any], walked: Tree, learn: bool) -> str | None:
        """Returns what the sender says that it measures, or None if the document names no sender."""
        subject = walked.subject(document, ())
        named = [name for name in document if name.lower() in _SENDERS]
        scalars = [name for name in named if type(document[name]) not in (dict, list)]
        walked.consulted += [(name,) for name in scalars]
        identifying = {name for name in scalars if _identifies(name, document[name])}.union(subject)
        if not identifying:
            return None
        sender: dict[Path, str] = {(name,): key_text(document[name]) for name in sorted(identifying)}
        checksum = crc32(repr(tuple(sender.values())).encode())
        if learn and topic not in self.first and len(self.first) < _MOST_TOPICS:
            self.first[topic] = self.news[topic] = checksum
        _give_key(walked, sender, is_first=self.first.get(topic, checksum) == checksum)
        return " ".join(document[name] for name in subject)

    def by_behaviour(
        self, topic: str, walked: Tree, choose: Callable[[Sample], Choice], learn: bool
    ) -> list[Sample] | None:
        """Returns the fields that must be looked at again when they change, or None if none could be a key."""
        plain = {".".join(one.path): one for one in walked.samples if one.path == one.place and _is_scalar(one)}
        if len(plain) < 2:
            return None
        choices = {field: choose(sample) for field, sample in plain.items()}
        looks = {field: look for field, sample in plain.items() if (look := _look(sample, choices[field]))}
        if not looks:
            return None
        suspects = {field: Suspect(look, _as_key(plain[field].raw)) for field, look in looks.items()}
        if learn:
            values = {field: _number(plain[field]) for field, choice in choices.items() if not choice.why}
            self.keys.hear(topic, suspects, {field: value for field, value in values.items() if value is not None})
        if not (inquiry := self.keys.inquiries.get(topic)):
            return []
        if inquiry.key in suspects and (text := suspects[inquiry.key].text) is not None:
            is_first = suspects[inquiry.key].mark == inquiry.first[inquiry.key]
            _give_key(walked, {plain[inquiry.key].path: text}, is_first)
        return [plain[field] for field in inquiry.first if field in plain]


def _give_key(walked: Tree, sender: dict[Path, str], is_first: bool) -> None:
    key = () if is_first else tuple(sender.values())
    walked.key_fields = tuple(map(".".join, sender))
    for sample in walked.samples:
        sample.key = key
        sample.why = IS_KEY if sample.path in sender else sample.why


def _identifies(name: str, value: object) -> bool:
    """Under a name such as "sensor", a number or a state is more likely a reading."""
    if value is not None and name.lower().endswith(("id", "eui", "mac")):
        return True
    return _is_word(value)


def _is_word(value: object) -> bool:
    return read_value(value, ".", binary=True) is None and not is_position(value)


def _is_scalar(sample: Sample) -> bool:
    return not sample.why and type(sample.raw) in (int, float, str)


def _look(sample: Sample, choice: Choice) -> Look | None:
    name = sample.path[-1].lower()
    if name in VOCABULARY.unit_fields and type(sample.raw) is str:
        return None
    if choice.role == "identifier":
        return "id" if name in ("id", "idx") else "identifier"
    if choice.anonymous or not (choice.evidence == "none" or (choice.role == "state" and name in _LABELS)):
        return None
    return "text" if type(sample.raw) is str and _number(sample) is None else "number"


def _as_key(raw: Any) -> str | None:
    if type(raw) is not str:
        return key_text(raw) if abs(raw) < _EXACT and raw % 1 == 0 else None
    return raw if len(raw) <= _LONGEST_KEY and (raw.isdecimal() or (_is_word(raw) and not is_date(raw))) else None


def _number(sample: Sample) -> float | None:
    try:
        read = read_value(sample.raw, None, binary=False)
    except Refusal:
        return None
    return read[0] if read and isfinite(read[0]) else None
