"""Load and faults for the delivery tests. PLANISH_SOAK=1 makes the tests long."""

import json
import os
import queue
import select
import socket
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import mqtt5

from tests.servers import HOST, Daemon, wait_until

SOAK = bool(os.environ.get("PLANISH_SOAK"))
DEEP_QUEUE = "max_queued_messages 1000000"
NO_TIMERS = '[silence]\nsettle = "never"\nexpire = "never"\n'  # their outputs depend on the wall clock


def resident_mib(daemon, measure="VmRSS"):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(status.split(f"{measure}:")[1].split()[0]) / 1024


def get(daemon, path):
    """The status and the text of an answer."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            daemon.http + path, timeout=30
        ) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def metric(daemon, *parts):
    """The sum of the metrics whose lines hold all these parts."""
    lines = [line for line in get(daemon, "/metrics")[1].splitlines() if line.startswith("planish_")]
    return sum(float(line.split()[-1]) for line in lines if all(part in line for part in parts))


def without_repeats(messages):
    """Each topic's outputs in order. A repeat must be the same as the first, and no `seq` may be missing."""
    topics = {}
    for message in messages:
        output, earlier = json.loads(message.payload), topics.setdefault(message.topic, {})
        assert earlier.setdefault(output["seq"], output) == output
    for outputs in topics.values():
        assert list(outputs) == list(range(1, len(outputs) + 1))
    return {topic: list(outputs.values()) for topic, outputs in topics.items()}


def fed(client, topic):
    """The samples that have reached a daemon's filter H on this topic. It sends two more to find the end."""
    client.publish(topic, "-1", "-2")
    wait_until(lambda: any(output["raw"] == -1 for output in client.outputs(f"smooth/{topic}")))
    outputs = without_repeats(message for message in client.messages if message.topic == f"smooth/{topic}")
    return [output["raw"] for output in outputs[f"smooth/{topic}"]][:-1]


def read_packets(data):
    """Whole packets of MQTT 5, read by a codec that is not planish's."""
    rest = memoryview(data)
    while rest:
        packet, size = mqtt5.read(rest)
        rest = rest[size:]
        yield packet


@contextmanager
def scripted_broker(folder, answer):
    """For what Mosquitto cannot be made to do. Yields a daemon, and its connection after the answer to SUBSCRIBE."""
    with (
        socket.create_server((HOST, 0)) as server,
        Daemon(folder, f"mqtt://{HOST}:{server.getsockname()[1]}", "--pipeline", "H", wait=False) as daemon,
    ):
        server.settimeout(120)
        with server.accept()[0] as peer:
            peer.recv(4096)
            peer.sendall(mqtt5.ConnAckPacket().write())
            request = mqtt5.read(memoryview(peer.recv(4096)))[0]
            peer.sendall(mqtt5.SubAckPacket(request.packet_id, [answer] * len(request.topic_filters)).write())
            yield daemon, peer


class FastClient:
    """Many times faster than paho, because it sends without waiting and subscribes at QoS 0."""

    def __init__(self, port, topic_filter=None):
        self.messages, self.distinct = [], set()
        self._answered = queue.Queue()
        self._socket = socket.create_connection((HOST, port))
        self._reader = threading.Thread(target=self._read)
        self._reader.start()
        self._request(mqtt5.ConnectPacket("", clean_start=True))
        if topic_filter:
            self._request(mqtt5.SubscribePacket(1, [mqtt5.TopicFilter(topic_filter, max_qos=mqtt5.QoS(0))]))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self._socket.close()

    def publish(self, messages, qos=1):
        packets = (  # one at a time: to free a long list would hold up the other threads of a test
            mqtt5.PublishPacket(topic, payload.encode(), qos=mqtt5.QoS(qos), packet_id=i % 65535 + 1 if qos else None)
            for i, (topic, payload) in enumerate(messages)
        )
        self._socket.sendall(b"".join(packet.write() for packet in packets))

    def _request(self, packet):
        self._socket.sendall(packet.write())
        self._answered.get(timeout=30)

    def _read(self):
        data = memoryview(b"")
        with suppress(OSError):
            while chunk := self._socket.recv(1 << 20):
                data = memoryview(bytes(data) + chunk)
                with suppress(IndexError):
                    while data:
                        packet, size = mqtt5.read(data)
                        data = data[size:]
                        if isinstance(packet, mqtt5.PublishPacket):
                            self.messages.append(packet)
                            self.distinct.add((packet.topic, packet.payload))
                        elif not isinstance(packet, mqtt5.PubAckPacket):
                            self._answered.put(packet)


class Proxy:
    """Stands before the broker. Bytes in a direction that is `lost` vanish until the next connection."""

    def __init__(self, broker_port, scheme="mqtt", turned_away=0):
        """It closes the first few connections, as a container's port does while the broker behind it starts."""
        self.lost, self.vanished, self._turned_away = set(), b"", turned_away
        self.cuts_at = {}  # bytes for the broker that end a connection, once; and whether the broker still gets them
        self._broker_port, self._running, self._cut = broker_port, True, False
        self._server = socket.create_server((HOST, 0))
        self.url = f"{scheme}://{HOST}:{self._server.getsockname()[1]}"
        self._thread = threading.Thread(target=self._forward)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._running = False
        self._thread.join()
        self._server.close()

    def cut(self):
        self._cut = True

    def vanished_messages(self):
        for packet in read_packets(self.vanished):
            if isinstance(packet, mqtt5.PublishPacket) and packet.topic.startswith("smooth/"):
                yield packet

    def _forward(self):
        while self._running:
            if select.select([self._server], [], [], 0.02)[0]:
                self.lost, self._cut = set(), self._turned_away > 0
                self._turned_away -= 1
                with self._server.accept()[0] as daemon, socket.create_connection((HOST, self._broker_port)) as broker:
                    self._copy({daemon: (broker, "to broker"), broker: (daemon, "to daemon")})

    def _copy(self, routes):
        with suppress(OSError):
            while self._running and not self._cut:
                for source in select.select(list(routes), [], [], 0.02)[0]:
                    target, direction = routes[source]
                    if not (data := source.recv(1 << 16)):
                        return
                    if direction == "to broker" and (sign := next(filter(data.__contains__, self.cuts_at), None)):
                        return target.sendall(data * self.cuts_at.pop(sign))
                    if direction in self.lost:
                        self.vanished += data
                    else:
                        target.sendall(data)
