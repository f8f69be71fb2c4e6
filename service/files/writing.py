"""The smoothed table, in the format that the output's name asks for."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import count
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from ..jit import Floats
from .hints import FileError
from .names import added_names, distinct, missing
from .numbers import UNIT
from .recording import Recording
from .smoothing import Smoothed, result_columns
from .sources import COMPRESSIONS, PARQUET, WORKBOOKS, endings
from .spool import as_text, stacked, unstacked

_JSON_LINES = (".jsonl", ".ndjson")
_UNWRITTEN = r"\.(json|zip|zst|7z|tar|feather|arrow|h5|nc|db|pkl|xml)"
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_HARMLESS = rf"^\s*(-+|[+-][\d.,][\d.,'\s]*([eE][+-]?\d+)?\s?({UNIT})?|[+-](?i:inf|infinity|nan))\s*$"


def check_ending(path: Path | None) -> None:
    form = endings(path)[0] if path else ""
    if form in WORKBOOKS or re.fullmatch(_UNWRITTEN, form):
        raise FileError(f"cannot write {form}: end the output's name with .csv, .tsv, .jsonl, .parquet or .gz")


def write_rows(file: BinaryIO, path: Path | None, recording: Recording, chunks: Iterator[Smoothed]) -> None:
    form, packing = endings(path) if path else ("", "")
    names = list(recording.sheet.names.values())
    names += added_names([recording.sheet.names[key] for key in recording.keys], names)
    with _compressing(file, packing) as target:
        if form in (*PARQUET, *_JSON_LINES):
            _write_typed(target, form, distinct(names), recording, chunks)
        else:
            _write_text(target, "\t" if form in (".tsv", ".tab") else ",", names, recording, chunks)


def _compressing(file: BinaryIO, packing: str) -> BinaryIO:
    if packing == ".gz":  # by default it would take four times as long, and hold the draft's name
        return COMPRESSIONS[packing].GzipFile("", "wb", 4, file)  # type: ignore[no-any-return]
    return COMPRESSIONS[packing].open(file, "wb") if packing else nullcontext(file)  # type: ignore[return-value]


def _table(cells: list[pl.Series], names: Iterable[str]) -> pl.DataFrame:
    return pl.DataFrame(list(map(pl.Series.alias, cells, names)))


def _write_text(
    file: BinaryIO, separator: str, names: list[str], recording: Recording, chunks: Iterator[Smoothed]
) -> None:
    def write(columns: list[pl.Series]) -> None:
        table = _table(columns, map(str, count()))  # headings may repeat
        file.write(table.write_csv(include_header=False, separator=separator).encode())

    write(unstacked(_defused(pl.Series(names)), len(names)))
    for rows in chunks:
        cells = stacked(as_text(rows.cells.get_column(key)) for key in recording.sheet.names)
        write(unstacked(_defused(cells), len(recording.sheet.names)) + result_columns(rows.value, rows.flag))


def _defused(cells: pl.Series) -> pl.Series:
    """A leading apostrophe makes a spreadsheet show text that it would otherwise run."""
    risky = cells.str.contains(_FORMULA)
    if risky.any():
        cells = ("'" + cells).zip_with(risky & ~cells.str.contains(_HARMLESS), cells)
    return cells.set(cells == "", None)  # or it would be written as a pair of quotes


def _write_typed(file: BinaryIO, form: str, names: list[str], recording: Recording, chunks: Iterator[Smoothed]) -> None:
    casts, parts = _casts(recording), []
    dated = [key for key in recording.timeline.keys if key not in casts and _holds_moments(recording, key)]
    for number, rows in enumerate(chunks):
        typed = {key: cast(rows.cells.get_column(key)) for key, cast in casts.items()}
        typed |= {key: _moments(rows.t) for key in dated}
        cells = [typed[key] if key in typed else rows.cells.get_column(key) for key in recording.sheet.names]
        table = _table(cells + result_columns(rows.value, rows.flag), names)
        if form in PARQUET:
            parts.append(Path(str(recording.rows.folder), f"part{number}"))
            table.write_ipc(parts[-1], compression="lz4")
        else:
            file.write(table.write_ndjson().encode())
    if parts:
        pl.scan_ipc(parts, glob=False).sink_parquet(file)


def _casts(recording: Recording) -> dict[str, Callable[[pl.Series], pl.Series]]:
    """For each column of text, a type that loses none of its cells."""
    sheet = recording.sheet
    texts = [key for key in sheet.names if sheet.rows.schema[key] == pl.String]
    options: dict[str, list[Callable[[pl.Series], pl.Series]]] = {key: [_whole, _fraction] for key in texts}
    for key, notation in recording.notations.items():
        if key in options and not notation.unit:
            options[key] = [notation.read]
    for chunk in sheet.rows.chunks() if texts else ():
        for key, casts in options.items():
            cells = chunk.get_column(key)
            casts[:] = [
                cast for cast in casts if not (lost := cast(cells).is_null()).any() or missing(cells.filter(lost)).all()
            ]
    return {key: casts[0] for key, casts in options.items() if casts}


def _holds_moments(recording: Recording, key: str) -> bool:
    """Whether this column's text is the whole time, and none of it is lost as one."""
    rows, timeline = recording.sheet.rows, recording.timeline
    if not timeline.on_calendar or timeline.keys != (key,) or rows.schema[key] != pl.String:
        return False
    pairs = zip(rows.chunks(), recording.rows.chunks(), strict=True)
    return all(missing(cells[key].filter(read["t"].is_null())).all() for cells, read in pairs)


def _number(pattern: str, kind: type, cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars()
    return cells.set(~cells.str.contains(pattern), None).cast(kind, strict=False)


# 007 and a serial number of twenty digits are names, and stay text.
_whole = partial(_number, r"^-?(0|[1-9]\d*)$", int)
_fraction = partial(_number, r"^-?((0|[1-9]\d{0,14})|\d+\.\d+)([eE][-+]\d+)?$", float)


def _moments(seconds: Floats) -> pl.Series:
    return pl.Series(np.round(seconds * 1e6), nan_to_null=True).cast(int).cast(pl.Datetime("us", "UTC"))
