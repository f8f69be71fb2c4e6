"""Smoothing a pandas or polars frame, by the same judgement of its columns as a file gets."""

import re
import sys
from collections.abc import Hashable, Sequence
from itertools import chain
from typing import Any, TypeVar, cast

import msgspec
import numpy as np
import polars as pl

from ..jit import Floats, Records
from ..pipeline.hindsight import check_stages
from ..pipeline.spec import Spec, parse
from . import sources
from .hints import FileError, Hints
from .names import added_names, time_rank
from .recording import Recording
from .smoothing import FLAGS, MISSING, Smoothing, result_columns

Frame = TypeVar("Frame")
Labels = Hashable | Sequence[Hashable] | None

_READING = {"date_order", "decimal", "time_unit", "time_format", "timezone"}


def smooth_frame(
    frame: Frame,
    pipeline: Spec | None = None,
    *,
    time: Labels = None,
    columns: Labels = None,
    entity: Labels = None,
    hindsight: bool = False,
    missing: Labels = None,
    **reading: str,
) -> Frame:
    """A pandas or polars frame like this one, with `<column>_smooth` and `<column>_flag` for each measured column.

    `time`, `columns` and `entity` each name one or more columns or levels of the index, and are found if left out.
    The pipeline is `auto`, or `counter` for a total, unless one is given. `missing` lists values that are no readings.
    `reading` takes `time_format`, `time_unit`, `timezone`, `date_order` and `decimal`, as `planish smooth` does.

    >>> import polars as pl
    >>> frame = pl.DataFrame({"time": [0, 10, 20, 30], "temp": [20.1, 85.0, 20.2, 20.3]})
    >>> smooth_frame(frame, "3")["temp_smooth"].to_list()
    [20.1, 20.2, 20.3, 20.3]
    """
    pandas, whole = sys.modules.get("pandas"), frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    if not isinstance(whole, pl.DataFrame) and not (pandas and isinstance(whole, pandas.DataFrame)):
        raise TypeError(f"frame must be a pandas or polars DataFrame, but is a {type(frame).__name__}")
    if unknown := reading.keys() - _READING:
        raise TypeError(f"smooth_frame() got an unexpected keyword argument {min(unknown)!r}")
    if hindsight:
        check_stages(parse("auto" if pipeline is None else pipeline))
    if isinstance(whole, pl.DataFrame):
        given = [(cells.name, cells) for cells in whole]
    else:
        given, time = _from_pandas(whole, time)
    names = [name for name, _ in given]
    table = pl.DataFrame([cells.alias(str(number)) for number, (_, cells) in enumerate(given)])
    try:
        labels = {"column": columns, "time": time, "entity": entity, "missing": missing}
        hints = msgspec.convert({name: _texts(one, names) for name, one in labels.items()} | reading, Hints)
        measured, value, flag = _smoothed(names, table, hints, pipeline, hindsight)
    except FileError as error:
        raise ValueError(_as_keywords(str(error))) from None
    added = added_names(measured, names)
    if not isinstance(whole, pl.DataFrame):
        return cast(Frame, _to_pandas(whole, measured, added, value, flag))
    done = whole.hstack(list(map(pl.Series.alias, result_columns(value, flag), added)))
    return cast(Frame, done if whole is frame else done.lazy())


def _smoothed(
    names: list[str], table: pl.DataFrame, hints: Hints, pipeline: Spec | None, hindsight: bool
) -> tuple[list[str], Floats, Records]:
    """The measured columns' names, and for each a column of values and a column of flags."""
    if table.is_empty():
        measured = hints.column or [name for name, cells in zip(names, table, strict=True) if cells.dtype.is_float()]
        return measured, np.empty((0, len(measured))), np.full((0, len(measured)), MISSING)
    recording = Recording(sources.typed(names, table.iter_slices(sources.chunk_rows(len(names))), None), hints)
    parts = [(rows.value, rows.flag) for rows in Smoothing(recording, pipeline, hindsight).chunks()]
    value, flag = map(np.concatenate, zip(*parts, strict=True))
    return [recording.sheet.names[key] for key in recording.keys], value, flag


def _name(label: Hashable) -> str:
    """pandas' columns may have several levels."""
    return " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)


def _texts(labels: Labels, names: list[str]) -> list[str] | None:
    if labels is None:
        return None
    is_one = (
        isinstance(labels, str) or not np.iterable(labels) or (isinstance(labels, tuple) and _name(labels) in names)
    )
    return list(map(_name, [labels] if is_one else labels)) or ["none"]  # type: ignore[arg-type]


