"""Cuts a stream of bytes into MQTT 5 packets."""

from collections.abc import Callable

import mqtt5
from mqtt5 import PublishPacket

from .faults import TRY_OLDER_PROTOCOL, BrokerError

NO_TOPIC = "$oversized"

_LARGEST_HEAD = 5 + 2 + 65535 + 2  # of a PUBLISH: type, length, topic and packet id
_OLD_REFUSAL = b"\x20\x02"  # a CONNACK too short for MQTT 5


def _extent(data: memoryview) -> tuple[int, int]:
    """Where the first packet's body starts and ends, or the least that must be read to know."""
    length = 0
    for place, byte in enumerate(data[1:5]):
        length |= (byte & 127) << 7 * place
        if byte < 128:
            return place + 2, place + 2 + length
    return 0, len(data) + 1


class Framer:
    """A message far above `largest_payload` is never held in memory: it is reported, and stands in with no topic."""

    def __init__(self, largest_payload: int, report_oversized: Callable[[str], None]) -> None:
        self._largest = largest_payload + 2 * _LARGEST_HEAD  # as much again for properties
        self._report_oversized = report_oversized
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
        packets, view, at, end, read = [], memoryview(data), 0, len(data), mqtt5.read
        try:
            while at < end:
                packet, size = read(view[at:])
                packets.append(packet)
                at += size
        except IndexError:
            packets += self._hold(view[at:])
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # the codec panics on text that is not UTF-8, and a panic is no Exception
            if data.startswith(_OLD_REFUSAL):
                raise BrokerError(f"the broker does not speak MQTT 5: {TRY_OLDER_PROTOCOL}", lasting=True) from None
            raise BrokerError(f"the broker sent something that is not MQTT 5 ({error})") from None
        return packets, at

    def _hold(self, rest: memoryview) -> list[PublishPacket]:
        """Keep the start of a packet until more arrives."""
        body, size = _extent(rest)
        if size <= len(rest) or (size > self._largest and rest[0] >> 4 != 3):
            raise BrokerError("the broker sent something that is not MQTT 5 (a packet of the wrong length)")
        self._needed = _LARGEST_HEAD if size > self._largest else size
        if len(rest) < self._needed:
            self._partial += rest
            return []
        self._to_skip = size - len(rest)
        topic_end = body + 2 + int.from_bytes(rest[body : body + 2])
        self._report_oversized(str(rest[body + 2 : topic_end], "utf-8", "replace"))
        packet_id = int.from_bytes(rest[topic_end : topic_end + 2]) if rest[0] & 0b110 else 0
        return [PublishPacket(NO_TOPIC, b"", qos=mqtt5.QoS(1), packet_id=packet_id)] if packet_id else []
