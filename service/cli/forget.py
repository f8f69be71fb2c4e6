"""`planish forget`."""

import asyncio
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from ..notices import Fatal, printable
from .cluster import require_nats
from .options import Broker, Cluster, Config


def forget(
    filters: Annotated[
        list[str] | None, Argument(metavar="[FILTER]...", help="Topic filters, for inputs or for outputs.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Every series, and the broker's session too.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list the series.")] = False,
    broker: Broker = None,
    state_dir: Annotated[Path | None, Option(metavar="DIR", help="As given to planish run.")] = None,
    config: Config = None,
    cluster: Cluster = None,
) -> None:
    """Remove series from the store, the broker and Home Assistant. Stop the daemon first."""
    from ..payloads.topics import checked_filter
    from ..settings import load

    if everything == bool(filters):
        raise Fatal("give either topic filters, such as 'zigbee2mqtt/attic', or --all")
    for text in filters or ():
        try:
            checked_filter(text)
        except ValueError as fault:
            raise Fatal(f"{text!r}: {fault}") from None
    flags = {"broker": {"url": broker}, "cluster": {"url": cluster}, "state": {"dir": state_dir}}
    settings = load(config, flags, serves=False)
    if settings.cluster.url:
        require_nats()
        from ..cluster.forgetting import forget_series
    else:
        from ..runtime.forgetting import forget_series
    outputs, remarks = asyncio.run(forget_series(settings, filters or None, dry_run))
    total = f"{len(outputs)} series {'would be' if dry_run else 'were'} forgotten."
    echo("".join(f"{printable(output)}\n" for output in outputs), nl=False)
    echo("\n".join(map(printable, [total, *remarks])), err=True)
