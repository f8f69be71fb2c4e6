"""How numbers, units, epoch times and status codes are written. Messages and files both go by these tables."""

import re
from functools import lru_cache

EPOCH_RANGE = 946684800.0, 4102444800.0  # the years 2000 to 2100, in seconds; any other number is no epoch time
TICKS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}  # in a second
BAD_STATUS = 0x8000_0000, 0x8200_0000  # OPC UA's codes for a failure, as far as it has given them out

SPACES = " \N{NO-BREAK SPACE}\N{THIN SPACE}\N{NARROW NO-BREAK SPACE}"
APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"

_PREFIXES = {"n": -9, "u": -6, "\N{MICRO SIGN}": -6, "μ": -6, "m": -3, "c": -2, "": 0, "h": 2, "k": 3, "M": 6, "G": 9}
_POWER = re.compile(r"[^/]*[23²³]")  # a prefix on such a unit would be squared or cubed


def group_marks(decimal: str) -> str:
    """A pattern for what may stand between thousands, given the decimal mark."""
    return f"[{',' if decimal == '.' else '.'}{SPACES}{APOSTROPHES}]"


def number_pattern(decimal: str) -> str:
    """For Python's and polars' regular expressions alike."""
    return f"^[-+]?([0-9]*|[1-9][0-9]{{0,2}}({group_marks(decimal)}[0-9]{{3}})+)([{decimal}][0-9]*)?([eE][-+]?[0-9]+)?$"


@lru_cache(maxsize=256)
def scales(unit: str) -> dict[str, float]:
    """The units that differ from this one by a prefix, and their size in it. Grafana writes 950 W, then 1.2 kW."""
    if not unit or _POWER.match(unit):
        return {unit: 1.0}
    own = unit[0] if len(unit) > 1 and unit[0] in _PREFIXES else ""
    return {prefix + unit.removeprefix(own): 10.0 ** (power - _PREFIXES[own]) for prefix, power in _PREFIXES.items()}
