"""Opening a file as what its ending says: compressed, Parquet, a workbook, or text of one of three kinds."""

import bz2
import csv
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import polars as pl

from ..options import near_miss
from . import jsonl, labelled, separators, survey
from .hints import FileError, Hints
from .names import MOST_COLUMNS, listed
from .sheet import Sheet
from .spool import Spool
from .tables import Tables

COMPRESSIONS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_OPENING_CHARACTERS = 200_000
_OPENING_LINES = 12, 400  # at least, however long they are; and at most
_CHUNK_CELLS = 1 << 19
_FEWEST_ROWS = 256  # in a chunk, since each of its columns has a cost


def endings(path: Path) -> tuple[str, str]:
    """Those of the format and of the compression. Either may be empty."""
    last = path.suffix.lower()
    return (Path(path.stem).suffix.lower(), last) if last in COMPRESSIONS else (last, "")


def read(path: Path, folder: Path, hints: Hints, advanced: Callable[[float], None]) -> Sheet:
    """Read a file, or standard input for "-", into `folder`. `advanced` is told the share that is done."""
    form, packing = endings(path)
    if hints.sheet and form not in WORKBOOKS:
        raise FileError("--sheet is for workbooks, such as .xlsx")
    if packing or str(path) == "-" or not path.is_file():  # a pipe can be read only once
        path = _copied(path, folder / f"input{form}", packing)
    if form in PARQUET:
        return _parquet(path, folder)
    remarks = []
    if form in WORKBOOKS:
        remarks = _as_csv(path, path := folder / "sheet.csv", hints.sheet)
        hints = replace(hints, encoding="utf-8", separator=",")
    try:
        with path.open(encoding=hints.encoding, newline="") as text:
            sheet = _text(text, folder, hints, advanced)
    except UnicodeError:
        raise FileError(
            f"the file is not {hints.encoding.removesuffix('-sig')} text: name its encoding, as in "
            "--encoding cp1252 (Excel's CSV in western languages) or --encoding utf-16 (its Unicode Text). "
            "If it is a workbook, Parquet or compressed, end its name with .xlsx, .parquet or .gz, "
            "or save it as CSV"
        ) from None
    sheet.remarks[:0] = remarks
    return sheet


def _copied(path: Path, copy: Path, packing: str) -> Path:
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as source, copy.open("wb") as target:
        try:
            shutil.copyfileobj(COMPRESSIONS[packing].open(source) if packing else source, target)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            if getattr(error, "errno", None):
                raise
            raise FileError(f"{path} is not a whole {packing} file: {error}") from None
    return copy


def _text(text: TextIO, folder: Path, hints: Hints, advanced: Callable[[float], None]) -> Sheet:
    def watched(chunks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for chunk in chunks:
            advanced(os.lseek(text.fileno(), 0, os.SEEK_CUR) / os.fstat(text.fileno()).st_size)
            yield chunk

    opening = text.read(_OPENING_CHARACTERS) + text.readline()
    fewest, most = (count + (hints.header or 0) for count in _OPENING_LINES)
    lines = io.StringIO(opening, newline="").readlines()[:most]
    lines += filter(None, [text.readline() for _ in range(fewest - len(lines))])
    text.seek(0)
    names: dict[str, str] = {}
    if re.match(r"\s*(\[\s*)?\{", opening) or len(re.findall(r'(?m)^\{"', opening)) * 2 > opening.count("\n"):
        return Sheet(names, Spool(folder, watched(jsonl.chunks(text, names))))
    dialect, rows = separators.cut(lines, hints)
    if hints.header is None and not hints.separator and labelled.is_labelled(lines, dialect, rows):
        return Sheet(names, Spool(folder, watched(labelled.chunks(text, names))), labelled=True)
    tables = Tables(survey.survey(dialect, rows, hints))
    return Sheet(tables.names, Spool(folder, watched(tables.chunks(text))), tables.remarks, tables.units)


def typed(names: list[str], chunks: Iterable[pl.DataFrame], folder: Path | None) -> Sheet:
    """A sheet of columns that have types already. Its lines are its rows, from 1."""
    if len(names) > MOST_COLUMNS:
        raise FileError(f"the table has more than {MOST_COLUMNS:,} columns")
    keys, done = [f"_{number}" for number in range(len(names))], 0

    def numbered(chunk: pl.DataFrame) -> pl.DataFrame:
        nonlocal done
        chunk.columns, start, done = keys, done, done + len(chunk)
        return chunk.hstack(
            [pl.Series("line", np.arange(start, done) + 1), pl.Series("fault", [], pl.Null).clear(len(chunk))]
        )

    return Sheet(dict(zip(keys, names, strict=True)), Spool(folder, map(numbered, chunks)))


def chunk_rows(width: int) -> int:
    return max(_FEWEST_ROWS, min(_CHUNK_CELLS // max(width, 1), 1 << 16))


def _parquet(path: Path, folder: Path) -> Sheet:
    try:
        table = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        names = table.collect_schema().names()
        return typed(names, table.collect_batches(chunk_size=chunk_rows(len(names)), lazy=True), folder)
    except pl.exceptions.PolarsError as error:
        raise FileError(f"{path.name} cannot be read as Parquet: {str(error).splitlines()[0]}") from None


def _as_csv(path: Path, copy: Path, wanted: str | None) -> list[str]:
    """Write a workbook's sheet of readings as text, so that its titles and units are found as in any file."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            if wanted and wanted not in names:
                raise FileError(f"--sheet: there is no sheet {wanted!r}: {near_miss(wanted, names)}")
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False) for name in ([wanted] if wanted else names)
            }
    except CalamineError as error:
        raise FileError(f"{path.name} cannot be read as a workbook: {error}") from None
    ranked = sorted(sheets, key=lambda name: -sheets[name].height)
    if not ranked or not sheets[ranked[0]].height:
        raise FileError("the file is empty")
    rivals = [name for name in sheets if sheets[name].height * 4 > sheets[ranked[0]].height]
    if len(rivals) > 1:
        raise FileError(f"the sheets {listed(rivals)} could each hold the readings: choose with --sheet NAME")
    with copy.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text).writerows(map(_cell, row) for row in sheets[ranked[0]].iter_rows(preserve_errors=True))
    return [f"read the sheet {ranked[0]!r}, and not {listed(ranked[1:])}"] if ranked[1:] else []


def _cell(value: object) -> object:
    """A workbook keeps every number as a float, and an error such as #DIV/0! as an object."""
    value = getattr(value, "value", value)
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
