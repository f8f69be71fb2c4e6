"""Where a message's readings lie, and how each format has other values put there."""

import json
import re
from collections.abc import Iterator, Sequence
from math import isfinite, isnan
from typing import NamedTuple

import msgspec
import numpy as np

from ...jit import Bools, Floats, Ints
from ..formats import lines, sparkplug
from ..message import PADDING, Found, Message
from ..names import names_an_event
from ..readings import Source
from ..samples import Path, Place
from ..shapes import is_plain
from ..units import conversion
from . import metrics
from .json_values import find_values, positions_of, with_numbers
from .text import Change, Edit, edit_for, edited

_CHARACTER = re.compile(r"\\u....|\\.|.", re.DOTALL)  # as a JSON string spells it
_MOST_LAYOUTS = 8
_INTEGERS = {"i": (-(2.0**63), 2.0**63 - 1024), "u": (0.0, 2.0**64 - 2048)}  # of line protocol, by suffix


class Spot(NamedTuple):
    place: Place
    is_plain: bool  # it is mere digits
    part: int | None = None  # its position in a list in text
    factor: float = 1.0  # the reading is the number there times this, plus the offset
    offset: float = 0.0


class Trace(msgspec.Struct):
    """How a message on a mirrored topic was read."""

    is_input: bool = True  # and not an output that has come back
    stencil: "Stencil | None" = None  # if it had readings
    order: Sequence[int] = ()  # the spot of each reading, where their times have put them in another order

    def spots_at(self, chosen: Bools) -> list[int]:
        """Of these readings."""
        return list(map(int, np.asarray(self.order)[chosen] if self.order else np.flatnonzero(chosen)))


class Resend(NamedTuple):
    """A message that can follow a mirrored one, to put some of its readings right."""

    subjects: frozenset[Path]
    series: frozenset[tuple[Path, Path]]  # the key and path of those readings
    payload: bytes


Changes = list[tuple[Place, Change]]


class Stencil:
    """It serves every message that is read by the same plan."""

    def __init__(self, message: Message, readings: list[tuple[Found, str]], decimal: str | None) -> None:
        """Each reading comes with the unit of its series."""
        self.spots = [_spot(found, unit, decimal) for found, unit in readings]
        self.subjects = frozenset(subject_of(found.source) for found, _ in readings)
        self._series = [(found.source.key, found.source.path) for found, _ in readings]
        self._syntax, self._decimal = message.syntax, decimal
        self._has_event = any(sample and any(map(names_an_event, sample.path)) for sample, _ in message.skipped)
        self._is_plain = self._syntax == "json" and all(spot == Spot(spot.place, True) for spot in self.spots)
        self._positions: dict[tuple[int, int], Ints] = {}  # by layout, since an object's fields may come in any order

    def fill(self, payload: bytes, values: Floats, whole: Bools) -> bytes:
        """Each array has an entry for each spot. One stays as it is where `values` has NaN."""
        if self._syntax == "json":
            return self._fill_json(payload, values, whole)
        changes = [(self.spots[at].place, change) for at, change in self._changes(values, whole)]
        if not changes:
            return payload
        if self._syntax == "sparkplug":
            return metrics.with_values(payload, [(place, change.value) for place, change in changes])
        text = payload.decode(errors="surrogateescape")
        edits = self._line_edits if self._syntax == "lines" else self._bare_edits
        return edited(text, edits(text, changes)).encode(errors="surrogateescape")

    def resends(self, published: bytes, final: bytes, spots: list[int]) -> Iterator[Resend]:
        """`final` differs from what was published at these spots, unless rounding has hidden that."""
        if self._syntax == "sparkplug":
            places = [self.spots[at].place for at in spots]
            for at, old, new in zip(spots, metrics.alone(published, places), metrics.alone(final, places), strict=True):
                if new != old:
                    yield Resend(frozenset([self._series[at][1]]), frozenset([self._series[at]]), new)
        elif final != published and not self._has_event:  # which would happen twice
            yield Resend(self.subjects, frozenset(map(self._series.__getitem__, spots)), final)

    def _changes(self, values: Floats, whole: Bools) -> Iterator[tuple[int, Change]]:
        for at, (spot, value, is_whole) in enumerate(zip(self.spots, values.tolist(), whole.tolist(), strict=True)):
            if isfinite(number := (value - spot.offset) / spot.factor):
                yield at, Change(number, is_whole and spot.factor == 1, spot.part)

    def _fill_json(self, payload: bytes, values: Floats, whole: Bools) -> bytes:
        data = np.frombuffer(payload, np.uint8)
        spans, digest = find_values(data)
        if (positions := self._positions.get(layout := (len(spans), digest))) is None:
            if len(self._positions) >= _MOST_LAYOUTS:
                self._positions.clear()
            positions = self._positions[layout] = positions_of([spot.place for spot in self.spots], payload, spans)
        if self._is_plain:
            return with_numbers(data, spans, positions, values, whole)
        by_span: dict[tuple[int, int], list[Change]] = {}
        for at, change in self._changes(values, whole):
            by_span.setdefault(tuple(spans[positions[at]].tolist()), []).append(change)
        return edited(payload, [(*span, self._json_value(payload[slice(*span)], own)) for span, own in by_span.items()])

    def _json_value(self, written: bytes, changes: list[Change]) -> bytes:
        text = written.decode(errors="surrogateescape")
        if not text.startswith('"'):
            return edited(text, [edit_for(text, change, ".") for change in changes]).encode()
        characters = _CHARACTER.findall(text[1:-1])
        edits = [edit_for(json.loads(text), change, self._decimal) for change in changes]
        for start, end, new in sorted(edits, reverse=True):
            characters[start:end] = [new]
        return f'"{"".join(characters)}"'.encode(errors="surrogateescape")

    def _bare_edits(self, text: str, changes: Changes) -> Iterator[Edit[str]]:
        start = len(text) - len(text.lstrip(PADDING).lstrip('"'))
        for _, change in changes:
            yield _shifted(edit_for(text[start:].rstrip(PADDING).rstrip('"'), change, self._decimal), start)

    def _line_edits(self, text: str, changes: Changes) -> Iterator[Edit[str]]:
        spans = lines.value_spans(text, len(text) - len(text.lstrip(PADDING)))
        for place, change in changes:
            start, end = spans[place]
            if text[start] == '"':
                yield _shifted(edit_for(text[start + 1 : end - 1], change, self._decimal), start + 1)
            elif text[start].isalpha():  # true or false
                yield _shifted(edit_for(text[start:end], change, "."), start)
            elif limits := _INTEGERS.get(text[end - 1]):
                yield start, end - 1, str(round(min(max(change.value, limits[0]), limits[1])))
            else:
                yield start, end, repr(change.value)


def subject_of(source: Source) -> Path:
    """What a message with this series gives the whole state of: its device, or in Sparkplug just its metric."""
    return source.path if sparkplug.address(source.topic) else source.key


def _spot(found: Found, unit: str, decimal: str | None) -> Spot:
    sample, (factor, offset) = found.sample, conversion(found.sent_unit, unit) if found.sent_unit else (1, 0)
    has_comma = decimal == "," and type(sample.raw) is str
    plain = isnan(found.value) or (is_plain(sample.raw) and not has_comma)  # a missing one is never replaced
    return Spot(sample.place, plain, sample.part, factor, offset + sample.base * factor)


def _shifted(edit: Edit[str], by: int) -> Edit[str]:
    return edit[0] + by, edit[1] + by, edit[2]
