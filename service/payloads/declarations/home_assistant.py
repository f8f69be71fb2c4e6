"""Home Assistant's MQTT discovery."""

import math
import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ..entities import Entity, Sensor, Setup, Watch
from ..readings import FULL_TURN, Description
from ..rules import Limits
from ..units import spelled, unit_role
from ..vocabulary import Role
from .options import document, listed, table, text
from .templates import examine

CONFIG = re.compile(r"[^/]+/(sensor|number|select|device)/[^/]+(?:/[^/]+)?/config")

_MOST_DECIMALS = 12
_MOST_LISTED = 8  # identifiers, connections or availability topics
_LONGEST_TEMPLATE = 8192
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
_IN_FULL = {
    "avty": "availability",
    "avty_mode": "availability_mode",
    "avty_t": "availability_topic",
    "avty_tpl": "availability_template",
    "cdev": "child_device",
    "cdevs": "child_devices",
    "cmps": "components",
    "cns": "connections",
    "dev": "device",
    "dev_cla": "device_class",
    "en": "enabled_by_default",
    "ent_cat": "entity_category",
    "exp_aft": "expire_after",
    "ic": "icon",
    "ids": "identifiers",
    "lrst_val_tpl": "last_reset_value_template",
    "migr_discvry": "migrate_discovery",
    "o": "origin",
    "p": "platform",
    "pl_avail": "payload_available",
    "pl_not_avail": "payload_not_available",
    "sa": "suggested_area",
    "stat_cla": "state_class",
    "stat_t": "state_topic",
    "sug_dsp_prc": "suggested_display_precision",
    "t": "topic",
    "unit_of_meas": "unit_of_measurement",
    "val_tpl": "value_template",
}
_INHERITED = ("~", "state_topic", "device", "availability", "payload_")  # by a device's components; how the keys start
_CLASS_NAMES = {"aqi": "Air quality index", "ph": "pH", "pm1": "PM1", "pm10": "PM10", "pm25": "PM2.5", "pm4": "PM4"}


def read(topic: str, payload: str, limits: Limits) -> list[Entity] | None:
    """The sensors and settings in a discovery message, which may describe one or a whole device."""
    config, platform = _options(document(payload, limits)), topic.split("/")[1]
    if config.get("migrate_discovery"):  # it is about to be described on another topic
        return None
    if text(table(config.get("origin")), "name") == "planish":
        return []
    parts = _components(config) if platform == "device" else [config | {"platform": platform}]
    return [entity for part in parts for entity in _entities(part)]


def role_of(*classes: str) -> Role | None:
    """The first that says anything decides, but a measurement may be an angle."""
    roles = [_ROLES[said] for said in classes if said in _ROLES]
    return "angle" if roles == ["measurement", "angle"] else next(iter(roles), None)


def _options(node: object) -> dict[str, Any]:
    return {_IN_FULL.get(key, key): value for key, value in table(node).items()}


def _one_or_more(node: object) -> list[Any]:
    return (listed(node) or ([node] if node else []))[:_MOST_LISTED]


def _components(config: dict[str, Any]) -> Iterator[dict[str, Any]]:
    shared = {key: value for key, value in config.items() if key.startswith(_INHERITED)}
    for owner in (config, *map(_options, listed(config.get("child_devices")))):
        if owner is not config:
            shared["device"] = _options(config.get("device")) | {"child_device": owner}
        for part in table(owner.get("components")).values():
            yield shared | _options(part)


def _topic(config: dict[str, Any], given: str) -> str:
    return given.replace("~", text(config, "~"), 1) if given.startswith("~") or given.endswith("~") else given


def _entities(config: dict[str, Any]) -> list[Entity]:
    """One for each field that the template reads."""
    platform, topic = text(config, "platform"), _topic(config, text(config, "state_topic"))
    if platform not in ("sensor", "number", "select") or not topic:
        return []
    source = text(config, "value_template", longest=_LONGEST_TEMPLATE)
    template, setup, precision = examine(source), _setup(config), config.get("suggested_display_precision")
    shown = Description(
        text(config, "unit_of_measurement"),
        text(config, "device_class"),
        text(config, "state_class"),
        _name(config),
        precision if type(precision) is int and 0 <= precision <= _MOST_DECIMALS else None,
        next(iter(setup.identifiers), ""),
        text(_options(config.get("device")), "name"),
        diagnostic=text(config, "entity_category") == "diagnostic",
    )
    role, period, field = role_of(platform, shown.state_class, shown.device_class), FULL_TURN, shown
    if template.converts:  # the unit is then the result's, not the field's
        field = replace(shown, unit="", device_class="", precision=None)
        role = role or ("counter" if unit_role(shown.unit) == "counter" else None)
        if (role == "angle" or spelled(shown.unit) == "°") and 0 < abs(template.factor) < math.inf:
            period = float(f"{FULL_TURN / abs(template.factor):.9g}")
    if len(template.reads) > 1:  # and so is all else
        field, role = Description(device_name=shown.device_name), "setting" if role == "setting" else None
    sensor = _sensor(config, shown, source, template.fault) if platform == "sensor" else None
    fields = (".".join(map(str, steps)) for steps in template.reads)
    return [Entity(topic, name, field, role, sensor=sensor, setup=setup, period=period) for name in fields]


def _sensor(config: dict[str, Any], shown: Description, template: str, fault: str) -> Sensor:
    expiry = str(config.get("expire_after"))
    return Sensor(
        shown,
        template,
        fault or ("comes with a time of last reset" if "last_reset_value_template" in config else ""),
        str(config.get("enabled_by_default")).lower() in ("false", "0", "no", "off"),
        text(config, "icon"),
        int(expiry) if re.fullmatch(r"[0-9]{1,9}", expiry) else 0,
    )


def _name(config: dict[str, Any]) -> str:
    """With no name a sensor is called after its class, and with an empty one after its device."""
    kind = text(config, "device_class")
    return text(config, "name") if "name" in config else _CLASS_NAMES.get(kind, kind.replace("_", " ").capitalize())


def _setup(config: dict[str, Any]) -> Setup:
    device = _options(config.get("device"))
    pairs = (pair for pair in _one_or_more(device.get("connections")) if len(listed(pair)) == 2)
    connections = tuple((str(kind), str(address)) for kind, address in pairs)
    child, area = _options(device.get("child_device")), text(device, "suggested_area")
    setup = Setup(_identifiers(device), connections, _identifiers(child), area, _watches(config), text(child, "name"))
    if len(setup.watches) < 2 or (mode := text(config, "availability_mode")) == "all":
        return setup
    # An entity has one mode, and ours needs "all".
    watched = tuple(dict.fromkeys(watch.topic.rpartition("/")[0] for watch in setup.watches))
    return replace(setup, watches=(), watched=watched, needs_any=mode == "any")


def _identifiers(device: dict[str, Any]) -> tuple[str, ...]:
    return tuple(str(one) for one in _one_or_more(device.get("identifiers")) if isinstance(one, str | int))


def _watches(config: dict[str, Any]) -> tuple[Watch, ...]:
    entries = [_options(entry) for entry in _one_or_more(config.get("availability"))]
    if "availability_topic" in config:
        single = {"topic": config["availability_topic"], "value_template": config.get("availability_template")}
        entries = [config | single]
    return tuple(
        Watch(
            _topic(config, text(entry, "topic")),
            str(entry.get("payload_available", "online")),
            str(entry.get("payload_not_available", "offline")),
            text(entry, "value_template", longest=_LONGEST_TEMPLATE),
        )
        for entry in entries
        if text(entry, "topic")
    )
