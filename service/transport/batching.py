"""MQTT 5 over TCP or TLS. It reads and writes many packets at a time, and acknowledges only when told to.

The codec's enums are not the integers that its type hints claim: all are true, and none can be ordered.
"""

import asyncio
import math
import socket
import sys
import time
from collections.abc import Sequence
from typing import cast

import mqtt5
from mqtt5 import PubAckPacket, PublishPacket, QoS

from ..messages import Publications
from ..state.outbox import part
from .connection import OFFLINE, RECEIVE_MAXIMUM, Client, Connection
from .faults import BrokerError, hang_up, network_fault, no_answer, refusal, words
from .framing import Framer, acknowledgement, publish_packets
from .settings import BrokerSettings
from .states import MAY_SEND, Event, State
from .tls import tls_context

_LARGEST_WINDOW = 16384  # unacknowledged outputs, whatever the broker allows
_ACCEPTED = mqtt5.PubAckReasonCode.SUCCESS, mqtt5.PubAckReasonCode.NO_MATCHING_SUBSCRIBERS
_ANSWER_TIME = 1e-4  # seconds in which a nearby broker answers much of a window; the loop has no timer so fine
_PING = mqtt5.PingReqPacket().write()


class BatchingConnection(Connection, asyncio.Protocol):
    def __init__(self, settings: BrokerSettings, client: Client) -> None:
        super().__init__(settings, client)
        self._framer = Framer(client.largest_payload, self._count_oversized, self._count_garbled)
        self._transport: asyncio.Transport | None = None
        self._terms = mqtt5.ConnAckPacket()
        self._granted: list[int] | None = None
        self._window = 0
        self._reading = self._writable = True
        self._heard = self._loop.time()
        self._watchdog: asyncio.TimerHandle | None = None

    async def open(self) -> None:
        settings, client = self._settings, self._client
        password = settings.read_password()
        hello = mqtt5.ConnectPacket(
            client.id,
            username=settings.username,
            password=password.encode() if password else None,
            clean_start=not client.keeps_session,  # Mosquitto never saves a session that began with a clean start
            will=mqtt5.Will(client.will_topic, payload=OFFLINE, retain=True) if client.will_topic else None,
            receive_max=RECEIVE_MAXIMUM,
            keep_alive=math.ceil(settings.keep_alive),
            session_expiry_interval=int(settings.session_expiry) if client.keeps_session else 0,
        )
        await self._loop.create_connection(lambda: self, settings.host, settings.port, ssl=tls_context(settings))
        self._write(hello.write())
        while self.state not in MAY_SEND:  # `wait` raises if the broker refuses
            await self.wait()
        period = min(settings.keep_alive, self._terms.server_keep_alive or math.inf)
        self._watchdog = self._loop.call_later(period / 2, self._keep_alive, period)

    async def close(self) -> None:
        if self.state in MAY_SEND:
            self._write(mqtt5.DisconnectPacket().write())
            self._happened(Event.SAID_GOODBYE)
            self._read(True)  # closing with input unread would reset the connection, and the goodbye might be lost
            deadline = self._loop.time() + 1
            while not self.fault and self._loop.time() < deadline:
                await asyncio.sleep(0.005)
        self._fail(BrokerError("the connection was closed"))

    async def subscribe(self, filters: Sequence[str], instead_of: Sequence[str] = ()) -> list[int]:
        qos, self._granted = QoS(self._settings.qos), None
        wanted = [mqtt5.TopicFilter(text, max_qos=qos, no_local=True, retain_as_published=False) for text in filters]
        farewell = mqtt5.UnsubscribePacket(1, list(instead_of)).write() if instead_of else b""
        self._write(farewell + mqtt5.SubscribePacket(2, wanted).write())
        while self._granted is None:
            await self.wait()
        return self._granted

    def _transmit(self, acknowledging: Sequence[int]) -> None:
        packets: list[bytes] = []
        for packet_ids, group in self.outbox.take(self._window):
            packets += self._encode(packet_ids, group)
        packets += map(acknowledgement, acknowledging)
        self._write(b"".join(packets))

    def _transmit_ping(self) -> None:
        self._write(_PING)

    @property
    def congested(self) -> bool:
        return super().congested or not self._writable

    async def gather(self, seconds: float) -> None:
        self._read(False)
        self._prompt_broker()
        await super().gather(seconds)

    async def wait(self, timeout: float = math.inf) -> None:
        self._read(self._writable or not self.inbox.is_full)
        self._prompt_broker()
        await super().wait(timeout)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        if error and not isinstance(error, ConnectionError):
            self._fail(network_fault(error))
        else:
            self._fail(no_answer() if self.state is State.CONNECTING else hang_up(self._client.id))

    def pause_writing(self) -> None:
        self._writable = False

    def resume_writing(self) -> None:
        self._writable = True
        self._wake()

    def data_received(self, data: bytes) -> None:
        self._heard = self._loop.time()
        try:
            packets, size = self._framer.feed(data)
        except BrokerError as fault:
            return self._fail(fault)
        messages, in_flight, ending = [], self.outbox.in_flight, None
        awaited = len(in_flight)
        for packet in packets:
            if type(packet) is PublishPacket:
                messages.append(packet)
            elif type(packet) is PubAckPacket:
                number = in_flight.pop(packet.packet_id, None)
                if packet.reason_code not in _ACCEPTED and number is not None:
                    self._count_denial(self.outbox.topic(number), words(packet.reason_code))
            elif type(packet) is mqtt5.DisconnectPacket:
                ending = packet
            else:
                self._handle(packet)
        if messages:
            self._receive(messages, size)
        if ending:  # handled last, since a closed connection would not take the messages that came before it
            self._handle(ending)
        if (answered := awaited - len(in_flight)) and self.outbox.sent < self.outbox.added:
            self.send()
            if answered < self._window / 2 and self.outbox.sent < self.outbox.added:
                time.sleep(_ANSWER_TIME)  # waking for each answer as it trickles in would nearly double the cost
        if not self.congested:
            self._wake()
            if self.inbox.holds_a_batch:
                self._read(False)
        elif not self._writable and self.inbox.is_full:
            self._read(False)

    def _handle(self, packet: "mqtt5.Packet") -> None:
        match packet:
            case mqtt5.ConnAckPacket() if code := int(packet.reason_code):
                self._fail(refusal(code))
            case mqtt5.ConnAckPacket():
                self._terms, self.resumed = packet, packet.session_present
                self._window = min(packet.receive_max, _LARGEST_WINDOW)
                self._happened(Event.ACCEPTED)
            case mqtt5.SubAckPacket():
                self._granted = [int(code) for code in packet.reason_codes]
            case mqtt5.PingRespPacket():
                self._ping_answered()
            case mqtt5.DisconnectPacket(reason_code=mqtt5.DisconnectReasonCode.SESSION_TAKEN_OVER):
                why = f"another client took the id {self._client.id}: give each its own broker.client_id"
                self._notices.refuse("takeover", "", why)
                self._fail(BrokerError(why))
            case mqtt5.DisconnectPacket():
                self._fail(BrokerError(f"the broker ended the connection: {words(packet.reason_code)}"))
        self._wake()

    def _encode(self, packet_ids: list[int], group: Publications) -> list[bytes]:
        """Leaves out what cannot be sent: a broker would hang up on it, and again on every later attempt."""
        try:
            packets = publish_packets(packet_ids, group, self._terms)
        except ValueError as error:
            if len(group.topics) > 1:
                singles = range(len(group.topics))
                return [one for i in singles for one in self._encode(packet_ids[i : i + 1], part(group, i, i + 1))]
            self._count_denial(group.topics[0], str(error).lower())
            packets = []
        if not packets or not int(self._terms.max_qos):
            for packet_id in packet_ids:
                self.outbox.in_flight.pop(packet_id)
        return packets

    def _keep_alive(self, period: float) -> None:
        if self._writable and not self._reading:  # we have paused reading, so the silence is not the broker's
            self._heard = self._loop.time()
        if self._loop.time() - self._heard > period:
            self._fail(BrokerError(f"the broker has been silent for {period:g} s"))
        elif not self.fault:
            self._ping()
            self._watchdog = self._loop.call_later(period / 2, self._keep_alive, period)

    def _prompt_broker(self) -> None:
        """Mosquitto holds small packets back until TCP acknowledges the last one, which Linux may put off for 40 ms."""
        if self._transport and not self._transport.is_closing() and sys.platform == "linux":
            self._transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _read(self, wanted: bool) -> None:
        if self._transport and wanted != self._reading:
            self._reading = wanted
            self._transport.resume_reading() if wanted else self._transport.pause_reading()

    def _write(self, data: bytes) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.write(data)

    def _fail(self, fault: BrokerError) -> None:
        super()._fail(fault)
        if self._watchdog:
            self._watchdog.cancel()
        if self._transport:
            self._transport.abort()
            self._transport = None

    def _count_garbled(self, topic: str) -> None:
        self._notices.refuse("garbled", topic, "the message's topic or properties break the rules of MQTT 5")