def _as_keywords(message: str) -> str:
    """The reasons for refusing are a file's, and name the command's options."""

    def keyword(option: re.Match[str]) -> str:
        name = {"column": "columns"}.get(option[1], option[1].replace("-", "_"))
        return f"{name}=" + (repr(option[2].strip("'")) if option[2] else "")

    message = re.sub(r"\bline (\d+)", r"row \1", message).replace("the file", "the frame")
    return re.sub(r"--([a-z-]+)(?: (none|[dmy]{3}|comma|point|'[^']*')| [A-Z]{4,})?", keyword, message)


def _from_pandas(frame: Any, time: Labels) -> tuple[list[tuple[str, pl.Series]], Labels]:
    """The index's levels and the columns, and the time. polars' own conversion would need pyarrow."""
    columns = [(_name(name), _column(cells)) for name, cells in frame.items()]
    headings, index = {name for name, _ in columns}, frame.index
    levels: list[tuple[str, pl.Series]] = []
    for level, name in reversed(list(enumerate(index.names))):  # the innermost may count the rows
        cells = _column(index.get_level_values(level))
        if cells.dtype.is_numeric() and index.nlevels == 1 and time is None and not time_rank(str(name)):
            counts_rows = index.equals(sys.modules["pandas"].RangeIndex(len(index)))
            if counts_rows or not (index.is_monotonic_increasing or index.is_monotonic_decreasing):
                continue
            name = "index"  # under this name it is the time, unless a column is
        elif name is None and cells.dtype.is_temporal():
            name = "index" if time == "index" else "timestamp"
        name = str(name if name is not None else f"level_{level}" if levels else "index")
        if name not in headings:
            levels.append((name, cells))
    dated = [name for name, cells in levels if cells.dtype.is_temporal()]
    if time is None and len(dated) == 1 and any(cells.dtype.is_temporal() for _, cells in columns):
        time = dated
    return levels + columns, time


def _column(cells: Any) -> pl.Series:
    pandas = sys.modules["pandas"]
    if isinstance(cells.dtype, pandas.PeriodDtype):
        cells = cells.array.to_timestamp()
    if cells.dtype.kind == "M":
        moments = pandas.DatetimeIndex(cells).as_unit("us")
        return pl.Series(moments.asi8.view("M8[us]")).dt.replace_time_zone(moments.tz and "UTC")
    if cells.dtype.kind == "m":
        return pl.Series(pandas.TimedeltaIndex(cells).as_unit("us").values)
    if cells.dtype.kind in "iu" and not cells.hasnans:
        return pl.Series(np.asarray(cells, cells.dtype.kind + "8"))
    if cells.dtype.kind in "iuf":
        return pl.Series(cells.to_numpy(float, na_value=np.nan), nan_to_null=cells.dtype.kind != "f")
    try:  # strings that are Python's own are counted twice as fast in a plain array
        codes, kinds = pandas.factorize(np.asarray(cells) if getattr(cells.dtype, "storage", "") == "python" else cells)
    except TypeError:  # lists and dictionaries
        codes, kinds = cells.map(str).factorize()
    return pl.Series([*map(str, kinds), None], dtype=pl.Categorical).gather(codes)


def _to_pandas(frame: Any, measured: list[str], added: list[str], value: Floats, flag: Records) -> Any:
    pandas = sys.modules["pandas"]
    flags = (pandas.Categorical.from_codes(codes, FLAGS) for codes in flag.T)
    columns = dict(zip(added, chain(*zip(value.T, flags, strict=True)), strict=True))
    results = pandas.DataFrame(columns, index=frame.index, copy=False)
    if frame.columns.nlevels > 1:  # the ending goes on the last level
        labels = {stem: (stem, *[""] * (frame.columns.nlevels - 1)) for stem in measured}  # for a level of the index
        labels |= {_name(label): label for label in frame.columns}
        stems = zip(np.repeat(measured, 2), added, strict=True)
        ended = [(*labels[stem][:-1], f"{labels[stem][-1]}{name.removeprefix(stem)}") for stem, name in stems]
        results = results.set_axis(pandas.MultiIndex.from_tuples(ended, names=frame.columns.names), axis=1)
    return pandas.concat([frame, results], axis=1).__finalize__(frame)
