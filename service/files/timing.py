"""Which columns hold the time, and how they are to be read."""

import re
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from ..jit import Floats
from ..payloads.notation import EPOCH_RANGE, TICKS
from . import clocks, dates, leftovers, parts, placing
from .clocks import DAY, EXCEL_EPOCH, MINUTE, SECOND, SECONDS
from .hints import DATE_ORDERS, FileError, Hints, TimeUnit
from .names import is_date, is_index, is_part, is_time, listed, role, time_rank, unit_of, words
from .sample import Sample
from .spool import as_text
from .timeline import Timeline

_CLOCK = (
    rf"^({dates.NO_DAY})?\d+:\d\d?(\.\d+|:\d\d?([.,:]\d+)?)?\s*(?i:[ap]m)?\s*(Z|[+-]\d\d:?\d\d)?$"
    r"|^\d+ days?,? \d+:\d\d"
)
_DOTTED_CLOCK = r"^([01]?\d|2[0-4])([.-][0-5]?\d[.-][0-5]?\d([.,]\d+)?|h[0-5]\d)$|^\d\d? ?(?i:[ap]m)$"
_LEADING = re.compile(r"column1|x|[muµ]?s|min|uptime\b.*")  # names of a first column that counts the time
_TRIED_COLUMNS = 20  # for --time-format


def find(sample: Sample, hints: Hints) -> Timeline:
    if hints.time == ["none"]:
        return Timeline()
    given, measured = sample.sheet.find_all(hints.time, "--time"), set(sample.sheet.find_all(hints.column, "--column"))
    free = given or [key for key in sample.names if key not in measured and len(sample.names) > 1]
    zones = placing.zone_column(sample)
    free = [key for key in free if key != zones] or free
    if hints.time_format:
        timeline = _formatted(sample, free, hints.time_format, bool(given))
    else:
        timeline = _lone(sample, free[0], hints) if given and hints.time_unit else _Search(sample, free, hints).run()
        leftovers.refuse(sample, timeline, [key for key in free if key not in timeline.keys], bool(given))
    if timeline.date or timeline.is_local:
        timeline = placing.placed(timeline, sample, hints, zones)
    unread = timeline.read(sample.rows).is_null()
    if timeline.keys and (~unread).sum() * 2 < max(sample.filled[timeline.keys[0]], 1):
        rows = sample.rows.filter(unread).sort(pl.col(timeline.keys[0]).is_null(), "line")
        line, cells = rows["line"][0], [as_text(rows[key])[0] for key in timeline.sources]
        raise FileError(
            f"line {line}: cannot read {' '.join(filter(None, cells))[:60]!r} as a time, in "
            f"{listed([sample.names[key] for key in timeline.sources])}: give its form with --time-format, as in "
            "'%d.%m.%Y %H:%M', or use --time with other columns, or --time none for evenly spaced rows"
        )
    return timeline


def _formatted(sample: Sample, free: list[str], form: str, given: bool) -> Timeline:
    """The first column, or run of columns, that the user's format reads."""
    if given or not free:
        return Timeline(tuple(free or sample.names), form=form)
    starts = sorted(range(len(free)), key=lambda at: -time_rank(sample.names[free[at]]))[:_TRIED_COLUMNS]
    tries = [Timeline(tuple(free[at:][: 1 + more]), form=form) for more in range(1 + form.count(" ")) for at in starts]
    rows = sample.rows.head(200)
    return next((one for one in tries if one.read(rows).count() * 2 > len(rows)), tries[0])


def _lone(sample: Sample, key: str, hints: Hints) -> Timeline:
    """A time in one column of numbers."""
    if not hints.time_unit and sample.mostly(key, dates.READABLE):  # such as 2024013113
        return Timeline((key,))
    notation = sample.notations([key])[key]
    counts, heading = notation.read(sample[key]).drop_nulls().to_numpy(), f"{sample.heading(key)} {notation.unit}"
    unit = hints.time_unit or unit_of(heading) or _epoch_unit(counts)
    if not unit and len(counts):
        if clock := clocks.packed(sample[key]):
            return Timeline(clocks={key: clock}, grain=clock.grain)
        first, last = np.array(EPOCH_RANGE) / DAY + EXCEL_EPOCH
        if first <= counts.min() <= counts.max() <= last and ((counts % 1).any() or "date" in words(heading)):
            unit = "excel"
    unit = unit or "s"
    return Timeline(
        clocks={key: clocks.counted(notation, unit)},
        grain=SECOND if unit == "s" and sample.ties([key]).mean() > 0.25 else 0,
        is_count=True,
        is_epoch=unit in ("excel", _epoch_unit(counts)),
        is_local=unit == "excel",
    )


