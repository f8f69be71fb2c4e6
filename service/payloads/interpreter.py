"""Sends each message to its format, and keeps what some messages say about later ones."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from .declarations import convention
from .declarations.statestream import ECHO
from .entities import Configs, Entities, Entity
from .formats import sparkplug, tree
from .keys import Inquiry
from .message import Message, as_text
from .profile import Profile, Profiles
from .readings import SeriesTable
from .removals import Change, Removals
from .rules import Limits, ReadRule
from .samples import Refusal, past_limit
from .selection import WHY, Selector, Selectors
from .senders import Senders
from .topics import matches
from .vocabulary import VOCABULARY

_ANNOUNCEMENT = re.compile(r"planish/(?!(?:availability|curve|health|state)/).+/prefix")
_MOST_INSTANCES = 256
_ONLINE = frozenset(["online", "true"])
_PRESENCE_FIELDS = ("state", "status", "online", "connected")


class _Memory(msgspec.Struct):
    nodes: sparkplug.Nodes = {}
    configs: Configs = {}
    prefixes: dict[str, str] = {}  # of other instances, by the topic that announced them
    senders: dict[str, int] = {}
    inquiries: dict[str, Inquiry] = {}
    removals: list[Change] = []


class _News(msgspec.Struct, omit_defaults=True):
    """What has changed in the memory."""

    births: dict[str, tuple[str, sparkplug.Birth]] = {}
    configs: Configs = {}
    prefixes: dict[str, str] | None = None
    senders: dict[str, int] = {}
    inquiries: dict[str, Inquiry | None] = {}
    removals: list[Change] = []


class Interpreter:
    def __init__(
        self,
        table: SeriesTable,
        rules: Sequence[ReadRule],
        limits: Limits,
        own_prefixes: Sequence[str],
        folders: Sequence[Path],
        announces: bool,
        own_filters: Sequence[str],
    ) -> None:
        self._announces, self._own_filters = announces, own_filters
        self._table, self._limits, self._own_prefixes = table, limits, own_prefixes
        self._profiles = Profiles(folders)
        self._selectors = Selectors(rules, self._profiles)
        self.recall(b"")

    def remember(self) -> bytes:
        senders = self._senders.first, self.keys.inquiries
        memory = _Memory(
            self._sparkplug.nodes, self.entities.configs, self._prefixes, *senders, self.entities.removals.listed()
        )
        return msgspec.msgpack.encode(memory)

    def recall(self, remembered: bytes) -> None:
        memory = msgspec.msgpack.decode(remembered, type=_Memory) if remembered else _Memory()
        self._sparkplug = sparkplug.Sparkplug(self._limits, memory.nodes)
        self.entities = Entities(memory.configs, Removals(memory.removals))
        self._senders = Senders(memory.senders, memory.inquiries)
        self.keys = self._senders.keys
        self._set_prefixes(memory.prefixes)
        self._clear_news()

    def learnt(self) -> bytes:
        news = self._news
        if not (news.births or news.configs or news.senders or news.inquiries or news.prefixes is not None):
            return b""
        self._clear_news()
        return msgspec.msgpack.encode(news)

    def relearn(self, learnt: bytes) -> None:
        news = msgspec.msgpack.decode(learnt, type=_News)
        for topic, (node, birth) in news.births.items():
            self._sparkplug.keep(sparkplug.Address("BIRTH", node, topic), birth)
        for topic in news.configs:  # all go first, so that the limit is not passed on the way
            self.entities.replace(topic, [])
        for topic, entities in news.configs.items():
            self.entities.replace(topic, entities)
        self.entities.removals.apply(news.removals)
        if news.prefixes is not None:
            self._set_prefixes(news.prefixes)
        self._senders.first.update(news.senders)
        for topic, inquiry in news.inquiries.items():
            self.keys.put(topic, inquiry)
        self._clear_news()  # what evictions have left there is part of what was just relearnt

    def _clear_news(self) -> None:
        self._news = _News()
        self._sparkplug.news, self._senders.news = self._news.births, self._news.senders
        self.keys.news, self.entities.removals.news = self._news.inquiries, self._news.removals

    def selector(self, topic: str) -> tuple[Selector, str | None]:
        limits = self._limits
        if len(topic.encode(errors="replace")) > limits.topic_bytes:
            raise past_limit("topic_bytes", limits.topic_bytes)
        if topic.count("/") >= limits.topic_levels:
            raise past_limit("topic_levels", limits.topic_levels)
        return self._selectors.of_topic(topic)

    def profile_named(self, name: str) -> Profile | None:
        return self._profiles.by_name.get(name)

    def interpret(
        self, topic: str, payload: bytes, arrival: float, known: tuple[Selector, str | None], learn: bool
    ) -> Message:
        """Read a message, or raise a refusal. Without `learn`, nothing is kept."""
        selector, device = known
        sender = sparkplug.address(topic)
        if sender:
            selector = selector if sender.topic == topic else self._selectors.of_topic(sender.topic)[0]
            device = sender.topic
        declared = self.entities.declared(topic)
        message = Message(sender.topic if sender else topic, selector, device, declared, self._limits, arrival)
        message.gateway = sender.node if sender else ""
        fits = len(payload) <= self._limits.largest_payload(topic)
        parent, _, last = topic.rpartition("/")
        offline = VOCABULARY.offline.get(last.lower()) if parent and not sender else None
        if fits and offline and b"online" in payload.lower() + last.encode():
            message.back = parent if self._says(as_text(payload), _ONLINE, "true") else ""
        if fits and last == "prefix" and _ANNOUNCEMENT.fullmatch(topic):
            message.purpose = "an instance's output prefix, which is then never read"
            message.silenced = self._announce(topic, as_text(payload)) if learn else ""
        elif self.is_own(topic):
            message.purpose = WHY["output"]
        elif fits and (describing := convention(topic)):
            name, read = describing
            message.purpose = f"{name}, read only for what it says of other topics"
            message.redescribed = self._declare(topic, read(topic, as_text(payload), self._limits)) if learn else ()
        elif fits and offline and self._says(as_text(payload), offline, "false"):
            message.gone = parent
        elif sender and sender.verb == "DEATH" and fits:
            message.gone = "" if self._sparkplug.is_stale(sender, payload) else sender.topic
        elif selector.why:
            message.skipped.append((None, selector.why))
        elif not fits:
            raise past_limit("payload_bytes", self._limits.payload_bytes)
        elif sender:
            message.take(self._sparkplug.read(sender, payload, selector.time_format, arrival, learn))
            message.plannable, message.holds = sender.verb == "DATA", self._sparkplug.same_birth(sender)
        else:
            message.read(as_text(payload), self._profiles, self._senders, self._table, learn)
            message.plannable = message.is_repeatable and not (offline and _may_say_offline(message.document, offline))
        return message

    def is_ordinary(self, topic: str) -> bool:
        """Whether `interpret` would go by the topic's selector alone."""
        last = topic.rpartition("/")[2].lower()
        special = last == "prefix" or last in VOCABULARY.offline or convention(topic)
        return not (special or self.is_own(topic) or sparkplug.address(topic) or self.entities.declared(topic))

    def is_own(self, topic: str) -> bool:
        """An output, or one of our entities as Home Assistant publishes it."""
        if self._own_filters and any(matches(text, topic) for text in self._own_filters):
            return True
        if self._announces and "smoothed" in topic and ECHO.fullmatch(topic):
            return topic.startswith(self._own) or not self.entities.original(topic, ()).sensor
        return topic.startswith(self._own)

    def is_input(self, topic: str) -> bool:
        """The limits on topics also end a loop between two instances that mirror each other."""
        try:
            self.selector(topic)
        except Refusal:
            return False
        return not self.is_own(topic)

    def _set_prefixes(self, prefixes: dict[str, str]) -> None:
        self._prefixes = prefixes
        self._own = tuple({f"{prefix}/" for prefix in (*self._own_prefixes, *prefixes.values())})

    def _announce(self, topic: str, prefix: str) -> str:
        """Returns the prefix, if it is news."""
        prefix = prefix.rstrip("/")
        if prefix == self._prefixes.get(topic, "") or len(prefix) > self._limits.topic_bytes:
            return ""
        others = [item for item in self._prefixes.items() if item[0] != topic][1 - _MOST_INSTANCES :]
        self._set_prefixes(dict(others) | ({topic: prefix} if prefix else {}))
        self._news.prefixes = self._prefixes
        return prefix

    def _declare(self, topic: str, entities: list[Entity] | None) -> set[str]:
        if entities is None:
            return set()
        entities = [entity for entity in entities if not entity.topic.startswith(self._own)]
        if redescribed := self.entities.learn(topic, entities):
            self._news.configs.pop(topic, None)
            self._news.configs[topic] = entities
        return redescribed

    def _says(self, text: str, words: frozenset[str], truth: str) -> bool:
        if not text.startswith("{"):
            return text.strip('"').lower() in words
        document = tree.decode(text, self._limits)
        return isinstance(document, dict) and any(
            str(document[name]).lower() in (words if name in ("state", "status") else (truth,))
            for name in _PRESENCE_FIELDS
            if name in document
        )


def _may_say_offline(document: object, words: frozenset[str]) -> bool:
    return any(name in document for name in _PRESENCE_FIELDS) if isinstance(document, dict) else "0" in words
