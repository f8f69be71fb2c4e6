"""Runs a recording through pipelines, oldest row first, and files each result under the cell that it belongs to."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ..jit import Floats, Ints, Records
from ..pipeline.chain import Pipeline
from ..pipeline.hindsight import Hindsight, can_revise
from ..pipeline.spec import Spec, on_output_scale, stages_for
from ..pipeline.stage import Flag, Stage
from .recording import Progress, Recording
from .spool import unstacked
from .trends import by_column

FLAGS = [flag.name.lower() for flag in Flag] + ["missing", "unreadable", "skipped"]
MISSING, UNREADABLE, SKIPPED = range(len(Flag), len(FLAGS))

_RESULT = np.dtype([("value", "f8"), ("flag", "u1")])
_BATCH = 8192  # samples that stay in the processor's cache from stage to stage


class Smoothed(NamedTuple):
    """A chunk of rows. The arrays have a row for each, and a column for each measured column."""

    cells: pl.DataFrame
    t: Floats
    series: Ints  # negative in a row that cannot be read
    raw: Floats  # on the scale of the values; behind a rate, the values themselves
    value: Floats
    flag: Records  # a position in FLAGS


def result_columns(value: Floats, flag: Records) -> list[pl.Series]:
    """For each measured column, its values and then the names of its flags."""
    values = unstacked(pl.Series(value.ravel("F"), nan_to_null=True), value.shape[1])
    flags = unstacked(pl.Series(FLAGS).gather(flag.ravel("F")), flag.shape[1])
    return [column for pair in zip(values, flags, strict=True) for column in pair]


def _no_results(count: int) -> Records:
    results = np.empty(count, _RESULT)
    results["value"], results["flag"] = np.nan, MISSING
    return results


class _Group:
    """The series that share a pipeline."""

    def __init__(self, stages: tuple[Stage, ...], members: list[bool], hindsight: bool) -> None:
        self._pipeline = Pipeline(stages)
        self._hindsight = Hindsight() if hindsight else None
        self._count = sum(members)
        self._pipeline.table.reserve(self._count)
        self._rows = np.append(np.where(members, np.cumsum(members) - 1, -1), -1)

    def run(self, cells: Ints, series: Ints, t: Floats, raw: Floats) -> Records:
        """The outputs that are final, tagged with their cells."""
        rows = self._rows[np.maximum(series, -1)]
        outputs, _ = self._pipeline.feed(rows, t, np.where(rows >= 0, raw, np.nan), cells)
        return self._hindsight.revise(outputs, last=False) if self._hindsight else outputs

    def rescale(self, series: Ints, raw: Floats, value: Floats) -> None:
        """Bring these series' readings to the scale of their values."""
        if any(stage.converts for stage in self._pipeline.stages):
            own = self._rows[np.maximum(series, -1)] >= 0
            scaled = on_output_scale(self._pipeline.stages, raw[own])
            raw[own] = np.where(np.isnan(scaled), value[own], scaled)

    def finish(self) -> Records:
        outputs = self._pipeline.finish(np.arange(self._count))
        return self._hindsight.revise(outputs, last=True) if self._hindsight else outputs


class Smoothing:
    """Smooths when it is made. Results wait, since an output may come long after its row, or before it."""

    def __init__(
        self, recording: Recording, spec: Spec | None, hindsight: bool, progress: Progress = lambda task, share: None
    ) -> None:
        self.recording = recording
        by_kind = {kind: stages_for(kind, spec) for kind in {series.kind for series in recording.series} if kind}
        self.stages = [by_kind[series.kind] if series.kind else () for series in recording.series]
        self._kept: Path | Records
        if recording.rows.folder:
            self._kept = recording.rows.folder / "results"
            with self._kept.open("wb") as results:
                for chunk in recording.rows.chunks():  # written now, so that a full disk is an error and no crash
                    results.write(_no_results(len(chunk) * len(recording.keys)).data)
        else:
            self._kept = _no_results(recording.rows.height * len(recording.keys))
        self._groups = groups = [
            _Group(used, [stages == used for stages in self.stages], hindsight and can_revise(used))
            for used in dict.fromkeys(by_kind.values())
        ]
        for chunk in recording.in_order(partial(progress, "Smoothing")):
            cells, series, raw = self._grids(chunk)
            cells, series, raw = cells.ravel(), series.ravel(), raw.ravel()
            t = chunk["t"].to_numpy().repeat(len(recording.keys))
            batches = [slice(start, start + _BATCH) for start in range(0, len(t), _BATCH)]
            self._store(group.run(cells[at], series[at], t[at], raw[at]) for at in batches for group in groups)
        self._store(group.finish() for group in groups)

    def chunks(self) -> Iterator[Smoothed]:
        """In the file's order."""
        wordy = np.array([not stages for stages in self.stages] + [False])
        for text, chunk in zip(self.recording.sheet.rows.chunks(), self.recording.rows.chunks(), strict=True):
            cells, series, raw = self._grids(chunk)
            results = self._results()[cells[0, 0] :][: cells.size].reshape(cells.shape)
            value, flag = results["value"].copy(), results["flag"].copy()
            readings = chunk[:, : cells.shape[1]].get_columns()
            for at in [at for at, column in enumerate(readings) if column.has_nulls()]:
                unread = readings[at].is_null().to_numpy()
                flag[unread, at] = np.where(wordy[np.maximum(series[unread, at], -1)], SKIPPED, UNREADABLE)
            for group in self._groups:
                group.rescale(series, raw, value)
            yield Smoothed(text, chunk["t"].to_numpy(), series, raw, value, flag)

    def _grids(self, chunk: pl.DataFrame) -> tuple[Ints, Ints, Floats]:
        """Each reading's cell number, series and value."""
        width = len(self.recording.keys)
        cells, series = (by_column(chunk[name], width) for name in ("position", "entity"))
        return cells, series, self.recording.readings(chunk)

    def _results(self) -> Records:
        """A file is mapped afresh, so that finished pages leave memory."""
        return np.asarray(np.memmap(self._kept, _RESULT, "r+")) if isinstance(self._kept, Path) else self._kept

    def _store(self, ready: Iterator[Records]) -> None:
        results = self._results()
        for outputs in ready:
            cells = outputs["tag"]
            results["value"][cells] = outputs["value"]
            results["flag"][cells] = outputs["flag"]
