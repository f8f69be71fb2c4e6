"""Homie's properties: described by an attribute a topic up to version 4, and by one document from version 5."""

import re
from typing import Any

from ..entities import Entity
from ..readings import Description
from ..rules import Limits
from ..vocabulary import Role
from .options import document, table, text

ATTRIBUTES = ("$name", "$unit", "$datatype", "$settable")
ATTRIBUTE = re.compile(r"(?:[^/$]+/){4,}\$(?:name|unit|datatype|settable)")
DESCRIPTION = re.compile(r"[^/]+/5/[^/]+/\$description")


def read_attribute(topic: str, payload: str, _limits: Limits) -> list[Entity]:
    described, _, attribute = topic.rpartition("/$")
    return [_property(described, {attribute: payload}, "")] if payload else []


def read_description(topic: str, payload: str, limits: Limits) -> list[Entity]:
    device, root = table(document(payload, limits)), topic.rpartition("/")[0]
    return [
        _property(f"{root}/{node_id}/{property_id}", table(attributes), text(device, "name"))
        for node_id, node in table(device.get("nodes")).items()
        for property_id, attributes in table(table(node).get("properties")).items()
        if len(node_id) + len(property_id) < limits.topic_bytes
    ]


def _property(topic: str, attributes: dict[str, Any], device_name: str) -> Entity:
    role: Role | None = None
    if attributes.get("settable") in (True, "true"):
        role = "setting"
    elif text(attributes, "datatype") not in ("", "float", "integer"):
        role = "state"
    unit, name, device = text(attributes, "unit"), text(attributes, "name"), topic.rsplit("/", 2)[0]
    return Entity(topic, "", Description(unit, name=name, device=device, device_name=device_name), role)
