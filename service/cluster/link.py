"""A connection to the NATS servers, whose requests outlast an election or a lost server."""

import asyncio
import math
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TypeVar

from nats.aio.client import Client
from nats.errors import Error, NoRespondersError, OutboundBufferLimitError, UnexpectedEOF
from nats.js.errors import APIError, BucketNotFoundError, KeyValueError, NoStreamResponseError, NotFoundError

from ..notices import Fatal, Notices
from ..settings import ClusterSettings
from ..transport.faults import BrokerError, network_fault
from ..transport.tls import tls_context

FAULTS = Error, OSError  # a TimeoutError is an OSError

_PATIENCE = 1.5  # seconds for an answer, which never comes if the request went to a server that has died
_PAUSE = 0.2  # seconds before asking again
_GREETING = 5.0  # seconds for which a command waits on a port that stays silent
_NO_STREAM = 10059  # an error code
_SINGLE_SERVER = 10074  # the error code for replicas that it cannot have
_ROOT = "$planish"  # no MQTT wildcard covers a $, so NATS's own MQTT listener keeps our traffic from its clients
_LIST = re.compile(r",\s*\w+://|@[^@,]+,")  # in a list of URLs, all up to the last @ is taken for the login

Answer = TypeVar("Answer")


class Superseded(Exception):
    """Another worker has taken over."""


def explained(fault: BaseException) -> BrokerError:
    if isinstance(fault, BaseExceptionGroup):
        return explained(fault.exceptions[0])
    if isinstance(fault, TimeoutError | NoRespondersError | NoStreamResponseError):
        return BrokerError("no answer: is JetStream enabled, and are most of the servers up?")
    if isinstance(fault, OutboundBufferLimitError | UnexpectedEOF):
        return BrokerError("the connection to the server is lost")
    if "authorization violation" in str(fault).lower():
        return BrokerError("the login was refused: check cluster.username and cluster.password", lasting=True)
    if getattr(fault, "err_code", 0) == _SINGLE_SERVER:
        return BrokerError("it is a single server, so set cluster.replicas = 1", lasting=True)
    if getattr(fault, "err_code", 0) == _NO_STREAM or isinstance(fault, BucketNotFoundError):
        why = "the cluster's streams are gone, as when the servers have lost their data"
        return BrokerError(f"{why}: restore that, or run `planish cluster` to start afresh")
    if "insufficient storage" in str(fault):
        return BrokerError("the servers have too little disk: free some, or lower cluster.stream_bytes", lasting=True)
    if isinstance(fault, OSError) and not isinstance(fault, ConnectionResetError):
        fault = network_fault(fault)
    if isinstance(fault, BrokerError):
        return BrokerError(str(fault).replace("broker's", "server's").replace("broker.", "cluster."), fault.lasting)
    return BrokerError(getattr(fault, "description", None) or str(fault) or repr(fault))


async def once(request: Awaitable[Answer]) -> Answer:
    """nats-py swallows a cancellation that comes with the answer, after which a task would run for ever."""
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    try:
        return await request
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError


