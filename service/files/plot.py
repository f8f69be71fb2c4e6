"""A picture of raw against smoothed, for each series: the whole, and a close-up."""

import warnings
from datetime import UTC
from typing import BinaryIO

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from ..notices import printable
from ..pipeline.stage import Flag
from .recording import Recording
from .smoothing import Smoothed

_MOST_PANELS = 12
_BUCKETS = 20_000  # of rows; each gives its lowest and highest reading, so that no spike is thinned away
_LARGEST = 1e300  # some sensors send the largest float for a fault, and no axis reaches that far
_CLOSE_UP = 150  # readings
_MANY_MARKS = 100  # more than these are drawn smaller


class Plot:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._drawable = [number for number, series in enumerate(recording.series) if series.kind]
        self._shown = self._drawable[:_MOST_PANELS]
        self._points: list[pl.DataFrame] = []
        self._close_ups: list[pl.DataFrame] = []

    def add(self, rows: Smoothed) -> None:
        finite = np.maximum(np.abs(rows.raw), np.abs(rows.value)) < _LARGEST
        row, _ = at = np.nonzero(np.isin(rows.series, self._shown) & finite)
        bucket = rows.cells["position"].to_numpy()[row] // (1 + self._recording.rows.height // _BUCKETS)
        columns = {name: getattr(rows, name)[at] for name in ("series", "raw", "value", "flag")}
        points = pl.DataFrame({"bucket": bucket, "t": rows.t[row], **columns}).with_row_index()
        extremes = points.group_by("series", "bucket").agg(
            low=pl.col("index").get(pl.col("raw").arg_min()), high=pl.col("index").get(pl.col("raw").arg_max())
        )
        self._points.append(points[np.union1d(extremes["low"], extremes["high"])])
        self._close_ups += map(_close_up, points.partition_by("series"))

    def save(self, file: BinaryIO, form: str) -> None:
        points = pl.concat(self._points)
        close_ups = {run["series"][0]: run for run in sorted(self._close_ups, key=lambda run: run["removed"][0])}
        long = points.group_by("series").len()["len"].gt(2 * _CLOSE_UP).any()
        figure = Figure(figsize=(14, 1 + max(3.5, 2.1 * len(self._shown))), layout="constrained")
        grid = figure.subplots(len(self._shown), 1 + long, squeeze=False, width_ratios=[5, 2][: 1 + long])
        for panels, number in zip(grid, self._shown, strict=True):
            self._draw(panels[0], points.filter(series=number))
            label = printable(self._recording.series[number].label)
            panels[0].set_title(label, loc="left", size=10, weight="bold", parse_math=False)
            if long and number in close_ups:
                panels[1].set_title("close-up of the shaded part", loc="left", size=9)
                self._draw(panels[1], close_ups[number])
                panels[0].axvspan(*panels[1].get_xlim(), color="orange", alpha=0.35, zorder=0)
        hidden = len(self._drawable) > len(self._shown)
        title = f"the first {len(self._shown)} of {len(self._drawable):,} series" if hidden else None
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4, title=title)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
            figure.savefig(file, format=form, dpi=110)

    def _draw(self, axes: Axes, points: pl.DataFrame) -> None:
        if points.is_empty():
            return
        if self._recording.is_shuffled:
            points = points.sort("t")
        elif self._recording.newest_first:
            points = points.reverse()
        # A few rows from an unset clock would squeeze all the others into a corner.
        early, late = pl.col("t").quantile(0.02), pl.col("t").quantile(0.98)
        near = points.filter(pl.col("t").is_between(early - (late - early) / 8, late + (late - early) / 8))
        if far := len(points) - len(near):
            axes.set_title(f"not shown: {far:,} points dated far from the rest", loc="right", size=9)
        t, raw, value, flag = (near[name].to_numpy() for name in ("t", "raw", "value", "flag"))
        if self._recording.timeline.on_calendar:
            t = t / 86400  # matplotlib's days since 1970
            axes.xaxis.set_major_locator(locator := AutoDateLocator(UTC, 3, 8))  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, UTC))  # type: ignore[no-untyped-call]
        crowded = len(t) > 2 * _CLOSE_UP
        axes.plot(t, raw, ".", color="0.6", markersize=2.5 if crowded else 5, label="raw")
        gaps = 1 + np.flatnonzero((np.diff(t) > np.ptp(t) / 20) & crowded)
        line = np.insert([t, value], gaps, np.nan, axis=1)
        axes.plot(*line, color="tab:blue", linewidth=0.7 if crowded else 1.3, label="smoothed", zorder=3)
        for marked, marker, color in ((Flag.OUTLIER, "x", "tab:red"), (Flag.STEP, "^", "tab:green")):
            at = np.flatnonzero(flag == marked)
            size = 4.5 * min(1, (_MANY_MARKS / max(len(at), 1)) ** 0.5)
            axes.plot(t[at], raw[at], marker, color=color, markersize=size, label=marked.name.lower())
        axes.grid(alpha=0.25)
        axes.margins(x=0.01)


def _close_up(points: pl.DataFrame) -> pl.DataFrame:
    """The run of one series' readings that was changed most, away from gaps and jumps of the clock."""

    def summed(values: pl.Series, size: int) -> pl.Series:
        return values.rolling_sum(size, min_samples=1, center=True)

    change = (points["raw"] - points["value"]).abs().sqrt()  # the root keeps a lone spike from deciding
    span = summed(points["t"].diff().abs().fill_null(0), _CLOSE_UP + 2)
    removed = summed(summed(change, _CLOSE_UP // 2), _CLOSE_UP // 2) * (span <= 4 * np.median(span.to_numpy()))
    middle = removed.arg_max() or 0
    return points.slice(max(0, middle - _CLOSE_UP // 2), _CLOSE_UP).with_columns(removed=removed[middle])
