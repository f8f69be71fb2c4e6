"""What sources have said about their own topics, by whichever convention."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from .readings import FULL_TURN, Description
from .removals import Removals
from .samples import Path, Refusal
from .topics import matches, shelf
from .vocabulary import Role

WHOLE = "*"  # in place of a field: it is said of all that the topic carries

_MOST = 100_000
_TASMOTA_SENSOR = re.compile(r" [A-Z][A-Z0-9-]{2,}(?= )")  # follows the device's name, as in "Dryer ENERGY Power"
_CAUTION: tuple[Role | None, ...] = (
    *("output", "setting", "counter", "angle", "measurement", "time", "state", "diagnostic"),
    None,
)


class Watch(msgspec.Struct, frozen=True, array_like=True):
    """A topic that tells Home Assistant whether an entity is available."""

    topic: str
    online: str = "online"
    offline: str = "offline"
    template: str = ""


class Setup(msgspec.Struct, frozen=True, array_like=True):
    """How Home Assistant knows a device."""

    identifiers: tuple[str, ...] = ()
    connections: tuple[tuple[str, str], ...] = ()
    child: tuple[str, ...] = ()  # the identifiers of the part of it that is meant
    area: str = ""
    watches: tuple[Watch, ...] = ()
    child_name: str = ""
    watched: tuple[str, ...] = ()  # devices whose wills planish must follow itself, in place of `watches`
    needs_any: bool = False


class Sensor(msgspec.Struct, frozen=True, array_like=True):
    """What a source itself shows of a field in Home Assistant."""

    shown: Description  # of the template's result
    template: str = ""
    fault: str = ""  # why the template would not work on a smoothed reading
    disabled: bool = False
    icon: str = ""
    expire_after: int = 0


class Entity(msgspec.Struct, frozen=True, array_like=True):
    topic: str  # may be a filter. One that ends in "/" stands for the other topics directly below it
    field: str
    description: Description
    role: Role | None
    read_only: bool = False
    profile: str = ""
    sensor: Sensor | None = None
    setup: Setup | None = None
    period: float = FULL_TURN  # if it is an angle

    @property
    def digest(self) -> str:
        """Of what decides how its field is read."""
        watched = f" {self.setup.watched} {self.setup.needs_any}" if self.setup and self.setup.watched else ""
        return f"{self.role} {self.description.unit} {self.profile} {self.period}{watched}"


class Original(NamedTuple):
    """The source of a series, as Home Assistant has it."""

    sensor: Sensor | None = None
    setup: Setup | None = None
    device_name: str = ""
    removed: bool = False  # it had an entity, which has been withdrawn
    is_gone: bool = False  # and nothing else describes it


Configs = dict[str, list[Entity]]  # by the topic that announced them
Declared = dict[str, Entity]  # by field

UNDECLARED = Entity("", "", Description(), None)


def declared_for(declared: Declared, path: Path) -> Entity:
    """What is said of a field, or else of the array or the message that holds it."""
    return next((declared[field] for field in _holders(path) if field in declared), UNDECLARED)


def _holders(path: Path) -> tuple[str, ...]:
    fields = (".".join(path[:end]) for end in range(len(path), 0, -1)) if path else [""]
    return (*fields, WHOLE)


def _merged(entities: list[Entity]) -> Entity:
    """Each may say a part. Where they differ, the first is believed, but of roles the more cautious."""
    if len(entities) == 1:
        return entities[0]
    columns = zip(*(msgspec.structs.astuple(one.description) for one in entities), strict=True)
    said = [next((part for part in column if part), column[0]) for column in columns]
    role = min((one.role for one in entities), key=_CAUTION.index)
    read_only = any(one.read_only for one in entities)
    period = next((one.period for one in entities if one.period != FULL_TURN), FULL_TURN)
    merged = {"description": Description(*said), "role": role, "read_only": read_only, "period": period}
    return msgspec.structs.replace(entities[0], **merged)


def _full_name(entity: Entity) -> str:
    if entity.profile == "tasmota":
        return f"{entity.description.device_name} {WHOLE}".lower()
    sensor, child = entity.sensor, entity.setup and entity.setup.child_name
    return (
        f"{child or sensor.shown.device_name} {sensor.shown.name}".strip().lower()
        if sensor and not sensor.fault
        else ""
    )


def _by_field(entities: Iterable[Entity]) -> Declared:
    fields: dict[str, list[Entity]] = {}
    for entity in entities:
        fields.setdefault(entity.field, []).append(entity)
    return {field: _merged(some) for field, some in fields.items()}


class Entities:
    def __init__(self, configs: Configs, removals: Removals) -> None:
        self.removals = removals
        self.configs: Configs = {}
        self._by_topic: dict[str, Configs] = {}  # a filter is filed under its last level
        self._count = 0
        self._by_name: dict[str, str] | None = None  # made when it is needed
        for config_topic, entities in configs.items():
            self.replace(config_topic, entities)

    def learn(self, config_topic: str, entities: list[Entity]) -> set[str]:
        """`replace`, and note what it takes back."""
        old = self.configs.get(config_topic, [])
        if changed := self.replace(config_topic, entities):
            before, now = ({(one.topic, one.field): one for one in some} for some in (old, entities))
            lost = {key: one for key, one in before.items() if key not in now}
            left = {(one.topic, one.field) for topic in {key[0] for key in lost} for one in self._on(shelf(topic))}
            self.removals.apply((*key, False) for key in now if key not in before)
            self.removals.apply((*key, True) for key, one in lost.items() if one.sensor or key not in left)
        return changed

    def replace(self, config_topic: str, entities: list[Entity]) -> set[str]:
        """Returns the topics and filters that are now described differently."""
        old = self.configs.get(config_topic, [])
        if not (changed := set(old).symmetric_difference(entities)):
            return set()
        if self._count - len(old) + len(entities) > _MOST:
            raise Refusal("discovery_limit", f"only {_MOST:,} descriptions of fields are remembered")
        self._count += len(entities) - len(old)
        self._by_name = None
        self.configs.pop(config_topic, None)
        for key in {shelf(entity.topic) for entity in old}:
            del self._by_topic[key][config_topic]
            if not self._by_topic[key]:
                del self._by_topic[key]
        for entity in entities:
            self.configs.setdefault(config_topic, []).append(entity)
            self._by_topic.setdefault(shelf(entity.topic), {}).setdefault(config_topic, []).append(entity)
        return {entity.topic for entity in changed}

    def declared(self, topic: str) -> Declared:
        """By the entities that name this very topic, or else all that lies beside it."""
        if topic not in self._by_topic and (topic := topic[: topic.rfind("/") + 1]) not in self._by_topic:
            return {}
        return _by_field(one for one in self._on(topic) if one.topic == topic)

    def describe(self, topic: str, path: Path) -> Description:
        return declared_for(_by_field(self._covering(topic)), path).description

    def original(self, topic: str, path: Path) -> Original:
        """Of several sensors that show one field, the most useful."""
        entities, holders = self._covering(topic), _holders(path)
        sensors = [(one.sensor, one) for one in entities if one.sensor]
        if own := [(sensor, one) for sensor, one in sensors if one.field == holders[0]]:
            sensor, one = min(own, key=lambda pair: (bool(pair[0].fault), pair[0].disabled, pair[0].shown.diagnostic))
            return Original(sensor, one.setup, sensor.shown.device_name)
        for sensor, one in sensors:
            if sensor.template and one.field in (*holders, ""):
                fault = sensor.fault or "does not name the one field that it reads"
                return Original(msgspec.structs.replace(sensor, fault=fault))
        removed = self.removals.include(topic, holders)
        is_gone = removed and not any(one.field in holders for one in entities)
        # A field that is not described lies on the same device as the others, if they agree on one.
        placed = [one for one in entities if one.setup and one.field in holders] or [one for _, one in sensors]
        if len({one.description.device for one in placed} - {""}) > 1 or not placed:
            return Original(removed=removed, is_gone=is_gone)
        return Original(None, placed[0].setup, placed[0].description.device_name, removed, is_gone)

    def filter_for(self, topic: str) -> str:
        """By which Home Assistant reads a topic, such as one for all the gateways that may hear a sensor."""
        return next((one.topic for one in self._covering(topic) if one.sensor), topic)

    def topic_behind(self, name: str) -> str | None:
        """Of the entity that Home Assistant calls so, unless its owner has renamed it."""
        if self._by_name is None:
            entities = (one for some in self.configs.values() for one in some)
            self._by_name = {full: one.topic for one in entities if (full := _full_name(one))}
        tasmota = (name[: match.start()].lower() for match in _TASMOTA_SENSOR.finditer(name))
        keys = (name.lower(), *(f"{device} {WHOLE}" for device in tasmota))
        return next((self._by_name[key] for key in keys if key in self._by_name), None)

    def _covering(self, topic: str) -> list[Entity]:
        shelves = dict.fromkeys([topic, topic.rpartition("/")[2]])
        return [one for key in shelves for one in self._on(key) if matches(one.topic, topic)]

    def _on(self, key: str) -> list[Entity]:
        return [entity for _, entities in sorted(self._by_topic.get(key, {}).items()) for entity in entities]