class Link:
    """Trouble is reported to `notices` and waited out, for `patience` seconds at most."""

    def __init__(self, settings: ClusterSettings, notices: Notices, patience: float) -> None:
        self.settings, self.client = settings, Client()
        self.js = self.client.jetstream(timeout=_PATIENCE)
        self._notices, self.patience = notices, patience

    def stream(self, purpose: str) -> str:
        return f"{self.settings.name}-{purpose}"

    def subject(self, *tokens: object) -> str:
        return ".".join(map(str, [_ROOT, self.settings.name, *tokens]))

    @property
    def piece_bytes(self) -> int:
        """The most to put in a message. The rest is room for headers, and for the base64 in which it may come back."""
        return min(self.client.max_payload, 1 << 20) // 2

    async def insist(
        self, request: Callable[[], Awaitable[Answer]], report: Callable[[str], None] | None = None
    ) -> Answer:
        """Ask until there is an answer or a refusal. A request may so take effect twice."""
        deadline = time.monotonic() + self.patience
        while True:
            try:
                return await once(request())
            except FAULTS as fault:
                if _is_refusal(fault):
                    raise
                if self.client.is_closed:
                    raise explained(self.client.last_error or fault) from None
                self._note(fault, deadline, report)
            await asyncio.sleep(_PAUSE)

    async def get(self, stream: str, position: int) -> bytes:
        """From any server, which is quicker, or else from the leader, which never lags."""
        with suppress(*FAULTS):
            return (await once(self.js.get_msg(stream, position, direct=True))).data or b""
        try:
            return (await self.insist(partial(self.js.get_msg, stream, position))).data or b""
        except NotFoundError:
            raise BrokerError(f"the stream {stream} no longer holds message {position}") from None

    async def purge(self, stream: str, before: int, subject: str | None = None) -> None:
        if before > 1:  # the server takes "before 1" to mean everything
            await self.insist(partial(self.js.purge_stream, stream, before, subject))

    async def open(self) -> None:
        """nats-py tries for ever and only reports why, so its reports are watched for a reason to give up."""
        settings, faults, deadline = self.settings, asyncio.Queue[Exception](), time.monotonic() + self.patience
        report: Callable[[Exception], None] = faults.put_nowait
        greeted_by = time.monotonic() + _GREETING

        async def on_error(fault: Exception) -> None:
            report(fault)

        async def watch() -> None:
            while not explained(fault := await faults.get()).lasting:
                if isinstance(fault, TimeoutError):  # a NATS server speaks first, but an MQTT broker waits
                    why = "no NATS server answers there: give its client port, usually 4222, not an MQTT port"
                    self._note(BrokerError(why), deadline if math.isinf(deadline) else min(deadline, greeted_by))
                else:
                    self._note(fault, deadline)
            if _LIST.search(f"{settings.username}:{settings.read_password()}"):
                raise BrokerError("cluster.url takes one server, not a list: the others are learnt from it")
            raise fault

        try:
            password = settings.read_password()
            connecting = self.client.connect(
                settings.address,
                user=settings.username,
                password=password if settings.username else None,
                token=None if settings.username else password,
                tls=tls_context(settings),
                tls_hostname=settings.host,
                inbox_prefix=f"{_ROOT}.inbox",
                max_reconnect_attempts=-1,
                reconnect_time_wait=1,
                ping_interval=2,
                max_outstanding_pings=2,
                pending_size=0,  # so a request fails while there is no connection, and is not sent later
                error_cb=on_error,
            )
            tasks = asyncio.create_task(connecting), asyncio.create_task(watch())
            try:
                await next(asyncio.as_completed(tasks))
            finally:
                for task in tasks:
                    task.cancel()
        except (*FAULTS, BrokerError) as fault:
            raise Fatal(f"{settings.address}: {explained(fault)}") from None
        report = self._note

    def _note(self, fault: Exception, deadline: float = math.inf, report: Callable[[str], None] | None = None) -> None:
        why = f"{self.settings.address}: {explained(fault)}"
        if time.monotonic() > deadline:
            raise Fatal(why) from None
        if report:
            report(why)
        else:
            self._notices.refuse("jetstream", "", f"{why}; trying again")


def _is_refusal(fault: Exception) -> bool:
    if isinstance(fault, KeyValueError | NotFoundError):
        return True
    return isinstance(fault, APIError) and (fault.code == 400 or explained(fault).lasting)


@asynccontextmanager
async def connect(settings: ClusterSettings, notices: Notices, patience: float = math.inf) -> AsyncIterator[Link]:
    """To the server named, and later to any other of its cluster."""
    link = Link(settings, notices, patience)
    try:
        await link.open()
        yield link
    finally:
        with suppress(*FAULTS):
            await asyncio.wait_for(link.client.close(), _PATIENCE)
