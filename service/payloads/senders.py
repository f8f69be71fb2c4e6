"""Keeps apart the devices that share a topic when no rule or profile gives a key."""

from typing import Any
from zlib import crc32

from .formats.tree import IS_KEY, Tree, key_text
from .values import is_position, read_value
from .vocabulary import VOCABULARY

_MOST_TOPICS = 20_000
_SENDERS = frozenset(VOCABULARY.senders + VOCABULARY.places)


class Senders:
    """A topic's first sender has its plain series, as most topics never have a second. Later ones get a key."""

    def __init__(self, first: dict[str, int]) -> None:
        self.first = first  # a checksum of the sender, by topic
        self.news: dict[str, int] = {}  # those added since they were last fetched

    def separate(self, topic: str, document: dict[str, Any], walked: Tree, learn: bool) -> str | None:
        """Returns what the sender says that it measures, or None if the document names no sender."""
        subject = walked.subject(document, ())
        named = [name for name in document if name.lower() in _SENDERS]
        scalars = [name for name in named if type(document[name]) not in (dict, list)]
        walked.consulted += [(name,) for name in scalars]
        identifying = {name for name in scalars if _identifies(name, document[name])}.union(subject)
        if not identifying:
            return None
        sender = {(name,): key_text(document[name]) for name in sorted(identifying)}
        key = tuple(sender.values())
        checksum = crc32(repr(key).encode())
        if learn and topic not in self.first and len(self.first) < _MOST_TOPICS:
            self.first[topic] = self.news[topic] = checksum
        is_first = self.first.get(topic, checksum) == checksum
        for sample in walked.samples:
            sample.key = () if is_first else key
            sample.why = IS_KEY if sample.path in sender else sample.why
        return " ".join(document[name] for name in subject)


def _identifies(name: str, value: object) -> bool:
    """Under a name such as "sensor", a number or a state is more likely a reading."""
    if value is not None and name.lower().endswith(("id", "eui", "mac")):
        return True
    return read_value(value, ".", binary=True) is None and not is_position(value)
