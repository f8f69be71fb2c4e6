"""Numbers as people write them: decimal commas, grouped thousands, typeset signs and units."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ..jit import Bools, Floats
from ..payloads.notation import group_marks, number_pattern, scales
from ..payloads.vocabulary import VOCABULARY
from .hints import DecimalMark
from .names import missing
from .spool import as_text, stacked

UNIT = r"[\p{L}°%][\p{L}°%/²³]{0,7}[23]?"
KNOWN_UNIT = f"[nuµμmchkMG]?(?:{'|'.join(map(re.escape, sorted(VOCABULARY.units, key=len, reverse=True)))})"

_WITH_UNIT = rf"^(?P<digits>.*?[\d.]) ?(?P<unit>{UNIT})?$"
_MARKS: dict[DecimalMark, str] = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class Notation:
    """How a column writes its numbers."""

    decimal: DecimalMark = "point"  # decides only what reads both ways, such as 1,234
    unit: str = ""

    def read(self, cells: pl.Series) -> pl.Series:
        """Finite numbers, and null for the rest, such as those in a unit of another kind."""
        pointed = cells.str.replace_many([",", "."], [".", ","]) if self.decimal == "comma" else cells
        values = pointed.cast(pl.Float64, strict=False)
        doubtful = values.is_null() & cells.is_not_null()
        if doubtful.any():
            other = next(mark for mark in _MARKS if mark != self.decimal)
            scale = pl.col("unit").replace_strict(scales(self.unit) | {"": 1.0}, default=None, return_dtype=pl.Float64)
            written = cells.filter(doubtful)
            known = spellings(written).select("cell", value=pl.coalesce(self.decimal, other) * scale)
            values = values.scatter(doubtful.arg_true(), written.replace_strict(known["cell"], known["value"]))
        return values.set(~values.is_finite(), None)


def spellings(cells: pl.Series) -> pl.DataFrame:
    """Each distinct `cell`, its `unit`, and its value by a decimal `point` and by a decimal `comma`."""
    tidy = pl.col("cell").str.normalize("NFKC").str.strip_chars().str.replace("\N{MINUS SIGN}", "-", literal=True)
    tidy = tidy.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-${1}${2}")  # as accountants write negative numbers
    parts = cells.drop_nulls().unique().to_frame("cell").lazy()
    parts = parts.with_columns(tidy.str.extract_groups(_WITH_UNIT).alias("parts")).unnest("parts")
    return parts.select("cell", pl.col("unit").fill_null(""), *map(_value, _MARKS)).collect()


def _value(mark: DecimalMark) -> pl.Expr:
    digits, decimal = pl.col("digits"), _MARKS[mark]
    plain = digits.str.replace_all(group_marks(decimal), "").str.replace(",", ".", literal=True)
    return pl.when(digits.str.contains(number_pattern(decimal))).then(plain.cast(pl.Float64, strict=False)).alias(mark)


def is_number(cell: str) -> bool:
    return any(re.match(number_pattern(mark), cell) for mark in _MARKS.values())


def read(chunk: pl.DataFrame, notations: dict[str, Notation], absent: Sequence[str] = ()) -> tuple[Floats, Bools]:
    """A row for each of these columns: its numbers, or NaN; and which cells are neither numbers nor missing.

    `absent` are more words and numbers for a missing reading. Columns that are written alike are read as one.
    """
    alike: dict[Notation | None, dict[int, pl.Series]] = defaultdict(dict)
    for index, (key, notation) in enumerate(notations.items()):
        cells = chunk.get_column(key)
        typed = cells.dtype.is_numeric()
        alike[None if typed else notation][index] = cells.cast(pl.Float64) if typed else as_text(cells)
    values, unread = np.empty((len(notations), len(chunk))), np.zeros((len(notations), len(chunk)), bool)
    for written, columns in alike.items():
        cells, shape = stacked(columns.values()), (len(columns), len(chunk))
        found = written.read(cells) if written else cells
        values[list(columns)] = found.to_numpy().reshape(shape)
        if written and found.has_nulls():
            doubtful = found.is_null()
            doubtful.scatter(doubtful.arg_true(), ~missing(cells.filter(doubtful), absent))
            unread[list(columns)] = doubtful.to_numpy().reshape(shape)
    values[np.isinf(values)] = np.nan
    if absent:
        values[np.isin(values, Notation().read(pl.Series(absent)).drop_nulls())] = np.nan
    return values, unread


class Evidence(NamedTuple):
    """What a column's cells show of its notation."""

    lead: int = 0  # how many more are numbers by a decimal comma than by a point
    doubtful: str | None = None  # a cell that reads both ways, with a comma if any has one
    unit: str = ""

    @property
    def mark(self) -> DecimalMark | None:
        return "comma" if self.lead > 0 else "point" if self.lead < 0 else None


def evidence(columns: list[pl.Series]) -> dict[str, Evidence]:
    """For those of the columns that hold a number, by name."""
    if not columns:
        return {}
    cell, point, comma = pl.col("cell"), pl.col("point"), pl.col("comma")
    cells = stacked(columns).alias("cell")
    found = cells.to_frame().with_columns(
        column=np.arange(len(columns)).repeat(len(columns[0])), point=cells.cast(float, strict=False)
    )
    is_plain = point.is_not_null() & ~cell.str.contains(r"^[-+]?[1-9]\d{0,2}\.\d{3}$")
    plain = found.filter(is_plain).with_columns(
        unit=pl.lit(""), comma=pl.when(~cell.str.contains(".", literal=True)).then(point)
    )
    others = found.filter(~is_plain, ~cell.str.contains(":", literal=True)).drop("point")
    found = pl.concat([plain, others.join(spellings(others["cell"]), "cell", maintain_order="left")], how="diagonal")
    totals = (
        found.filter(pl.coalesce(point, comma).is_not_null())
        .group_by("column")
        .agg(
            comma.count().cast(int) - point.count(),
            pl.coalesce(cell.filter(point != comma, cell.str.contains(mark)).first() for mark in (",", r"\.")),
            pl.col("unit").mode().min(),
        )
    )
    return {columns[column].name: Evidence(*shown) for column, *shown in totals.rows()}
