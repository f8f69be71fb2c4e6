"""What sources have said about their own topics, by whichever convention."""

from collections.abc import Iterable

import msgspec

from .readings import Description
from .samples import Path, Refusal
from .topics import has_wildcard, matches
from .vocabulary import Role

WHOLE = "*"  # in place of a field: it is said of all that the topic carries

_MOST = 100_000
_CAUTION: tuple[Role | None, ...] = ("setting", "counter", "angle", "measurement", "time", "state", "diagnostic", None)


class Entity(msgspec.Struct, frozen=True, array_like=True):
    topic: str  # may be a filter
    field: str
    description: Description
    role: Role | None
    read_only: bool = False
    profile: str = ""


Configs = dict[str, list[Entity]]  # by the topic that announced them
Declared = dict[str, Entity]  # by field

UNDECLARED = Entity("", "", Description(), None)


def declared_for(declared: Declared, path: Path) -> Entity:
    """What is said of a field, or else of the array or the message that holds it."""
    fields = (".".join(path[:end]) for end in range(len(path), 0, -1)) if path else [""]
    return next((declared[field] for field in (*fields, WHOLE) if field in declared), UNDECLARED)


def _merged(entities: list[Entity]) -> Entity:
    """Each may say a part. Where they differ, the first is believed, but of roles the more cautious."""
    if len(entities) == 1:
        return entities[0]
    columns = zip(*(msgspec.structs.astuple(one.description) for one in entities), strict=True)
    said = [next((part for part in column if part), column[0]) for column in columns]
    role = min((one.role for one in entities), key=_CAUTION.index)
    read_only = any(one.read_only for one in entities)
    return msgspec.structs.replace(entities[0], description=Description(*said), role=role, read_only=read_only)


def _by_field(entities: Iterable[Entity]) -> Declared:
    fields: dict[str, list[Entity]] = {}
    for entity in entities:
        fields.setdefault(entity.field, []).append(entity)
    return {field: _merged(some) for field, some in fields.items()}


class Entities:
    def __init__(self, configs: Configs) -> None:
        self.configs: Configs = {}
        self._by_topic: dict[str, Configs] = {}  # a filter is filed under its last level
        self._count = 0
        for config_topic, entities in configs.items():
            self.replace(config_topic, entities)

    def replace(self, config_topic: str, entities: list[Entity]) -> set[str]:
        """Returns the topics and filters that are now described differently."""
        old = self.configs.get(config_topic, [])
        if not (changed := set(old).symmetric_difference(entities)):
            return set()
        if self._count - len(old) + len(entities) > _MOST:
            raise Refusal("discovery_limit", f"only {_MOST:,} descriptions of fields are remembered")
        self._count += len(entities) - len(old)
        self.configs.pop(config_topic, None)
        for shelf in {_shelf(entity.topic) for entity in old}:
            del self._by_topic[shelf][config_topic]
            if not self._by_topic[shelf]:
                del self._by_topic[shelf]
        for entity in entities:
            self.configs.setdefault(config_topic, []).append(entity)
            self._by_topic.setdefault(_shelf(entity.topic), {}).setdefault(config_topic, []).append(entity)
        return {entity.topic for entity in changed}

    def declared(self, topic: str) -> Declared:
        """By the entities that name this very topic."""
        return _by_field(one for one in self._on(topic) if one.topic == topic) if topic in self._by_topic else {}

    def describe(self, topic: str, path: Path) -> Description:
        candidates = self._on(topic) + self._on(topic.rpartition("/")[2])
        return declared_for(_by_field(one for one in candidates if matches(one.topic, topic)), path).description

    def _on(self, shelf: str) -> list[Entity]:
        return [entity for _, entities in sorted(self._by_topic.get(shelf, {}).items()) for entity in entities]


def _shelf(topic: str) -> str:
    return topic.rpartition("/")[2] if has_wildcard(topic) else topic
