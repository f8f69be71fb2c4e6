"""Opens a connection, on the best terms that the broker accepts."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from .connection import OFFLINE, Client, Connection
from .faults import BrokerError, Unanswered
from .packets import Will
from .settings import BrokerSettings

_PATIENCE = 10  # seconds
_SHORT_PATIENCE = 2  # with a broker that has just answered
_OLD_BROKER = 0x81, 0x82, 0x84, 0x85  # how one without MQTT 5 may refuse it: it misreads the packet, or the client id
_WILL_REFUSED = 0x80, 0x82, 0x83, 0x87, 0x90, 0x97, 0x99, 0x9A, 0x9B
_NO_RETAIN = 0x9A


@asynccontextmanager
async def connect(settings: BrokerSettings, client: Client | None = None) -> AsyncIterator[Connection]:
    """Every failure is a `BrokerError`. To publish: `async with connect(settings) as c: await c.publish(...)`."""
    client = client or Client()
    connection = await (first := _Negotiation(settings, client, _PATIENCE)).run()
    if first.was_ignored and client.keeps_session:  # perhaps only because the broker was still starting
        await connection.close()
        if not connection.resumed:  # so that the caller does not take the session just begun for an old one
            await (passing := Connection(settings, Client(client.id), connection.version)).open(None, _PATIENCE)
            await passing.close()
        connection = await _Negotiation(settings, client, _SHORT_PATIENCE + 10 * connection.round_trip).run()
    try:
        yield connection
    finally:
        await connection.close()


class _Negotiation:
    def __init__(self, settings: BrokerSettings, client: Client, patience: float) -> None:
        self.was_ignored = False  # an offer was left unanswered
        self._settings, self._client, self._patience = settings, client, patience

    async def run(self) -> Connection:
        first, *older = self._settings.versions
        try:
            return await self._offer_will(first)
        except BrokerError as fault:
            # A broker that is starting or stopping gives no answer either, so one that has spoken MQTT 5 must say no.
            ignored = isinstance(fault, Unanswered) and not self._client.has_spoken_mqtt5
            if not older or not (ignored or fault.code in _OLD_BROKER):
                raise
        return await self._offer_will(older[0])

    async def _offer_will(self, version: str) -> Connection:
        topic = self._client.will_topic
        will = Will(topic, OFFLINE, retain=True) if topic else None
        try:
            return await self._offer(version, will)
        except BrokerError as fault:
            # MQTT 3.1.1 has no code for it, so there a broker just hangs up.
            if will and (fault.code in _WILL_REFUSED or (isinstance(fault, Unanswered) and version != "5")):
                for lesser in [will._replace(retain=False)] * (fault.code == _NO_RETAIN) + [None]:
                    with suppress(BrokerError):
                        return await self._offer(version, lesser)
            raise

    async def _offer(self, version: str, will: Will | None) -> Connection:
        try:
            await (connection := Connection(self._settings, self._client, version)).open(will, self._patience)
        except Unanswered:
            self.was_ignored = True
            raise
        self._client.has_spoken_mqtt5 |= connection.is_mqtt5
        return connection
