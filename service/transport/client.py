"""Opens the right kind of connection."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from .batching import BatchingConnection
from .connection import Client, Connection
from .faults import network_fault
from .settings import BrokerSettings

_PATIENCE = 10  # seconds


@asynccontextmanager
async def connect(settings: BrokerSettings, client: Client | None = None) -> AsyncIterator[Connection]:
    """Every failure is a `BrokerError`. To publish: `async with connect(settings) as c: await c.publish(...)`."""
    connection: Connection
    if settings.speaks_mqtt5 and settings.parts.scheme in ("mqtt", "mqtts"):
        connection = BatchingConnection(settings, client or Client())
    else:
        from .via_aiomqtt import AiomqttConnection

        connection = AiomqttConnection(settings, client or Client())
    try:
        try:
            async with asyncio.timeout(_PATIENCE):
                await connection.open()
        except OSError as error:
            raise network_fault(error) from None
        yield connection
    finally:
        await connection.close()
