"""A small MQTT 5 broker with one session, for the habits and limits of brokers that cannot be run here."""

import json
import random
import socket
import threading
from contextlib import suppress

import mqtt5
from mqtt5 import ConnAckReasonCode, PubAckReasonCode, QoS, SubAckReasonCode

from tests.servers import HOST, wait_until


class ScriptedBroker:
    """It sends all that `feed` is given, whatever the filters. Subclasses override the methods with a docstring."""

    marks_duplicates = keeps_ids = keeps_order = True

    def __init__(self, tls=None):
        self.published, self.filters, self.hellos = [], [], []
        self.reads_acknowledgements, self.ignored = True, 0
        self.unacknowledged = []  # (packet id, topic, payload)
        self._tls, self._server = tls, socket.create_server((HOST, 0))
        self.url = f"{'mqtts' if tls else 'mqtt'}://{HOST}:{self._server.getsockname()[1]}"
        self._peer, self._last_id, self._has_session, self._lock = None, 0, False, threading.RLock()
        self._thread = threading.Thread(target=self._accept)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._server.close()

    def greet(self, hello):
        """The arguments of the CONNACK."""
        return {}

    def grant(self, filters):
        """The arguments of the SUBACK, or None to hang up."""
        return {"reason_codes": [SubAckReasonCode.GRANTED_QOS_AT_LEAST_ONCE] * len(filters)}

    def judge(self, message):
        """The arguments of the PUBACK, or a DISCONNECT, or None to give no answer."""
        return {}

    def next_id(self):
        """Of a message that is to be sent."""
        self._last_id = self._last_id % 65535 + 1
        return self._last_id

    def feed(self, topic, *payloads):
        with self._lock:
            for payload in payloads:
                self._deliver(self.next_id(), topic, str(payload).encode(), again=False)

    def raws(self, topic, count=0, timeout=30):
        """The samples behind the outputs that it accepted, by `seq`."""

        def found():
            outputs = [json.loads(one.payload) for one in self.published if one.topic == f"smooth/{topic}"]
            return [raw for _, raw in sorted({output["seq"]: output["raw"] for output in outputs}.items())]

        wait_until(lambda: len(found()) >= count, timeout, found)
        return found()

    def _deliver(self, packet_id, topic, payload, again):
        self.unacknowledged.append((packet_id, topic, payload))
        duplicate = again and self.marks_duplicates
        self._send(
            self._peer, mqtt5.PublishPacket(topic, payload, qos=QoS(1), packet_id=packet_id, duplicate=duplicate)
        )

    def _send(self, peer, packet):
        with suppress(OSError, AttributeError):
            peer.sendall(packet.write())

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._server.accept()[0]], daemon=True).start()

    def _serve(self, peer):
        data = b""
        with suppress(OSError), self._tls.wrap_socket(peer, server_side=True) if self._tls else peer as peer:
            self.alpn = self._tls and peer.selected_alpn_protocol()
            while chunk := peer.recv(1 << 16):
                if not data and chunk.startswith(b"\x10") and b"MQTT\x05" not in chunk:
                    return
                data += chunk
                with suppress(IndexError):
                    while data:
                        packet, size = mqtt5.read(memoryview(data))
                        data = data[size:]
                        with self._lock:
                            if not self._answer(peer, packet):
                                return

    def _answer(self, peer, packet):
        """False to hang up."""
        match packet:
            case mqtt5.ConnectPacket():
                return self._open(peer, packet)
            case mqtt5.SubscribePacket():
                filters = [one.pattern for one in packet.topic_filters]
                if (answer := self.grant(filters)) is None:
                    return False
                self.filters += filters
                self._send(peer, mqtt5.SubAckPacket(packet.packet_id, **answer))
            case mqtt5.UnsubscribePacket():
                self._send(peer, mqtt5.UnsubAckPacket(packet.packet_id, [mqtt5.UnsubAckReasonCode.SUCCESS]))
            case mqtt5.PublishPacket():
                if isinstance(answer := self.judge(packet), mqtt5.DisconnectPacket):
                    self._send(peer, answer)
                    return False
                if answer is None:
                    return True
                if answer.get("reason_code", PubAckReasonCode.SUCCESS) == PubAckReasonCode.SUCCESS:
                    self.published.append(packet)
                if packet.packet_id:
                    self._send(peer, mqtt5.PubAckPacket(packet.packet_id, **answer))
            case mqtt5.PubAckPacket() if self.reads_acknowledgements:
                self.unacknowledged = [one for one in self.unacknowledged if one[0] != packet.packet_id]
            case mqtt5.PubAckPacket():
                self.ignored += 1
            case mqtt5.PingReqPacket() if self.reads_acknowledgements:
                self._send(peer, mqtt5.PingRespPacket())
        return not isinstance(packet, mqtt5.DisconnectPacket)

    def _open(self, peer, hello):
        self.hellos.append(hello)
        terms = self.greet(hello)
        is_accepted = terms.get("reason_code", ConnAckReasonCode.SUCCESS) == ConnAckReasonCode.SUCCESS
        is_session = is_accepted and not hello.clean_start
        self._send(peer, mqtt5.ConnAckPacket(session_present=is_session and self._has_session, **terms))
        if is_session:
            self._peer, self._has_session, self.reads_acknowledgements, self.ignored = peer, True, True, 0
            owed, self.unacknowledged = self.unacknowledged, []
            if not self.keeps_order:
                random.Random(1).shuffle(owed)
            for packet_id, topic, payload in owed:
                self._deliver(packet_id if self.keeps_ids else self.next_id(), topic, payload, again=True)
        return is_accepted
