"""What is kept for each topic so that its next message can take the fast path."""

from math import isnan
from typing import Any

import msgspec

from .judge import Judge
from .message import Found, Message
from .shapes import BARE, Outline, Shape, Shapes, is_plain, types_of
from .stamps import epoch_ticks

_LONGEST_PINS = 512  # characters
_EXACT = 2.0**53


class Plan(msgspec.Struct, gc=False):
    judge: Judge
    device: str | None
    shape: Shape | None = None
    series: Any = ()  # one number if the shape is bare or flat, else one for each of its values
    pinned: object = None
    ticks: float = 1.0  # of a flat shape's stamp, in a second
    trusted: bool = False
    fruitful: bool = False  # the topic has carried readings

    def learn(self, message: Message, payload: bytes, read: list[tuple[Found, int]], shapes: Shapes) -> None:
        """Take the shape of a message that has just been read in full, if its like can be read without care."""
        values = [found.sample for found, _ in read]
        if any(isnan(found.value) for found, _ in read):
            return
        if message.document is None:
            if len(read) == 1 and not values[0].path and self.judge.decimal != ",":
                self.shape, self.series = BARE, read[0][1]
            return
        clocks = {sample.clock for sample in values}
        if len(clocks) > 1 or not all(is_plain(sample.raw) for sample in values):
            return
        if self.judge.decimal == "," and any(type(sample.raw) is str for sample in values):
            return
        places = tuple([sample.place for sample in values])
        pins = tuple(sorted(set(message.consulted).difference(places), key=repr))
        clock = clocks.pop() if clocks else None
        outline = Outline(types_of(message.document), places, clock, pins, not self.judge.clock.unit)
        if not (shape := shapes.find(outline, len(payload))):
            return
        try:
            record = shape.decode(payload)
        except ValueError:  # it was not strict JSON
            return
        self.pinned = shape.pins and shape.pins(record)
        if shape.pins and not _comparable(self.pinned):
            self.pinned = None
            return
        self.shape, self.series = shape, tuple([series for _, series in read])
        if shape.flat:
            self.series, self.trusted, self.ticks = self.series[0], values[0].stamp[1], epoch_ticks(record.stamp) or 1.0


def _comparable(pinned: Any) -> bool:
    """Small enough to keep, and with no integer that a float would round."""
    values = pinned if type(pinned) is tuple else (pinned,)
    return len(repr(pinned)) <= _LONGEST_PINS and not any(type(one) is float and abs(one) >= _EXACT for one in values)
