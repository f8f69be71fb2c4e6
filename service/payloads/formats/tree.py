"""JSON of any shape: its values, each with its time and with what tells its series from others."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from ..notation import BAD_STATUS
from ..rules import Limits
from ..samples import NO_STAMP, Path, Place, Refusal, Sample, Stamp, past_limit
from ..stamps import TimeFormat, band, is_date
from ..values import is_position, read_value
from ..vocabulary import VOCABULARY


def _ranks(names: tuple[str, ...]) -> dict[str, int]:
    return {name: rank for rank, name in enumerate(names)}


_TIMES = _ranks(VOCABULARY.times + VOCABULARY.possible_times)
_PLACES = _ranks(VOCABULARY.places)
_LABELS = _ranks(VOCABULARY.senders + VOCABULARY.labels)
_SUBJECTS = _ranks(VOCABULARY.subjects)
_UNITS = _ranks(VOCABULARY.unit_fields)
_VALUES = VOCABULARY.carriers | {"v"}
_NO_KEY = "-"
_IS_TIME = "the time of the readings"
IS_KEY = "tells the series apart"
_STATUSES = VOCABULARY.quality_fields | {"status", "status_code"}

_STRING_OR_NON_FINITE = re.compile(r'("(?:[^"\\]|\\.)*+"?)|[-+]?(?:nan|infinity|inf)\b', re.IGNORECASE | re.DOTALL)
_tolerant = msgspec.json.Decoder(float_hook=float)  # reads 1e999


def decode(text: str, limits: Limits) -> object:
    """JSON, or one document a line. The NaN and Infinity that many devices write become null."""
    try:
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:
            documents = _tolerant.decode_lines(_STRING_OR_NON_FINITE.sub(lambda match: match[1] or "null", text))
            return documents[0] if len(documents) == 1 else documents
    except RecursionError:
        raise past_limit("json_depth", limits.json_depth) from None
    except ValueError as error:
        raise Refusal("bad_payload", str(error)) from None


class Settings(msgspec.Struct, gc=False):
    """What rules and a profile say of a message as a whole."""

    time_format: TimeFormat
    time: str | None
    key: tuple[str, ...]
    rows: bool  # the objects in an array are a batch even if they hold no time


class _Scope(msgspec.Struct, gc=False):
    """What a value inherits from the objects around it."""

    key: tuple[str, ...]
    stamp: Stamp = NO_STAMP
    stamp_place: Place | None = None


class Tree:
    """Walks one document. `consulted` is where it read a value, other than a stamp, to find its way."""

    def __init__(self, document: object, settings: Settings, limits: Limits, arrival: float) -> None:
        self.samples: list[Sample] = []
        self.consulted: list[Place] = []
        self.key_fields = settings.key
        self._settings, self._limits, self._arrival = settings, limits, arrival
        self._room = limits.fields
        self._why: dict[Place, str] = {}
        self._visit(document, (), (), _Scope((_NO_KEY,) * len(settings.key)), None)

    def _visit(self, node: Any, path: Path, place: Place, scope: _Scope, index: int | None, unit: str = "") -> None:
        """An array's element gets its `index` into the path only if nothing better tells it from the others."""
        self._room -= 1
        if self._room < 0:
            raise past_limit("readings", self._limits.readings)
        if type(node) is dict or type(node) is list:
            if len(place) >= self._limits.json_depth:
                raise past_limit("json_depth", self._limits.json_depth)
            visit: Any = self._object if type(node) is dict else self._array
            visit(node, path, place, scope, index)
            return
        path = path if index is None else (*path, str(index))
        key = scope.key if scope.key.count(_NO_KEY) < len(scope.key) else ()
        self.samples.append(
            Sample(path, node, scope.stamp, key, unit, self._why.get(place, ""), place, scope.stamp_place)
        )

    def _object(self, node: dict[str, Any], path: Path, place: Place, outer: _Scope, index: int | None) -> None:
        scope, is_element = outer, index is not None
        if self._settings.key and (is_element or not place):
            scope = self._keyed(node, path, place, scope)
        keyed, columns = scope.key != outer.key, []
        if found := self._find_time(node, path, place, is_element, outer):
            where, raw = found
            if type(raw) is list:
                columns = [self._stamped(scope, (*where, row), one) for row, one in enumerate(raw)]
            else:
                scope = self._stamped(scope, where, raw)
        if is_element and not keyed and not self._settings.rows:
            if labels := self._labels(node, place, timed=bool(found)):
                path = (*path, *labels)
            elif not found:
                path = (*path, str(index))
        unit, is_void = self._unit(node, place), self._is_void(node, place)
        for name, child in node.items():
            own_unit = unit if unit and name.lower() in _VALUES else ""
            first = len(self.samples)
            if columns and type(child) is list and len(child) == len(columns):
                for row, value in enumerate(child):
                    self._visit(value, (*path, name), (*place, name, row), columns[row], None, own_unit)
            else:
                self._visit(child, (*path, name), (*place, name), scope, None, own_unit)
            if is_void and name.lower() in _VALUES and (name.lower() == "value" or type(child) not in (dict, list)):
                for sample in self.samples[first:]:  # OPC UA may wrap a value, as in {"Type": 11, "Body": 0}
                    sample.raw = sample.raw if sample.why or type(sample.raw) is bool else None

    def _array(self, node: list[Any], path: Path, place: Place, scope: _Scope, index: int | None) -> None:
        if len(node) > 1 and self._settings.time != "" and self._is_date(node[0], (*place, 0)):  # [time, value, ...]
            scope = self._stamped(scope, (*place, 0), node[0])
            for column in range(1, len(node)):
                self._visit(node[column], path, (*place, column), scope, column if len(node) > 2 else None)
            return
        path = path if index is None else (*path, str(index))
        for position, child in enumerate(node):
            self._visit(child, path, (*place, position), scope, position)

    def _find_time(
        self, node: dict[str, Any], path: Path, place: Place, is_element: bool, outer: _Scope
    ) -> tuple[Place, Any] | None:
        if (field := self._settings.time) is not None:
            found = _find(node, path, place, field) if field and (is_element or not place) else None
            if found or not field or (outer.stamp_place and not is_element):
                return found
        names = [name for name in _ranked(node, _TIMES) if type(node[name]) is not dict]
        if not names:
            return None
        # Below a message's own time, only a date is a time: anything less may be a duration.
        trust_name = _TIMES[names[0].lower()] < len(VOCABULARY.times) and (is_element or outer.stamp_place is None)
        if len(names) > 1 or not trust_name:
            for name in names:
                if self._is_date(node[name], (*place, name)):
                    return (*place, name), node[name]
        return ((*place, names[0]), node[names[0]]) if trust_name else None

    def _is_date(self, raw: object, place: Place) -> bool:
        if type(raw) is str:
            self.consulted.append(place)
        return is_date(raw)

    def _stamped(self, scope: _Scope, place: Place, raw: object) -> _Scope:
        self._why[place] = _IS_TIME
        return _Scope(scope.key, self._settings.time_format.read(raw, self._arrival), place)

    def _keyed(self, node: dict[str, Any], path: Path, place: Place, scope: _Scope) -> _Scope:
        key = list(scope.key)
        for position, field in enumerate(self._settings.key):
            if found := _find(node, path, place, field):
                where, value = found
                if type(value) is dict:
                    key[position] = tags({name: self._as_key(one, (*where, name)) for name, one in value.items()})
                else:
                    key[position] = self._as_key(value, where)
        return _Scope(tuple(key), scope.stamp, scope.stamp_place)

    def _as_key(self, value: object, place: Place) -> str:
        if type(value) is dict or type(value) is list:
            raise Refusal("bad_payload", "a key field holds an array or nested objects")
        self._why[place] = IS_KEY
        self.consulted.append(place)
        return key_text(value)

    def _labels(self, node: dict[str, Any], place: Place, timed: bool) -> list[str]:
        """What tells an element from the others in its array: where it is, whose, and what its value stands for."""
        best = (name for ranks in (_PLACES, _LABELS) for name in self._best_label(node, place, ranks, timed))
        names = dict.fromkeys([*best, *self.subject(node, place)])
        return [self._as_key(node[name], (*place, name)) for name in names]

    def _best_label(self, node: dict[str, Any], place: Place, ranks: dict[str, int], timed: bool) -> list[str]:
        for name in _ranked(node, ranks):
            # In a time batch a numeric id counts the rows, and a sensor's number may be its reading.
            counts = name.lower() == "id" and timed
            if is_position(node[name]):
                self.consulted.append((*place, name))
            elif type(node[name]) is str or (type(node[name]) in (int, float) and len(node) > 1 + timed and not counts):
                return [name]
        return []

    def subject(self, node: dict[str, Any], place: Place) -> list[str]:
        """The fields that say what an object's nameless value is, as in {"type": "humidity", "value": 40}."""
        names = [name for name in _ranked(node, _SUBJECTS) if type(node[name]) is str and _has_value(node)]
        self.consulted += [(*place, name) for name in names]
        return [name for name in names if _is_word(node[name])]

    def _is_void(self, node: dict[str, Any], place: Place) -> bool:
        """Gateways send a 0 or a stale value beside a bad quality."""
        names = [name for name in node if name.lower() in _STATUSES]
        if not names or _VALUES.isdisjoint(map(str.lower, node)):
            return False
        return any(
            self._is_bad(node[name], (*place, name), name.lower() in VOCABULARY.quality_fields) for name in names
        )

    def _is_bad(self, status: Any, place: Place, is_quality: bool) -> bool:
        """A mere status may judge what is measured, as "bad" does the air. So there only OPC UA's codes count."""
        if type(status) is dict:
            codes = [name for name in status if name.lower() in ("code", "value")]
            return any(self._is_bad(status[name], (*place, name), False) for name in codes)
        if type(status) in (int, float) and band(status):  # a smaller number has another shape, and needs no look
            self.consulted.append(place)
            return bool(BAD_STATUS[0] <= status < BAD_STATUS[1])
        if is_quality and type(status) in (bool, str):
            self.consulted.append(place)
            return str(status).lower().startswith(("bad", "false"))
        return False

    def _unit(self, node: dict[str, Any], place: Place) -> str:
        for name in _ranked(node, _UNITS):
            if type(node[name]) is str:
                self.consulted.append((*place, name))
                return str(node[name])
        return ""


