"""What is kept for each topic so that its next message can take the fast path."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import msgspec

from .judge import Judge
from .message import Found, Message
from .samples import NO_STAMP, Stamp, in_time
from .shapes import BARE, Outline, Shape, Shapes, is_plain, types_of
from .stamps import epoch_ticks

_LONGEST_PINS = 2048  # characters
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

    def rows(self, shape: Shape, record: Any, arrival: float) -> Iterable[tuple[int, Any, Stamp]]:
        """The readings in a record that is neither bare nor flat. A value may be plain digits in quotes."""
        if not shape.values:
            return ()
        values, read = shape.values(record), self.judge.clock.read
        if not shape.clocks:
            return zip(self.series, values, repeat(NO_STAMP))
        if not shape.batched:
            return zip(self.series, values, repeat(read(shape.clocks(record), arrival)))
        stamps = map(read, shape.clocks(record), repeat(arrival))
        return sorted(zip(self.series, values, stamps, strict=False), key=in_time)

    def learn(self, message: Message, payload: bytes, read: list[tuple[int, Found, Stamp]], shapes: Shapes) -> None:
        """Take the shape of a message that has just been read in full, if its like can be read without care."""
        samples, comma = [found.sample for _, found, _ in read], self.judge.decimal == ","
        if message.document is None:
            if len(read) == 1 and not samples[0].path and not comma:
                self.shape, self.series = BARE, read[0][0]
            return
        for sample in samples:
            if not is_plain(sample.raw) or (comma and type(sample.raw) is str):
                return
        places, clocks = tuple([one.place for one in samples]), tuple([one.clock for one in samples if one.clock])
        if 0 < len(clocks) < len(places):
            return
        pins = tuple(sorted(pinned, key=repr)) if (pinned := set(message.consulted).difference(places)) else ()
        clocks = clocks[:1] if len(set(clocks)) == 1 else clocks
        outline = Outline(types_of(message.document), places, clocks, pins, not self.judge.clock.unit)
        if not (shape := shapes.find(outline, len(payload))):
            return
        try:
            record = shape.decode(payload)
        except ValueError:  # it was not strict JSON
            return
        if shape.flat:
            self.shape, self.series, self.trusted = shape, read[0][0], samples[0].stamp[1]
            self.ticks = epoch_ticks(record.stamp) or 1.0
        elif not shape.pins or _comparable(shape.pins(record)):
            self.shape, self.series = shape, tuple([series for series, _, _ in read])
            self.pinned = shape.pins and shape.pins(record)


def _comparable(pinned: Any) -> bool:
    """Small enough to keep, and with no integer that a float would round."""
    values = pinned if type(pinned) is tuple else (pinned,)
    return len(repr(pinned)) <= _LONGEST_PINS and not any(type(one) is float and abs(one) >= _EXACT for one in values)
