"""A small broker inside the daemon, for trying planish out. It speaks MQTT 3.1.1, on loopback only."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ..notices import Fatal
from .amqtt_fixes import FixedBroker
from .faults import network_fault

HOST = "127.0.0.1"


@asynccontextmanager
async def embedded_broker(port: int) -> AsyncIterator[int]:
    """Yields the port, which is any free one if 0 is asked for."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        advice = f"If a broker runs there, pass --broker mqtt://{HOST}:{port}"
        raise Fatal(f"cannot start the embedded broker on {HOST}:{port}: {network_fault(error)}. {advice}") from None
    for talkative in ("amqtt", "transitions"):
        logging.getLogger(talkative).setLevel(logging.CRITICAL)
    broker = FixedBroker()
    clients: dict[asyncio.Task[None], asyncio.StreamWriter] = {}

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        serving = asyncio.create_task(broker.serve(reader, writer))
        serving.add_done_callback(lambda _: clients.pop(serving).close())
        clients[serving] = writer

    await broker.start()
    server = await asyncio.start_server(accept, sock=listener)
    try:
        yield listener.getsockname()[1]
    finally:
        # amqtt's shutdown can wait for ever on a client that is still sending, so hang up on them all first.
        server.close()
        for writer in clients.values():
            writer.transport.abort()
        await asyncio.gather(*clients, return_exceptions=True)
        await broker.shutdown()
