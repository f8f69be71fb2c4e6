"""How a file tells the time, and reading it as seconds."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ..jit import Floats
from . import dates, zones
from .clocks import DAY, HOUR, Clock
from .hints import DateOrder
from .names import is_missing
from .spool import as_text

SHORT_ZONE = r"\d:\d\d(?::[\d.]+)? ?(?:[AP]M )?([A-Z]{2,3}T)\b"  # as in "14:05 CEST"


@dataclass(frozen=True)
class Timeline:
    """A date, with or without a time of day, plus the seconds of other columns. With neither, rows are counted."""

    date: tuple[str, ...] = ()
    clocks: dict[str, Clock] = field(default_factory=dict)
    form: str | None = None  # of the date's cells, joined by spaces. None if it is to be found from them
    grain: float = np.inf  # the seconds that these columns cannot tell apart
    is_count: bool = False  # one number is the whole time
    is_epoch: bool = False  # that number counts from 1970, and not from the start of the recording
    is_local: bool = False  # and on the wall clock, as a spreadsheet's days do
    order: DateOrder | None = None
    zone: dates.Zone = 0.0
    zone_key: str | None = None  # the column that gives each row a zone of its own
    zone_sign: int = 1
    doubt: str = ""  # why the day or the zone is unknown, though the gaps between rows are certain

    @property
    def keys(self) -> tuple[str, ...]:
        return (*self.date, *self.clocks)

    @property
    def sources(self) -> list[str]:
        """Its columns, with that of the zones."""
        return list(dict.fromkeys(filter(None, (*self.keys, self.zone_key))))

    @property
    def on_calendar(self) -> bool:
        is_dated = dates.has_codes(self.form, "YyGgFDcxs+") if self.form else bool(self.date)
        return (self.is_epoch or is_dated) and not self.doubt

    @property
    def remarks(self) -> list[str]:
        order = self.order and not self.doubt and f"as {self.order}"
        zone = self.zone and (f"in {self.zone}" if isinstance(self.zone, str) else f"at UTC{self.zone / 3600:+g}")
        return [remark for remark in (order, *(clock.remark for clock in self.clocks.values()), zone) if remark]

    def date_cells(self, chunk: pl.DataFrame) -> pl.Series:
        cells = [as_text(chunk[key]).str.strip_chars() for key in self.date or self.keys[:1]]
        if len(cells) == 1:
            return cells[0]
        joined = pl.select(pl.concat_str(cells, separator=" ")).to_series()
        return joined if "." in (self.form or "") else joined.str.replace_all(r"(^| )(\d+)\.0+\b", "${1}${2}")

    def is_typed(self, chunk: pl.DataFrame) -> bool:
        return len(self.date) == 1 and chunk[self.date[0]].dtype in (pl.Date, pl.Datetime)

    def read(self, chunk: pl.DataFrame, shift: float = 0) -> pl.Series:
        """`shift` is seconds to add on the wall clock."""
        if not self.keys:
            return chunk["position"].cast(pl.Float64)
        if self.zone_key:
            return self._read_by_zone(chunk, self.zone_key, shift)
        later = None
        if self.clocks or shift:
            later = sum((clock.read(chunk[key]) for key, clock in self.clocks.items()), np.full(len(chunk), shift))
        if self.is_local:
            return dates.in_seconds(pl.Series(np.zeros(len(chunk), "M8[us]")), self.zone, later)
        if later is not None and not self.date:
            return dates.on_calendar(later) if self.is_epoch else pl.Series(later, nan_to_null=True)
        if self.is_typed(chunk):
            cells = chunk[self.date[0]]
            return dates.in_seconds(cells.cast(pl.Datetime) if cells.dtype == pl.Date else cells, self.zone, later)
        if self.form:
            return dates.by_format(self.date_cells(chunk), self.form, self.zone, later)
        return dates.to_seconds(self.date_cells(chunk), self.order, self.zone, later)

    def _read_by_zone(self, chunk: pl.DataFrame, key: str, shift: float) -> pl.Series:
        """A row that leaves its zone out has no time."""
        names, seconds = as_text(chunk[key]).str.strip_chars(), np.full(len(chunk), np.nan)
        names = names.str.extract(SHORT_ZONE).fill_null("UTC") if key in self.date else names
        sound = chunk["fault"].is_null() & self.date_cells(chunk).str.contains("[0-9]")
        for name in names.filter(sound).drop_nulls().unique():
            if not is_missing(name):
                zone, rows = zones.of_cell(name), (names == name).fill_null(False)
                local = replace(self, zone_key=None, zone=zone if isinstance(zone, str) else zone * self.zone_sign)
                seconds[rows.to_numpy()] = local.read(chunk.select(*self.keys).filter(rows), shift).to_numpy()
        return pl.Series(seconds, nan_to_null=True)

    @property
    def is_daily(self) -> bool:
        """Whether it is a time of day without a date."""
        if self.form:
            return not dates.has_codes(self.form, "YyGgFDcxs+mbBhjUWVde")
        return bool(self.clocks) and not self.date and not self.is_count

    @property
    def repeats(self) -> bool:
        return self.is_daily or isinstance(self.zone, str) or bool(self.zone_key)

    def periods(self, chunk: pl.DataFrame, t: Floats) -> Floats:
        """For each row, the seconds after which the clock shows the same again. 0 or NaN if it never does."""
        if self.is_daily:
            return np.where(bool(self.form) | (t <= DAY), float(DAY), 0.0)  # a longer one is a duration
        # When summer time ends, the wall clock takes two hours to move on by one.
        return np.asarray(self.read(chunk, HOUR).to_numpy() - t - HOUR).round()
