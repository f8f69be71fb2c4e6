"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import typer

from .smooth import smooth

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def planish() -> None:
    """Smooth sensor streams: spikes gone, steps kept, no lag, no tuning."""


app.command()(smooth)


def main() -> None:
    app(prog_name="planish")