def _has_value(node: dict[str, Any]) -> bool:
    return any(name.lower() in _VALUES and name != "state" and type(node[name]) is not dict for name in node)


def _is_word(text: str) -> bool:
    return read_value(text, ".", binary=True) is None and text.lower().rstrip("0123456789") not in VOCABULARY.datatypes


def key_text(value: object) -> str:
    return str(int(value) if type(value) is float and value.is_integer() else value)


def tags(pairs: Mapping[str, str]) -> str:
    """One part of a key, as line protocol would write it."""
    return ",".join(f"{name}={pairs[name].replace(',', ',,')}" for name in sorted(pairs)) or _NO_KEY


def _ranked(node: dict[str, Any], ranks: dict[str, int]) -> list[str]:
    """The fields of an object that have a rank, best first."""
    names = [name for name in node if name.lower() in ranks]
    return sorted(names, key=lambda name: (ranks[name.lower()], name)) if len(names) > 1 else names


def _find(node: Any, path: Path, place: Place, field: str) -> tuple[Place, Any] | None:
    """A dotted field, named from this object or from the top of the message."""
    if path:
        field = field.removeprefix(".".join(path) + ".")
    while type(node) is dict:
        if field in node:
            return (*place, field), node[field]
        name, dot, field = field.partition(".")
        node, place = node.get(name) if dot else None, (*place, name)
    return None
