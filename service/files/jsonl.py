"""JSON Lines as rows of text cells. Nested fields get dotted names, and numbers keep their spelling."""

import json
from collections.abc import Iterator
from typing import Any, TextIO

import polars as pl

from .hints import FileError

_BLOCK_CHARACTERS = 1 << 20
_MOST_FIELDS = 1024
_UNREAD = "unread_line"  # the column that keeps a line which is not a JSON object

_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).raw_decode


def chunks(text: TextIO, names: dict[str, str]) -> Iterator[pl.DataFrame]:
    """The rows. Each field is added to `names` when it first appears."""
    first = 1
    while lines := text.readlines(_BLOCK_CHARACTERS):
        # A list with an object on each line is as good as JSON Lines.
        filled = {number: bare for number, line in enumerate(lines, first) if (bare := line.strip(" \t\r\n[],"))}
        rows = list(map(_fields, filled.values()))
        fields = dict.fromkeys(name for row in rows for name in row)
        if first == 1 and sum(_UNREAD in row for row in rows) * 2 > len(rows):
            raise FileError("this is not JSON Lines, which has one whole object on each line: jq -c '.[]' makes it")
        names |= {f"_{name}": name for name in fields}
        if len(names) > _MOST_FIELDS:
            raise FileError(f"the objects have more than {_MOST_FIELDS:,} different fields")
        cells = pl.DataFrame([pl.Series(f"_{name}", [row.get(name) for row in rows], pl.String) for name in fields])
        broken = pl.col(f"_{_UNREAD}").is_not_null() if _UNREAD in fields else pl.lit(False)
        if fields:
            yield cells.with_columns(
                line=pl.Series(list(filled)), fault=pl.when(broken).then(pl.lit("not a JSON object"))
            )
        first += len(lines)


def _fields(line: str) -> dict[str, str | None]:
    try:
        found, end = _decode(line)
        if isinstance(found, dict) and end == len(line):
            fields = _flatten(found, "", {})
            if "\\u" in line:
                json.dumps(fields, ensure_ascii=False).encode()  # half a surrogate pair is not text
            return fields
    except (ValueError, RecursionError):
        pass
    return {_UNREAD: line}


def _flatten(parent: dict[str, Any], prefix: str, fields: dict[str, str | None]) -> dict[str, str | None]:
    for name, value in parent.items():
        if isinstance(value, str) or value is None:
            fields[prefix + name] = value
        elif isinstance(value, bool):
            fields[prefix + name] = str(value).lower()
        else:
            children = value if isinstance(value, dict) else {str(index): item for index, item in enumerate(value)}
            _flatten(children, f"{prefix}{name}.", fields)
    return fields
