"""What a heading says about its column. Most words are those by which the daemon chooses fields."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

import polars as pl

from ..payloads.names import name_role
from ..payloads.vocabulary import VOCABULARY, Role
from .hints import TimeUnit

MOST_COLUMNS = 20_000

_MOST_LISTED = 40
_ADDED = ("_smooth", "_flag")
_MOMENTS = ("last_changed", *VOCABULARY.times)
_DATES = "date|datum|fecha|dato|дата|日付|日期"
_TIMES = (
    f"{_DATES}|time|timestamps?|datetime|utc|clock|hhmm|hhmmss|zeit|uhrzeit|zeitstempel|tijd|tid|temps|heure|hora|tiempo"
    "|ora|czas|время|时间|日時|時刻"
)
_TIMELY = re.compile(f"{_TIMES}|t|ts|when|epoch|unix|unixtime|elapsed|seconds|secs?|millis|micros")
_TIME = re.compile(f"(?:(?:{_TIMES}|local|of day|stamp|gmt) ?)+|(dd|mm|yy+) (dd|mm) (dd|yy).*")
# Each part of a time: the names that can mean nothing else, and those that mean it only beside the other parts.
_PARTS = {
    "year": ("year|yyyy|jahr|jaar|ann[ée]e|a[ñn]o|anno|rok|år|год|年", "y|yy|yr|an"),
    "month": ("month|monat|maand|mois|m[eê]se?|месяц|月", "m|mm|mo|mon|mth"),
    "day": ("day|day of year|julian day|doy|jour|d[ií]a|giorno|день|日", "d|dd|dy|[jy]day|tag|dag"),
    "hour": ("hour|hour ending|hh|stunde|uur|час|時|时", "h|hrs?|hours|std|heure|hora|ora"),
    "minute": ("minut[eo]?|minuut|минута|分", "m|mm|mi|mn|mins?|minute[sn]"),
    "second": ("second[eo]?|sekunde?|segundo|секунда|秒", "s|ss|se[ckg]s?|seconds|sekunden"),
    "fraction": ("millisecond|millitm", "[mun]s(ecs?)?|(milli|micro|nano) ?se[ck][a-z]*"),
}
_UNITS: dict[TimeUnit, str] = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msec|millis|milliseconds?",
    "us": "us|[µμ]s|micros|microseconds?",
    "ns": "ns|nanos|nanoseconds?",
    "min": "min|minutes?",
    "h": "h|hours?",
    "d": "days",
}
_KEY = re.compile(
    r"(.+ )?(entity|sensor|device|machine|asset|station|channel|node|meter|statistic|metadata)( id| name)?"
    r"|id|((var|tag) ?)?name|topic|series|table|field|measurement|metric|variable|parameter|tags?"
    r"|host|room|location|site"
)


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower())


@lru_cache(maxsize=MOST_COLUMNS)
def _bare(name: str) -> str:
    """Without a unit or a remark."""
    return " ".join(words(re.sub(r"(?<=.)[(\[,].*", "", name)))


@lru_cache(maxsize=MOST_COLUMNS)
def role(name: str) -> Role:
    """A remark in brackets counts only if it is the unit of a total, as in "Import (kWh)"."""
    whole, bare = (name_role([text], in_payload=True) for text in (name, re.sub(r"[(\[].*", "", name)))
    return whole if whole == "counter" else bare


@lru_cache(maxsize=MOST_COLUMNS)
def time_rank(name: str) -> int:
    """0 for a name that does not mean a time, 1 for one that may, and more for those that surely do."""
    if name.lower() in _MOMENTS:
        return 1 + len(_MOMENTS) - _MOMENTS.index(name.lower())
    return int(name.lower() in VOCABULARY.possible_times or any(map(_TIMELY.fullmatch, words(name))) or is_time(name))


def is_time(name: str) -> bool:
    """Whether it can mean nothing but a time or a part of one, as "T" and "response time" can."""
    return bool(_TIME.fullmatch(_bare(name))) or is_part(name)


def is_date(name: str) -> bool:
    return bool(re.fullmatch(_DATES, _bare(name))) or is_part(name, "year", "month", "day")


def is_part(name: str, *parts: str, or_short: bool = False) -> bool:
    """Whether it names one of these parts of a time, or any."""
    return any(re.fullmatch(known, _bare(name)) for part in parts or _PARTS for known in _PARTS[part][: 1 + or_short])


def unit_of(name: str) -> TimeUnit | None:
    said = words(name)
    return next((unit for unit, known in _UNITS.items() if any(re.fullmatch(known, word) for word in said)), None)


def is_key(name: str) -> bool:
    return bool(_KEY.fullmatch(" ".join(words(name))))


def is_index(name: str) -> bool:
    return bool(re.fullmatch(r"|#|unnamed: 0|index|__index_level_0__|n|no\.?|nr|record|row|sample", name.lower()))


@lru_cache(maxsize=MOST_COLUMNS)
def is_generic(name: str) -> bool:
    """Such as "value": it leaves it to the entity to say what is measured."""
    return " ".join(words(name)) in VOCABULARY.carriers


def distinct(names: Iterable[str], taken: Iterable[str] = (), endings: tuple[str, ...] = ("",)) -> list[str]:
    """The names, numbered where one would otherwise, with any of the endings, repeat or be taken."""
    taken, found, tries = set(taken), [], Counter[str]()
    for name in names:
        new = name
        while not taken.isdisjoint(new + ending for ending in endings):
            tries[name] += 1
            new = f"{name}_{tries[name] + 1}"
        found.append(new)
        taken.update(new + ending for ending in endings)
    return found


def added_names(measured: list[str], names: Iterable[str]) -> list[str]:
    """The headings of the results: a value and a flag for each measured column."""
    return [stem + ending for stem in distinct(measured, names, _ADDED) for ending in _ADDED]


def listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:_MOST_LISTED])) + (", ..." if len(names) > _MOST_LISTED else "")


def is_missing(cell: str) -> bool:
    return cell.lower() in VOCABULARY.missing


def missing(cells: pl.Series, more: Iterable[str] = ()) -> pl.Series:
    known = "|".join(map(pl.escape_regex, [*VOCABULARY.missing, *map(str.strip, more)]))
    return cells.str.contains(rf"(?i)^\s*({known})\s*$").fill_null(True)
