"""CSV and its relatives: finding the table in the text, and cutting it into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, TextIO

import clevercsv
import polars as pl

from .header import find_header
from .hints import FileError, Hints

_BLOCK_CHARACTERS = 1 << 22
_SURVEYED_LINES = 400
_LONGEST_CELL_LINES = 1000
_BREAK = "\uffff"  # stands between cells once their quotes are gone; Unicode keeps it out of text


class Dialect(NamedTuple):
    separator: str
    padded: bool  # spaces after a separator belong to it


class Layout(NamedTuple):
    dialect: Dialect
    names: dict[str, str]
    skipped: int  # lines before the first row
    remarks: list[str]


def survey(opening: str, hints: Hints) -> Layout:
    """Find the layout from the start of a file."""
    lines = io.StringIO(opening, newline="").readlines()[: (hints.header or 0) + _SURVEYED_LINES]
    dialect = _dialect(lines, "\t" if hints.separator == "tab" else hints.separator)
    rows = {line: record.split(_BREAK) for line, record in _records(lines, dialect) if record.strip(f"{_BREAK} \t")}
    if not rows:
        raise FileError("the file is empty")
    header, first = find_header(rows) if hints.header is None else (hints.header, hints.header + 1)
    if header and header not in rows:
        raise FileError(f"--header: line {header} is empty")
    headings = [cell.strip() for cell in rows.get(header, [])]
    widths = Counter(_width(row) for line, row in rows.items() if line >= first)
    usual = max(widths, key=widths.__getitem__, default=0)
    if dialect.separator == " " and headings[:1] == ["#"] and len(headings) > usual:  # as NumPy and gnuplot write it
        del headings[0]
    if header and min(usual, next(iter(widths), 0)) > len(headings):
        raise FileError(
            f"line {header} names {len(headings)} column(s), but most rows have {usual} cells: "
            "correct the header, or use --header LINE (0 for none) or --separator"
        )
    if header:
        headings = headings[: max(usual, _width(headings))]
        first = header + 1 + sum(len(re.findall(r"\r\n|\r|\n", cell)) for cell in rows[header])
    else:
        written = Counter(map(len, rows.values())).most_common(1)[0][0]
        width = max((width for width in widths if width <= written), default=written)
        headings = [f"column{number}" for number in range(1, width + 1)]
    above = [line for line in rows if line < (header or first)]
    remarks = (
        [f"left out {len(above)} line(s) above the table, which starts on line {header or first}"] if above else []
    )
    return Layout(dialect, {f"_{index}": name for index, name in enumerate(headings)}, first - 1, remarks)


def chunks(text: TextIO, layout: Layout) -> Iterator[pl.DataFrame]:
    """The rows, less the empty ones. A row's surplus cells stay together in its last column."""
    separator, keys = layout.dialect.separator, list(layout.names)
    done = len(list(islice(text, layout.skipped)))
    while block := _block(text):
        if '"' in block or layout.dialect.padded:
            lines = io.StringIO(block, newline="").readlines()
            numbers, records = zip(*_records(lines, layout.dialect), strict=True)
            rows, mark, count = pl.DataFrame({"line": numbers, "record": records}), _BREAK, len(lines)
        else:  # nothing is quoted, so every separator and line end is one: several times faster
            ends = pl.Series("record", [block]).str.replace_all("\r\n?", "\n").str.strip_suffix("\n")
            rows = ends.str.split("\n").explode().to_frame().with_columns(line=pl.int_range(1, pl.len() + 1))
            mark, count = separator, len(rows)
        record, last = pl.col("record"), pl.col(keys[-1])
        cells = record.str.strip_chars_end(mark).str.splitn(mark, len(keys)).struct.rename_fields(keys)
        rows = rows.filter(record.str.contains(rf"[^\s{pl.escape_regex(mark)}]"))
        rows = rows.select(pl.col("line") + done, cells.struct.unnest())
        yield rows.with_columns(
            last.str.replace_all(_BREAK, separator, literal=True),
            fault=pl.when(last.str.contains(mark, literal=True)).then(pl.lit("more cells than columns")),
        )
        done += count


def _dialect(lines: list[str], separator: str | None) -> Dialect:
    filled = [line.strip("\r\n") for line in lines if line.strip()]
    sample = "\n".join(filled[len(filled) // 2 :] if len(filled) > 10 else filled)[-20_000:].replace("\0", "")
    if not separator and (declared := re.match(r'"?sep=(.)', "".join(lines[:1]), re.IGNORECASE)):
        separator = declared[1]
    if not separator and re.fullmatch(r"[-+\d.:/eETZ \n]*", sample) and re.search(r"\d +[-\d]", sample):
        separator = " "
    if not separator and sample:
        found = clevercsv.Sniffer().sniff(sample, delimiters=",;\t|")
        separator = found.delimiter if found else None
    separator = separator or ","
    return Dialect(separator, separator == " " or sample.count(f"{separator} ") * 10 > sample.count(separator) * 9)


def _width(row: list[str]) -> int:
    """Up to the last cell that holds something."""
    return max((number for number, cell in enumerate(row, 1) if cell.strip()), default=0)


def _block(text: TextIO) -> str:
    """Whole lines, which do not end inside a quoted cell."""
    lines = [text.read(_BLOCK_CHARACTERS) + text.readline()]
    if lines[0].count('"') % 2:
        for line in islice(text, _LONGEST_CELL_LINES):
            lines.append(line)
            if line.count('"') % 2:
                break
    return "".join(lines)


def _records(lines: list[str], dialect: Dialect) -> Iterator[tuple[int, str]]:
    """Each record's first line, counted from 1, and its cells. A stray quote spoils no line but its own."""
    done = 0
    while done < len(lines):
        start, rest = done, map(lines.__getitem__, range(done, len(lines)))
        reader = csv.reader(rest, delimiter=dialect.separator, skipinitialspace=dialect.padded, strict=True)
        try:
            for cells in reader:
                yield done + 1, _BREAK.join(cells)
                done = start + reader.line_num
        except csv.Error:
            yield done + 1, lines[done].rstrip("\r\n").replace(dialect.separator, _BREAK)
            done += 1
