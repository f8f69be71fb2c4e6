import asyncio
from contextlib import closing

import pytest

from planish.transport.embedded import HOST, embedded_broker

CONNECT = b"\x10\x0d\x00\x04MQTT\x04\x02\x00\x14\x00\x01a"
PUBLISH = b"\x30\x04\x00\x01t1"


@pytest.mark.parametrize("turns", range(6))
async def test_it_stops_while_one_client_publishes_and_another_says_nothing(turns):
    async with asyncio.timeout(20), embedded_broker(0) as port:
        silent_reader, silent = await asyncio.open_connection(HOST, port)
        reader, publisher = await asyncio.open_connection(HOST, port)
        publisher.write(CONNECT)
        await reader.readexactly(4)
        publisher.write(PUBLISH * 20)
        for _ in range(turns):
            await asyncio.sleep(0)
    with closing(silent), closing(publisher):
        assert await asyncio.wait_for(silent_reader.read(), 20) == b""
