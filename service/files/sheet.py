"""A file as rows of text cells, whatever its format."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import chardet

from ..options import near_miss
from . import delimited, jsonl
from .hints import FileError, Hints
from .spool import Spool

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_HEAD_BYTES = 200_000
_NOT_TEXT = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PAR1", b"SQLite format")


@dataclass
class Sheet:
    """Besides its cells, each row has `line`, `position`, and `fault`: why it cannot be read, or null."""

    names: dict[str, str]  # each column's heading, by its key in `rows`: headings may be empty or repeat
    rows: Spool
    remarks: list[str]

    def find(self, name: str, option: str) -> str:
        """The key of the column that the user means by a name, in any letter case, or by a number from 1."""
        for matches in (
            [key for key, heading in self.names.items() if heading == name],
            [key for key, heading in self.names.items() if heading.casefold() == name.strip().casefold()],
            [key for number, key in enumerate(self.names, 1) if str(number) == name],
        ):
            if len(matches) > 1:
                raise FileError(f"several columns are called {name!r}: give {option} a number, counting from 1")
            if matches:
                return matches[0]
        raise FileError(f"{option}: there is no column {name!r}: {near_miss(name, self.names.values())}")


def read(source: BinaryIO, folder: Path, hints: Hints, advanced: Callable[[], None]) -> Sheet:
    """Read a seekable file into `folder`, calling `advanced` after each chunk."""
    head = source.read(_HEAD_BYTES)
    source.seek(0)
    if head.startswith(_NOT_TEXT):
        raise FileError("this is a workbook, archive or database, not text: unpack it or save it as CSV")
    encoding = hints.encoding or chardet.detect(head, include_encodings=_ENCODINGS)["encoding"]
    text = io.TextIOWrapper(source, encoding, newline="")
    try:
        opening = text.read(_HEAD_BYTES)
        text.seek(0)
        if re.match(r"\s*(\[\s*)?\{", opening) or len(re.findall(r'(?m)^\{"', opening)) * 2 > opening.count("\n"):
            names: dict[str, str] = {}
            sheet = Sheet(names, Spool(folder, jsonl.chunks(text, names), advanced), [])
        else:
            layout = delimited.survey(opening, hints)
            sheet = Sheet(layout.names, Spool(folder, delimited.chunks(text, layout), advanced), layout.remarks)
    except UnicodeError:
        raise FileError(f"the file is not {text.encoding} text: name its encoding, as in --encoding cp1252") from None
    if not sheet.rows.height:
        raise FileError("the file has no rows of data")
    return sheet
