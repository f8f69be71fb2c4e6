"""One connection to a broker, in either version of MQTT and over any carrier. It knows nothing of the journal.

Input gathers in `inbox`, and is acknowledged only when the caller says so. Output leaves from `outbox`.
"""

import asyncio
import math
import secrets
import socket
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from ..messages import Publications
from ..notices import Notices
from ..state.outbox import PACKET_IDS, Outbox
from . import packets
from .copies import Overlap, Resends
from .denied import DeniedStates
from .faults import TAKEN_OVER, BrokerError, HangUp, Unanswered, ending, network_fault
from .framing import Framer, Run
from .inbox import Inbox, Received
from .packets import Answer, Kind, Property, Will, Wish
from .publisher import Publisher
from .settings import BrokerSettings
from .states import MAY_RECEIVE, MAY_SEND, TRANSITIONS, Event, State
from .subscribing import subscribe
from .suspects import Suspects
from .tls import tls_context
from .websocket import WebSocket

ONLINE, OFFLINE = b"online", b"offline"
TIMER_STEP = 0.001  # seconds; the loop has no finer one

_OLD_WINDOW = 100  # unacknowledged outputs. MQTT 3.1.1 has no way to ask, and this is the limit of AWS IoT Core
_MOST_UNSENT = 256  # outputs
_FEW = 4  # outputs in flight, too few to wait for
_MOST_UNCONFIRMED = 30000  # well below the 65,535 packet ids, so that an id names one message when a session resumes
_LARGE_READ = 16384  # bytes, beside which the fixed cost is small
_ANSWER_TIME = 1e-4  # seconds in which a nearby broker answers much of a window; the loop has no timer so fine


@dataclass
class Client:
    """Who connects, and what carries over from one connection to the next. The default keeps no session."""

    id: str = field(default_factory=lambda: f"planish-{secrets.token_hex(4)}")
    keeps_session: bool = False  # or else nothing would come again, so each message is acknowledged as it arrives
    will_topic: str | None = None
    largest_payload: Callable[[str], int] = lambda _topic: 1 << 28
    outbox: Outbox = field(default_factory=Outbox)
    notices: Notices = field(default_factory=Notices)
    suspects: Suspects = field(default_factory=Suspects)
    denied: DeniedStates = field(default_factory=DeniedStates)
    filter_suspects: Suspects = field(default_factory=Suspects)
    has_spoken_mqtt5: bool = False


class _Ping(NamedTuple):
    sent: float
    acknowledged: int  # messages before it
    mark: int
    is_for_publisher: bool


