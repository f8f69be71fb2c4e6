"""`planish demo`: the embedded broker, simulated sensors, the daemon and the terminal, in one process."""

import asyncio
import logging
import signal
import socket
from contextlib import suppress
from tempfile import TemporaryDirectory

from rich.console import Console

from ..runtime import daemon
from ..runtime.process import run_until_signalled
from ..settings import Settings, validated
from ..transport.client import connect
from ..transport.embedded import HOST
from ..transport.faults import BrokerError
from ..transport.settings import BrokerSettings
from ..web.settings import HttpSettings
from .sensors import simulate
from .terminal import show


def _free_port(preferred: int) -> int:
    for port in (preferred, 0):
        with suppress(OSError), socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    return preferred


def run(http: str | None) -> None:
    logging.getLogger("planish").setLevel(logging.WARNING)
    with TemporaryDirectory(prefix="planish-demo-") as folder:
        broker = {"embedded_port": _free_port(BrokerSettings().embedded_port), "qos": 0}
        listen = http or f"{HOST}:{_free_port(HttpSettings().port)}"
        if listen.endswith(":0"):  # the address is printed, so it must be known
            listen = f"{listen.removesuffix(':0')}:{_free_port(0)}"
        run_until_signalled(_play(validated({"broker": broker, "state": {"dir": folder}, "http": {"listen": listen}})))


async def _play(settings: Settings) -> None:
    console = Console(highlight=False, markup=False)
    console.print("Starting. The first start compiles the filters, which takes a little while.")
    audience = [*map(asyncio.create_task, (simulate(settings.broker, lambda _: None), _watch(settings, console)))]
    serving = asyncio.create_task(daemon.serve(settings))
    try:
        await asyncio.shield(serving)
    finally:
        for client in audience:  # before their broker goes, or they would report its loss
            client.cancel()
        await asyncio.wait(audience)
        serving.cancel()
        await serving


async def _watch(settings: Settings, console: Console) -> None:
    while True:
        try:
            async with connect(settings.broker) as connection:
                console.print(f"Live page: http://{settings.http.listen}/")
                console.print(f"Broker:    {settings.broker.address} (publish numbers there, and they appear here)")
                console.print("Press Ctrl-C to stop.\n")
                await show(connection, settings.output.prefix, console)
        except BrokerError:
            await asyncio.sleep(0.2)
        except SystemExit:  # rich's answer to a closed pipe, as after `| head`
            return signal.raise_signal(signal.SIGINT)
