"""Between a stream of bytes and MQTT 5 packets."""

from collections.abc import Callable
from functools import cache, partial

import mqtt5
from mqtt5 import PublishPacket

from ..messages import Publications
from .faults import TRY_OLDER_PROTOCOL, BrokerError

NO_TOPIC = "$skipped"

_LARGEST_HEAD = 5 + 2 + 65535 + 2  # of a PUBLISH: type, length, topic and packet id
_PUBLISH = 3
_QOS_1 = mqtt5.QoS.AT_LEAST_ONCE
_OLD_REFUSAL = b"\x20\x02"  # a CONNACK too short for MQTT 5


def publish_packets(packet_ids: list[int], group: Publications, terms: mqtt5.ConnAckPacket) -> list[bytes]:
    """Within the broker's terms. Raises ValueError if a message cannot be sent."""
    retain = group.retain and terms.retain_available
    if group.qos and int(terms.max_qos):
        packets = [
            PublishPacket(topic, payload, qos=_QOS_1, retain=retain, packet_id=packet_id).write()
            for topic, payload, packet_id in zip(group.topics, group.payloads, packet_ids, strict=True)
        ]
    else:
        # A keyword makes the codec half as slow again, so the usual case passes none.
        make = partial(PublishPacket, retain=True) if retain else PublishPacket
        packets = list(map(PublishPacket.write, map(make, group.topics, group.payloads)))
    if terms.max_packet_size and max(map(len, packets)) > terms.max_packet_size:
        raise ValueError(f"the broker takes packets of up to {terms.max_packet_size} bytes")
    return packets


@cache
def acknowledgement(packet_id: int) -> bytes:
    return mqtt5.PubAckPacket(packet_id).write()


def _extent(data: memoryview) -> tuple[int, int]:
    """Where the first packet's body starts and ends; or 0, and the least that must be read to know."""
    length = 0
    for place, byte in enumerate(data[1:5]):
        length |= (byte & 127) << 7 * place
        if byte < 128:
            return place + 2, place + 2 + length
    if len(data) >= 5:
        raise BrokerError("the broker sent something that is not MQTT 5")
    return 0, len(data) + 1


class Framer:
    """A message that cannot be decoded, or is far above `largest_payload`, is reported by its topic and skipped.

    At QoS 1 an empty message on `NO_TOPIC` takes its place: unless that is acknowledged, it would come back for ever.
    """

    def __init__(
        self, largest_payload: Callable[[str], int], oversized: Callable[[str], None], garbled: Callable[[str], None]
    ) -> None:
        self._largest_payload = largest_payload
        self._oversized, self._garbled = oversized, garbled
        self._partial = bytearray()
        self._needed = self._to_skip = 0

    def feed(self, data: bytes) -> tuple[list["mqtt5.Packet"], int]:
        """The packets that this completes, and their size."""
        if self._to_skip:
            data, self._to_skip = data[self._to_skip :], max(0, self._to_skip - len(data))
        if self._partial:
            self._partial += data
            if len(self._partial) < self._needed:
                return [], 0
            data, self._partial = bytes(self._partial), bytearray()
        packets: list[mqtt5.Packet] = []
        view, at, end, read = memoryview(data), 0, len(data), mqtt5.read
        while at < end:
            try:
                packet, size = read(view[at:])
                packets.append(packet)
            except (KeyboardInterrupt, SystemExit):
                raise
            except BaseException:  # the codec panics on text that is not UTF-8, and a panic is no Exception
                size = self._set_aside(view[at:], packets)
            at += size
        return packets, end - len(self._partial)

    def _set_aside(self, rest: memoryview, packets: list["mqtt5.Packet"]) -> int:
        """Keep or skip a packet that the codec could not read. Returns how many bytes that dealt with."""
        body, size = _extent(rest)
        topic_end = body + 2 + int.from_bytes(rest[body : body + 2])
        topic, has_head = str(rest[body + 2 : topic_end], "utf-8", "replace"), len(rest) >= _LARGEST_HEAD
        oversized = has_head and size > self._largest_payload(topic) + 2 * _LARGEST_HEAD  # as much again for properties
        self._needed = size if has_head and not oversized else min(size, _LARGEST_HEAD)
        if len(rest) < self._needed:
            self._partial += rest
            return len(rest)
        if rest[:2] == _OLD_REFUSAL:
            raise BrokerError(f"the broker does not speak MQTT 5: {TRY_OLDER_PROTOCOL}", lasting=True)
        if rest[0] >> 4 != _PUBLISH or topic_end > size:
            raise BrokerError("the broker sent something that is not MQTT 5")
        (self._oversized if oversized else self._garbled)(topic)
        if rest[0] & 0b110 and (packet_id := int.from_bytes(rest[topic_end : topic_end + 2])):
            packets.append(PublishPacket(NO_TOPIC, b"", qos=_QOS_1, packet_id=packet_id))
        self._to_skip = max(0, size - len(rest))
        return size
