"""The ways in which one column counts seconds: as a time of day, as a part of one, or in some unit."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from ..jit import Floats, Ints, kernel
from ..payloads.notation import TICKS
from . import dates, numbers
from .hints import TimeUnit
from .spool import as_text

DAY, HOUR, MINUTE, SECOND = 86400, 3600, 60, 1
SECONDS = {unit: 1 / ticks for unit, ticks in TICKS.items()} | {"min": MINUTE, "h": HOUR, "d": DAY, "excel": DAY}
EXCEL_EPOCH = 25569  # 1970, in a spreadsheet's days

_LATE = 3 * HOUR  # a bare clock that goes back by less is still on the same day
_DURATION = r"^(?:(\d+) days?,? )?(\d+):([0-5]?\d):([0-5]?\d(?:\.\d+)?)$"
_RESPELLINGS = [
    (f"^{dates.NO_DAY}", ""),
    (r"^(\d\d?)[.h-](\d\d?)[.m-](\d\d?)s?", "${1}:${2}:${3}"),
    (r"^(\d\d?:\d\d\.\d+)$", "0:${1}"),  # minutes and seconds, as spreadsheets save them
]


class Clock(NamedTuple):
    """A way to read a column as seconds."""

    read: Callable[[pl.Series], Floats]  # NaN where a cell does not fit
    grain: float = 0  # the seconds that it leaves for further columns to divide
    remark: str = ""
    digits: range = range(20)  # of the longest whole number that it may hold


def _number(cells: pl.Series) -> Floats:
    return as_text(cells).str.strip_chars().str.replace(",", ".", literal=True).cast(float, strict=False).to_numpy()


def _part(size: float, most: float, is_whole: bool, cells: pl.Series) -> Floats:
    count = _number(cells)
    return np.where((count >= 0) & (count <= most) & ((count % 1 == 0) | (not is_whole)), count * size, np.nan)


def part(size: float, most: float, remark: str = "", is_whole: bool = False) -> Clock:
    """A number from 0 to `most`, of `size` seconds each."""
    return Clock(partial(_part, size, most, is_whole), size * is_whole, remark)


def _packed(scale: int, cells: pl.Series) -> Floats:
    """18.30, 1830 and 183000 are all half past six. `scale` makes six digits of them."""
    digits = np.round(_number(cells) * scale, 6)
    hour, minute, second = digits // 10000, digits // 100 % 100, digits % 100
    fits = (digits >= 0) & (digits <= 240000) & (minute < 60) & (second < 60 if scale == 1 else second == 0)
    return np.where(fits, hour * HOUR + minute * MINUTE + second, np.nan)


def written(cells: pl.Series) -> Floats:
    """A time of day with marks between its parts, or a duration such as 25:01:00."""
    cells = as_text(cells).str.strip_chars()
    for other, usual in _RESPELLINGS:
        cells = cells.str.replace(other, usual)
    days, hours, minutes, seconds = cells.str.extract_groups(_DURATION).struct.unnest().cast(pl.Float64)
    total = days.fill_null(0) * DAY + hours * HOUR + minutes * MINUTE + seconds
    return (total.fill_null(dates.to_seconds("1970-01-01 " + cells, None)) if total.has_nulls() else total).to_numpy()


def counted(notation: numbers.Notation, unit: TimeUnit) -> Clock:
    """A number that is the whole time, such as an uptime or an epoch time."""

    def read(cells: pl.Series) -> Floats:
        count, size = numbers.read(cells.to_frame(), {cells.name: notation})[0][0], SECONDS[unit]
        if unit == "excel":
            return np.asarray((count - EXCEL_EPOCH) * size).round(3)
        return np.asarray(count * size if size >= 1 else count / round(1 / size))

    return Clock(read, remark="as spreadsheet dates" if unit == "excel" else f"in {unit}")


_PLAIN = Clock(_number)
_PACKED = [
    Clock(partial(_packed, 10000), MINUTE, "as hours.minutes", range(1, 3)),
    Clock(partial(_packed, 100), MINUTE, "as hhmm", range(3, 5)),
    Clock(partial(_packed, 1), SECOND, "as hhmmss", range(5, 7)),
]
_FRACTIONS = [part(DAY, 1, "as a fraction of a day"), part(HOUR, 24, "as decimal hours")]
# The ways to write each part of a time, likeliest first.
WAYS = {
    "day": [part(DAY, np.inf, is_whole=True)],
    "hour": [part(HOUR, 24, "as hours", is_whole=True)._replace(digits=range(1, 3)), *_PACKED, *_FRACTIONS],
    "minute": [part(MINUTE, 60, is_whole=True)],
    "second": [part(SECOND, 60)._replace(grain=SECOND)],
    "fraction": [part(1 / ticks, ticks - 1) for ticks in (1e3, 1e6, 1e9)],
}


def likeliest(cells: pl.Series, clocks: Iterable[Clock]) -> Clock | None:
    """The first clock that reads the cells, unless a later one spaces the rows much more evenly."""
    cells = cells.filter(~np.isnan(_number(cells)))
    digits = cells.str.extract(r"^\s*(\d*)").str.len_chars().max()
    best, fewest = None, np.inf
    for clock in clocks:
        if digits in clock.digits and not (clock in _FRACTIONS and _is_elapsed(_number(cells))):
            seconds = clock.read(cells)
            share = uneven(seconds, wraps=bool(clock.remark))
            if np.isnan(seconds).mean() < 0.01 and (not best or (clock.remark and share * 2 < fewest)):
                best, fewest = clock, share
    return best


def packed(cells: pl.Series) -> Clock | None:
    """For numbers that show by their jumps, as from 1859 to 1900, that they are a time of day."""
    clock = likeliest(cells, [_PLAIN, *_PACKED])
    return None if clock is _PLAIN else clock


def uneven(seconds: Floats, wraps: bool = True) -> float:
    """The share of steps that are not the usual one. If it `wraps`, midnight is a step like any other."""
    steps = np.diff(seconds[~np.isnan(seconds)])
    steps = np.round(steps % DAY if wraps else steps, 3)
    _, counts = np.unique(steps[steps != 0], return_counts=True)
    return float(1 - counts.max() / counts.sum()) if len(counts) else 0


def usual_gap(seconds: Floats) -> float:
    """Between rows that do not share a time. It is negative if the newest comes first."""
    steps = np.diff(seconds)
    return float(np.median(steps)) if len(steps := steps[abs(steps) > 0]) else 0.0


@kernel
def run_on(t: Floats, periods: Floats, entities: Ints, latest: Floats, gap: float) -> None:
    """A time that comes again after its period, of a day or of summer time's last hour, follows on from the row before.

    `t` is mended in place. `latest` has each entity's last time, or NaN, and `gap` is the usual one.
    """
    way = -1.0 if gap < 0 else 1.0
    for row in np.flatnonzero(entities >= 0):
        period, before = periods[row], latest[entities[row]]
        if period > 0 and not np.isnan(before):
            behind = way * (before - t[row]) + min(abs(gap), HOUR) - min(period / 2, _LATE)
            turns = way * np.ceil(behind / period)
            t[row] += period * (turns if period == DAY else min(max(turns, 0.0), 1.0))
        latest[entities[row]] = t[row]


def _is_elapsed(values: Floats) -> bool:
    """They only run on from zero."""
    steps = np.diff(values)
    return not (values.min() > abs(steps).max(initial=0) or steps.min(initial=0) < 0 < steps.max(initial=0))
