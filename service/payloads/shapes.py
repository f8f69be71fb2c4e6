"""The fast path: a typed decoder that accepts only JSON which would be read just like a message already seen."""

import re
from collections.abc import Callable, Sequence
from math import nan
from operator import attrgetter
from typing import Annotated, Any, NamedTuple

import msgspec

from .samples import Place
from .stamps import EDGES, band
from .values import as_float

_DIGITS = r"\A-?(0|[1-9][0-9]{0,7})(\.[0-9]+)?\Z"  # too short for an epoch time or a serial number
_is_digits = re.compile(_DIGITS).match

# Whether a number is a time depends on its size, so a shape holds each number to the band in which it was seen.
_LEAVES: dict[object, Any] = {
    "digits": Annotated[str, msgspec.Meta(pattern=_DIGITS)],
    str: str,
    bool: bool,
    type(None): None,
    0: Annotated[float, msgspec.Meta(lt=EDGES[0])],
    **{n: Annotated[float, msgspec.Meta(ge=EDGES[n - 1], lt=EDGES[n])] for n in range(1, len(EDGES) - 1)},
    len(EDGES) - 1: Annotated[float, msgspec.Meta(ge=EDGES[-2])],
}

# A shape costs about as much as this many slow readings of its message, and is paid for by them.
_PRICE = 16
_OVERHEAD = 512  # bytes that stand for the fixed cost of a shape
_MOST_CREDIT = 1 << 18
_MOST_BYTES = 1 << 21
_LARGEST_PAYLOAD = 1 << 15

Getter = Callable[[Any], Any]


class Outline(NamedTuple):
    types: Any
    values: tuple[Place, ...]
    clock: Place | None
    pins: tuple[Place, ...]  # values that must stay as they were
    sized_clock: bool  # a numeric stamp's unit follows from its size


class Shape(msgspec.Struct, eq=False):
    decode: Getter
    values: Getter = lambda record: ()  # in the order of the readings, and then one to spare
    clock: Getter | None = None
    pins: Getter | None = None
    flat: bool = False  # its records have one number, `value`, and a numeric `stamp` or NaN


BARE = Shape(msgspec.json.Decoder(float).decode)


def is_plain(raw: object) -> bool:
    """Whether `float` alone reads this value, and every other of its type."""
    return type(raw) is float or type(raw) is int or (type(raw) is str and _is_digits(raw) is not None)


def types_of(node: Any) -> object:
    kind = type(node)
    if kind is float or kind is int:
        return min(band(as_float(node)), len(EDGES) - 1)
    if kind is dict:
        return tuple(node), tuple(map(types_of, node.values()))
    if kind is list:
        return None, tuple(map(types_of, node))
    return "digits" if kind is str and _is_digits(node) else kind


class Shapes:
    """Shared by all topics. Endless new shapes cost a bounded share of time and of memory."""

    def __init__(self) -> None:
        self._known: dict[Outline, Shape | None] = {}
        self._credit, self._bytes = _MOST_CREDIT, 0

    @property
    def full(self) -> bool:
        return self._bytes > _MOST_BYTES

    def find(self, outline: Outline, payload_bytes: int) -> Shape | None:
        if shape := self._known.get(outline):
            return shape
        cost = payload_bytes + _OVERHEAD
        self._credit = min(self._credit + cost // _PRICE, _MOST_CREDIT)
        if cost > self._credit or payload_bytes > _LARGEST_PAYLOAD or outline in self._known:
            return None
        self._credit -= cost
        self._bytes += cost
        try:
            self._known[outline] = _build(outline)
        except (ValueError, KeyError):  # a quote or control character in a name, or an object for a clock
            self._known[outline] = None
        return self._known[outline]


def _build(outline: Outline) -> Shape:
    attributes: dict[Place, str] = {}
    leaves: dict[Place, object] = {}
    special = {outline.clock: "stamp"} | ({outline.values[0]: "value"} if outline.values else {})

    def declare(types: Any, place: Place, prefix: str) -> Any:
        if type(types) is not tuple:
            attributes[place], leaves[place] = prefix[1:], types
            return _LEAVES[types]
        keys, children = types
        fields = []
        for position, child in enumerate(children):
            where = (*place, position if keys is None else keys[position])
            name = special.get(where, f"f{position}")
            fields.append((name, declare(child, where, f"{prefix}.{name}")))
        return msgspec.defstruct(
            "Record",
            fields,
            namespace={"stamp": nan} if outline.clock is None else {},
            rename=keys and {name: key for (name, _), key in zip(fields, keys, strict=True)},
            array_like=keys is None,
            forbid_unknown_fields=True,
            gc=False,
        )

    def getter(places: Sequence[Place]) -> Getter:
        return attrgetter(*(attributes[place] for place in places))

    shape = Shape(msgspec.json.Decoder(declare(outline.types, (), "")).decode)
    if outline.values:  # an attrgetter gives a tuple only of two or more
        shape.values = getter((*outline.values, outline.values[0]))
    shape.clock = None if outline.clock is None else getter([outline.clock])
    shape.pins = getter(outline.pins) if outline.pins else None
    read = outline.values if outline.clock is None else (*outline.values, outline.clock)
    numbers_on_top = all(len(place) == 1 and type(leaves[place]) is int for place in read)
    shape.flat = len(outline.values) == 1 and not outline.pins and numbers_on_top and outline.sized_clock
    return shape
