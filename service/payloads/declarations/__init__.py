"""Messages in which a source says what its other topics carry."""

import re
from collections.abc import Callable

from ..entities import Entity
from ..rules import Limits
from . import home_assistant, homie, tasmota, zigbee2mqtt

Reading = Callable[[str, str, Limits], list[Entity]]  # from a topic and its payload

_ENDINGS = ("config", "devices", "description", *homie.ATTRIBUTES)
_CONVENTIONS: list[tuple[re.Pattern[str], str, Reading]] = [
    (tasmota.CONFIG, "Tasmota's discovery message", tasmota.read),
    (home_assistant.CONFIG, "a Home Assistant discovery message", home_assistant.read),
    (zigbee2mqtt.DEVICES, "Zigbee2MQTT's list of devices", zigbee2mqtt.read),
    (homie.ATTRIBUTE, "a Homie attribute", homie.read_attribute),
    (homie.DESCRIPTION, "a Homie description", homie.read_description),
]


def convention(topic: str) -> tuple[str, Reading] | None:
    """What the messages on this topic are called and how to read them, if they describe other topics."""
    if not topic.endswith(_ENDINGS):
        return None
    return next(((name, read) for pattern, name, read in _CONVENTIONS if pattern.fullmatch(topic)), None)
