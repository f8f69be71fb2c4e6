"""MQTT 3.1.1 and WebSocket, through aiomqtt."""

import asyncio
import logging
import math
import socket
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from itertools import zip_longest
from typing import Any

import aiomqtt
from mqtt5 import PublishPacket, QoS
from paho.mqtt.client import ConnectFlags, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from .connection import OFFLINE, RECEIVE_MAXIMUM, USUAL_WINDOW, Client, Connection
from .faults import BrokerError, hang_up, network_fault, refusal
from .framing import NO_TOPIC
from .inbox import BATCH
from .settings import BrokerSettings
from .states import Event
from .tls import tls_context

_quiet = logging.Logger("aiomqtt", logging.CRITICAL)


class _Mqtt(aiomqtt.Client):
    """aiomqtt hides session flags and denials, and makes a task for each message, so those go round it to paho."""

    resumed = False

    def _on_connect(self, client: Any, userdata: Any, flags: ConnectFlags, *rest: Any) -> None:
        self.resumed = flags.session_present
        super()._on_connect(client, userdata, flags, *rest)


class AiomqttConnection(Connection):
    def __init__(self, settings: BrokerSettings, client: Client) -> None:
        super().__init__(settings, client)
        self.defers_acknowledgement = client.keeps_session  # with none, nothing would be sent again anyway
        self._stack = AsyncExitStack()
        self._unfinished: dict[int, tuple[int, str]] = {}  # paho's message id -> the outbox's packet id, and topic

    async def open(self) -> None:
        settings, client, parts = self._settings, self._client, self._settings.parts
        session: dict[str, Any] = {"clean_session": not client.keeps_session}
        if settings.speaks_mqtt5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = int(settings.session_expiry) if client.keeps_session else 0
            properties.ReceiveMaximum = RECEIVE_MAXIMUM
            session = {"protocol": aiomqtt.ProtocolVersion.V5, "clean_start": not client.keeps_session}
            session["properties"] = properties
        self._mqtt = _Mqtt(
            settings.host,
            settings.port,
            identifier=client.id,
            username=settings.username,
            password=settings.read_password(),
            will=aiomqtt.Will(client.will_topic, OFFLINE, retain=True) if client.will_topic else None,
            keepalive=math.ceil(settings.keep_alive),
            tls_context=tls_context(settings),
            transport="websockets" if parts.scheme.startswith("ws") else "tcp",
            websocket_path=(parts.path or "/mqtt") + (f"?{parts.query}" if parts.query else ""),
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
            logger=_quiet,
            timeout=5,
            **session,
        )
        self._paho: Any = self._mqtt._client
        self._paho.manual_ack_set(self.defers_acknowledgement)
        self._follow_pings()
        self._paho.on_message, self._paho.on_publish = self._on_message, self._on_publish
        self._happened(Event.ACCEPTED)  # ahead of time: a resumed session's messages come before aiomqtt returns
        try:
            await self._stack.enter_async_context(self._mqtt)
        except aiomqtt.exceptions.MqttConnectError as error:
            raise refusal(getattr(error.rc, "value", 0x80)) from None
        except aiomqtt.MqttError as error:
            raise network_fault(error.__context__ or error) from None
        self.resumed = self._mqtt.resumed
        self._stack.callback(asyncio.create_task(self._wait_for_end()).cancel)

    async def close(self) -> None:
        self._happened(Event.SAID_GOODBYE)
        with suppress(aiomqtt.MqttError, OSError):
            await self._stack.aclose()
        self._fail(BrokerError("the connection was closed"))

    async def subscribe(self, filters: Sequence[str], instead_of: Sequence[str] = ()) -> list[int]:
        qos = self._settings.qos
        options: Any = SubscribeOptions(qos, noLocal=True) if self._settings.speaks_mqtt5 else qos
        if instead_of:
            self._paho.unsubscribe(list(instead_of))
        try:
            codes: Any = await self._mqtt.subscribe([(text, options) for text in filters])
        except aiomqtt.MqttError:
            raise self.fault or BrokerError("the broker did not answer our subscription") from None
        return [code.value for code in codes]

    def _transmit(self, acknowledging: Sequence[int]) -> None:
        for packet_ids, group in self.outbox.take(USUAL_WINDOW):
            for topic, payload, packet_id in zip_longest(group.topics, group.payloads, packet_ids):
                try:
                    self._unfinished[self._paho.publish(topic, payload, group.qos, group.retain).mid] = packet_id, topic
                except ValueError as error:
                    self._count_denial(topic, str(error))
                    self.outbox.in_flight.pop(packet_id, None)
        for packet_id in acknowledging:
            self._paho.ack(packet_id, 1)

    def _transmit_ping(self) -> None:
        type(self._paho)._send_pingreq(self._paho)

    def _follow_pings(self) -> None:
        """paho has no hooks for them. Its own keep-alives go through `_ping` too, so each answer finds its ping."""

        def answered(handle: Any = self._paho._handle_pingresp) -> Any:
            self._ping_answered()
            return handle()

        self._paho._send_pingreq, self._paho._handle_pingresp = self._ping, answered

    @property
    def congested(self) -> bool:
        return super().congested or len(self._unfinished) > BATCH

    def _on_message(self, _client: object, _data: object, message: MQTTMessage) -> None:
        topic, payload, packet_id = message.topic, bytes(message.payload), message.mid if message.qos else None
        if len(payload) > self._client.largest_payload(topic):
            self._count_oversized(topic)
            topic, payload = NO_TOPIC, b""  # it must still be acknowledged
        flags: Any = {"qos": QoS(message.qos), "retain": message.retain, "duplicate": bool(message.dup and packet_id)}
        self._receive([PublishPacket(topic, payload, packet_id=packet_id, **flags)], len(topic) + len(payload))
        self._wake()

    def _on_publish(self, _client: object, _data: object, message_id: int, code: ReasonCode, _: object) -> None:
        packet_id, topic = self._unfinished.pop(message_id, (0, ""))
        if code.is_failure:
            self._count_denial(topic, str(code).lower())
        if self.outbox.in_flight.pop(packet_id, None) is not None:
            self._loop.call_soon(self.send)  # not from here: paho holds its lock
        self._wake()

    async def _wait_for_end(self) -> None:
        try:
            await anext(self._mqtt.messages)  # there are none, so this waits for the connection to end
        except aiomqtt.MqttError:
            self._fail(hang_up(self._client.id))
