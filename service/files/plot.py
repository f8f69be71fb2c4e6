"""A picture of raw against smoothed, a panel for each series."""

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
_FEW_POINTS = 200  # with more than these, the line is broken at a long gap
_BUCKETS = 20_000  # of rows; each gives its lowest and highest reading, so that no spike is thinned away


class Plot:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._drawable = [number for number, series in enumerate(recording.series) if series.kind]
        self._points: list[pl.DataFrame] = []

    def add(self, rows: Smoothed) -> None:
        row, _ = at = np.nonzero(np.isin(rows.series, self._drawable[:_MOST_PANELS]) & np.isfinite(rows.value))
        bucket = rows.cells["position"].to_numpy()[row] // (1 + self._recording.rows.height // _BUCKETS)
        columns = {name: getattr(rows, name)[at] for name in ("series", "raw", "value", "flag")}
        points = pl.DataFrame({"bucket": bucket, "t": rows.t[row], **columns}).with_row_index()
        extremes = points.group_by("series", "bucket").agg(
            low=pl.col("index").get(pl.col("raw").arg_min()), high=pl.col("index").get(pl.col("raw").arg_max())
        )
        self._points.append(points[np.union1d(extremes["low"], extremes["high"])])

    def save(self, file: BinaryIO, form: str) -> None:
        points, shown = pl.concat(self._points), self._drawable[:_MOST_PANELS]
        figure = Figure(figsize=(13, 1.2 + max(3.5, 1.9 * len(shown))), layout="constrained")
        for axes, number in zip(figure.subplots(len(shown), squeeze=False)[:, 0], shown, strict=True):
            self._draw(axes, points.filter(series=number))
            axes.set_title(printable(self._recording.series[number].label), loc="left", size=10, parse_math=False)
        title = (
            f"the first {len(shown)} of {len(self._drawable):,} series" if len(self._drawable) > len(shown) else None
        )
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4, title=title)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
            figure.savefig(file, format=form, dpi=110)

    def _draw(self, axes: Axes, points: pl.DataFrame) -> None:
        if self._recording.newest_first:
            points = points.reverse()
        # A few rows from an unset clock would squeeze all the others into a corner.
        early, late = pl.col("t").quantile(0.02), pl.col("t").quantile(0.98)
        far, points = len(points), points.filter(pl.col("t").is_between(2 * early - late, 2 * late - early))
        if far := far - len(points):
            axes.set_title(f"not shown: {far:,} points dated far from the rest", loc="right", size=9)
        t, raw, value, flag = (points[name].to_numpy() for name in ("t", "raw", "value", "flag"))
        if self._recording.timeline.on_calendar:
            t = t / 86400  # matplotlib's days since 1970
            axes.xaxis.set_major_locator(locator := AutoDateLocator(UTC))  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, UTC))  # type: ignore[no-untyped-call]
        axes.plot(t, raw, ".", color="0.65", markersize=2.5, label="raw")
        gaps = 1 + np.flatnonzero((np.diff(t) > np.ptp(t) / 20) & (len(t) > _FEW_POINTS))
        line = np.insert([t, value], gaps, np.nan, axis=1)
        axes.plot(*line, color="tab:blue", linewidth=0.9, label="smoothed", zorder=3)
        for marked, marker, color in ((Flag.OUTLIER, "x", "tab:red"), (Flag.STEP, "^", "tab:green")):
            axes.plot(t[flag == marked], raw[flag == marked], marker, color=color, ms=3.5, label=marked.name.lower())
        axes.grid(alpha=0.25)
        axes.margins(x=0.01)
