"""What devices tell Home Assistant about their own topics."""

import re
from typing import Any

import msgspec

from .readings import Description
from .samples import Refusal
from .topics import has_wildcard, matches
from .vocabulary import Role

_CONFIG = re.compile(r"[^/]+/(sensor|number|device)/[^/]+(?:/[^/]+)?/config")
_REFERENCE = re.compile(r"value_json((?:\.(?!get\()\w+|\[[^][]+\]|\.get\([^()]*\))*)")
_STEP = re.compile(r"""(?:\.get\(|\[)\s*["']([^"']*)["'][^])]*[])]|\[(\d+)\]|\.(\w+)""")
_SCALED = re.compile(r"[*/]\s*[0-9(]")
_ROLES: dict[str, Role] = {
    "total": "counter",
    "total_increasing": "counter",
    "measurement": "measurement",
    "measurement_angle": "angle",
}
_MOST = 20_000
_LONGEST_TEXT = 256


class Entity(msgspec.Struct, frozen=True, array_like=True):
    topic: str  # may be a filter
    field: str
    description: Description
    role: Role | None


Configs = dict[str, list[Entity]]  # by the topic that announced them


def is_config(topic: str) -> bool:
    return topic.endswith("/config") and _CONFIG.fullmatch(topic) is not None


def read_config(topic: str, config: Any) -> list[Entity]:
    """The sensors and numbers in a discovery message, which may describe one or a whole device."""
    if not isinstance(config, dict):
        return []
    platform = topic.split("/")[1]
    components = config.get("components", config.get("cmps")) if platform == "device" else {"": {"p": platform}}
    parts = components.values() if isinstance(components, dict) else ()
    shared = {name: config[name] for name in ("~", "state_topic", "stat_t") if name in config}
    found = (_entity(part, shared if platform == "device" else config) for part in parts if isinstance(part, dict))
    return [entity for entity in found if entity]


def _entity(own: dict[str, Any], shared: dict[str, Any]) -> Entity | None:
    def text(*names: str) -> str:
        given = (options.get(name) for options in (own, shared) for name in names)
        return next((value[:_LONGEST_TEXT] for value in given if isinstance(value, str)), "")

    platform, topic, template = text("p", "platform"), text("state_topic", "stat_t"), text("value_template", "val_tpl")
    if platform not in ("sensor", "number") or not topic:
        return None
    if topic.startswith("~") or topic.endswith("~"):
        topic = topic.replace("~", text("~"), 1)
    references = [["".join(step) for step in _STEP.findall(found)] for found in _REFERENCE.findall(template)]
    state_class = text("state_class", "stat_cla")
    unit, device_class = text("unit_of_measurement", "unit_of_meas"), text("device_class", "dev_cla")
    if _SCALED.search(template):  # the unit is then that of the result, not of the field
        unit = device_class = ""
    description = Description(unit, device_class if unit else "", state_class, text("name"))
    role = "setting" if platform == "number" else _ROLES.get(state_class)
    path = max(references, key=len) if references else []
    return Entity(topic, ".".join(path), description, role)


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
        if entities == old:
            return set()
        if self._count - len(old) + len(entities) > _MOST:
            raise Refusal("discovery_limit", f"only {_MOST:,} Home Assistant entities are remembered")
        self._count += len(entities) - len(old)
        self.configs.pop(config_topic, None)
        for shelf in {_shelf(entity.topic) for entity in old}:
            del self._by_topic[shelf][config_topic]
            if not self._by_topic[shelf]:
                del self._by_topic[shelf]
        for entity in entities:
            self.configs.setdefault(config_topic, []).append(entity)
            self._by_topic.setdefault(_shelf(entity.topic), {}).setdefault(config_topic, []).append(entity)
        return {entity.topic for entity in (*old, *entities)}

    def roles(self, topic: str) -> dict[str, Role]:
        """By field, from the entities that name this very topic."""
        if topic not in self._by_topic:
            return {}
        return {one.field: one.role for one in reversed(self._on(topic)) if one.role and one.topic == topic}

    def describe(self, topic: str, field: str) -> Description:
        candidates = self._on(topic) + self._on(topic.rpartition("/")[2])
        found = (one.description for one in candidates if one.field == field and matches(one.topic, topic))
        return next(found, Description())

    def _on(self, shelf: str) -> list[Entity]:
        return [entity for _, entities in sorted(self._by_topic.get(shelf, {}).items()) for entity in entities]


def _shelf(topic: str) -> str:
    return topic.rpartition("/")[2] if has_wildcard(topic) else topic
