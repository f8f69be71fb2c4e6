"""Numbers as people write them: decimal commas, grouped thousands, typeset signs and units."""

from dataclasses import dataclass

import polars as pl

from ..payloads.notation import group_marks, number_pattern, scales
from .hints import DecimalMark, FileError
from .sheet import Sheet

UNIT = r"[\p{L}°%][\p{L}°%/²³]{0,7}[23]?"

_WITH_UNIT = rf"^(?P<digits>.*?[\d.]) ?(?P<unit>{UNIT})?$"
_MARKS = {DecimalMark.POINT: ".", DecimalMark.COMMA: ","}


@dataclass(frozen=True)
class Notation:
    """How a column writes its numbers."""

    decimal: DecimalMark = DecimalMark.POINT  # decides only what reads both ways, such as 1,234
    unit: str = ""

    def read(self, cells: pl.Series) -> pl.Series:
        """Finite numbers, and null for the rest, such as those in a unit of another kind."""
        pointed = cells.str.replace_many([",", "."], [".", ","]) if self.decimal == DecimalMark.COMMA else cells
        values = pointed.cast(pl.Float64, strict=False)
        doubtful = values.is_null() & cells.is_not_null()
        if doubtful.any():
            other = next(mark for mark in DecimalMark if mark != self.decimal)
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
    return parts.select("cell", pl.col("unit").fill_null(""), *map(_value, DecimalMark)).collect()


def _value(mark: DecimalMark) -> pl.Expr:
    digits, decimal = pl.col("digits"), _MARKS[mark]
    plain = digits.str.replace_all(group_marks(decimal), "").str.replace(",", ".", literal=True)
    return pl.when(digits.str.contains(number_pattern(decimal))).then(plain.cast(pl.Float64, strict=False)).alias(mark)


def guess(cells: pl.Series) -> Notation:
    """The likeliest notation of some cells: good enough to tell what a column is for."""
    if cells.cast(pl.Float64, strict=False).count() == cells.count():
        return Notation()
    known = spellings(cells.drop_nulls().head(1000))
    known = known.filter(pl.coalesce(*DecimalMark).is_not_null())
    mark = DecimalMark.COMMA if known["comma"].count() > known["point"].count() else DecimalMark.POINT
    return Notation(mark, known["unit"].mode().sort().first() or "")  # type: ignore[arg-type]


def notations(sheet: Sheet, sample: pl.DataFrame, keys: list[str], given: DecimalMark | None) -> dict[str, Notation]:
    """These columns' notations. One whose own cells do not show its decimal mark follows the others."""
    with_commas = [key for key in keys if sample[key].str.contains(",").any()]
    marks = {key: given or (_shown(sample[key]) if with_commas else DecimalMark.POINT) for key in keys}
    for key in [key for key in with_commas if not marks[key]]:
        marks[key] = next(filter(None, (_shown(chunk[key]) for chunk in sheet.rows.chunks())), None)
    shown = set(filter(None, marks.values()))
    for key in [key for key, mark in marks.items() if not mark]:
        unsure = spellings(sample[key]).filter(pl.col("point") != pl.col("comma"), pl.col("cell").str.contains(","))
        if len(shown) == 1:
            (marks[key],) = shown
        elif len(unsure):
            line, cell = sample.filter(pl.col(key).is_in(unsure["cell"].implode())).select("line", key).row(0)
            raise FileError(
                f"line {line}: the comma in {cell!r} may mark decimals or thousands: "
                "use --decimal comma or --decimal point"
            )
    return {key: Notation(mark or DecimalMark.POINT, guess(sample[key]).unit) for key, mark in marks.items()}


def _shown(cells: pl.Series) -> DecimalMark | None:
    """The mark by which more of the cells are numbers."""
    known = spellings(cells)
    lead = known["comma"].count() - known["point"].count()
    return DecimalMark.COMMA if lead > 0 else DecimalMark.POINT if lead < 0 else None
