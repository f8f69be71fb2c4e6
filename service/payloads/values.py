"""Numbers as devices type them."""

import re
from math import inf, isfinite, nan

from .samples import Refusal
from .vocabulary import VOCABULARY

_NUMBER = re.compile(r"([-+]?)([0-9]++(?:[.,][0-9]*+)*+|\.[0-9]++)([eE][-+]?[0-9]++)?\s*+(.{0,16})")
_GROUPED = {
    ".": re.compile(r"[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?"),
    ",": re.compile(r"[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]*)?"),
}
_POSITION = re.compile(r"[-+]?[0-9]+\.[0-9]+[°NS ]*[,; ][-+0-9.°EW, ]+")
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
    sign, digits, exponent, unit = match.groups("")
    if unit and not _UNITS.fullmatch(unit):
        return None
    if "," in digits or decimal == ",":
        digits = _with_decimal_point(digits, decimal)
    return (float(sign + digits + exponent), unit) if digits.count(".") <= 1 else None


def _with_decimal_point(digits: str, decimal: str | None) -> str:
    if decimal is None:
        if "." not in digits and _GROUPED["."].fullmatch(digits):
            raise Refusal("ambiguous_number", "the comma may mark decimals or thousands: set `decimal` in a rule")
        decimal = "." if digits.rfind(".") > digits.rfind(",") else ","
    if _GROUPED[decimal].fullmatch(digits):
        digits = digits.replace("," if decimal == "." else ".", "")
    return digits.replace(",", ".")
