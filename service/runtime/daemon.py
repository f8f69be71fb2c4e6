"""`planish run`: recovers the engine, then keeps it connected to the broker until told to stop."""

import asyncio
import logging
import math
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress

from ..engine import Engine
from ..engine.naming import status_topic
from ..engine.settings import OWN_PREFIX
from ..engine.view import View
from ..messages import Publications
from ..notices import Notices
from ..settings import Settings
from ..state import format1
from ..state.recorder import Recorder
from ..state.startup import adopt_settings
from ..state.store import Store
from ..status import Status
from ..transport.client import connect
from ..transport.connection import OFFLINE, ONLINE, Client, Connection
from ..transport.dots import turns_dots_into_slashes
from ..transport.faults import BrokerError, HangUp
from ..transport.packets import Property
from ..web.server import serve_http
from .process import exiting_on_signal, warm_up
from .reconnecting import Reconnector
from .relay import Relay
from .reloading import Reloader
from .roles import Recording, Remembering
from .subscriber import DROPPED, Subscriber

log = logging.getLogger("planish")

LONGEST_PAUSE = 5.0  # seconds between attempts to connect
_LONGEST_DENIAL = 300.0  # seconds between requests for a denied filter
_FAREWELL = 3.0  # seconds for the broker to take the last outputs


async def serve(settings: Settings, reloader: Reloader | None = None) -> None:
    """Until cancelled, whereupon it drains and saves."""
    if reloader:
        reloader.listen()
    broker = settings.broker
    folder = settings.state.folder(broker.host if broker.url else "embedded", broker.port, broker.client_id)
    warm_up(Engine(settings, Notices(), ""))
    log.info("reading the store in %s", folder)
    with exiting_on_signal():
        format1.migrate(folder, settings)
    with Store(folder, broker.client_id) as store:
        await adopt_settings(store, settings)
        notices, status = Notices(), Status(broker.address, store.run.client_id)
        engine = Engine(settings, notices, status_topic(store.run.client_id))
        recorder = Recorder(engine, store, settings.state.replay_time, notices, status)
        daemon = Daemon(settings, store, recorder, notices, status)
        await recorder.recover()
        log.info("%d series resumed", len(daemon.engine))
        async with serve_http(settings.http, View(daemon.engine), daemon.status, daemon.notices) as page:
            log.info("the live page is at %s", page)
            try:
                # The embedded broker starts last: what it accepts before we subscribe is lost.
                async with (
                    nullcontext() if broker.url else daemon.host_broker(),
                    reloader.following(daemon.reload, daemon.notices) if reloader else nullcontext(),
                ):
                    await daemon.reconnector.run(daemon.connect_once, LONGEST_PAUSE)
            finally:
                await recorder.finish()


