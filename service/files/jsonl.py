"""JSON Lines as rows of text cells. Nested fields get dotted names, and numbers keep their spelling."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, TextIO

import msgspec
import polars as pl

from .hints import FileError

_BLOCK_CHARACTERS = 1 << 20
_MOST_FIELDS = 1024
_UNREAD = "unread_line"  # the column that keeps a line which is not a JSON object

_STRING_OR_NAN = re.compile(r'("(?:\\.|[^"\\])*"?)|NaN|-?Infinity')

_decode = msgspec.json.Decoder(dict[str, Any], float_hook=str).decode


def chunks(text: TextIO, names: dict[str, str]) -> Iterator[pl.DataFrame]:
    """The rows. Each field is added to `names` when it first appears."""
    first = 1
    while lines := text.readlines(_BLOCK_CHARACTERS):
        # A list with an object on each line is as good as JSON Lines.
        filled = {number: bare for number, line in enumerate(lines, first) if (bare := line.strip(" \t\r\n[],"))}
        rows = [_fields(bare) or {_UNREAD: lines[number - first].strip()} for number, bare in filled.items()]
        fields = dict.fromkeys(chain.from_iterable(rows))
        if first == 1 and sum(_UNREAD in row for row in rows) * 2 > len(rows):
            raise FileError("this is not JSON Lines, which has one whole object on each line: jq -c '.[]' makes it")
        names |= {f"_{name}": name for name in fields}
        if len(names) > _MOST_FIELDS:
            raise FileError(f"the objects have more than {_MOST_FIELDS:,} different fields")
        cells = pl.DataFrame([_text(f"_{name}", [row.get(name) for row in rows]) for name in fields])
        broken = pl.col(f"_{_UNREAD}").is_not_null() if _UNREAD in fields else pl.lit(False)
        if rows:
            fault = pl.when(broken).then(pl.lit("not a JSON object with fields"))
            yield cells.with_columns(line=pl.Series(list(filled)), fault=fault)
        first += len(lines)


def _fields(line: str) -> dict[str, Any] | None:
    if "NaN" in line or "Infinity" in line:  # not JSON, but Python writes them
        line = _STRING_OR_NAN.sub(lambda found: found[1] or f'"{found[0]}"', line)
    try:
        return _flatten(_decode(line), "", {}) if "[" in line or line.rfind("{") else _decode(line)
    except (msgspec.DecodeError, RecursionError):
        return None


def _flatten(parent: dict[str, Any], prefix: str, fields: dict[str, Any]) -> dict[str, Any]:
    for name, value in parent.items():
        if isinstance(value, dict):
            _flatten(value, f"{prefix}{name}.", fields)
        elif isinstance(value, list):
            _flatten({str(index): item for index, item in enumerate(value)}, f"{prefix}{name}.", fields)
        else:
            fields[prefix + name] = value
    return fields


def _text(name: str, values: list[Any]) -> pl.Series:
    cells = [value if value is None or isinstance(value, str) else str(value).lower() for value in values]
    return pl.Series(name, cells, pl.String)
