"""A file understood: its times, entities and readings as numbers, beside the text that they came from."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ..jit import Records
from ..payloads.readings import Kind
from . import columns, numbers, timeline, trends
from .hints import FileError, Hints
from .names import is_generic, missing
from .sheet import Sheet, read
from .spool import Spool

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
    """`rows` matches the sheet's chunk for chunk. It has `entity`, `t`, and under each of `keys` the readings:
    NaN where missing, null where unreadable. Column c of entity e is `series[e * len(keys) + c]`.
    """

    def __init__(self, sheet: Sheet, folder: Path, hints: Hints, progress: Progress) -> None:
        self.sheet = sheet
        sample = sheet.rows.sample().filter(pl.col("fault").is_null())
        self.timeline = timeline.find(sheet, sample, hints)
        named = columns.named_entities(sheet, hints)
        self.keys = columns.measured(sheet, sample, [*self.timeline.keys, *named], hints)
        self._notations = numbers.notations(sheet, sample, self.keys, hints.decimal)
        sample = sample.with_columns(t=self.timeline.read(sample), y=self._readings(sample, self.keys[0]))
        self.entity_keys = columns.entities(sheet, sample, [*self.timeline.keys, *self.keys], hints)

        self._entities: dict[tuple[str, ...], int] = {}
        self.rows = Spool(folder, map(self._parse, self.tracked(sheet.rows.chunks(), "Parsing", progress)))
        later, earlier = trends.direction(self.rows.chunks(), len(self._entities))
        self.newest_first: bool = earlier > later
        self.jumps_back: int = min(earlier, later)
        habits = trends.habits(self.rows.chunks(self.newest_first), self.keys, len(self._entities))
        self.series = [
            Series(tuple(filter(None, entity)), sheet.names[key], self._kind(entity, key, habit))
            for (entity, key), habit in zip(product(self._entities, self.keys), habits[:, None], strict=True)
        ]
        if not any(series.kind for series in self.series):
            raise FileError(f"no row has both a time and a number in {sheet.names[self.keys[0]]!r}: check --column")

    def tracked(self, chunks: Iterator[pl.DataFrame], task: str, progress: Progress) -> Iterator[pl.DataFrame]:
        done = 0
        for chunk in chunks:
            progress(task, done / self.sheet.rows.height)
            yield chunk
            done += len(chunk)

    def _readings(self, chunk: pl.DataFrame, key: str) -> pl.Series:
        values = self._notations[key].read(chunk[key])
        if not values.has_nulls():
            return values
        unread = values.is_null().arg_true()
        return values.scatter(unread.filter(missing(chunk[key].gather(unread))), float("nan"))

    def _parse(self, chunk: pl.DataFrame) -> pl.DataFrame:
        chunk = chunk.with_columns(t=self.timeline.read(chunk))
        sound = pl.col("fault").is_null() & pl.col("t").is_not_null()
        readings = [pl.when(sound).then(self._readings(chunk, key)).alias(key) for key in self.keys]
        return chunk.select(self._number_entities(chunk.select(sound, *self.entity_keys)), "t", *readings)

    def _number_entities(self, rows: pl.DataFrame) -> pl.Series:
        """Each row's entity, in order of first appearance. The first column says which rows have one."""
        present = rows.filter(pl.first()).unique(maintain_order=True)
        tidied = (tuple(" ".join((cell or "").split()) for cell in row[1:]) for row in present.rows())
        found = pl.Series([self._entities.setdefault(entity, len(self._entities)) for entity in tidied], dtype=pl.Int64)
        if len(self._entities) * len(self.keys) > _MOST_SERIES:
            raise FileError(f"the file has more than {_MOST_SERIES:,} series: check --entity and --column")
        present = present.with_columns(entity=found)
        return rows.join(present, on=rows.columns, how="left", nulls_equal=True, maintain_order="left")["entity"]

    def _kind(self, entity: tuple[str, ...], key: str, habit: Records) -> Kind | None:
        name = self.sheet.names[key]
        return trends.kind((name, *(entity if is_generic(name) else ())), self._notations[key].unit, habit)


@contextmanager
def open_recording(path: Path, hints: Hints, progress: Progress = lambda task, share: None) -> Iterator[Recording]:
    """Read a file, or standard input for "-". Its working copies last as long as the context."""
    with tempfile.TemporaryDirectory(prefix="planish-") as name:
        folder = Path(name)
        if str(path) == "-" or not path.is_file():  # a pipe can be read only once
            with sys.stdin.buffer if str(path) == "-" else path.open("rb") as pipe:
                path = folder / "input"
                with path.open("wb") as copy:
                    shutil.copyfileobj(pipe, copy)
        size = path.stat().st_size
        try:
            with path.open(encoding=hints.encoding, newline="") as text:
                done = partial(os.lseek, text.fileno(), 0, os.SEEK_CUR)
                sheet = read(text, folder, hints, lambda: progress("Reading", done() / size))
        except UnicodeError:
            raise FileError(
                f"the file is not {hints.encoding.removesuffix('-sig')} text: name its encoding, as in "
                "--encoding cp1252 (Excel's CSV in western languages) or --encoding utf-16 (its Unicode Text). "
                "If it is a workbook or an archive, save it as CSV"
            ) from None
        yield Recording(sheet, folder, hints, progress)
