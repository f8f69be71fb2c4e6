"""Which columns hold the time, and how to read them."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..payloads.notation import EPOCH_RANGE, TICKS
from . import dates, numbers
from .hints import DateOrder, FileError, Hints, TimeUnit
from .names import is_index, role, time_rank, words
from .sheet import Sheet

_SECONDS = {unit: 1 / ticks for unit, ticks in TICKS.items()} | {"min": 60, "h": 3600, "excel": 86400}
_UNIT_WORDS = {
    TimeUnit.S: "s|secs?|seconds?",
    TimeUnit.MS: "ms|msec|millis|milliseconds?",
    TimeUnit.US: "us|[µμ]s|micros|microseconds?",
    TimeUnit.NS: "ns|nanos|nanoseconds?",
    TimeUnit.MIN: "min|minutes?",
    TimeUnit.H: "h|hours?",
}
_EXCEL_EPOCH = 25569  # 1970, in a spreadsheet's days


@dataclass(frozen=True)
class RowCount:
    keys = ()
    on_calendar = False
    description = "no time column: the rows are taken as evenly spaced"

    def read(self, chunk: pl.DataFrame) -> pl.Series:
        return chunk["position"].cast(pl.Float64)


@dataclass(frozen=True)
class Numeric:
    keys: tuple[str, ...]
    description: str
    notation: numbers.Notation
    unit: TimeUnit
    on_calendar: bool  # the numbers count from 1970, and not from the start of the recording

    def read(self, chunk: pl.DataFrame) -> pl.Series:
        count, size = self.notation.read(chunk[self.keys[0]]), _SECONDS[self.unit]
        if self.unit == TimeUnit.EXCEL:
            seconds = ((count - _EXCEL_EPOCH) * size).round(3)
        else:
            seconds = count * size if size >= 1 else pl.Series(count.to_numpy() / round(1 / size), nan_to_null=True)
        return seconds.set(~seconds.is_between(*dates.CALENDAR), None) if self.on_calendar else seconds


@dataclass(frozen=True)
class Written:
    keys: tuple[str, ...]
    description: str
    order: DateOrder | None
    zone: str
    on_calendar: bool  # there are dates, and not only times of day

    def read(self, chunk: pl.DataFrame) -> pl.Series:
        *days, clock = map(pl.col, self.keys)
        days = [day.str.replace(dates.MIDNIGHT, "") for day in days] if self.on_calendar else [pl.lit("1970-01-01")]
        cells = chunk.select(pl.concat_str(*days, clock, separator=" ")).to_series()
        if self.on_calendar:
            return dates.to_seconds(cells, self.order, self.zone)
        return dates.elapsed(chunk[self.keys[-1]]).fill_null(dates.to_seconds(cells, None))


Timeline = RowCount | Numeric | Written


def find(sheet: Sheet, sample: pl.DataFrame, hints: Hints) -> Timeline:
    if hints.time == ["none"]:
        return RowCount()
    keys = tuple(sheet.find(name, "--time") for name in hints.time) if hints.time else _choose(sheet, sample, hints)
    if not keys:
        return RowCount()
    timeline, cells = _interpret(sheet, sample, keys, hints), sample[keys[0]]
    unread = timeline.read(sample).is_null()
    if (~unread).sum() * 2 < cells.count():
        line, *cell = sample.filter(unread).sort(pl.col(keys[0]).is_null(), "line").select("line", *keys).row(0)
        raise FileError(
            f"line {line}: cannot read {' '.join(filter(None, cell))!r} as a time: write times like "
            "2024-01-31 13:45:00, or use --time with another column, or --time none for evenly spaced rows"
        )
    return timeline


def _interpret(sheet: Sheet, sample: pl.DataFrame, keys: tuple[str, ...], hints: Hints) -> Timeline:
    cells = dates.respelled(sample[keys[0]])
    description = "time from " + " and ".join(repr(sheet.names[key]) for key in keys)
    dated = mostly(cells, dates.READABLE) and not hints.time_unit
    if dated or len(keys) > 1 or mostly(cells, dates.CLOCK):
        unordered = cells.str.contains(r"^([A-Za-z]+,? )?\d\d?[-/.]\d").any()
        order = hints.date_order or (dates.find_order(sheet.rows.chunks(), keys[0]) if unordered else None)
        return Written(keys, description + (f", as {order}" if order else ""), order, hints.timezone, dated)
    notation = numbers.notations(sheet, sample, [keys[0]], hints.decimal)[keys[0]]
    counts = notation.read(cells).drop_nulls()
    unit = hints.time_unit or _unit(f"{sheet.names[keys[0]]} {notation.unit}", counts)
    description += ", as spreadsheet dates" if unit == TimeUnit.EXCEL else f", in {unit}"
    return Numeric(keys, description, notation, unit, unit in (TimeUnit.EXCEL, _epoch_unit(counts)))


def mostly(cells: pl.Series, pattern: str) -> bool:
    filled = cells.filter(cells.str.contains(r"\d"))
    return filled.str.contains(pattern).sum() * 2 > len(filled)


def _choose(sheet: Sheet, sample: pl.DataFrame, hints: Hints) -> tuple[str, ...]:
    measured = [sheet.find(name, "--column") for name in hints.column or ()]
    keys = [key for key in sheet.names if key not in measured and len(sheet.names) > 1]
    sample = sample.with_columns(dates.respelled(sample[key]) for key in keys)
    dated = [key for key in keys if mostly(sample[key], dates.DATED)]
    clocks = [key for key in keys if mostly(sample[key], rf"^{dates.CLOCK}(:\d\d[.,\d]*)?\s*(?i:[ap]m|Z)?\s*$")]
    days = [key for key in dated if mostly(sample[key], rf"^{dates.DAY}\s*($|{dates.MIDNIGHT})")]
    moments = [key for key in dated if key not in days and sample[key].n_unique() > 1]
    counts = [key for key in keys if key not in dated and _counts_time(sheet, key, sample[key])]
    # What is left may be in a form that cannot be read, and then the user must hear of it.
    shapes = {key: r"\d" if time_rank(sheet.names[key]) > 1 else rf"\d{{4}}.* {dates.CLOCK}" for key in keys}
    named = [key for key in keys if mostly(sample[key], shapes[key])]
    packed = [key for key in keys if time_rank(sheet.names[key]) and mostly(sample[key], f"^{dates.PACKED_DAY}$")]
    if (days or packed) and clocks and not moments:
        return _best(sheet, days or packed), _best(sheet, clocks)
    timed = [key for key in counts if time_rank(sheet.names[key])]
    return next(((_best(sheet, found),) for found in (moments, timed, clocks, dated, named, counts[:1]) if found), ())


def _best(sheet: Sheet, keys: list[str]) -> str:
    ranks = [time_rank(sheet.names[key]) for key in keys]
    best = [key for key, rank in zip(keys, ranks, strict=True) if rank == max(ranks)]
    if len(best) > 1:
        names = " and ".join(repr(sheet.names[key]) for key in best)
        raise FileError(f"columns {names} could each be the time: choose with --time NAME")
    return best[0]


def _counts_time(sheet: Sheet, key: str, cells: pl.Series) -> bool:
    """Numbers that run one way, and whose name, size or place says that they are no meter reading."""
    name, counts = sheet.names[key], numbers.guess(cells).read(cells).drop_nulls()
    steps = counts.diff().drop_nulls().sign()
    steady = abs(float(steps.sum())) > 0.8 * float(steps.abs().sum())
    if time_rank(name):
        return steady or len(counts) == 1
    leading = key == next(iter(sheet.names)) and (name in ("column1", "x") or is_index(name))
    if _epoch_unit(counts) and role(name) != "counter":
        return steady or leading
    return steady and leading


def _epoch_unit(counts: pl.Series) -> TimeUnit | None:
    middle = float(np.median(counts.to_numpy())) if len(counts) else 0.0
    return next((TimeUnit(unit) for unit in TICKS if EPOCH_RANGE[0] <= middle / TICKS[unit] < EPOCH_RANGE[1]), None)


def _unit(name: str, counts: pl.Series) -> TimeUnit:
    for unit, pattern in _UNIT_WORDS.items():
        if any(re.fullmatch(pattern, word) for word in words(name)):
            return unit
    in_days = ((counts - _EXCEL_EPOCH) * _SECONDS[TimeUnit.EXCEL]).is_between(*EPOCH_RANGE).all()
    whole = (counts == counts.round()).all()
    return _epoch_unit(counts) or (TimeUnit.EXCEL if in_days and (not whole or "date" in words(name)) else TimeUnit.S)
