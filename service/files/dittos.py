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
    name, is_full = sample.names[key], sample.filled[key] == len(sample.rows)
    if sample.is_numeric(key):
        return not is_full and (is_time(name) or time_rank(name) > 1)
    if is_full:
        return sample.mostly(key, _BARE_CLOCK)  # with a date before some
    return is_time(name) or is_key(name) or sample.mostly(key, f"{dates.DATED}|{_BARE_CLOCK}")


def _is_left_out(sample: Sample, key: str) -> bool:
    """Whether most of the cells that are written in full stand alone, and each says something new."""
    cells = sample[key].str.strip_chars().fill_null("")
    dated = cells.str.contains(f"^{dates.DAY}")
    whole = dated if dated.any() else cells != ""
    rows, said = sample.rows["position"].filter(whole).to_numpy(), cells.filter(whole).to_numpy()
    is_new = not is_key(sample.names[key]) or (whole[0] and (said[1:] != said[:-1]).all())
    return bool(is_new and (np.diff(rows) == 1).sum() * 2 < len(rows) <= (len(cells) + 1) // 2 and not whole.all())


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
        cells = as_text(cells).str.strip_chars().replace("", None)
        dated = cells.str.extract(f"^({dates.DAY})").forward_fill() + " " + cells
        cells = dated.zip_with(cells.str.contains(_BARE_CLOCK) & dated.is_not_null(), cells)
    return cells.forward_fill()
