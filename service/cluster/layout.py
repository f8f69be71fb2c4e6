"""Which partition a topic belongs to. That is settled when a cluster is created, so that no series ever moves."""

import re
import secrets
from collections.abc import Iterable
from functools import cached_property
from itertools import filterfalse
from typing import Self
from zlib import crc32

import msgspec

from ..payloads.clutter import without_scale
from ..payloads.formats import sparkplug
from ..settings import Settings
from ..transport.subscriptions import disjoint

_USUAL = "+/+"
# Tasmota and Shelly send one quantity on several topics, of which Home Assistant is to be shown only one.
_TASMOTA = frozenset({"tele", "stat", "SENSOR", "STATUS8", "STATUS10"})  # levels, wherever its FullTopic puts them
_SHELLY = re.compile(r"/(events/rpc|status/\w+:\d+)$")


class Layout(msgspec.Struct, dict=True):
    client_id: str
    partitions: int
    devices: tuple[str, ...]  # filters for the first levels of a topic, which alone choose its partition

    @classmethod
    def of(cls, settings: Settings) -> Self:
        cluster = settings.cluster
        devices = _devices_in(disjoint(settings.filters)) if cluster.devices is None else cluster.devices
        return cls(settings.broker.client_id or f"planish-{secrets.token_hex(4)}", cluster.partitions, devices)

    def conflict(self, settings: Settings) -> str:
        """Settings that are left out agree with anything."""
        cluster = settings.cluster
        pairs = {
            "broker.client_id": (settings.broker.client_id, self.client_id),
            "cluster.partitions": ("partitions" in cluster.model_fields_set and cluster.partitions, self.partitions),
            "cluster.devices": (cluster.devices and sorted(cluster.devices), sorted(self.devices)),
        }
        for key, (given, settled) in pairs.items():
            if given and given != settled:
                return f"{key} is {given!r}, but the cluster {cluster.name!r} was created with {settled!r}"
        return ""

    def device_of(self, topic: str) -> str:
        if sender := sparkplug.address(topic):
            return sender.node
        return match[0] if (match := self._pattern.match(topic)) else topic

    def partition_of(self, topic: str) -> int:
        """Copies of a quantity meet in one, whose engine then chooses among them as a daemon's does."""
        levels = without_scale(self.device_of(_SHELLY.sub("", topic))).split("/")
        return crc32("/".join(filterfalse(_TASMOTA.__contains__, levels)).encode()) % self.partitions

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        in_turn = [*sorted(self.devices, key=lambda text: text.count("/")), _USUAL]
        either = "|".join(re.escape(text).replace(r"\+", "[^/]*") for text in in_turn)
        return re.compile(rf"(?:{either})(?![^/])")


def _devices_in(filters: Iterable[str]) -> tuple[str, ...]:
    """A filter's last + is taken to name a device, or else the first level under its #."""
    heads = {text[: text.rindex("+") + 1] if "+" in text else text.replace("#", "+") for text in filters}
    return tuple(sorted(head for head in heads if head.endswith("+") and head.count("/") > _USUAL.count("/")))
