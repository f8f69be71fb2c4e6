"""What a column's heading says about it."""

import re
from collections.abc import Iterable

import polars as pl

from ..payloads.readings import Kind

MISSING = {"", "nan", "null", "none", "unknown", "unavailable", "n/a", "na", "-", "inf", "-inf"}

_MOMENT = re.compile(r"_?time|time.?stamp|date.?time|last.changed|ts")
_TIMELY = re.compile(
    r"t|ts|time|timestamp|date|datetime|epoch|unix|unixtime|utc|elapsed|seconds|millis|micros"
    r"|zeit|zeitstempel|datum|tijd|tid|temps|heure|fecha|hora|tiempo|ora|czas|время|дата|时间|日時"
)
_KEY = re.compile(
    r"(.+ )?(entity|sensor|device|station|channel|node|meter|statistic|metadata)( id| name)?"
    r"|id|name|topic|series|table|field|measurement|metric|variable|parameter|tag|host|room|location|site"
)
_LEVEL = re.compile(r"temp|humid|pressure|volt|level|power|speed|°")


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower())


def time_rank(name: str) -> int:
    """2 for a name that means the time of a reading, 1 for one that may, and otherwise 0."""
    return 2 if _MOMENT.fullmatch(name.lower()) else int(any(map(_TIMELY.fullmatch, words(name))))


def is_key(name: str) -> bool:
    return bool(_KEY.fullmatch(" ".join(words(name))))


def is_index(name: str) -> bool:
    return " ".join(words(name)) in ("", "unnamed 0", "index", "i", "n", "no", "nr", "row", "sample")


def is_generic(name: str) -> bool:
    """The column of readings in a table that has a row for each reading."""
    return " ".join(words(name)) in ("state", "value")


def is_level(name: str) -> bool:
    """A quantity that may climb for long without being a total."""
    return bool(_LEVEL.search(name.lower()))


def is_result(name: str, names: Iterable[str]) -> bool:
    """Added by an earlier smoothing."""
    return name.endswith("_smooth") and name.removesuffix("_smooth") in names


def kind_of(name: str) -> Kind | None:
    return "counter" if "kwh" in name.lower() else "angle" if "direction" in name.lower() else "measurement"


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def missing(cells: pl.Series) -> pl.Series:
    return cells.fill_null("").str.strip_chars().str.to_lowercase().is_in(MISSING)
