"""Home Assistant's MQTT discovery."""

import re
from typing import Any

from ..entities import Entity
from ..readings import Description
from ..rules import Limits
from ..vocabulary import Role
from .options import document, listed, option, table, text

CONFIG = re.compile(r"[^/]+/(sensor|number|select|device)/[^/]+(?:/[^/]+)?/config")

_REFERENCE = re.compile(r"value_json((?:\.(?!get\()\w+|\[[^][]+\]|\.get\([^()]*\))*)")
_STEP = re.compile(r"""(?:\.get\(|\[)\s*["']([^"']*)["'][^])]*[])]|\[(\d+)\]|\.(\w+)""")
_SCALED = re.compile(r"[*/]\s*[0-9(]")
_MOST_DECIMALS = 12
_ROLES: dict[str, Role] = {  # by platform, device class or state class
    "number": "setting",
    "select": "setting",
    "enum": "state",
    "timestamp": "time",
    "date": "time",
    "wind_direction": "angle",
    "measurement_angle": "angle",
    "measurement": "measurement",
    "total": "counter",
    "total_increasing": "counter",
    "energy": "counter",
    "gas": "counter",
    "water": "counter",
}


def read(topic: str, payload: str, limits: Limits) -> list[Entity]:
    """The sensors and settings in a discovery message, which may describe one or a whole device."""
    config, platform = table(document(payload, limits)), topic.split("/")[1]
    parts = [config | {"p": platform}]
    if platform == "device":
        shared = {"~": config.get("~"), "stat_t": option(config, "state_topic", "stat_t")}
        shared["dev"] = option(config, "device", "dev")
        parts = [shared | table(part) for part in table(option(config, "components", "cmps")).values()]
    return [entity for entity in map(_entity, parts) if entity]


def _entity(config: dict[str, Any]) -> Entity | None:
    platform, topic = text(config, "p", "platform"), text(config, "state_topic", "stat_t")
    if platform not in ("sensor", "number", "select") or not topic:
        return None
    if topic.startswith("~") or topic.endswith("~"):
        topic = topic.replace("~", text(config, "~"), 1)
    template, state_class = text(config, "value_template", "val_tpl"), text(config, "state_class", "stat_cla")
    unit, device_class = text(config, "unit_of_measurement", "unit_of_meas"), text(config, "device_class", "dev_cla")
    roles = [_ROLES[said] for said in (platform, state_class, device_class) if said in _ROLES]
    role = "angle" if roles == ["measurement", "angle"] else next(iter(roles), None)
    precision = option(config, "suggested_display_precision", "sug_dsp_prc")
    if _SCALED.search(template):  # these are then said of the result, not of the field
        unit, precision = "", None
    device = table(option(config, "device", "dev"))
    identifiers = option(device, "identifiers", "ids")  # one, or a list
    device["first"] = next(iter(listed(identifiers)), identifiers)
    description = Description(
        unit,
        device_class if unit else "",
        state_class,
        text(config, "name"),
        precision if type(precision) is int and 0 <= precision <= _MOST_DECIMALS else None,
        text(device, "first"),
        text(device, "name"),
        diagnostic=text(config, "entity_category", "ent_cat") == "diagnostic",
    )
    references = [["".join(step) for step in _STEP.findall(found)] for found in _REFERENCE.findall(template)]
    path = max(references, key=len) if references else []
    return Entity(topic, ".".join(path), description, role)
