"""Which columns are measured, and which tell the entities of a file apart."""

from itertools import islice

import numpy as np
import polars as pl

from ..payloads.names import names_a_measurement
from . import trends
from .hints import FileError
from .names import is_generic, is_index, is_key, is_part, is_time, listed, role, words
from .sample import Sample

_MOST_NUMBERED = 64  # a higher number under "sensor" may be a reading, and must show that it is none
_MOST_TRIED = 50  # columns of words, as an entity's name


def measured(sample: Sample, t: pl.Series, taken: set[str]) -> list[str]:
    """The columns to smooth. `t` is the sample's times, and those in `taken` have another use."""
    names = sample.names
    results = {f"{name}_smooth" for name in names.values()}  # of an earlier smoothing
    numeric = [
        key
        for key, name in names.items()
        # Home Assistant puts every entity in one column, so most of its cells may be words.
        if (len(sample.numbers(key)) if is_generic(name) else sample.is_numeric(key))
        and key not in taken
        and name not in results
        and not (is_index(name) and len(names) > 1 and (np.diff(sample.numbers(key)) > 0).all())
    ]
    moments = t.n_unique()
    wanted = [key for key in numeric if _is_measurement(sample, key) and not _numbers_series(sample, key, t, moments)]
    if not wanted and len(numeric) != 1:
        doubted = listed([names[key] for key in numeric])
        found = f"none of {doubted} looks like a measurement" if numeric else "no column holds numbers"
        cure = "name one with --column" if len(names) > 1 else "check --separator"
        raise FileError(f"{found}: {cure}. The columns are {listed(list(names.values()))}")
    return wanted or numeric


def _numbers_series(sample: Sample, key: str, t: pl.Series, moments: int) -> bool:
    """Whether each of its few whole numbers comes once at each time."""
    if moments * 2 > len(t) or not sample.is_whole(key) or names_a_measurement([sample.names[key]]):
        return False
    is_few = 1 < sample[key].n_unique() <= min(moments, 1.2 * len(t) / moments)
    return is_few and pl.DataFrame([sample[key], t.alias("t")]).n_unique() == len(t)


def _is_measurement(sample: Sample, key: str) -> bool:
    name, values = sample.names[key], sample.numbers(key)
    if is_generic(name) or (sample.sheet.labelled and _may_be_readings(sample, key)):
        return True
    whole = not (values % 1).any()
    switch = whole and (values.min(), values.max()) == (0, 1)
    label = whole and (is_index(name) or is_part(name) or (is_key(name) and not names_a_measurement(words(name)[:-1])))
    # A file's results stay where it is, so its positions are smoothed like any other reading.
    wanted = role(name) in ("measurement", "angle", "counter", "place")
    return wanted and not (switch or label or (whole and role(name) == "measurement" and trends.is_state(name, values)))


def entities(sample: Sample, t: pl.Series, y: pl.Series, taken: set[str]) -> list[str]:
    """The columns that name a row's entity. `t` and `y` are the sample's times and one of its measurements."""
    names = sample.names
    free = [key for key in names if key not in taken and sample.filled[key] and not _is_measured(sample, key)]
    keys = [key for key in free if is_key(names[key])][:_MOST_TRIED]
    labels = list(islice((key for key in free if _is_label(sample, key) and not is_time(names[key])), _MOST_TRIED))
    # Numbers under an unknown name are tried only where several rows share a time.
    numbered = [key for key in free if sample.is_numeric(key)][:_MOST_TRIED] if t.n_unique() * 2 <= len(t) else []
    tried = list(dict.fromkeys(keys + labels + numbered))
    rows = pl.DataFrame([*(sample[key] for key in tried), t.alias("t"), y.alias("y")]).filter(t.is_not_null())
    repeating = [key for key in tried if rows[key].n_unique() * 2 <= len(rows)]
    # A bare "id" may number the rows, and numbers under "sensor" may be its readings.
    sure = [key for key in keys if _is_label(sample, key) and (names[key].lower() != "id" or key in repeating)]
    named = [key for key in keys if key in sure or (key in repeating and not _may_be_readings(sample, key))]
    others = [key for key in repeating if key not in named]
    steps = np.diff(rows["t"].to_numpy())
    is_shuffled = trends.is_shuffled((steps > 0).sum(), (steps < 0).sum())
    for ordered in [rows, rows.sort("t", maintain_order=True)][: 1 + is_shuffled] if others else ():
        for extra in (*([key] for key in others), others):
            if _untangles(ordered, named, extra):
                return [key for key in free if key in named + extra]
    return named


def _may_be_readings(sample: Sample, key: str) -> bool:
    return words(sample.names[key])[-1:] == ["sensor"] and sample.numbers(key).max(initial=0) > _MOST_NUMBERED


def _is_label(sample: Sample, key: str) -> bool:
    is_words = not sample.is_numeric(key) and not sample.mostly(key, r"^[\W\d]+$")
    return is_words or role(sample.names[key]) == "identifier"


def _is_measured(sample: Sample, key: str) -> bool:
    """Numbers with fractions name nothing."""
    return sample.is_numeric(key) and bool((sample.numbers(key) % 1).any())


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
    span = pl.col("t").max() - pl.col("t").min()
    overlap = sample.group_by(known + extra).agg(span)["t"].sum() >= sample.select(span).item()
    in_order = disorder_left * 10 < disorder and turns <= disorder * 4 and (overlap or disorder * 4 > len(sample))
    return bool(in_order or (turns * 5 > len(sample) and zigzag_left * 2 < zigzag))
