"""Reading the times that devices put in their payloads."""

import re
from bisect import bisect_right
from datetime import datetime
from math import inf, isfinite
from zoneinfo import ZoneInfo

import msgspec

from .notation import EPOCH_RANGE, TICKS
from .samples import NO_STAMP, Stamp
from .values import as_float

_YEAR = 366 * 86400
_YEAR_1901, _YEAR_2100 = -2177452800.0, EPOCH_RANGE[1]

# A number between 2000 and 2100 in one of the units lies in an odd band. Any other is an uptime or an unset clock.
EDGES = (*(year * ticks for ticks in TICKS.values() for year in EPOCH_RANGE), inf)

_EPOCH = datetime(1970, 1, 1)
_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def band(number: float) -> int:
    return bisect_right(EDGES, number)


def epoch_ticks(number: float) -> float | None:
    """Ticks per second, if a number is the size of an epoch time."""
    position = band(number)
    return 1e3 ** (position // 2) if position % 2 and isfinite(number) else None


def tracks_clock(number: float, arrival: float) -> bool:
    """Whether a number is an epoch time within a year of now."""
    return (ticks := epoch_ticks(number)) is not None and abs(number / ticks - arrival) < _YEAR


def _parsed(raw: object) -> float | datetime | None:
    if not isinstance(raw, str):
        return raw if type(raw) is float else as_float(raw) if type(raw) is int else None
    if _NUMERAL.fullmatch(raw):
        return float(raw)
    if ":" not in raw and "T" not in raw:
        return None  # a date alone does not say when
    try:
        return datetime.fromisoformat(raw.strip().upper().replace("/", "-").replace(" UTC", "Z"))
    except ValueError:
        return None


def is_date(raw: object) -> bool:
    """Whether a value can only be a point in time."""
    parsed = _parsed(raw)
    return isinstance(parsed, datetime) or (parsed is not None and epoch_ticks(parsed) is not None)


class TimeFormat(msgspec.Struct, frozen=True):
    """What a rule says of a device's stamps."""

    zone: ZoneInfo | None = None
    unit: str | None = None

    def read(self, raw: object, arrival: float) -> Stamp:
        parsed = _parsed(raw)
        if isinstance(parsed, datetime):
            return self._dated(parsed, arrival)
        if parsed is None or not isfinite(parsed):
            return NO_STAMP
        if self.unit:
            seconds = parsed / TICKS[self.unit]
            return seconds, abs(seconds) < _YEAR_2100
        ticks = epoch_ticks(parsed)
        return (parsed / ticks, True) if ticks else (parsed, False)

    def _dated(self, moment: datetime, arrival: float) -> Stamp:
        if moment.tzinfo:
            seconds = moment.timestamp()
        elif self.zone:  # when summer time ends an hour comes twice
            both = (moment.replace(tzinfo=self.zone, fold=fold).timestamp() for fold in (0, 1))
            seconds = min(both, key=lambda candidate: abs(candidate - arrival))
        else:
            return (moment - _EPOCH).total_seconds(), False
        return seconds, _YEAR_1901 < seconds < _YEAR_2100 and not -86400 < seconds < _YEAR
