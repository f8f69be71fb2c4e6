"""`planish smooth`, and what it shares with `planish replay`."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from ..files.hints import DateOrder, DecimalMark, FileError, Hints, TimeUnit


def _reading(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Reading the file", show_default=False)


File = Annotated[Path, typer.Argument(help="CSV, TSV or JSON Lines; - reads standard input.", allow_dash=True)]
Column = Annotated[list[str] | None, _reading("A measured column, by name or number. May be repeated.", "NAME")]
Time = Annotated[list[str] | None, _reading("The time column; twice for a date and a time of day; or none.", "NAME")]
Entity = Annotated[list[str] | None, _reading("A column that tells series apart, or none. May be repeated.", "NAME")]
Header = Annotated[int | None, _reading("The line of the column names, or 0 for none.", "LINE")]
Separator = Annotated[str | None, _reading("The character between cells, or tab.", "CHAR")]
Encoding = Annotated[str | None, _reading("Needed for anything but UTF-8, UTF-16 and Windows-1252.", "NAME")]
Decimal = Annotated[DecimalMark | None, _reading("The decimal mark, where 1,234 reads both ways.")]
Order = Annotated[DateOrder | None, _reading("The order of day, month and year.")]
Unit = Annotated[TimeUnit | None, _reading("The unit of a time written as a number.")]
Zone = Annotated[str, _reading("The zone of times that name none, if not UTC.", "ZONE")]


@contextmanager
def reporting() -> Iterator[Callable[[str, float], None]]:
    """Give a way to show progress on a terminal, and spare the user a traceback if a file or disk fails."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that working copies are removed
    try:
        with Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal) as bar:
            task = bar.add_task("Reading", total=1)
            yield lambda doing, share: bar.update(task, description=doing, completed=share)
    except BrokenPipeError:
        raise  # the reader has seen enough, and typer ends quietly
    except OSError as error:
        raise FileError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None
    finally:
        signal.signal(signal.SIGTERM, before)


def smooth(
    file: File,
    column: Column = None,
    pipeline: Annotated[
        str | None,
        typer.Option(metavar="SPEC", help="Stages such as 3RH,spline. Default: auto, or counter for totals."),
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Instead of standard output.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw raw against smoothed, as PNG, SVG or PDF.")] = None,
    hindsight: Annotated[bool, typer.Option("--hindsight", help="Let later readings improve each value.")] = False,
    time: Time = None,
    entity: Entity = None,
    header: Header = None,
    separator: Separator = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: Order = None,
    time_unit: Unit = None,
    timezone: Zone = "UTC",
) -> None:
    """Smooth a file: write its rows as CSV, with a smoothed value and a flag for each measured column."""
    from ..files.command import smooth_file

    with reporting() as progress:
        hints = Hints(column, time, entity, header, separator, encoding, decimal, date_order, time_unit, timezone)
        summary = smooth_file(file, hints, pipeline, hindsight, None if str(output) == "-" else output, plot, progress)
    typer.echo("\n".join(summary), err=True)
