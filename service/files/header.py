"""Telling the header from titles, annotations, units and data."""

import re
from itertools import zip_longest

from .dates import looks_dated
from .names import is_missing, time_rank

_FIGURE = re.compile(r"\W*\d[\d\W]*([eE][-+]?\d+)?(\s*[^\d\s]{1,6}\d?)?\s*")
_UNIT = re.compile(r"[(\[].*[)\]]|.*[°%/].{0,4}|.{0,3}")


def find_header(rows: dict[int, list[str]]) -> tuple[int, int]:
    """The line of the header, or 0 for none, and that of the first data. `rows` are a file's first, by line."""
    sorts = {line: [_sort(cell.strip()) for cell in row] for line, row in rows.items()}
    later = list(sorts.values())[len(rows) // 2 :]
    telling = [
        index
        for index, column in enumerate(zip_longest(*later))
        if column.count("figure") + column.count("date") > max(column.count("word"), column.count(None))
    ]
    # From here on only the columns of numbers and times count: elsewhere a heading looks like any other cell.
    sorts = {line: [row[index] if index < len(row) else "" for index in telling] for line, row in sorts.items()}
    data = next((line for line, row in sorts.items() if _is_data(row)), None)
    if data is None:
        return min(rows), min(rows)

    def merit(line: int) -> tuple[float, ...]:
        cells = [cell.strip() for cell in rows[line] if cell.strip()]
        named = len(telling) - sorts[line].count("")
        units = all(map(_UNIT.fullmatch, cells))
        return any(time_rank(cell) for cell in cells) and named * 2 > len(telling), named, not units, line

    # One name above two bare numbers may be a header above decimal commas. Above anything else it is a title.
    fewest = 2 if len(telling) > 2 or "date" in sorts[data] else 1
    candidates = [line for line in rows if line < data and len(rows[line]) >= fewest and _is_heading(sorts[line])]
    started = min(line for line, row in sorts.items() if line == data or (row[0] in ("figure", "date") and line < data))
    return max(candidates, key=merit, default=0), started


def _sort(cell: str) -> str:
    if is_missing(cell) or cell.startswith(("sep=", "```")):
        return ""
    return "date" if looks_dated(cell) else "figure" if _FIGURE.fullmatch(cell) else "word"


def _is_data(sorts: list[str]) -> bool:
    return "word" not in sorts and any(sorts)


def _is_heading(sorts: list[str]) -> bool:
    return "date" not in sorts and (sorts[0] == "word" or sorts.count("word") > sorts.count("figure"))
