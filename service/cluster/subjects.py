"""MQTT topics as the NATS server spells them, and the cluster's own names."""

import re

MESSAGES = "$MQTT_msgs"  # the server's stream for QoS 1, whose acknowledgement is what a publisher waits for
STORED = "$MQTT.msgs"  # what the server puts before a subject in that stream
INPUT = "$PLANISH.in"  # followed by the partition, then the topic's subject or a timer's name
SNAPSHOTS, SNAPSHOT = "planish-snapshots", "$PLANISH.snapshot"
WORKERS, PARTITIONS = "planish-workers", "planish-partitions"

_UNCARRIED = re.compile(r"[.\x00-\x20]|(?<![^/])[*>](?![^/])")


def can_carry(topic: str) -> bool:
    return not _UNCARRIED.search(topic)


def to_subject(topic: str) -> str:
    """Dots, white space and a level that NATS would take for a wildcard are percent-encoded."""
    carried = _UNCARRIED.sub(lambda match: f"%{ord(match[0]):02X}", topic)
    return ".".join(level or "/" for level in carried.split("/"))


def to_topic(subject: str) -> str:
    return "/".join("" if token == "/" else token for token in subject.split("."))
