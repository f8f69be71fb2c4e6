"""What is kept of a message so that the next one like it on its topic can take the fast path."""

from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Any

import msgspec

from .judge import Judge
from .message import Found, Message
from .samples import NO_STAMP, Stamp, in_time
from .shapes import BARE, Outline, Shape, Shapes, is_plain, types_of
from .stamps import Clock, epoch_ticks

Row = tuple[int, Any, Stamp]  # a series, a number or plain digits in quotes, and a stamp

_LARGEST_PAYLOAD = 1 << 18
_LARGEST_PRECEDENT = 4096
_PRECEDENTS_PER_JUDGE = 8
_LONGEST_PINS = 2048  # characters
_EXACT = 2.0**53
_SHAPES_PER_TOPIC = 12
_PLAN_SIZE = 64  # the fixed cost of an earlier plan, counted in series
_MOST_EARLIER = 1 << 20


class Plan(msgspec.Struct, gc=False):
    shape: Shape
    clock: Clock
    series: Any  # one number if the shape is bare or flat, else one for each of its values
    pinned: object = None
    ticks: float = 1.0  # of a flat shape's stamp, in a second
    trusted: bool = False

    def for_series(self, series: tuple[int, ...]) -> "Plan":
        return msgspec.structs.replace(self, series=series[0] if type(self.series) is int else series)

    def rows(self, record: Any, arrival: float) -> Iterable[Row]:
        shape = self.shape
        if shape is BARE:
            return [(self.series, record, NO_STAMP)]
        if not shape.values:
            return [(self.series, record.value, (record.stamp / self.ticks, self.trusted))] if shape.flat else ()
        values, read = shape.values(record), self.clock.read
        if not shape.clocks:
            return zip(self.series, values, repeat(NO_STAMP))
        if not shape.batched:
            return zip(self.series, values, repeat(read(shape.clocks(record), arrival)))
        stamps = map(read, shape.clocks(record), repeat(arrival))
        return sorted(zip(self.series, values, stamps, strict=False), key=in_time)


class Plans:
    """Each topic's last plan, and the earlier ones of topics that alternate between shapes or senders.

    A few are also kept as precedents, which spare the slow path to the other topics of a fleet of like devices.
    """

    def __init__(self, is_ordinary: Callable[[str], bool]) -> None:
        self._is_ordinary = is_ordinary
        self.last: dict[str, Plan] = {}
        self.shapes = Shapes()
        self._earlier: dict[str, dict[Shape, dict[object, Plan]]] = {}
        self._earlier_size = 0
        self._precedents: dict[Judge, list[tuple[Plan, Message]]] = {}

    def forget(self, topic: str) -> None:
        self.last.pop(topic, None)
        self._earlier.pop(topic, None)

    def clear(self) -> None:
        self.last.clear()
        self._earlier.clear()
        self._precedents.clear()
        self.shapes = Shapes()

    def try_earlier(self, topic: str, payload: bytes, arrival: float) -> Iterable[Row] | None:
        for shape, plans in self._earlier.get(topic, {}).items():
            try:
                record = shape.decode(payload)
            except ValueError:
                continue
            if plan := plans.get(shape.pins and shape.pins(record)):
                self.last[topic] = plan
                return plan.rows(record, arrival)
        return None

    def find_precedent(self, judge: Judge, payload: bytes) -> tuple[Plan, Message, Any] | None:
        """Another topic's plan that fits, the message that it came from, and the payload as that plan decodes it."""
        for plan, message in self._precedents.get(judge, ()):
            try:
                record = plan.shape.decode(payload)
            except ValueError:
                continue
            if plan.shape.pins is None or plan.shape.pins(record) == plan.pinned:
                return plan, message, record
        return None

    def learn(
        self, topic: str, judge: Judge, message: Message, payload: bytes, read: list[tuple[int, Found, Stamp]]
    ) -> None:
        """Take the shape of a message that has just been read in full, if its like can be read without care."""
        if len(payload) <= _LARGEST_PAYLOAD and (plan := self._plan(judge, message, payload, read)):
            if last := self.last.get(topic):
                self._keep(topic, last)
                self._keep(topic, plan)
            elif len(payload) <= _LARGEST_PRECEDENT and message.portable and self._is_ordinary(topic):
                self._precedents[judge] = [(plan, message), *self._precedents.get(judge, ())][:_PRECEDENTS_PER_JUDGE]
            self.last[topic] = plan

    def _keep(self, topic: str, plan: Plan) -> None:
        if plan.shape is BARE:
            return
        if self._earlier_size > _MOST_EARLIER:
            self._earlier, self._earlier_size = {}, 0
        shapes = self._earlier.setdefault(topic, {})
        if plan.pinned not in shapes.setdefault(plan.shape, {}):
            shapes[plan.shape][plan.pinned] = plan
            self._earlier_size += _PLAN_SIZE + (0 if plan.shape.flat else len(plan.series))
        if len(shapes) > _SHAPES_PER_TOPIC:
            del shapes[next(iter(shapes))]

    def _plan(
        self, judge: Judge, message: Message, payload: bytes, read: list[tuple[int, Found, Stamp]]
    ) -> Plan | None:
        samples, comma = [found.sample for _, found, _ in read], judge.decimal == ","
        if message.document is None:
            return Plan(BARE, judge.clock, read[0][0]) if len(read) == 1 and not (samples[0].path or comma) else None
        if not all(is_plain(sample.raw) and not (comma and type(sample.raw) is str) for sample in samples):
            return None
        places, clocks = tuple([one.place for one in samples]), tuple([one.clock for one in samples if one.clock])
        if 0 < len(clocks) < len(places):
            return None
        pins = tuple(sorted(set(message.consulted).difference(places), key=repr))
        clocks = clocks[:1] if len(set(clocks)) == 1 else clocks
        outline = Outline(types_of(message.document), places, clocks, pins, not judge.clock.unit)
        if not (shape := self.shapes.find(outline, len(payload))):
            return None
        try:
            record = shape.decode(payload)
        except ValueError:  # it was not strict JSON
            return None
        if shape.flat:
            return Plan(shape, judge.clock, read[0][0], None, epoch_ticks(record.stamp) or 1.0, samples[0].stamp[1])
        pinned = shape.pins and shape.pins(record)
        return Plan(shape, judge.clock, tuple([row[0] for row in read]), pinned) if _comparable(pinned) else None


def _comparable(pinned: Any) -> bool:
    """Small enough to keep, and with no integer that a float would round."""
    values = pinned if type(pinned) is tuple else (pinned,)
    return len(repr(pinned)) <= _LONGEST_PINS and not any(type(one) is float and abs(one) >= _EXACT for one in values)
