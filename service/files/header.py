"""Telling the header from titles, annotations, units and data."""

import re
from itertools import zip_longest

from .dates import looks_dated
from .names import is_missing, time_rank

ANNOTATION = r"^#(group|datatype|default)\b"  # InfluxDB writes these lines above each header

_FIGURE = re.compile(r"\W*\d[\d\W]*([eE][-+]?\d+)?(\s*[^\d\s]{1,6}\d?)?\s*")
_UNIT = re.compile(r"[(\[].*[)\]]|.*[°%/].{0,4}|.{0,3}")


def first_table(rows: dict[int, list[str]]) -> dict[int, list[str]]:
    """The rows, by line and less annotations, up to where the heading of the time comes again."""
    table: dict[int, list[str]] = {}
    headings, in_use = set[str](), set[str]()
    for line, row in rows.items():
        cells = [cell.strip() for cell in row]
        if re.match(ANNOTATION, cells[0]):
            continue
        if not is_wordy(cells):
            in_use = set(headings)
        elif in_use.intersection(cells):
            break
        else:
            headings.update(filter(time_rank, cells))
        table[line] = row
    return table


def is_wordy(cells: list[str]) -> bool:
    return not any(_sort(cell) in ("figure", "date") for cell in cells)


def find_header(rows: dict[int, list[str]]) -> tuple[int, int]:
    """The line of the header, or 0 for none, and that of the first data. `rows` are a file's first, by line."""
    top = min(rows)
    if len(rows[top]) > 1 and rows[top] == ["", *map(str, range(len(rows[top]) - 1))]:  # pandas, without names
        return top, top + 1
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
        return top, top

    def merit(line: int) -> tuple[float, ...]:
        cells = [cell.strip() for cell in rows[line] if cell.strip()]
        named = len(telling) - sorts[line].count("")
        units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells) * 2 >= len(cells)
        return any(time_rank(cell) for cell in cells) and named * 2 > len(telling), named, not units, line

    def is_title(cells: list[str]) -> bool:
        # A lone word above two bare numbers may also head one column with decimal commas.
        doubtful = len(cells) == 1 and sorts[data] == ["figure", "figure"]
        return len(telling) > 1 and not any(cells[1:]) and not doubtful

    candidates = [line for line in rows if line < data and _is_heading(sorts[line]) and not is_title(rows[line])]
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
