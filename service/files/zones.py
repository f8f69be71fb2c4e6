"""Zones as people name them, in a heading or in a cell."""

import re
from collections import Counter, defaultdict
from datetime import datetime
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from .dates import Zone
from .hints import FileError

_OFFSET = r"(?i)(?:(?:GMT|UTC)[ _]?|(?=.\d\d:\d\d|\+\d{4}))([-+\N{MINUS SIGN}]) ?([01]?\d)(?::?([0-5]\d))?(?![\d.])"
_FARTHEST, _STEP = 14 * 3600, 900  # of offsets, in seconds


def named_in(text: str) -> Zone | None:
    """From GMT-05:00, Europe/Berlin, CEST or UTC."""
    if offset := re.search(_OFFSET, text):
        return (int(offset[2]) * 3600 + int(offset[3] or 0) * 60) * (1.0 if offset[1] == "+" else -1.0)
    if (place := re.search(r"[A-Z][a-z]{3,}(/[A-Z][\w-]{3,})+", text)) and place[0] in available_timezones():
        return place[0]
    text = re.sub(r"\bME(S?)Z\b", r"CE\1T", text)  # the German for CET and CEST
    for short in re.findall(r"(?<![A-Za-z])[A-Z]{2,3}T(?![A-Za-z])", text):
        if offsets := _short_names().get(short):
            ((usual, count),) = offsets.most_common(1)
            if count < 0.8 * offsets.total():
                raise FileError(f"{short} stands for several offsets: use --timezone ZONE")
            return usual
    return 0.0 if re.search(r"(?i)(?<![a-z])(utc|gmt)(?![a-z])|^Z$", text) else None


@lru_cache(maxsize=1024)
def of_cell(cell: str) -> Zone:
    """In a column of zones. An offset may also be bare, in hours, minutes, seconds or milliseconds."""
    if re.fullmatch(r"[-+]?(0|[1-9]\d*)(\.\d+)?", cell):
        for seconds in (float(cell) * unit for unit in (3600, 60, 1, 1e-3)):
            if abs(seconds) <= _FARTHEST and not seconds % _STEP:
                return seconds
    zone = named_in(re.sub(r"^(?=[-+])", "UTC", re.sub(r"^(?=\d\d?:|0\d+$)", "+", cell)))
    if zone is None:
        raise FileError(f"{cell[:60]!r} is no known zone: use --timezone ZONE")
    return zone


@cache
def _short_names() -> dict[str | None, Counter[float]]:
    """For each, how many places use it for which offset."""
    found: dict[str | None, Counter[float]] = defaultdict(Counter)
    for name in available_timezones():
        for season in (datetime(2020, month, 1, tzinfo=ZoneInfo(name)) for month in (1, 7)):
            found[season.tzname()][season.replace(tzinfo=ZoneInfo("UTC")).timestamp() - season.timestamp()] += 1
    return found
