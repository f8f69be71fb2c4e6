"""Writing the smoothed table, safely."""

import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl

from .hints import FileError
from .names import distinct
from .numbers import UNIT
from .recording import Recording
from .smoothing import FLAGS, Smoothed

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_HARMLESS = rf"^\s*(-+|[+-][\d.,][\d.,'\s]*([eE][+-]?\d+)?\s?({UNIT})?|[+-](?i:inf|infinity|nan))\s*$"
_ENDINGS = ("_smooth", "_flag")
_FLAG_NAMES = pl.Series(FLAGS)


def refuse_overwriting(source: Path, *targets: Path | None) -> None:
    """Links, and standard input or output that the shell has tied to a file, count too. None is standard output."""
    seen: dict[object, str] = {}
    for path, stream in (
        (None if str(source) == "-" else source, sys.stdin),
        *((path, sys.stdout) for path in targets),
    ):
        try:
            status = path.stat() if path else os.fstat(stream.fileno())
            identity: object = (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else object()
        except OSError:
            identity = path.resolve() if path else object()
        if identity in seen:
            raise FileError(f"{path or 'standard output'} is also {seen[identity]}: write to another file")
        seen[identity] = "the output" if seen else "the input"


@contextmanager
def replacing(path: Path | None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole. None is standard output."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
    else:
        target = path.resolve()
        draft = target.with_name(f".planish-{secrets.token_hex(4)}")
        if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise FileError(f"cannot write {path}: its folder is missing, or permission is denied")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_header(file: BinaryIO, recording: Recording) -> None:
    names = recording.sheet.names
    stems = distinct([names[key] for key in recording.keys], set(names.values()), _ENDINGS)
    added = [stem + ending for stem in stems for ending in _ENDINGS]
    _write(file, [_defused(pl.Series([name])) for name in (*names.values(), *added)])


def write_rows(file: BinaryIO, recording: Recording, rows: Smoothed) -> None:
    columns = [_defused(rows.cells[key]) for key in recording.sheet.names]
    for value, flag in zip(rows.value.T, rows.flag.T, strict=True):
        columns += [pl.Series(value, nan_to_null=True), _FLAG_NAMES.gather(flag)]
    _write(file, columns)


def _write(file: BinaryIO, columns: list[pl.Series]) -> None:
    table = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
    file.write(table.write_csv(include_header=False).encode())


def _defused(cells: pl.Series) -> pl.Series:
    """A leading apostrophe makes a spreadsheet show text that it would otherwise run."""
    risky = cells.str.contains(_FORMULA)
    if risky.any():
        cells = ("'" + cells).zip_with(risky & ~cells.str.contains(_HARMLESS), cells)
    return cells.set(cells == "", None)  # or it would be written as a pair of quotes
