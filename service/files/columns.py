"""Which columns are measured, and which tell the entities of a file apart."""

import polars as pl

from . import numbers, trends
from .hints import FileError, Hints
from .names import is_generic, is_index, is_key, is_result, listed, missing, role
from .sheet import Sheet
from .timeline import mostly


def measured(sheet: Sheet, sample: pl.DataFrame, taken: list[str], hints: Hints) -> list[str]:
    """The columns to smooth. Those in `taken` have another use."""
    if hints.column:
        return list(dict.fromkeys(sheet.find(name, "--column") for name in hints.column))
    values = {key: numbers.guess(sample[key]).read(sample[key]) for key in sheet.names if key not in taken}
    numeric = [
        key
        for key, found in values.items()
        # Home Assistant puts every entity in one column, so most of its cells may be words.
        if found.count() * 2 > (0 if is_generic(sheet.names[key]) else (~missing(sample[key])).sum())
        and not is_result(sheet.names[key], sheet.names.values())
    ]
    wanted = [key for key in numeric if _is_measurement(sheet.names[key], values[key])]
    if not wanted and len(numeric) != 1:
        doubted = listed([sheet.names[key] for key in numeric])
        found = f"none of {doubted} looks like a measurement" if numeric else "no column holds numbers"
        cure = "name one with --column" if len(sheet.names) > 1 else "check --separator"
        raise FileError(f"{found}: {cure}. The columns are {listed(list(sheet.names.values()))}")
    return wanted or numeric


def _is_measurement(name: str, values: pl.Series) -> bool:
    if is_generic(name):
        return True
    switch = set(values.drop_nulls().unique().head(3)) == {0, 1}
    label = (is_index(name) or is_key(name)) and not _has_fractions(values)
    # A file's results stay where it is, so its positions are smoothed like any other reading.
    wanted = role(name) in ("measurement", "angle", "counter", "place")
    return wanted and not (switch or label or (role(name) == "measurement" and trends.is_state(name, values)))


def _has_fractions(cells: pl.Series) -> bool:
    return (cells.cast(pl.Float64, strict=False) % 1 != 0).any()


def named_entities(sheet: Sheet, hints: Hints) -> list[str]:
    return list(dict.fromkeys(sheet.find(name, "--entity") for name in hints.entity or () if name != "none"))


def entities(sheet: Sheet, sample: pl.DataFrame, taken: list[str], hints: Hints) -> list[str]:
    """The columns that name a row's entity. `sample` also has the time as `t`, and a measurement as `y`."""
    if hints.entity:
        return named_entities(sheet, hints)
    sample = sample.drop_nulls("t")
    free = [key for key in sheet.names if key not in taken and sample[key].count() and not _has_fractions(sample[key])]
    repeating = [key for key in free if sample[key].n_unique() * 2 <= len(sample)]
    labels = [key for key in free if role(sheet.names[key]) == "identifier" or not mostly(sample[key], r"^[\W\d]+$")]
    # A bare "id" may number the rows, and numbers under "sensor" may be its readings.
    sure = [key for key in labels if sheet.names[key].lower() != "id"]
    named = [key for key in free if is_key(sheet.names[key]) and key in sure + repeating]
    others = [key for key in labels if key in repeating and key not in named]
    for extra in (*([key] for key in others), others):
        if extra and _untangles(sample, named, extra):
            return [key for key in free if key in named + extra]
    return named


def _untangles(sample: pl.DataFrame, known: list[str], extra: list[str]) -> bool:
    """Whether more columns part series that were mixed. A status or a note does not."""

    def step(name: str, keys: list[str]) -> pl.Expr:
        return pl.col(name).diff().over(keys or pl.lit(0))

    def tangle(keys: list[str]) -> tuple[int, float]:
        gap = step("t", keys)
        against_time = pl.min_horizontal((gap <= 0).sum(), (gap >= 0).sum())
        return sample.select(against_time, step("y", keys).abs().fill_nan(None).sum()).row(0)

    (disorder, zigzag), (disorder_left, zigzag_left) = tangle(known), tangle(known + extra)
    turns = sample.select(pl.struct(extra).rle_id().max()).item()
    return bool(disorder_left * 10 < disorder or (turns * 5 > len(sample) and zigzag_left * 2 < zigzag))
