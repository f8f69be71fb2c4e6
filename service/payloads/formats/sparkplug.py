"""Sparkplug B: births give the names and types that later messages leave out."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from math import isfinite
from typing import Any, NamedTuple

import msgspec

from ..rules import Limits
from ..samples import Place, Refusal, Sample, Slot, Split, Stamp, past_limit
from ..stamps import TimeFormat

_TOPIC = re.compile(r"spBv1\.0/([^/]+)/([ND])(BIRTH|DATA|DEATH)/([^/]+)(/[^/]+)?")
SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
_LAST_READABLE_TYPE = 11  # Boolean
_GOOD_QUALITY = 192
_SESSIONS = 256  # bdSeq wraps
_LONGEST_UNIT = 32
_METRICS_PER_SERIES = 4  # births also list metrics that are never smoothed


class Address(NamedTuple):
    """A node's or device's series all lie under its data topic, whichever message brought the reading."""

    verb: str
    node: str
    topic: str


def address(topic: str) -> Address | None:
    if not (match := _TOPIC.fullmatch(topic)):
        return None
    group, sender, verb, node, device = match.groups("")
    return Address(verb, f"spBv1.0/{group}/NDATA/{node}", f"spBv1.0/{group}/{sender}DATA/{node}{device}")


class Birth(msgspec.Struct, array_like=True):
    names: dict[int, str] = {}  # by alias
    types: dict[str, tuple[int, str]] = {}  # datatype and unit, by name
    session: int | None = None  # bdSeq

    @property
    def size(self) -> int:
        return 1 + max(len(self.names), len(self.types))


Nodes = dict[str, dict[str, Birth]]  # by the node's data topic, then by its own or its device's


@cache
def wire() -> Any:
    return import_module(".sparkplug_wire", __package__)


class Sparkplug:
    def __init__(self, limits: Limits, nodes: Nodes, most_metrics: int = 0) -> None:
        self.nodes, self._limits = nodes, limits
        self._most_metrics = most_metrics or _METRICS_PER_SERIES * limits.series + limits.fields
        self.news: dict[str, tuple[str, Birth]] = {}  # the node and birth by topic, in order, until they are fetched
        self._size = sum(birth.size for node in nodes.values() for birth in node.values())

    def read(
        self, sender: Address, payload: bytes, time_format: TimeFormat, arrival: float, learn: bool
    ) -> list[Sample | Refusal]:
        message = wire().decode(payload)
        birth, metrics = self.named(sender, message)
        found: list[Sample | Refusal] = []
        for name, metric, place in metrics:
            if len(found) >= self._limits.fields:
                raise past_limit("readings", self._limits.readings)
            if name:
                stamp = time_format.read(metric.timestamp or message.timestamp, arrival)
                found.append(_sample(name, metric, place, birth, stamp))
            else:
                found.append(Refusal("unknown_alias", "no birth has named this alias: ask the node for a rebirth"))
        if learn and sender.verb == "BIRTH":
            self.keep(sender, birth)
            self.news.pop(sender.topic, None)
            self.news[sender.topic] = sender.node, birth
        return found

    def named(self, sender: Address, message: Any) -> tuple[Birth, Iterator[tuple[str, Any, Place]]]:
        """A message's metrics, and the birth that names them. A new one fills as they are read."""
        birth = Birth() if sender.verb == "BIRTH" else self._birth(sender)
        return birth, self._flattened(message.metrics, "", (), birth, declares=sender.verb == "BIRTH")

    def is_stale(self, sender: Address, payload: bytes) -> bool:
        """Whether a death is the will of a node's earlier session. That of a later one means a birth was missed."""
        if (session := self._birth(sender).session) is None or sender.topic != sender.node:
            return False
        ended = (_session(metric) for metric in wire().decode(payload).metrics if metric.name == b"bdSeq")
        return any(0 < (session - one) % _SESSIONS < _SESSIONS // 2 for one in ended)

    def same_birth(self, sender: Address) -> Callable[[], bool]:
        """A test of whether the sender's birth is still the one that it is now."""
        birth, nodes, (_, node, topic) = self.nodes.get(sender.node, {}).get(sender.topic), self.nodes, sender
        return lambda: (nodes[node].get(topic) if node in nodes else None) is birth

    def _birth(self, sender: Address) -> Birth:
        return self.nodes.get(sender.node, {}).get(sender.topic) or Birth()

    def _flattened(
        self, metrics: Any, prefix: str, outer: Place, birth: Birth, declares: bool
    ) -> Iterator[tuple[str, Any, Place]]:
        """Each metric by its full name, a template's members included. The name is empty if unknown."""
        for position, metric in enumerate(metrics):
            place = (*outer, position)
            if metric.name:
                name = prefix + metric.name.decode(errors="replace")
            else:
                name = birth.names.get(metric.alias, "") if metric.HasField("alias") else ""
            if len(name) > self._limits.topic_bytes:
                raise past_limit("topic_bytes", self._limits.topic_bytes)
            template = metric.template_value if metric.HasField("template_value") else None
            if template and template.is_definition:
                continue
            if declares and name:
                _declare(birth, name, metric)
            yield name, metric, place
            if template and name:
                yield from self._flattened(template.metrics, f"{name}/", place, birth, declares)

    def keep(self, sender: Address, birth: Birth) -> None:
        node = self.nodes[sender.node] = self.nodes.pop(sender.node, {})  # the longest unheard is forgotten first
        # A node's birth opens a new session, in which its devices are born again.
        for topic in list(node) if sender.topic == sender.node else node.keys() & {sender.topic}:
            self._size -= node.pop(topic).size
        node[sender.topic] = birth
        self._size += birth.size
        while self._size > self._most_metrics:
            self._size -= sum(old.size for old in self.nodes.pop(next(iter(self.nodes))).values())


def _session(metric: Any) -> int:
    return int(metric.long_value or metric.int_value)


def _property(metric: Any, name: bytes) -> Any:
    if metric.HasField("properties"):
        return dict(zip(metric.properties.keys, metric.properties.values, strict=False)).get(name)
    return None


def _declare(birth: Birth, name: str, metric: Any) -> None:
    unit = _property(metric, b"engUnit")
    birth.types[name] = metric.datatype, unit.string_value.decode(errors="replace")[:_LONGEST_UNIT] if unit else ""
    if metric.HasField("alias"):
        birth.names[metric.alias] = name
    if name == "bdSeq":
        birth.session = _session(metric)


def _sample(name: str, metric: Any, place: Place, birth: Birth, stamp: Stamp) -> Sample | Refusal:
    datatype, unit = birth.types.get(name, (0, ""))
    datatype, field = metric.datatype or datatype, metric.WhichOneof("value")
    if metric.is_historical:
        return Sample((name,), None, why="a historical value")
    if datatype > _LAST_READABLE_TYPE or field == "template_value":
        return Sample((name,), None, why="not of a numeric type")
    quality = _property(metric, b"Quality")
    if metric.is_null or (quality and quality.HasField("int_value") and quality.int_value != _GOOD_QUALITY):
        return Sample((name,), None, stamp)
    if field is None:
        return Sample((name,), None, why="has no numeric value")
    value = getattr(metric, field)
    if type(value) is int:  # signed integers travel unsigned
        if half := _wrap(datatype, field):
            value = (value + half) % (2 * half) - half
        elif not datatype and value >> (31 if field == "int_value" else 63):
            return Refusal("unknown_alias", "no birth has said whether this integer is signed")
    return Sample((name,), value, stamp, unit=unit, place=(datatype, *place))


def _wrap(datatype: int, field: str) -> int:
    """The size from which an integer stands for a negative one, or 0 if it has no sign."""
    return 1 << min(32 if field == "int_value" else 64, SIGNED_BITS[datatype]) - 1 if datatype in SIGNED_BITS else 0


def split(payload: bytes) -> Split:
    """A number, a time and an entry of the skeleton for each metric."""
    try:
        message = wire().Payload.FromString(payload)
    except wire().DecodeError:
        raise ValueError from None
    skeleton, numbers, times, sent = [], [], [], message.timestamp
    for metric in message.metrics[:]:  # protobuf's own iterator is slower, since it ends with an exception
        field, has = metric.WhichOneof("value"), metric.HasField
        if field == "template_value" or not isfinite(number := getattr(metric, field) if field else 0):
            raise ValueError
        name = metric.name or (has("alias") and metric.alias + 1)
        properties = has("properties") and metric.properties.SerializeToString()
        skeleton.append((field, name, metric.datatype, metric.is_null, metric.is_historical, properties))
        numbers.append(number)
        times.append(metric.timestamp or sent)
    return tuple(skeleton), numbers, times


def slot(skeleton: Any, place: Place) -> Slot | None:
    """None unless every value at this place is read alike."""
    if not place:
        return None
    datatype, position = map(int, place)
    if (field := skeleton[position][0]) not in ("int_value", "long_value"):
        return position, position, 0
    return (position, position, _wrap(datatype, field)) if datatype else None
