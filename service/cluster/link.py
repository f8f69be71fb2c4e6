"""A connection to NATS. nats-py makes the requests; samples and outputs pass it by, as it costs more than filtering."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error, NoServersError
from nats.protocol.parser import Parser

from ..transport.faults import BrokerError, network_fault
from ..transport.settings import BrokerSettings
from ..transport.tls import tls_context

FAULTS = Error, OSError, BrokerError  # a TimeoutError is an OSError
PATIENCE = 4.0  # seconds for any answer

Frame = tuple[bytes, bytes | None, bytes, bytes]  # subject, reply subject, header, payload

_MESSAGE = re.compile(rb"H?MSG ([^ ]+) (\d+) +(?:([^\d ][^ ]*) )?(?:(\d+) )?(\d+)\r\n")


def explained(fault: BaseException) -> BrokerError:
    if isinstance(fault, BaseExceptionGroup):
        return explained(fault.exceptions[0])
    if isinstance(fault, BrokerError):
        return fault
    if isinstance(fault, TimeoutError):
        return BrokerError("the server did not answer in time")
    if "authorization violation" in str(fault).lower():
        return BrokerError("the login was refused: check broker.username and broker.password", lasting=True)
    if isinstance(fault, OSError) and not isinstance(fault, ConnectionResetError):
        return network_fault(fault)
    return BrokerError(str(fault) or repr(fault))


@contextmanager
def _cancellable() -> Iterator[None]:
    """nats-py can swallow a cancellation, after which a task would run for ever."""
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError


class BulkInbox:
    """An inbox whose messages are taken in bulk."""

    def __init__(self, subject: str) -> None:
        self.subject = subject
        self.frames: list[Frame] = []
        self.filled = asyncio.Event()

    async def take(self, timeout: float = PATIENCE) -> list[Frame]:
        if not self.frames:
            self.filled.clear()
            async with asyncio.timeout(timeout):
                await self.filled.wait()
        frames, self.frames = self.frames, []
        return frames


class _Splitter(Parser):
    """Keeps the inboxes' messages, and hands everything else to nats-py's own parser."""

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        self.inboxes: dict[bytes, BulkInbox] = {}
        self._rest = b""

    async def parse(self, data: bytes = b"") -> None:
        data, start, inboxes = self._rest + data, 0, self.inboxes
        while True:
            if match := _MESSAGE.match(data, start):
                subject, sid, reply, header_size, size = match.groups()
                body = match.end()
                end = body + int(size) + 2
                if end > len(data):
                    break
                if inbox := inboxes.get(sid):
                    if not inbox.frames:
                        inbox.filled.set()
                    payload = body + int(header_size) if header_size else body
                    inbox.frames.append((subject, reply, data[body:payload], data[payload : end - 2]))
                    start = end
                    continue
            elif (end := data.find(b"\r\n", start) + 2) < 2:  # a subject may hold a bare line feed
                break
            await super().parse(data[start:end])
            start = end
        self._rest = data[start:]


class Link(Client):
    """It never reconnects, so an answer from the server proves that it has read all that went before."""

    def __init__(self) -> None:
        super().__init__()
        self._ps = self._splitter = _Splitter(self)
        self.js = self.jetstream(timeout=PATIENCE)

    @asynccontextmanager
    async def bulk_inbox(self) -> AsyncIterator[BulkInbox]:
        inbox = BulkInbox(self.new_inbox())
        subscription = await self.subscribe(inbox.subject)
        sid = b"%d" % subscription._id
        self._splitter.inboxes[sid] = inbox
        try:
            yield inbox
        finally:
            del self._splitter.inboxes[sid]
            with suppress(*FAULTS):
                await subscription.unsubscribe()

    async def write(self, commands: bytes) -> None:
        if not self.is_connected:
            raise BrokerError("the connection broke")
        await self._send_command(commands)
        await self._flush_pending()

    async def request(self, *arguments: Any, **options: Any) -> Msg:
        with _cancellable():
            return await super().request(*arguments, **options)

    async def _flush_pending(self, force_flush: bool = False) -> None:
        with _cancellable():
            await super()._flush_pending(force_flush)


@asynccontextmanager
async def connect(broker: BrokerSettings, address: str) -> AsyncIterator[Link]:
    """To the broker, or to another server of its cluster."""
    link, password, cause = Link(), broker.read_password(), Exception()

    async def remember(error: Exception) -> None:
        nonlocal cause
        cause = error

    try:
        try:
            with _cancellable():
                await link.connect(
                    address,
                    user=broker.username,
                    password=password if broker.username else None,
                    token=None if broker.username else password,
                    tls=tls_context(broker),
                    tls_hostname=broker.host,
                    allow_reconnect=False,
                    max_reconnect_attempts=1,
                    reconnect_time_wait=0,
                    ping_interval=2,
                    max_outstanding_pings=3,
                    error_cb=remember,
                )
        except NoServersError:
            raise explained(cause) from None
        yield link
    finally:
        with suppress(*FAULTS):
            await asyncio.wait_for(link.close(), PATIENCE)
