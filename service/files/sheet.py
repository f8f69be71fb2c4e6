"""A file as rows of text cells, whatever its format."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from ..options import near_miss
from . import jsonl
from .hints import FileError, Hints
from .spool import Spool
from .survey import survey
from .tables import Tables

_OPENING_CHARACTERS = 200_000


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


def read(text: TextIO, folder: Path, hints: Hints, advanced: Callable[[], None]) -> Sheet:
    """Read a seekable file into `folder`, calling `advanced` after each chunk."""
    opening = text.read(_OPENING_CHARACTERS)
    text.seek(0)
    if re.match(r"\s*(\[\s*)?\{", opening) or len(re.findall(r'(?m)^\{"', opening)) * 2 > opening.count("\n"):
        names: dict[str, str] = {}
        sheet = Sheet(names, Spool(folder, jsonl.chunks(text, names), advanced), [])
    else:
        tables = Tables(survey(opening, hints))
        sheet = Sheet(tables.names, Spool(folder, tables.chunks(text), advanced), tables.remarks)
    if not sheet.rows.height:
        raise FileError("the file has no rows of data")
    return sheet
