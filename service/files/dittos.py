"""A date, a time or an entity's name that is written only when it changes, as under merged cells."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from . import dates
from .names import is_key, is_time, time_rank
from .sample import Sample
from .sheet import Sheet
from .spool import Spool, as_text

_BARE_CLOCK = r"^\d\d?:[\d:.]+ ?(?i:[ap]m)?$"


def columns(sample: Sample) -> list[str]:
    return [key for key in sample.names if _may_be_left_out(sample, key) and _is_left_out(sample, key)]


def _may_be_left_out(sample: Sample, key: str) -> bool:
    """Never a reading."""
    if sample.is_numeric(key):
        return sample.filled[key] < len(sample.rows) and _tells_time(sample, key)
    if sample.filled[key] == sample.with_digits[key] == len(sample.rows):
        return sample.mostly(key, _BARE_CLOCK)  # with a date before some
    return _tells_time(sample, key) or is_key(sample.names[key]) or key == next(iter(sample.names))


def _tells_time(sample: Sample, key: str) -> bool:
    if is_time(sample.names[key]) or time_rank(sample.names[key]) > 1:
        return True
    return not sample.is_numeric(key) and sample.mostly(key, f"{dates.DATED}|{_BARE_CLOCK}")


def _is_left_out(sample: Sample, key: str) -> bool:
    """Whether most of the cells that are written in full stand alone. Names must also lead, and differ in turn."""
    cells = _written(sample[key])
    dated = cells.str.contains(f"^{dates.DAY}").fill_null(False)
    whole = dated if dated.any() else cells.is_not_null()
    rows, said = sample.rows["position"].filter(whole).to_numpy(), cells.filter(whole)
    if not (np.diff(rows) == 1).sum() * 2 < len(rows) < len(cells) * 2 / 3:
        return False
    may_name = len(rows) > 1 or is_key(sample.names[key])  # a lone word may be a remark
    return _tells_time(sample, key) or (may_name and whole[0] and (said[1:] != said[:-1]).all())


def _written(cells: pl.Series) -> pl.Series:
    """Null for an empty cell, a dash or a ditto mark."""
    cells = as_text(cells).str.strip_chars()
    return cells.set(~cells.str.contains(r"\w"), None)


def filled_in(sheet: Sheet, keys: list[str]) -> Sheet:
    """A copy in which these columns' empty cells repeat the one above, and their bare clocks have its date."""

    def chunks() -> Iterator[pl.DataFrame]:
        above = pl.DataFrame()
        for chunk in sheet.rows.chunks():
            rows = pl.concat([above, chunk.select(keys)], how="diagonal_relaxed")
            rows = pl.DataFrame(list(map(_filled, rows))).tail(len(chunk))
            above = rows.tail(1)
            yield chunk.drop("position").with_columns(*rows)

    return replace(sheet, rows=Spool(sheet.rows.folder, chunks()))


def _filled(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    elif cells.dtype in (pl.String, pl.Categorical):
        cells = _written(cells)
        dated = cells.str.extract(f"^({dates.DAY})").forward_fill() + " " + cells
        cells = dated.zip_with(cells.str.contains(_BARE_CLOCK) & dated.is_not_null(), cells)
    return cells.forward_fill()
