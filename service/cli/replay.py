"""`planish replay`."""

import math
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from ..files.hints import Hints
from ..notices import Fatal
from .options import Config, Destination
from .reading import File, reporting, with_hints

if TYPE_CHECKING:
    from ..messages import Publications
    from ..transport.settings import BrokerSettings


@with_hints
def replay(
    file: File,
    hints: Hints,
    broker: Destination = None,
    topic: Annotated[
        str | None, typer.Option(help="Each entity adds a level below it.", show_default="replay/<file name>")
    ] = None,
    speed: Annotated[float, typer.Option(help="Times the recorded speed; inf does not wait.")] = 1.0,
    longest_wait: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="Cut longer pauses short.", show_default=False)
    ] = math.inf,
    config: Config = None,
) -> None:
    """Publish a file's readings to a broker, with their recorded times."""
    import asyncio

    from ..engine.naming import topic_level
    from ..files.playback import messages
    from ..files.recording import open_recording
    from ..files.summary import findings
    from ..payloads.topics import has_wildcard
    from ..settings import load

    if not speed > 0:
        raise Fatal("--speed must be above 0; inf does not wait")
    if topic and (has_wildcard(topic) or not topic.isprintable()):
        raise Fatal("--topic cannot hold +, # or control characters")
    topic = topic or f"replay/{topic_level(file.stem)}"
    settings = load(config, {"broker": {"url": broker}}, serves=False).broker
    with reporting() as progress, open_recording(file, hints, progress) as recording:
        if recording.timeline.doubt:  # the messages carry the day
            raise Fatal(recording.timeline.doubt)
        rows = recording.rows.height
        batches = messages(recording, topic, time.time(), speed, longest_wait)
        sent = asyncio.run(_publish(settings, batches, lambda sent: progress("Publishing", sent / rows)))
    left = f"; {rows - sent:,} row(s) held no reading, and planish smooth lists them" if sent < rows else ""
    typer.echo("\n".join([*findings(recording), f"published {sent:,} messages under {topic}{left}"]), err=True)


async def _publish(
    settings: "BrokerSettings", batches: Iterable[tuple[float, "Publications"]], advanced: Callable[[int], None]
) -> int:
    from ..transport.client import connect
    from ..transport.connection import Client
    from ..transport.faults import BrokerError

    client, sent, start = Client(), 0, None
    try:
        async with connect(settings, client) as connection:
            for due, batch in batches:
                start = start or time.monotonic()
                while (wait := start + due - time.monotonic()) > 0:
                    await connection.wait(wait)
                await connection.publish(batch)
                if client.notices.refused:
                    raise BrokerError(f"publishing to {client.notices.recent()[0].topic} was refused")
                advanced(sent := sent + len(batch.topics))
    except BrokerError as error:
        raise Fatal(f"{settings.address}, after {sent:,} messages: {error}") from None
    return sent
