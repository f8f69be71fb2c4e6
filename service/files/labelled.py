"""Logs in which each number follows its label, as in `14:03:10.250 -> Temp: 21.5 C  Humidity = 40 %`."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import TextIO

import polars as pl

from .dates import DAY, MOMENT
from .header import Rows, is_figure, is_wordy, later_half
from .jsonl import WHOLE_LINE, numbered_lines, table
from .names import distinct
from .numbers import KNOWN_UNIT
from .records import Dialect

_FEWEST_LINES = 10  # among which a label that comes only once belongs to a greeting, or is garbled
_WIDE_COLON = "\N{FULLWIDTH COLON}"

_NUMBER = r"[-+]?(?:(?<!\d,)\d+,\d+(?![.,]?\d)|\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# A word after a number is its unit, unless it labels the next number.
_UNIT = "|".join(
    [
        r" ?(?:[*^°º][CF]\b|%(?:RH\b)?)",
        rf" ?(?:{KNOWN_UNIT}[23²³]?|[^\W\d]+/\w+)(?![\w/])(?! *[:=(\[]| +{_NUMBER})",
        r" ?[^\W\d]{1,10}(?=\s*(?:[,;|\t]|$))",
        r"[^\W\d]{1,2}\b(?! *[:=])",
    ]
)
# A number may be part of a label, as in "Sensor 2: 21.5" and "Sensor 2 reads: 21.5".
_NUMBERS_A_LABEL = r"(?<=[^\W\d] )\d\d?(?: [^\W\d]+){1,3} ?[:=]"
_IN_LABEL = r" *(?:[(\[][^)\]]*[)\]] *)?[:=]"
_VALUE = re.compile(
    rf"(?<![\w.^])(?!{_NUMBERS_A_LABEL})(?:(?P<moment>{MOMENT})(?![.\d])"
    r"|^\d+(?:\.\d+)?(?=: *[^\W\d])"  # an uptime
    rf"|(?P<number>(?>{_NUMBER})|(?i:-?(?:nan|inf|ovf))\b)(?!{_IN_LABEL})(?:{_UNIT})?)"
    r"|(?:(?<=[:=])|(?<=[:=] ))[^\W\d][\w./-]*+(?! *[:=(\[]| +[-+]?\d)"
)
_STAMP = re.compile(rf"(?<![\w.]){MOMENT}(?!\.?\d)")
_LABEL = r"\W*(?:[\d.]+\W+)?[^\W\d][^,;|\t]*?"
_MARKED = re.compile(rf"{_LABEL}[:=]\s*(?:{_NUMBER}|nan)")
_SPACED = re.compile(rf"{_LABEL} +{_NUMBER}")

_distinct = lru_cache(maxsize=1024)(distinct)


def is_labelled(lines: list[str], dialect: Dialect, rows: Rows) -> bool:
    """`rows` are the same lines as cells. A table with a header wins, whatever its first cells hold."""
    later = [rest for line in later_half(lines) if re.search(r"\d", rest := _unstamped(line[:1000]))]
    cells = later_half(list(rows.values()))
    tabular = sum(any(map(is_figure, row[1:])) for row in cells) * 2 > len(cells)
    if tabular and not any(cell.endswith((":", "=")) for cell in cells[-1]):
        usual = Counter(map(len, cells)).most_common(1)[0][0]
        if any(is_wordy(row) and len(row) >= max(2, usual - 1) for row in rows.values()):
            return False
    patterns = [_MARKED] if tabular and dialect.separator != " " else [_MARKED, _SPACED]
    return any(sum(bool(pattern.match(line)) for line in later) * 2 > len(later) for pattern in patterns)


def _unstamped(line: str) -> str:
    return _STAMP.sub("~", line.replace(_WIDE_COLON, ":"))


def _says_something(line: str) -> bool:
    """A serial monitor's stamp on an empty line does not."""
    return bool(re.search(r"\w", _unstamped(line) if "->" in line else line))


def chunks(text: TextIO, names: dict[str, str]) -> Iterator[pl.DataFrame]:
    """The rows, with a column for each label. Each is added to `names` when it first appears."""
    seen = Counter[str]()
    for lines in numbered_lines(text):
        rows = {number: _fields(line) for number, line in lines.items() if _says_something(line)}
        seen.update(name for row in rows.values() for name in row)
        rare = {name for name, count in seen.items() if count == 1 and min(lines) + len(rows) > _FEWEST_LINES}
        for number, row in rows.items():
            if not row or (rare & row.keys()) - {WHOLE_LINE}:
                rows[number] = {WHOLE_LINE: lines[number]}
        yield table(rows, names, "it holds none of the usual labels and numbers")
    if f"_{WHOLE_LINE}" in names:  # it goes last, though a greeting came first
        names[f"_{WHOLE_LINE}"] = names.pop(f"_{WHOLE_LINE}")


def _fields(line: str) -> dict[str, str]:
    """Empty unless the line has a number or is just a time. If words follow the last value, it is also kept whole."""
    labels: list[str] = []
    cells, end, has_number = [], 0, False
    for found in _VALUE.finditer(line.replace(_WIDE_COLON, ":")):
        unnamed = labels[-1] if labels and has_number else f"column{len(labels) + 1}"
        if found["moment"]:
            unnamed = "date" if re.fullmatch(DAY, found["moment"]) else "time"
        labels.append(_label(line[end : found.start()]) or unnamed)
        cells.append(found[0].replace("*", "°").replace("^", "°"))
        end, has_number = found.end(), has_number or bool(found["number"])
    fields, goes_on = dict(zip(_distinct(tuple(labels)), cells, strict=True)), re.search(r"\w", line[end:])
    if not has_number:
        return fields if not goes_on and all(map(_STAMP.fullmatch, cells)) else {}
    return fields | {WHOLE_LINE: line} if goes_on else fields


@lru_cache(maxsize=1024)
def _label(text: str) -> str:
    return " ".join(re.sub(r"^\W+|( is)?[^\w)\]%]*$", "", text).split())
