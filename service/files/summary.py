"""What was found and done, for the user to check."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from ..jit import Ints
from ..notices import printable
from ..pipeline.rate import has_rate
from ..pipeline.spec import label
from ..pipeline.stage import Flag
from .names import listed
from .recording import Recording
from .smoothing import FLAGS, MISSING, SKIPPED, UNREADABLE, Smoothed, Smoothing
from .spool import as_text

_MOST_FAULTS = 100
_MOST_SERIES = 40


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def _events(flags: Ints) -> str:
    return f"{_counted(flags[Flag.OUTLIER], 'outlier')}, {_counted(flags[Flag.STEP], 'step')}"


def _lookalikes(entities: Iterable[str]) -> list[str]:
    """They are kept apart, since "T" and "t" may be two sensors."""
    spellings = defaultdict(list)
    for entity in entities:
        spellings[unicodedata.normalize("NFKC", entity).casefold().rstrip(".")].append(entity)
    return [f"taken as different series: {listed(alike)}" for alike in spellings.values() if alike[1:]][:_MOST_SERIES]


def findings(recording: Recording) -> list[str]:
    """How the file was understood."""
    names = recording.sheet.names
    timeline, timing = recording.timeline, "no time column: the rows are taken as evenly spaced"
    if timeline.keys:
        timing = ", ".join(
            ["time from " + " and ".join(repr(names[key]) for key in timeline.sources), *timeline.remarks]
        )
    lines = ["read as labels and numbers"] if recording.sheet.labelled else []
    lines += [*recording.sheet.remarks, f"{_counted(recording.rows.height, 'row')}; {timing}"]
    if timeline.doubt:
        lines.append(f"{timeline.doubt} (no smoothed value depends on it)")
    if recording.dittoed:
        lines.append(f"filled in from the row above: {listed([names[key] for key in recording.dittoed])}")
    qualities = recording.qualities
    marks = [f"{_counted(one.voided, 'row')} marked bad in {names[one.key]!r}" for one in qualities if one.voided]
    if marks := marks[:_MOST_SERIES] + [f"the number {marker:g}" for marker in recording.markers]:
        lines.append(f"taken as missing: {', '.join(marks)} (--missing none keeps them)")
    if rare := list(dict.fromkeys(word for one in qualities for word in one.rare_words(recording.rows.height))):
        lines.append(f"taken as readings: the rows marked {listed(rare)} (--missing WORD leaves them out)")
    if recording.entity_keys:
        lines.append("a series for each " + " and ".join(repr(names[key]) for key in recording.entity_keys))
        lines += _lookalikes(dict.fromkeys(" ".join(series.entity) for series in recording.series))
    used = {*recording.keys, *recording.entity_keys, *timeline.sources}
    if others := [name for key, name in names.items() if key not in used]:
        lines.append(f"not smoothed: {listed(others)}")
    if recording.newest_first:
        lines.append("the newest row comes first, so the file is taken from its end")
    if recording.is_shuffled:
        lines.append("the rows are in no order, so they were smoothed in the order of time")
    elif recording.jumps_back:
        lines.append(f"the time goes back {_counted(recording.jumps_back, 'time')}; the rows are not sorted")
    return lines


class Summary:
    def __init__(self, smoothing: Smoothing) -> None:
        self._smoothing, self._recording = smoothing, smoothing.recording
        self._flags = np.zeros((len(smoothing.stages), len(FLAGS)), np.int64)
        self._squares = np.zeros(len(smoothing.stages))
        self._faults: list[str] = []
        self._faulty_rows = 0

    def add(self, rows: Smoothed) -> None:
        known = rows.series >= 0
        tally = np.bincount((rows.series * len(FLAGS) + rows.flag)[known], minlength=self._flags.size)
        self._flags += tally.reshape(self._flags.shape)
        ok = rows.flag == Flag.OK
        with np.errstate(over="ignore"):
            self._squares += np.bincount(rows.series[ok], (rows.raw - rows.value)[ok] ** 2, len(self._squares))
        faulty = np.flatnonzero((rows.flag == UNREADABLE).any(axis=1))
        self._faulty_rows += len(faulty)
        self._faults += [self._fault(rows, int(index)) for index in faulty[: _MOST_FAULTS - len(self._faults)]]

    def lines(self) -> list[str]:
        lines = [*findings(self._recording), *self._faults]
        if self._faulty_rows:
            shown = f" (the first {_MOST_FAULTS} are listed)" if self._faulty_rows > _MOST_FAULTS else ""
            lines.append(f"{_counted(self._faulty_rows, 'row')} kept, but flagged unreadable{shown}")
        smoothed = [number for number, stages in enumerate(self._smoothing.stages) if stages]
        lines += map(self._describe, smoothed[:_MOST_SERIES])
        if len(smoothed) > _MOST_SERIES:
            lines.append(f"all {len(smoothed):,} series: {_events(self._flags.sum(axis=0))}")
        if skipped := [self._recording.series[number].label for number in np.flatnonzero(self._flags[:, SKIPPED])]:
            lines.append(f"skipped, for want of numbers: {listed(skipped)}")
        return lines

    def _describe(self, number: int) -> str:
        flags = self._flags[number]
        noise = np.sqrt(self._squares[number] / max(flags[Flag.OK], 1))
        removed = "" if has_rate(self._smoothing.stages[number]) else f"noise {noise:.3g}, "
        return (
            f"{printable(self._recording.series[number].label)}: {label(self._smoothing.stages[number])}, "
            f"{_counted(flags[:MISSING].sum(), 'reading')}, {removed}"
            f"{_events(flags)}, {flags[MISSING]:,} missing"
        )

    def _fault(self, rows: Smoothed, index: int) -> str:
        row, recording = rows.cells[index], self._recording
        if np.isnan(rows.t[index]):
            cells = " ".join(as_text(row[key])[0] or "" for key in recording.timeline.sources)
            why = f"cannot read {cells[:60]!r} as a time"
        else:
            key = recording.keys[np.argmax(rows.flag[index] == UNREADABLE)]
            why = f"cannot read {(as_text(row[key])[0] or '')[:60]!r} in {recording.sheet.names[key]!r} as a number"
        return f"line {row['line'][0]}: {row['fault'][0] or why}"
