"""Between a stream of bytes and MQTT packets."""

from collections.abc import Callable, Iterator
from itertools import compress, count

import msgspec

from ..messages import Publications
from .bulk import BATCH, pack, room_to_pack, room_to_unpack, unpack
from .faults import BrokerError
from .inbox import NO_TOPIC, Received
from .packets import LARGEST_PACKET, Answer, Kind, extent, read_answer

_LARGEST_HEAD = 5 + 2 + 65535 + 2  # of a PUBLISH: type, length, topic and packet id
_BULK = Kind.PUBLISH, Kind.PUBACK

_decode = msgspec.msgpack.Decoder().decode
_encode = msgspec.msgpack.Encoder().encode


class Run(msgspec.Struct):
    """Packets in a row that are all messages, or acceptances of ours."""

    messages: Received
    accepted: list[int]  # packet ids
    size: int


def publish_packets(
    group: Publications, first_id: int, is_mqtt5: bool, largest: int = LARGEST_PACKET
) -> tuple[memoryview, list[int]]:
    """With packet ids from `first_id` on, or at QoS 0 if that is 0. Also the positions of those that cannot be sent."""
    columns = _encode((group.topics, group.payloads, group.properties))
    packets, left_out = bytearray(room_to_pack(columns, len(group.topics))), bytearray(len(group.topics))
    size = pack(columns, first_id, group.retain, is_mqtt5, largest, packets, left_out)
    return memoryview(packets)[:size], list(compress(count(), left_out)) if True in left_out else []


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    data = bytes(publish_packets(Publications(["topic"], [b""]), 0, True)[0])
    unpack(data, 0, True, 1, bytearray(room_to_unpack(len(data))))


class Framer:
    """A message that cannot be decoded, or is far above `largest_payload`, is reported by its topic and skipped.

    At QoS 1 an empty message on `NO_TOPIC` takes its place: unless that is acknowledged, it would come back for ever.
    """

    def __init__(
        self,
        is_mqtt5: bool,
        largest_payload: Callable[[str], int],
        oversized: Callable[[str], None],
        garbled: Callable[[str], None],
    ) -> None:
        self._is_mqtt5, self._largest_payload = is_mqtt5, largest_payload
        self._oversized, self._garbled = oversized, garbled
        self._partial, self._columns = bytearray(), bytearray()
        self._needed = self._to_skip = 0

    def feed(self, data: bytes, arrival: float) -> Iterator[Run | Answer]:
        """What this completes, in order."""
        if self._to_skip:
            data, self._to_skip = data[self._to_skip :], max(0, self._to_skip - len(data))
        if self._partial:
            self._partial += data
            if len(self._partial) < self._needed:
                return
            data, self._partial = bytes(self._partial), bytearray()
        if len(self._columns) < (needed := room_to_unpack(len(data))):
            self._columns = bytearray(needed)
        at, most = 0, BATCH
        while at < len(data):
            if data[at] >> 4 in _BULK:
                size, end = unpack(data, at, self._is_mqtt5, most, self._columns)
                columns = memoryview(self._columns)[:size]
                try:
                    topics, payloads, qos, retained, duplicates, packet_ids, properties, accepted = _decode(columns)
                except ValueError:  # a topic is not UTF-8
                    if most > 1:
                        most = 1
                        continue
                    end = at
                if end > at:
                    arrivals = [arrival] * len(topics)
                    messages = Received(topics, payloads, arrivals, qos, retained, properties, packet_ids, duplicates)
                    yield Run(messages, accepted, end - at)
                    at = end
                    continue
            try:
                found, at = self._read_one(data, at, arrival)
            except ValueError:
                raise BrokerError("the broker sent something that is not MQTT: check the port and the scheme") from None
            if found:
                yield found

    def _read_one(self, data: bytes, at: int, arrival: float) -> tuple[Run | Answer | None, int]:
        """Read, keep or skip a packet that `unpack` did not take. Also returns where it ends."""
        kind, (body, end) = Kind(data[at] >> 4), extent(data, at + 1)
        topic_end = body + 2 + int.from_bytes(data[body : body + 2])
        topic, has_head = data[body + 2 : topic_end].decode(errors="replace"), len(data) - at >= _LARGEST_HEAD
        oversized = has_head and end - at > self._largest_payload(topic) + 2 * _LARGEST_HEAD  # twice, for properties
        self._needed = end - at if has_head and not oversized else min(end - at, _LARGEST_HEAD)
        if len(data) - at < self._needed:
            self._partial += data[at:]
            return None, len(data)
        if kind != Kind.PUBLISH and not oversized:
            return read_answer(self._is_mqtt5, kind, data[body:end]), end
        if kind != Kind.PUBLISH or topic_end > end:
            raise ValueError("a packet that cannot be skipped")
        (self._oversized if oversized else self._garbled)(topic)
        self._to_skip = max(0, end - len(data))
        if data[at] & 0b110 and (packet_id := int.from_bytes(data[topic_end : topic_end + 2])):
            return Run(Received([NO_TOPIC], [b""], [arrival], [1], [False], {}, [packet_id], [False]), [], 0), end
        return None, end
