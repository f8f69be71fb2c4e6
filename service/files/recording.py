"""A file understood: its times, entities and readings as numbers, beside the text that they came from."""

import re
import tempfile
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ..jit import Bools, Floats, Ints, Records
from ..payloads.behaviour import HABIT
from ..payloads.readings import Kind
from . import clocks, columns, dittos, numbers, outages, sources, timing, trends
from .hints import FileError, Hints
from .names import is_generic
from .sample import Sample
from .sheet import Sheet
from .spool import Spool, as_text, unstacked

Progress = Callable[[str, float], None]  # told the task at hand, and the share of it that is done

_MOST_SERIES = 100_000


class Series(NamedTuple):
    entity: tuple[str, ...]
    column: str
    kind: Kind | None  # None if it holds no numbers

    @property
    def label(self) -> str:
        return " ".join((*self.entity, self.column))


class Recording:
    """`rows` matches the sheet's chunk for chunk. It has the readings under each of `keys`, NaN where missing and null
    where unreadable, and then `entity` (-1 in an unreadable row) and `t`.
    Column c of entity e is `series[e * len(keys) + c]`.
    """

    def __init__(self, sheet: Sheet, hints: Hints, progress: Progress = lambda task, share: None) -> None:
        self.sheet, self._absent = sheet, hints.missing or []
        sample = Sample(sheet, hints)
        self.dittoed = dittos.columns(sample)
        if self.dittoed:  # the output keeps the cells as they were written
            sample = Sample(sheet := dittos.filled_in(sheet, self.dittoed), hints)
        self.timeline = timing.find(sample, hints)
        chosen = sheet.find_all(hints.column, "--column")
        named = sheet.find_all([name for name in hints.entity or () if name != "none"], "--entity")
        taken, finds_outages = {*self.timeline.sources, *named, *chosen}, "none" not in self._absent
        self.qualities = outages.qualities(sample, taken) if finds_outages else []
        taken |= {quality.key for quality in self.qualities}
        t = self.timeline.read(sample.rows)
        self.keys = chosen or columns.measured(sample, t, taken)
        self.notations = sample.notations(self.keys)
        y = pl.Series(sample.values[self.keys[0]])
        self.entity_keys = named if hints.entity else columns.entities(sample, t, y, taken.union(self.keys))

        # The sample has said what each column is. From here on the whole file is read.
        self._entities: dict[tuple[str, ...], int] = {}
        self._gap = clocks.usual_gap(t.to_numpy()) if self.timeline.repeats else 0.0
        self._latest = np.full(_MOST_SERIES * self.timeline.repeats, np.nan)  # each entity's time
        self.rows = Spool(sheet.rows.folder, map(self._parse, sheet.rows.chunks(advanced=partial(progress, "Parsing"))))
        self.markers: dict[float, Bools] = {}
        if finds_outages:
            self.markers = outages.markers(self._grids, len(self._entities) * len(self.keys))
        later, earlier = trends.direction(self.rows.chunks(), len(self._entities))
        self._sorted = self._by_time() if trends.is_shuffled(later, earlier) else None
        self.is_shuffled = self._sorted is not None
        self.newest_first: bool = earlier > later and not self.is_shuffled
        self.jumps_back: int = min(earlier, later)
        habits = np.zeros(len(self._entities) * len(self.keys), HABIT)
        for chunk in self.in_order():
            trends.observe(habits, chunk["entity"], self.readings(chunk))
        self.series = [
            Series(tuple(filter(None, entity)), sheet.names[key], self._kind(entity, key, habit))
            for (entity, key), habit in zip(product(self._entities, self.keys), habits[:, None], strict=True)
        ]
        if not any(series.kind for series in self.series):
            is_void = any(quality.voided for quality in self.qualities)
            cure = "--missing none keeps those marked bad" if is_void else "check --column"
            raise FileError(f"no row has both a time and a number in {sheet.names[self.keys[0]]!r}: {cure}")

    def in_order(self, advanced: Callable[[float], None] | None = None) -> Iterator[pl.DataFrame]:
        """The chunks of `rows`, oldest first."""
        if self._sorted is None:
            return self.rows.chunks(self.newest_first, advanced)
        return self._sorted.iter_slices(sources.chunk_rows(len(self.keys)))

    def _by_time(self) -> pl.DataFrame | None:
        """None if the same times come again and again: that is a clock which restarts, and no disorder."""
        rows = pl.concat(self.rows.chunks())
        repeats = rows.n_unique(["entity", "t"]) < 0.6 * rows["t"].count()
        return None if repeats else rows.sort("t", maintain_order=True)

    def readings(self, chunk: pl.DataFrame) -> Floats:
        """A chunk of `rows` as a grid, with NaN for all that is no reading."""
        grid = chunk[:, : len(self.keys)].to_numpy(order="c", writable=True)
        for marker, marked in self.markers.items():
            grid[(grid == marker) & marked.reshape(-1, len(self.keys))[chunk["entity"].to_numpy()]] = np.nan
        return grid

    def _grids(self) -> Iterator[tuple[pl.Series, Floats]]:
        return ((chunk["entity"], self.readings(chunk)) for chunk in self.rows.chunks())

    def _parse(self, chunk: pl.DataFrame) -> pl.DataFrame:
        t = self.timeline.read(chunk)
        sound = (chunk["fault"].is_null() & t.is_not_null()).to_numpy()
        entity = self._number_entities(chunk, sound)
        if self.timeline.repeats:
            seconds = t.to_numpy(writable=True)
            clocks.run_on(seconds, self.timeline.periods(chunk, seconds), entity, self._latest, self._gap)
            t = pl.Series(seconds, nan_to_null=True)
        values, unread = numbers.read(chunk, self.notations, self._absent)
        places = {key: place for place, key in enumerate(self.keys)}
        for quality in self.qualities:
            if quality.covers is None or quality.covers in places:
                at = (places[quality.covers] if quality.covers else slice(None), quality.voids(chunk, self._absent))
                values[at], unread[at] = np.nan, False
        cells = pl.Series(values.ravel()).scatter(np.flatnonzero(unread | ~sound), None)
        readings = map(pl.Series.alias, unstacked(cells, len(self.keys)), self.keys)
        return pl.DataFrame([*readings, pl.Series("entity", entity), t.alias("t")])

    def _number_entities(self, chunk: pl.DataFrame, sound: Bools) -> Ints:
        """Entities are numbered as they first appear."""
        rows, is_whole = np.arange(len(chunk)), sound.all()
        cells = [chunk[key] for key in self.entity_keys] + [pl.Series("sound", sound)] * (not is_whole)
        firsts = np.zeros(len(chunk), int)  # the first row that is like each
        if cells:
            alike = pl.col("row").first().over(one.name for one in cells)
            firsts = pl.DataFrame([*cells, pl.Series("row", rows)]).select(alike).to_series().to_numpy()
        new, entity = np.flatnonzero((firsts == rows) & sound), np.full(len(chunk), -1)
        names = (as_text(chunk[key].gather(new)).to_list() for key in self.entity_keys)
        for row, *name in zip(new.tolist(), *names, strict=True):
            entity[row] = self._entities.setdefault(tuple(map(_tidied, name)), len(self._entities))
        if len(self._entities) * len(self.keys) > _MOST_SERIES:
            raise FileError(f"the file has more than {_MOST_SERIES:,} series: check --entity and --column")
        return entity[firsts]

    def _kind(self, entity: tuple[str, ...], key: str, habit: Records) -> Kind | None:
        name = self.sheet.names[key]
        unit = self.notations[key].unit or self.sheet.units.get(key, "").strip("()[] ")
        return trends.kind((name, *(entity if is_generic(name) else ())), unit, habit)


@lru_cache(maxsize=4096)
def _tidied(cell: str | None) -> str:
    """Without what cannot be seen: spare spaces, a fixed-width export's NULs, and a terminal's colour codes."""
    return " ".join(re.sub(r"\x1b\[[\d;]*m|\0", "", unicodedata.normalize("NFC", cell or "")).split())


@contextmanager
def open_recording(path: Path, hints: Hints, progress: Progress = lambda task, share: None) -> Iterator[Recording]:
    """Read a file, or standard input for "-". Its working copies last as long as the context."""
    with tempfile.TemporaryDirectory(prefix="planish-") as folder:
        sheet = sources.read(path, Path(folder), hints, partial(progress, "Reading"))
        yield Recording(sheet, hints, progress)