class Daemon:
    def __init__(
        self, settings: Settings, store: Remembering, recorder: Recording, notices: Notices, status: Status
    ) -> None:
        client_id, broker = store.run.client_id, settings.broker
        self._settings, self._broker, self._store = settings, broker, store
        self._status_topic = status_topic(client_id)
        self.recorder, self.engine, self.notices, self.status = recorder, recorder.engine, notices, status
        self.reconnector = Reconnector(status)
        self._subscriber = Subscriber(settings, store, self.notices)
        self._connection: Connection | None = None  # once it is in use
        self._gate, self._subscribing = asyncio.Event(), asyncio.Lock()
        self._gate.set()
        self._probe: asyncio.Task[None] | None = None
        self._warned: set[str] = set()
        self._denied: list[str] = []  # filters that input depends on
        self._client = Client(
            client_id,
            keeps_session=broker.url is not None,
            will_topic=self._status_topic if broker.announce else None,
            largest_payload=lambda topic: self._settings.limits.largest_payload(topic),
            outbox=self.recorder.outbox,
            notices=self.notices,
        )

    @asynccontextmanager
    async def host_broker(self) -> AsyncIterator[None]:
        from ..transport.embedded import embedded_broker

        async with embedded_broker(self._broker.embedded_port) as port:
            self._broker = self._broker.model_copy(update={"embedded_port": port})
            self.status.broker = self._broker.address
            log.info("no --broker was given, so the embedded one listens on %s", self._broker.address)
            yield

    @asynccontextmanager
    async def holding_input(self) -> AsyncIterator[None]:
        """No batch or timer reaches the engine meanwhile. The connection stays alive."""
        self._gate.clear()
        try:
            yield
        finally:
            self._gate.set()
            self.wake()

    def wake(self) -> None:
        """The engine's next timer, or the outbox, has changed."""
        if self._connection:
            self._connection.send()
            self._connection.wake()

    async def reload(self, settings: Settings) -> None:
        async with self.holding_input():
            await self.recorder.reconfigure(settings)
        await self.resubscribe(settings)

    async def resubscribe(self, settings: Settings) -> None:
        """Take other filters, limits or prefix. Only filters that differ are touched, and nothing is missed."""
        self._settings = settings
        async with self._subscribing:
            self._subscriber.adopt(settings)
        if connection := self._connection:
            with suppress(BrokerError):  # the next connection sees to it
                await self._subscribe(connection)

    async def connect_once(self) -> None:
        try:
            await self._subscriber.fetch_retained(self._broker)
            async with connect(self._broker, self._client) as connection:
                if self._store.run.filters or not connection.resumed:
                    return await self._use(connection)
            await self._discard_unknown_session()
        except HangUp as fault:
            self.reconnector.report(fault)
            if not fault.is_explained and not fault.code:
                await self._look_for_takeover()
            raise
        finally:
            self.recorder.outbox.rewind()

    async def _look_for_takeover(self) -> None:
        """MQTT 3.1.1 and Mosquitto 2.0.11 just hang up. A broker that is stopping would not let a stranger in."""
        with suppress(BrokerError):
            async with connect(self._broker):
                why = f"the broker is up but hung up, perhaps because another client took the id {self._client.id}"
                self.notices.refuse("takeover", "", f"{why}: give each its own broker.client_id")

    async def _discard_unknown_session(self) -> None:
        """Its subscriptions cannot be listed, and any that overlap ours would bring each message twice."""
        async with connect(self._broker, Client(self._client.id)):
            why = "the store is new, so the session that the broker kept under our client id was discarded"
            self.notices.refuse("session_lost", "", why)

    async def _use(self, connection: Connection) -> None:
        self.reconnector.connected()
        if self._client.keeps_session and self._store.run.filters and not connection.resumed:
            why = "the broker no longer has our session, so messages published while we were away are lost"
            self.notices.refuse("session_lost", "", why)
        self._check_terms(connection)
        await self._gate.wait()
        relay = Relay(connection, self.recorder, self._subscriber, self.status, self._overhear, self._gate)
        reminder = asyncio.get_running_loop().call_later(self._broker.silence_warning, self._subscriber.report_silence)
        self._connection, asking = connection, asyncio.create_task(self._ask_again(connection))
        try:
            await self._subscribe(connection)
            await relay.run()
        except asyncio.CancelledError:
            asking.cancel()
            self.status.broker_fault = "stopping"
            try:
                await relay.drain()
            finally:  # even if the journal cannot be written, since our goodbye discards the will
                self._announce(status=OFFLINE)
                with suppress(BrokerError, TimeoutError):
                    await asyncio.wait_for(connection.publish(), _FAREWELL)
            raise
        finally:
            self._connection = None
            reminder.cancel()
            asyncio.get_running_loop().call_soon(asking.cancel)  # once it has seen the hang-up, which it may explain
            if lost := await relay.finish():
                self.notices.refuse("overload", "", "the connection ended with more input than we can hold", count=lost)

    def _check_terms(self, connection: Connection) -> None:
        """Each warning is given once."""
        broker, warnings = self._broker, []
        if (kept := connection.terms.get(Property.SESSION_EXPIRY, math.inf)) < int(broker.session_expiry):
            warnings.append(
                f"the broker keeps our session for only {kept} s, so a longer outage loses messages: "
                "raise its limit, or lower broker.session_expiry to match"
            )
        if self._client.will_topic and not (connection.will and connection.will.retain):
            warnings.append(
                f"the broker refuses {'to retain ' * bool(connection.will)}a last will, "
                f"so {self._status_topic} can stay online after a crash"
            )
        for warning in set(warnings) - self._warned:
            log.warning("%s", warning)
        self._warned.update(warnings)

    async def _subscribe(self, connection: Connection) -> None:
        async with self._subscribing:
            denied = self._denied = await self._subscriber.subscribe(connection)
        self._announce(status=ONLINE, prefix=self._settings.output.prefix.encode())
        connection.send()
        if self._settings.home_assistant.discovery and self._broker.url and not self._probe:
            self._probe = asyncio.create_task(self._mind_dots())
        if denied:
            self.status.broker_fault = f"the broker denied the subscription to {', '.join(denied)}"
        else:
            wanted, version = ", ".join(self._subscriber.subscriptions.requested), connection.version
            self.reconnector.ready(f"to {wanted} at {self._broker.address} as {self._client.id}, over MQTT {version}")

    async def _ask_again(self, connection: Connection) -> None:
        """For filters that the session may lack; and ever more seldom for denied ones, as an ACL may be mended."""
        pause = self._broker.keep_alive
        with suppress(BrokerError):  # the next connection sees to it
            while True:
                await asyncio.sleep(pause)
                if (not connection.inbox and self._subscriber.stop_presuming()) or self._denied:
                    await self._subscribe(connection)
                pause = min(2 * pause, _LONGEST_DENIAL) if self._denied else self._broker.keep_alive

    async def _mind_dots(self) -> None:
        """Home Assistant ignores a message that arrives on another topic than its entity names."""
        if await turns_dots_into_slashes(self._broker, f"{OWN_PREFIX}/{self._client.id}/probe"):
            log.info("the broker turns dots in topics into slashes, so Home Assistant is given them that way")
            self.engine.announce_dots_as_slashes()
            self.wake()

    def _announce(self, **payloads: bytes) -> None:
        if self._broker.announce:
            topics = [f"{OWN_PREFIX}/{self._client.id}/{name}" for name in payloads]
            self.recorder.outbox.add([Publications(topics, list(payloads.values()), qos=1, retain=True)])

    def _overhear(self, topic: str, payload: bytes) -> None:
        if topic != DROPPED or not re.fullmatch(rb"\d{1,18}", payload):
            return
        progress = self.recorder.progress
        progress.marks_duplicates = True  # the topic is Mosquitto's, so there is no need to guess at its repeats
        before = progress.dropped
        now = progress.dropped = self.status.broker_dropped = int(payload)
        if before is not None and (more := now - before if now >= before else now):  # a restart resets the count
            why = "the broker dropped messages, ours or another client's: raise its max_queued_messages"
            self.notices.refuse("broker_dropped", "", why, count=more)
