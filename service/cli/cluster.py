"""`planish cluster`."""

from importlib.util import find_spec
from typing import Annotated

from typer import Option, echo

from ..notices import Fatal
from .options import Config, Topics


def require_nats() -> None:
    if not find_spec("nats"):
        raise Fatal("a nats:// broker needs the NATS client: pip install 'planish[cluster]'")


def cluster(
    broker: Annotated[str | None, Option(metavar="URL", help="Such as nats://host:4222.")] = None,
    topic: Topics = None,
    config: Config = None,
    print_only: Annotated[bool, Option("--print-only", help="Do not connect: the servers need this first.")] = False,
) -> None:
    """Print the NATS servers' configuration, and create the streams that workers share."""
    import asyncio

    from ..cluster import routing
    from ..settings import load

    settings = load(config, {"broker": {"url": broker}, "topics": topic or None})
    routing.check(settings)
    if not print_only:
        if settings.broker.parts.scheme != "nats":
            raise Fatal("pass --broker nats://HOST:PORT to create the streams there, or --print-only")
        require_nats()
        from ..cluster import streams

        asyncio.run(streams.create(settings))
    echo(routing.server_configuration(settings))