class Connection(asyncio.Protocol):
    def __init__(self, settings: BrokerSettings, client: Client, version: str) -> None:
        self.settings, self.client, self.version, self.is_mqtt5 = settings, client, version, version == "5"
        self.inbox, self.outbox = Inbox(), client.outbox
        self.publisher = Publisher(
            client.outbox, client.suspects, client.denied, client.notices, self.is_mqtt5, self.send
        )
        self.state = State.CONNECTING
        self.fault: BrokerError | None = None  # why it is closed
        self.resumed = False  # the broker still had our session
        self.terms: dict[int, Any] = {}  # the properties of its CONNACK
        self.is_reading = self.is_writable = True
        self.will: Will | None = None
        self.overlap: Overlap | None = None
        self.round_trip = 0.0  # seconds, the shortest seen
        # Given the latest mark of `send` whose acknowledgements the broker is known to have read.
        self.on_confirmed: Callable[[int], None] = lambda _mark: None
        self._loop = asyncio.get_running_loop()
        self._framer = Framer(self.is_mqtt5, client.largest_payload, self._count_oversized, self._count_garbled)
        self._resends = Resends() if client.keeps_session and not self.is_mqtt5 else None
        self._transport: asyncio.Transport | None = None
        self._socket: socket.socket | None = None  # a copy: the loop's own stand-in is slow to use
        self._is_local = self.is_gathering = self.has_gathered = False
        self._gathered: list[bytes] = []
        self._next_gathering = 0.0, 0.0  # how long, and until when it may start
        self._waiters: list[asyncio.Future[None]] = []
        self._answers: dict[int, Answer | None] = {}  # to our requests, by packet id
        self._pings: deque[_Ping] = deque()
        self._acknowledged = self._proved = self._mark = self._requests = 0
        self._heard, self._hello = self._loop.time(), b""
        self._watchdog: asyncio.TimerHandle | None = None
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_due = math.inf

    async def open(self, will: Will | None, patience: float) -> None:
        settings, self.will = self.settings, will
        login, expiry = (settings.username, settings.read_password()), int(settings.session_expiry)
        keep_alive, expiry = math.ceil(settings.keep_alive), expiry if self.client.keeps_session else 0
        self._hello = packets.connect(self.is_mqtt5, self.client.id, login, keep_alive, expiry, will)
        protocol = WebSocket(settings, self) if settings.parts.scheme.startswith("ws") else self
        try:
            async with asyncio.timeout(patience):
                tls = tls_context(settings)
                carrier, _ = await self._loop.create_connection(lambda: protocol, settings.host, settings.port, ssl=tls)
                if self.fault:
                    raise self.fault
                self._socket = carrier.get_extra_info("socket").dup()
                self._is_local = (
                    carrier.get_extra_info("sockname", "")[:1] == carrier.get_extra_info("peername", "")[:1]
                )
                self._transport = protocol if isinstance(protocol, WebSocket) else carrier
                while not self.may_send:  # `wait` raises if the broker refuses
                    await self.wait()
        except BaseException as error:
            was_greeted = self._transport and isinstance(error, TimeoutError)
            self._fail(Unanswered() if was_greeted else network_fault(error))
            if not isinstance(error, OSError):
                raise
            raise cast(BrokerError, self.fault) from None
        period = min(settings.keep_alive, self.terms.get(Property.KEEP_ALIVE) or math.inf)
        self._watchdog = self._loop.call_later(period / 2, self._keep_alive, period, -1, 0.0)

    async def close(self) -> None:
        """Say goodbye if possible, so that the broker discards the will."""
        if self.may_send:
            self._write(packets.GOODBYE)
            self._happened(Event.SAID_GOODBYE)
            with suppress(BrokerError):
                await self.listen(1)  # closing with input unread would reset the connection, and lose the goodbye
        self._fail(BrokerError("the connection was closed"))

    async def subscribe(self, filters: Sequence[str]) -> list[int]:
        """Returns a code for each filter: the QoS granted, or 0x80 and above for a denial."""
        grants = await subscribe(self, dict.fromkeys(filters, Wish(self.settings.qos)))
        return [grant.code for grant in grants.values()]

    async def request(self, *makers: Callable[[int], bytes]) -> list[Answer]:
        """Send packets in one write, each made for a packet id, and return their answers."""
        self._requests += len(makers)
        far = self.outbox.sent + PACKET_IDS // 2 + self._requests % 1000  # from the ids of outputs in flight
        wanted = [(far - place) % PACKET_IDS + 1 for place in range(len(makers))]
        self._answers |= dict.fromkeys(wanted)
        self._write(b"".join(make(packet_id) for make, packet_id in zip(makers, wanted, strict=True)))
        while not all(self._answers[packet_id] for packet_id in wanted):
            await self.wait()
        return [cast(Answer, self._answers.pop(packet_id)) for packet_id in wanted]

    async def ping(self) -> None:
        """Return once the broker has answered all that we sent."""
        self._write(self._ping())
        ping = self._pings[-1]
        while ping in self._pings:
            await self.wait()

    def send(self, acknowledging: Sequence[int] = (), mark: int = 0) -> None:
        """Write as much of the outbox as the broker will take; the rest follows by itself."""
        if not self.may_send:
            return
        publisher, had_asked = self.publisher, self.publisher.needs_ping
        data: list[memoryview | bytes] = [*publisher.take()]
        if acknowledging:
            self._acknowledged, self._mark = self._acknowledged + len(acknowledging), mark
            data += map(packets.acknowledgement, acknowledging)
        if (asks := publisher.needs_ping and not had_asked) or acknowledging:
            data.append(self._ping(asks))  # whose answer proves that the broker has read the rest
        if data:
            self._write(b"".join(data))

    async def publish(self, *groups: Publications) -> None:
        """Return once the broker has these, and all that went before."""
        self.outbox.add(groups)
        self.send()
        while self.outbox.delivered < self.outbox.added or self.congested:
            await self.wait()
        await asyncio.sleep(0)  # lets keep-alives through, however fast the caller publishes

    @property
    def congested(self) -> bool:
        """More output would only pile up."""
        unsent, unconfirmed = self.outbox.added - self.outbox.sent, self._acknowledged - self._proved
        return unsent > _MOST_UNSENT or unconfirmed > _MOST_UNCONFIRMED or not self.is_writable

    @property
    def may_send(self) -> bool:
        return self.state in MAY_SEND

    @property
    def ping_age(self) -> float:
        """Seconds for which a ping has been unanswered. Its answer lies behind all input that is on its way."""
        return self._loop.time() - self._pings[0].sent if self._pings else 0.0

    async def gather(self, seconds: float) -> None:
        """Let input pile up, because many small reads cost more than a large one; then read it."""
        self._start_gathering(seconds)
        while self.is_gathering:
            await self.wait()

    def gather_next(self, seconds: float, within: float) -> None:
        """If anything arrives soon, `gather` from then on; or from now, if `within` is 0 or answers are about to."""
        self.has_gathered, self._next_gathering = False, (seconds, self._loop.time() + within)
        if seconds and (not within or self.outbox.in_flight) and self.outbox.sent == self.outbox.added:
            self._start_gathering(seconds)

    async def wait(self, timeout: float = math.inf) -> None:
        """Until there may be something new to do, or input has gathered. Raises once the connection is lost."""
        if self.fault:
            raise self.fault
        if not self.is_gathering:
            self._prompt_broker()
            self._read(self.is_writable or not self.inbox.is_full)
            if (due := self._loop.time() + timeout) < self._alarm_due:  # or an earlier alarm will do
                if self._alarm:
                    self._alarm.cancel()
                self._alarm, self._alarm_due = self._loop.call_later(timeout, self._ring), due
        self._waiters.append(waiter := self._loop.create_future())
        await waiter

    async def listen(self, seconds: float) -> None:
        """Keep reading for this long. Raises once the connection is lost."""
        deadline = self._loop.time() + seconds
        while (left := deadline - self._loop.time()) > 0:
            await self.wait(left)

    def wake(self) -> None:
        while self._waiters:
            if not (waiter := self._waiters.pop()).done():
                waiter.set_result(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport, self._heard = cast(asyncio.Transport, transport), self._loop.time()
        self._write(self._hello)

    def connection_lost(self, error: Exception | None) -> None:
        self._take_gathered()
        if error and not isinstance(error, ConnectionError):
            self._fail(network_fault(error))
        else:
            self._fail(Unanswered() if self.state is State.CONNECTING else HangUp("the connection broke"))

    def pause_writing(self) -> None:
        self.is_writable = False

    def resume_writing(self) -> None:
        self.is_writable = True
        self.wake()

    def data_received(self, data: bytes) -> None:
        before, self._heard = self._heard, self._loop.time()
        if self.state is State.CONNECTING:
            self.round_trip = self._heard - before
        self._gathered.append(data)
        seconds, latest = self._next_gathering
        # Outputs that wait for the broker's answers must not wait for us too.
        if len(data) > _LARGE_READ or self.outbox.sent < self.outbox.added:
            self._take_gathered()
        elif seconds and self._heard < latest:
            self._start_gathering(seconds)
        elif not self.is_gathering:
            self._take_gathered()

    def _ring(self) -> None:
        self._alarm, self._alarm_due = None, math.inf
        self.wake()

    def _start_gathering(self, seconds: float) -> None:
        self._next_gathering = 0.0, 0.0
        if not self.is_gathering:
            self.is_gathering = True
            self._wake_for(1 if self.outbox.sent < self.outbox.added else _LARGE_READ)
            self._read(not self.inbox.holds_a_batch)
            lead = 0 if self._is_local else min(max(self.round_trip, TIMER_STEP), seconds / 2)
            self._loop.call_later(seconds - lead, self._read_gathered, lead)

    def _read_gathered(self, lead: float) -> None:
        """The first read lets the broker send what it has held back, which needs `lead` to arrive."""
        self._wake_for(1)
        self._prompt_broker()
        self._read(not self.inbox.holds_a_batch)
        self._loop.call_later(lead, self._end_gathering, 2)

    def _end_gathering(self, reads: int) -> None:
        if reads:  # the loop looks at the socket once in each turn
            self._loop.call_soon(self._end_gathering, reads - 1)
            return
        self.is_gathering = False
        self._take_gathered()
        self.has_gathered = bool(self.inbox)
        self.wake()

    def _take_gathered(self) -> None:
        if not self._gathered:
            return
        outbox, answered, has_room = self.outbox, 0, not self.inbox.is_full
        data, self._gathered = b"".join(self._gathered), []
        try:
            for found in self._framer.feed(data, time.time()):
                if self.fault:
                    return
                if isinstance(found, Answer):
                    self._handle(found)
                    continue
                if found.accepted:
                    self.publisher.accept(found.accepted)
                    answered += len(found.accepted)
                if found.messages.topics:
                    self._receive(found, has_room)
        except BrokerError as fault:
            return self._fail(fault)
        if outbox.sent < outbox.added and len(outbox.in_flight) > max(self.publisher.window / 2, _FEW):
            if answered:  # to follow each answer as it trickles in would nearly double the cost
                self._prompt_broker()
                time.sleep(_ANSWER_TIME)
        elif outbox.sent < outbox.added or self.client.suspects.topics:
            self.send()
        if not self.congested:
            self.wake()
            if self.inbox.holds_a_batch:
                self._read(False)
        elif not self.is_writable and self.inbox.is_full:
            self._read(False)

    def _handle(self, answer: Answer) -> None:
        match answer.kind:
            case Kind.CONNACK if not answer.code:
                self.terms, self.resumed = answer.properties, bool(answer.number)
                usual = PACKET_IDS if self.is_mqtt5 else self.settings.max_inflight or _OLD_WINDOW
                self.publisher.agree(self.terms, usual)
                self._happened(Event.ACCEPTED)
            case Kind.PUBACK:
                self.publisher.refuse(answer)
            case Kind.SUBACK | Kind.UNSUBACK if answer.number in self._answers:
                self._answers[answer.number] = answer
                self.overlap = self.overlap and self.overlap.after(answer)
            case Kind.PINGRESP if self._pings:
                self._ping_answered(self._pings.popleft())
            case Kind.DISCONNECT if answer.code == TAKEN_OVER:
                why = f"another client took the id {self.client.id}: give each its own broker.client_id"
                self.client.notices.refuse("takeover", "", why)
                self._fail(BrokerError(why))
            case Kind.CONNACK | Kind.DISCONNECT:
                self._fail(ending(answer))
        self.wake()

    def _receive(self, run: Run, has_room: bool) -> None:
        """The broker's answers lie behind its messages, so reading must go on even when there is no room for them."""
        messages: Received = run.messages
        if not self.client.keeps_session and any(messages.packet_ids):
            if self.may_send:
                self._write(b"".join(map(packets.acknowledgement, filter(None, messages.packet_ids))))
            messages.packet_ids = [0] * len(messages)
        if self.state in MAY_RECEIVE and has_room:
            if self._resends:
                messages = self._resends.without(messages)
            if self.overlap:
                self.overlap.hide_copies(messages)
            if messages.topics:
                self.inbox.add(messages, run.size)
            return
        if lost := messages.packet_ids.count(0):
            why = "input outruns the outputs or the disk, and the 32 MiB that may wait in memory are full"
            self.client.notices.refuse("overload", messages.topics[messages.packet_ids.index(0)], why, count=lost)
        if lost < len(messages):
            self._happened(Event.OVERFLOWED)

    def _ping(self, is_for_publisher: bool = False) -> bytes:
        self._pings.append(_Ping(self._loop.time(), self._acknowledged, self._mark, is_for_publisher))
        return packets.PING

    def _ping_answered(self, ping: _Ping) -> None:
        self.round_trip = min(self.round_trip, self._heard - ping.sent)
        if ping.is_for_publisher:
            self.publisher.proved()
        if newly := ping.acknowledged - self._proved:
            self._proved = ping.acknowledged
            if self._resends:
                self._resends.forget(newly)
            self.on_confirmed(ping.mark)

    def _keep_alive(self, period: float, oldest: int, since: float) -> None:
        """`oldest` is the first output that was unanswered the last time, and has been `since` then or before."""
        now, outbox = self._loop.time(), self.outbox
        if self.is_writable and not self.is_reading and self.inbox:  # we have paused, so the silence is ours
            self._heard = since = now
        if outbox.delivered != oldest or not outbox.in_flight or self.publisher.refusal:
            oldest, since = outbox.delivered if outbox.in_flight else -1, now
        if now - self._heard > period:
            self._fail(BrokerError(f"the broker has been silent for {period:g} s"))
        elif now - since > 2 * period:
            self._fail(self.publisher.explain_silence())
        elif self.may_send:
            self.publisher.try_denied_again()
            self._write(self._ping())
            self._watchdog = self._loop.call_later(period / 2, self._keep_alive, period, oldest, since)

    def _prompt_broker(self) -> None:
        """Mosquitto holds small packets back until TCP acknowledges the last one, which Linux may put off for 40 ms."""
        if self._socket and sys.platform == "linux":
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _wake_for(self, least_bytes: int) -> None:
        """Cheaper than to pause reading, after which the loop is still woken once."""
        if self._socket and sys.platform == "linux":
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, least_bytes)

    def _read(self, wanted: bool) -> None:
        if self._transport and wanted != self.is_reading:
            self.is_reading = wanted
            self._transport.resume_reading() if wanted else self._transport.pause_reading()

    def _write(self, data: bytes) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.write(data)

    def _happened(self, event: Event) -> None:
        self.state = TRANSITIONS[self.state].get(event, self.state)
        self.wake()

    def _fail(self, fault: BrokerError) -> None:
        if self.fault:
            return
        if isinstance(fault, HangUp) and self.may_send:
            self.publisher.explain(fault)
        self.fault = fault
        self.publisher.stop()
        self._happened(Event.ENDED)
        for timer in filter(None, (self._watchdog, self._alarm)):
            timer.cancel()
        if self._transport:
            self._transport.abort()
            self._transport = None
        if self._socket:
            self._socket.close()
            self._socket = None

    def _count_oversized(self, topic: str) -> None:
        why = f"the payload is larger than limits.payload_bytes ({self.client.largest_payload(topic)})"
        self.client.notices.refuse("payload_bytes", topic, why)

    def _count_garbled(self, topic: str) -> None:
        self.client.notices.refuse("garbled", topic, "the message's topic or properties break the rules of MQTT")