class _Search:
    """Among the `free` columns: those that the user gave with --time, or else all that are not said to be measured."""

    def __init__(self, sample: Sample, free: list[str], hints: Hints) -> None:
        self._sample, self._names, self._free, self._hints = sample, sample.names, free, hints
        self._given = bool(hints.time)
        # Plain readings need no look at their text, which keeps wide files quick.
        plain = {key for key in free if sample.is_numeric(key) and sample.numbers(key)[0] < 1e7 and not self._given}
        written = (key for key in free if sample.with_digits[key] and (key not in plain or self._rank(key)))
        self._written = dict.fromkeys(written)

    def run(self) -> Timeline:
        """A column of whole moments is best; then a date with a time of day, or a count; then a date alone."""
        dated, hours = self._shaped(dates.READABLE if self._given else dates.DATED), self._shaped(_CLOCK)
        hours += [key for key in self._shaped(_DOTTED_CLOCK) if self._is_no_date(key, dated)]
        dated = [key for key in dated if key not in hours]
        days = [key for key in self._shaped(dates.ONLY_DAY) if key in dated]
        moments = [key for key in dated if key not in days and self._sample.rows[key].n_unique() > 1]
        daily = [key for key in days if not self._sample.ties([key]).any() and not hours]
        if moments and max(map(self._rank, moments)) + 1 >= max(map(self._rank, daily), default=0):
            return self._refined(Timeline((self._best(moments),)))
        counts = [key for key in self._free if key not in dated and self._counts_time(key)]
        if (found := self._date_and_clock(days, hours, counts)).keys:
            return found
        if dated:
            return self._refined(Timeline((self._best(dated),)))
        # What is left may be in a form that cannot be read, and then the user must hear of it.
        named = [key for key in self._shaped(r"\d") if self._given or self._is_surely_time(key)] or counts[:1]
        return self._count(named) if named else Timeline()

    def _date_and_clock(self, days: list[str], hours: list[str], counts: list[str]) -> Timeline:
        """Either or both, unless a count tells the time better."""
        days = days or [key for key in self._shaped(f"^{dates.PACKED_DAY}$") if self._may_be_day(key)][:1]
        counts = self._named_counts([key for key in counts if key not in days], bool(hours))
        if counts and not (days and hours) and all(map(self._is_epoch, counts)):
            return self._count(counts)
        found = Timeline((self._best(days),)) if days else parts.find_date(self._sample, self._free)
        if hours := self._beside_date(hours, found.date) if found.date else self._without_date(hours, counts):
            has_seconds = self._sample.mostly(key := self._best(hours), r"\d[:.h-]\d+[:.m-]\d")
            clock = clocks.Clock(clocks.written, SECOND if has_seconds else MINUTE)
            found = replace(found, clocks={key: clock}, grain=clock.grain)
        found = self._refined(found, guess=not counts)
        counts = [key for key in counts if key not in found.keys]
        if not counts or found.grain <= MINUTE:
            return found
        key = self._best(counts)
        if not found.keys or not self._sample.restarts(key, found.keys):  # elapsed time needs no date
            return self._count(counts)
        unit = None if found.clocks else self._hints.time_unit or unit_of(self._names[key])
        return replace(found, clocks={key: clocks.part(SECONDS[unit], DAY / SECONDS[unit])}, grain=0) if unit else found

    def _named_counts(self, counts: list[str], has_hours: bool) -> list[str]:
        """Those whose names say so, though days only for want of anything finer; else one of epoch times."""
        named = [key for key in counts if self._rank(key)]
        finer = [key for key in named if not is_date(self._names[key]) or self._is_epoch(key)]
        epochs = [key for key in counts if self._is_epoch(key) and self._is_steady(key)]
        return (finer if finer or has_hours else named) or epochs[:1]

    def _beside_date(self, hours: list[str], date: tuple[str, ...]) -> list[str]:
        """Several clocks in a table of days may be those of sunrise and sunset."""
        is_daily = len(hours) > 1 and not self._given and not self._sample.ties(date).any()
        return [key for key in hours if is_time(self._names[key]) or not (is_daily or role(self._names[key]) == "peak")]

    def _without_date(self, hours: list[str], counts: list[str]) -> list[str]:
        """A count beside a clock wins if its unit is known, or if it is finer. An unnamed clock may hold durations."""
        sample, first = self._sample, self._free[:1]
        if any(unit_of(self._names[key]) or sample.ties(hours).mean() > 0.5 for key in counts):
            return []
        return [
            key for key in hours if self._rank(key) or key in first or parts.is_ordered(clocks.written(sample[key]))
        ]

    def _count(self, keys: list[str]) -> Timeline:
        return self._refined(_lone(self._sample, self._best(keys), self._hints))

    def _refined(self, start: Timeline, guess: bool = False) -> Timeline:
        return parts.refine(self._sample, self._free, start, self._given, guess)

    def _shaped(self, pattern: str) -> list[str]:
        return [key for key in self._written if self._sample.mostly(key, pattern)]

    def _rank(self, key: str) -> int:
        return time_rank(self._names[key])

    def _is_no_date(self, key: str, dated: list[str]) -> bool:
        """18.05.20 may be a time of day."""
        cells = dates.respelled(self._sample[key])
        cells = cells.filter(cells.str.contains(_DOTTED_CLOCK))
        has_a_date = any(self._sample[other].n_unique() < cells.n_unique() for other in dated if other != key)
        return has_a_date or max(dates.to_seconds(cells, order).count() for order in DATE_ORDERS) < 0.8 * len(cells)

    def _may_be_day(self, key: str) -> bool:
        """For numbers such as 20240131. One that never changes may be an id, unless a clock follows."""
        after = [one for one in parts.following(self._sample, key, self._free) if self._sample.is_whole(one, 0, 240000)]
        changes = self._sample[key].n_unique() > 1 or any(map(self._is_steady, after))
        return bool(self._rank(key)) or (changes and role(self._names[key]) == "measurement")

    def _is_surely_time(self, key: str) -> bool:
        return self._rank(key) > 1 or (is_time(self._names[key]) and not is_part(self._names[key]))

    def _best(self, keys: list[str]) -> str:
        highest = max(map(self._rank, keys))
        if len(best := [key for key in keys if self._rank(key) == highest]) > 1:
            names = " and ".join(repr(self._names[key]) for key in best[:5])
            raise FileError(
                f"columns {names} could each be the time: choose with --time NAME, twice for a date and a time of day"
            )
        return best[0]

    def _counts_time(self, key: str) -> bool:
        """Numbers that run one way, and whose name, size or place says that they are no meter reading."""
        name = self._names[key]
        if self._rank(key) or self._sample.sheet.rows.schema[key] == pl.Duration:
            return self._is_steady(key) or len(self._sample.numbers(key)) == 1
        leading = key == next(iter(self._names)) and (bool(_LEADING.fullmatch(name.lower())) or is_index(name))
        if key in self._written and self._sample.is_numeric(key) and self._is_epoch(key) and role(name) != "counter":
            return leading or self._is_steady(key)
        return leading and self._is_steady(key) and self._sample.ties([key]).mean() < 0.99

    def _is_steady(self, key: str) -> bool:
        values = self._sample.numbers(key)
        return bool(np.diff(values).any()) and parts.is_ordered(values)

    def _is_epoch(self, key: str) -> bool:
        return bool(_epoch_unit(self._sample.numbers(key)))


def _epoch_unit(counts: Floats) -> TimeUnit | None:
    (first, last), middle = EPOCH_RANGE, np.median(counts) if len(counts) else 0
    return next((cast(TimeUnit, unit) for unit in TICKS if first <= middle / TICKS[unit] < last), None)
