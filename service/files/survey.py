"""Finding, from the start of a delimited file, its separator, its headings and where its rows begin."""

import io
import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from .header import find_header, first_table
from .hints import FileError, Hints
from .records import BREAK, Dialect, records

_SURVEYED_LINES = 400


class Survey(NamedTuple):
    dialect: Dialect
    headings: list[str]
    skipped: int  # lines before the first row
    remarks: list[str]


def survey(opening: str, hints: Hints) -> Survey:
    lines = io.StringIO(opening, newline="").readlines()[: (hints.header or 0) + _SURVEYED_LINES]
    dialect = _dialect(lines, "\t" if hints.separator == "tab" else hints.separator)
    rows = {line: record.split(BREAK) for line, record in records(lines, dialect) if record.strip(f"{BREAK} \t")}
    if hints.header and hints.header not in rows:
        raise FileError(f"--header: line {hints.header} is empty")
    table = first_table({line: row for line, row in rows.items() if line >= (hints.header or 0)})
    if not table:
        raise FileError("the file is empty")
    header, first = find_header(table) if hints.header is None else (hints.header, hints.header + 1)
    body = [row for line, row in table.items() if line >= first]
    headings = _written(header, rows[header], body, dialect) if header else _numbered(body)
    start = header or first
    above = sum(line < start for line in rows)
    remarks = [f"left out {above} line(s) above the table, which starts on line {start}"] if above else []
    skipped = header + sum(len(re.findall(r"\r\n|\r|\n", cell)) for cell in rows[header]) if header else first - 1
    return Survey(dialect, headings, skipped, remarks)


def _written(line: int, header: list[str], body: list[list[str]], dialect: Dialect) -> list[str]:
    headings, widths = [cell.strip() for cell in header], Counter(map(_width, body))
    usual = max(widths, key=widths.__getitem__, default=0)
    if dialect.separator == " " and headings[0] == "#" and len(headings) > usual:  # as NumPy and gnuplot write it
        del headings[0]
    if usual > len(headings) and _width(body[0]) > len(headings):
        raise FileError(
            f"line {line} names {len(headings)} column(s), but most rows have {usual} cells: "
            "correct the header, or use --header LINE (0 for none) or --separator"
        )
    return headings[: max(usual, _width(headings))]


def _numbered(body: list[list[str]]) -> list[str]:
    usual = Counter(map(len, body)).most_common(1)[0][0]
    width = max((width for width in map(_width, body) if width <= usual), default=usual)
    return [f"column{number}" for number in range(1, width + 1)]


def _width(row: list[str]) -> int:
    """Up to the last cell that holds something."""
    return max((number for number, cell in enumerate(row, 1) if cell.strip()), default=0)


def _dialect(lines: list[str], given: str | None) -> Dialect:
    filled = [line.strip("\r\n") for line in lines if line.strip()]
    sample = "\n".join(filled[len(filled) // 2 :] if len(filled) > 10 else filled)[-20_000:].replace("\0", "")
    separator = given or _evident_separator(filled) or _steadiest_separator(filled)
    return Dialect(separator, separator == " " or sample.count(f"{separator} ") * 10 > sample.count(separator) * 9)


def _evident_separator(lines: list[str]) -> str | None:
    """What counting cells would get wrong."""
    if declared := re.match(r'"?sep=(.)', "".join(lines[:1]), re.IGNORECASE):
        return declared[1]
    for mark in ";\t":  # a comma in such a file is a decimal mark
        if len({line.count(mark) for line in lines}) == 1 and mark in lines[0]:
            return mark
    later = "\n".join(line for line in lines[len(lines) // 2 :] if not line.startswith("#"))
    if re.fullmatch(r"[-+\d.:/eETZ \n]*", later) and re.search(r"\d +[-\d]", later):
        return " "
    if "," in later and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in lines[1:]):
        # Either decimal commas, or pairs of whole numbers. A rising first number would be their time.
        wholes = [float(line.partition(",")[0]) for line in lines[1:]]
        if any(after <= before for before, after in pairwise(wholes)):
            if re.fullmatch(r"-?\d+(,\d+)?", lines[0]):
                raise FileError(
                    f"{next(line for line in lines if ',' in line)!r} may be one number or two: "
                    "use --separator ';' for one column with decimal commas, or --separator ',' for two columns"
                )
            return None if "," in lines[0] else ";"
    return None


def _steadiest_separator(lines: list[str]) -> str:
    """The mark that cuts the most lines into the same number of cells. A comma loses a tie: it may mark decimals."""

    def steady_lines(mark: str) -> int:
        widths = Counter(record.count(BREAK) for _, record in records(lines, Dialect(mark, True)))
        return max((count for width, count in widths.items() if width), default=0)

    table = "".join(lines[len(lines) // 2 :])  # titles and remarks above it may hold any mark
    return max([mark for mark in "\t;|," if mark in table], key=steady_lines, default=",")
