"""What the two MQTT paths have in common. Input gathers in `inbox`; output leaves from `outbox`."""

import asyncio
import math
import secrets
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from mqtt5 import PublishPacket

from ..messages import Publications
from ..notices import Notices
from ..state.outbox import Outbox
from .faults import BrokerError
from .inbox import Inbox
from .settings import BrokerSettings
from .states import MAY_RECEIVE, MAY_SEND, TRANSITIONS, Event, State

ONLINE, OFFLINE = b"online", b"offline"
# Not 65,535: the codec leaves that default out of the packet, and Mosquitto then sends only 20 messages at a time.
RECEIVE_MAXIMUM = 65534
USUAL_WINDOW = 20  # unacknowledged messages, each way. It is Mosquitto's, and MQTT 3.1.1 has no way to ask

_CONFIRM_AFTER = 0.05  # seconds from an acknowledgement to the ping that proves the broker has read it
_MOST_UNCONFIRMED = 30000  # well below the 65,535 packet ids, so that an id names one message when a session resumes


@dataclass
class Client:
    """Who connects, and what carries over from one connection to the next. The default keeps no session."""

    id: str = field(default_factory=lambda: f"planish-{secrets.token_hex(4)}")
    keeps_session: bool = False
    will_topic: str | None = None
    largest_payload: Callable[[str], int] = lambda _topic: 1 << 28
    outbox: Outbox = field(default_factory=Outbox)
    notices: Notices = field(default_factory=Notices)


class Connection(ABC):
    defers_acknowledgement = True  # or else each message is acknowledged as it arrives

    def __init__(self, settings: BrokerSettings, client: Client) -> None:
        self.inbox, self.outbox = Inbox(), client.outbox
        self.input_window = settings.max_inflight or (RECEIVE_MAXIMUM if settings.speaks_mqtt5 else USUAL_WINDOW)
        self.resumed = False  # the broker still had our session
        self.confirmed = 0  # the latest mark given to `send` whose acknowledgements the broker is known to have read
        self.state = State.CONNECTING
        self.fault: BrokerError | None = None  # why it is closed
        self._settings, self._client, self._notices = settings, client, client.notices
        self._loop = asyncio.get_running_loop()
        self._waiter = self._loop.create_future()
        self._acknowledged = self._proved = self._mark = 0
        self._pings: deque[tuple[int, int]] = deque()  # the count of acknowledgements and the mark before each
        self._next_ping: asyncio.TimerHandle | None = None

    @abstractmethod
    async def open(self) -> None: ...

    @abstractmethod
    async def close(self) -> None:
        """Say goodbye if possible, so that the broker discards the will."""

    @abstractmethod
    async def subscribe(self, filters: Sequence[str], instead_of: Sequence[str] = ()) -> list[int]:
        """Returns a code for each filter: the QoS granted, or 0x80 and above for a denial."""

    @abstractmethod
    def _transmit(self, acknowledging: Sequence[int]) -> None: ...

    @abstractmethod
    def _transmit_ping(self) -> None: ...

    def send(self, acknowledging: Sequence[int] = (), mark: int = 0) -> None:
        """Write as much of the outbox as the broker will take; the rest follows by itself."""
        if self.state not in MAY_SEND:
            return
        if acknowledging:
            self._acknowledged, self._mark = self._acknowledged + len(acknowledging), mark
            self._next_ping = self._next_ping or self._loop.call_later(_CONFIRM_AFTER, self._ping)
        self._transmit(acknowledging)

    @property
    def congested(self) -> bool:
        """More output would only pile up."""
        return self.outbox.sent < self.outbox.added or self._acknowledged - self._proved > _MOST_UNCONFIRMED

    async def publish(self, *groups: Publications) -> None:
        """Return once the broker has these, and all that went before."""
        self.outbox.add(groups)
        self.send()
        while self.outbox.delivered < self.outbox.added or self.congested:
            await self.wait()
        await asyncio.sleep(0)  # lets keep-alives through, however fast the caller publishes

    async def gather(self, seconds: float) -> None:
        """Let input pile up, because many small reads cost more than a large one."""
        await asyncio.sleep(seconds)

    async def wait(self, timeout: float = math.inf) -> None:
        """Until there may be something new to do. Raises once the connection is lost."""
        if self.fault:
            raise self.fault
        self._waiter = self._loop.create_future()
        timer = self._loop.call_later(timeout, self._wake) if timeout < math.inf else None
        try:
            await self._waiter
        finally:
            if timer:
                timer.cancel()

    def _wake(self) -> None:
        if not self._waiter.done():
            self._waiter.set_result(None)

    def _happened(self, event: Event) -> None:
        self.state = TRANSITIONS[self.state].get(event, self.state)
        self._wake()

    def _fail(self, fault: BrokerError) -> None:
        self.fault = self.fault or fault
        self._happened(Event.ENDED)

    def _receive(self, messages: list[PublishPacket], size: int) -> None:
        """The broker's answers lie behind its messages, so reading must go on even when there is no room for them."""
        if self.state in MAY_RECEIVE and not self.inbox.is_full:
            return self.inbox.add(messages, time.time(), size)
        lost = [message for message in messages if not (message.packet_id and self.defers_acknowledgement)]
        if lost:
            why = "input outruns the outputs or the disk, and the 32 MiB that may wait in memory are full"
            self._notices.refuse("overload", lost[0].topic, why, count=len(lost))
        if len(lost) < len(messages):
            self._happened(Event.OVERFLOWED)

    def _ping(self) -> None:
        self._next_ping = None
        if self.state in MAY_SEND:
            self._pings.append((self._acknowledged, self._mark))
            self._transmit_ping()

    def _ping_answered(self) -> None:
        if self._pings:
            self._proved, self.confirmed = self._pings.popleft()
        self._wake()

    def _count_oversized(self, topic: str) -> None:
        why = f"the payload is larger than limits.payload_bytes ({self._client.largest_payload(topic)})"
        self._notices.refuse("payload_bytes", topic, why)

    def _count_denial(self, topic: str, why: str) -> None:
        self._notices.refuse("publish_denied", topic, f"an output was refused: {why}")
