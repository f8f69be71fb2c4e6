"""Numbers as devices type them."""

import re
from functools import lru_cache
from math import inf, isfinite, nan

from .notation import APOSTROPHES, SPACES, group_marks, number_pattern
from .samples import Refusal
from .vocabulary import VOCABULARY

_NUMBER = re.compile(
    rf"([-+]?(?:[0-9]++(?:[.,][0-9]*+|[{SPACES}{APOSTROPHES}][0-9]++)*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)\s*+(.{{0,16}})"
)
_NOTATIONS = {mark: (re.compile(number_pattern(mark)), re.compile(group_marks(mark))) for mark in ".,"}
_PLAIN = re.compile(r"[-+0-9]*\.?[0-9]*")
_WHOLE_NUMBERS = re.compile(r"[-+0-9 ]+")
_POSITION = re.compile(r"[-+]?[0-9]+\.[0-9]+[°NS ]*[,; ][-+0-9.°EW, ]+")
_ADDRESS = re.compile(r"[0-9]{1,3}(?:\.[0-2][0-9]{2}){3}")  # 192.168.178.120 only looks like thousands
_PRECISE = re.compile(r"(?<![0-9.])[0-9]{1,3}\.[0-9]{4}")  # to ten metres, if these are degrees
_SHORT = 64  # characters
_SEPARATORS = ";|\t, "  # the first that a text holds is the one that parts it
_UNIT = "(?:[pnuµμmcdhkMG]?(?:{})[23²³]?)".format("|".join(map(re.escape, VOCABULARY.units)))
_UNITS = re.compile(rf"{_UNIT}(?:[/·]{_UNIT}){{0,2}}", re.IGNORECASE)


def as_float(number: object) -> float:
    """JSON's integers have no upper bound."""
    try:
        return float(number)  # type: ignore[arg-type]
    except OverflowError:
        return inf


def is_position(raw: object) -> bool:
    """Coordinates in text, which change too often to name anything."""
    return type(raw) is str and _POSITION.fullmatch(raw) is not None


def separator_of(text: str) -> str:
    return next((mark for mark in _SEPARATORS if mark in text), "")


def as_list(text: str, decimal: str | None) -> list[str]:
    """The numbers in a text such as "17.8;63.5". Empty if it is no such list, or may be a position."""
    if not (separator := separator_of(text)):
        return []
    if len(_PRECISE.findall(text)) > 1 and is_position(text):
        return []
    if separator == " " and "." not in text:  # "21 450" is as likely one reading as two
        return []
    parts = text.split() if separator == " " else text.removesuffix(separator).split(separator)
    values = [read_value(part, decimal or ".", binary=False) or read_value(part, ",", binary=False) for part in parts]
    return parts if len(parts) > 1 and all(values) else []


def is_text(text: str) -> bool:
    """In no notation is it a reading, a missing one or a list of them."""
    return (_is_short_text if len(text) <= _SHORT else _is_text)(text)


def _is_text(text: str) -> bool:
    return not (read_value(text, ".", binary=False) or as_list(text, "."))


_is_short_text = lru_cache(4096)(_is_text)


def read_value(raw: object, decimal: str | None, binary: bool) -> tuple[float, str] | None:
    """A value and the unit typed after it. The value is NaN if missing. None for text or a state."""
    unit = ""
    if type(raw) is float:
        value = raw
    elif type(raw) is int:
        value = as_float(raw)
    else:
        text = str(raw).strip()
        if typed := _typed(text, decimal):
            value, unit = typed
        elif (word := text.lower()) in VOCABULARY.missing:
            value = nan
        elif binary and word in VOCABULARY.states:
            value = VOCABULARY.states[word]
        else:
            return None
    return value if isfinite(value) else nan, unit


def _typed(text: str, decimal: str | None) -> tuple[float, str] | None:
    match = _NUMBER.fullmatch(text.replace("\N{MINUS SIGN}", "-"))
    if not match:
        return None
    digits, unit = match.groups()
    if unit and not _UNITS.fullmatch(unit):
        return None
    if decimal is None and not unit and " " in digits and _WHOLE_NUMBERS.fullmatch(digits):
        return None  # "21 450" is as likely two readings as one
    if decimal is None and _ADDRESS.fullmatch(text):
        return None
    if decimal != "," and _PLAIN.fullmatch(digits):
        return float(digits), unit
    by_point, by_comma = _read_by(".", digits), _read_by(",", digits)
    if by_point is None or by_comma is None:
        value = by_comma if by_point is None else by_point
    elif decimal is None and "," in digits:
        raise Refusal("ambiguous_number", "the comma may mark decimals or thousands: set `decimal` in a rule")
    else:
        value = by_comma if decimal == "," else by_point
    return None if value is None else (value, unit)


def _read_by(decimal: str, digits: str) -> float | None:
    number, group_mark = _NOTATIONS[decimal]
    return float(group_mark.sub("", digits).replace(",", ".")) if number.match(digits) else None
