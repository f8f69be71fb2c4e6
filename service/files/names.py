"""What a heading says about its column. Most words are those by which the daemon chooses fields."""

import re
from collections.abc import Iterable
from itertools import chain, count

import polars as pl

from ..payloads.names import name_role
from ..payloads.vocabulary import VOCABULARY, Role

_MOST_LISTED = 40
_MOMENTS = ("last_changed", *VOCABULARY.times)
_TIMELY = re.compile(
    r"t|ts|time|timestamp|date|datetime|epoch|unix|unixtime|utc|elapsed|seconds|secs?|millis|micros"
    r"|zeit|zeitstempel|datum|tijd|tid|temps|heure|fecha|hora|tiempo|ora|czas|время|дата|时间|日時"
)
_KEY = re.compile(
    r"(.+ )?(entity|sensor|device|station|channel|node|meter|statistic|metadata)( id| name)?"
    r"|id|name|topic|series|table|field|measurement|metric|variable|parameter|tags?|host|room|location|site"
)


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower())


def role(name: str) -> Role:
    """A remark in brackets counts only if it is the unit of a total, as in "Import (kWh)"."""
    whole, bare = (name_role([text], in_payload=True) for text in (name, re.sub(r"[(\[].*", "", name)))
    return whole if whole == "counter" else bare


def time_rank(name: str) -> int:
    """0 for a name that does not mean a time, 1 for one that may, and more for those that surely do."""
    if name.lower() in _MOMENTS:
        return 1 + len(_MOMENTS) - _MOMENTS.index(name.lower())
    return int(name.lower() in VOCABULARY.possible_times or any(map(_TIMELY.fullmatch, words(name))))


def is_key(name: str) -> bool:
    return bool(_KEY.fullmatch(" ".join(words(name))))


def is_index(name: str) -> bool:
    return name.lower() in ("", "#", "unnamed: 0", "index", "n", "no", "no.", "nr", "record", "row", "sample")


def is_generic(name: str) -> bool:
    """Such as "value": it leaves it to the entity to say what is measured."""
    return " ".join(words(name)) in VOCABULARY.carriers


def is_result(name: str, names: Iterable[str]) -> bool:
    """Added by an earlier smoothing."""
    return name.endswith("_smooth") and name.removesuffix("_smooth") in names


def distinct(names: list[str], taken: set[str], endings: tuple[str, ...] = ("",)) -> list[str]:
    """The names, numbered where one would otherwise, with any of the endings, repeat or be taken."""
    taken, found = set(taken), []
    for name in names:
        numbered = chain([name], (f"{name}_{number}" for number in count(2)))
        found.append(next(new for new in numbered if taken.isdisjoint(new + ending for ending in endings)))
        taken.update(found[-1] + ending for ending in endings)
    return found


def listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:_MOST_LISTED])) + (", ..." if len(names) > _MOST_LISTED else "")


def is_missing(cell: str) -> bool:
    return cell.lower() in VOCABULARY.missing


def missing(cells: pl.Series) -> pl.Series:
    return cells.fill_null("").str.strip_chars().str.to_lowercase().is_in(VOCABULARY.missing)
