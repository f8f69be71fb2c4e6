"""A small broker inside the daemon, for trying planish out. It speaks MQTT 3.1.1, on loopback only."""

import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from amqtt.broker import Broker

from ..notices import Fatal
from .faults import network_fault

HOST = "127.0.0.1"


@asynccontextmanager
async def embedded_broker(port: int) -> AsyncIterator[int]:
    """Yields the port, which is any free one if 0 is asked for."""
    try:
        with socket.create_server((HOST, port)) as probe:
            port = probe.getsockname()[1]
    except OSError as error:
        advice = f"If a broker runs there, pass --broker mqtt://{HOST}:{port}"
        raise Fatal(f"cannot start the embedded broker on {HOST}:{port}: {network_fault(error)}. {advice}") from None
    for talkative in ("amqtt", "transitions"):
        logging.getLogger(talkative).setLevel(logging.CRITICAL)
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    broker = Broker({"listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}}, "plugins": plugins})
    await broker.start()
    try:
        yield port
    finally:
        await broker.shutdown()
