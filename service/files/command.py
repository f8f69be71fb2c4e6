"""Smoothing a file, from start to finish."""

from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

from ..pipeline.spec import parse
from .hints import FileError, Hints
from .output import refuse_overwriting, replacing, write_header, write_rows
from .recording import Progress, open_recording
from .smoothing import Smoothing
from .summary import Summary

_PICTURES = (".png", ".svg", ".pdf")


def smooth_file(
    source: Path,
    hints: Hints,
    spec: str | None,
    hindsight: bool,
    output: Path | None,
    picture: Path | None,
    progress: Progress,
) -> list[str]:
    """Write the table, to standard output if `output` is None, and return the lines of a summary."""
    _check(spec, hindsight, picture)
    refuse_overwriting(source, output, *filter(None, [picture]))
    with ExitStack() as stack:
        table = stack.enter_context(replacing(output))
        canvas = picture and stack.enter_context(replacing(picture))
        recording = stack.enter_context(open_recording(source, hints, progress))
        smoothing = Smoothing(recording, spec, hindsight, progress)
        summary, plot = Summary(smoothing), None
        if picture:
            from .plot import Plot

            plot = Plot(recording)
        write_header(table, recording)
        for rows in smoothing.chunks():
            progress("Writing", rows.cells["position"][0] / recording.rows.height)
            write_rows(table, recording, rows)
            summary.add(rows)
            if plot:
                plot.add(rows)
        if plot and canvas and picture:
            plot.save(canvas, picture.suffix[1:].lower())
    return summary.lines()


def _check(spec: str | None, hindsight: bool, picture: Path | None) -> None:
    try:
        parse("auto" if spec is None else spec)
    except ValueError as error:
        raise FileError(f"--pipeline: {error}") from None
    if hindsight and spec not in (None, "auto"):
        raise FileError("--hindsight builds on the steps and outliers that auto finds: leave out --pipeline")
    if picture and picture.suffix.lower() not in _PICTURES:
        raise FileError(f"--plot: the name must end in {', '.join(_PICTURES)}")
    if picture and not find_spec("matplotlib"):
        raise FileError("--plot needs matplotlib: pip install 'planish[plot]'")
