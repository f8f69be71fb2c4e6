"""Kernels for the two packets that come in thousands, PUBLISH and PUBACK, in MQTT 5 and 3.1.1.

A kernel cannot make or read Python objects, so these translate to and from MessagePack, which msgspec does in one call.
They fill the caller's buffers, since handing back an array takes longer than a small batch does.
"""

import numpy as np
from numpy.typing import NDArray

from ..jit import Ints, inline, kernel

Bytes = NDArray[np.uint8]

BATCH = 1000  # messages; few enough that processing them never stalls the event loop

_PUBLISH, _PUBACK, _DUPLICATE = 0x30, 0x40, 8
_NO_SUBSCRIBERS = 0x10  # the one reason in a PUBACK, beside 0, that is no refusal
_ARRAY, _MAP, _TEXT, _BINARY, _NUMBER, _FALSE = 0xDD, 0xDF, 0xDB, 0xC6, 0xCE, 0xC2  # all but the last take four bytes
_FLAGS, _TOPIC, _TOPIC_END, _PACKET_ID, _PROPERTIES, _PAYLOAD, _END = range(7)  # what is noted of each message


@kernel
def _variable_length(data: bytes, at: int, end: int) -> tuple[int, int]:
    """Where what is measured starts and ends. Its end lies past `end` if it is incomplete or no length at all."""
    length = 0
    for place in range(min(4, end - at)):
        length |= (data[at + place] & 127) << 7 * place
        if data[at + place] < 128:
            return at + place + 1, at + place + 1 + length
    return end, end + 1


@inline
def _two_bytes(data: bytes, at: int) -> int:
    return data[at] * 256 + data[at + 1]


@inline
def _put(out: Bytes, at: int, kind: int, number: int) -> int:
    out[at] = kind
    for place in range(4):
        out[at + 1 + place] = number >> 24 - 8 * place & 255
    return at + 5


@inline
def _copy(out: Bytes, at: int, data: bytes, start: int, end: int) -> int:
    for offset in range(end - start):
        out[np.uint64(at + offset)] = data[np.uint64(start + offset)]  # unsigned, so that the loop is vectorised
    return at + end - start


@kernel
def _property_end(data: bytes, at: int, end: int) -> int:
    """Past `end` if this is not a property of a message."""
    kind, at = data[at], at + 1
    if kind == 0x01:  # payload format
        return at + 1
    if kind == 0x02:  # expiry
        return at + 4
    if kind == 0x0B:  # subscription id
        return _variable_length(data, at, end)[0]
    if kind not in (0x03, 0x08, 0x09, 0x26):  # content type, response topic, correlation data, user property
        return end + 1
    for _ in range(2 if kind == 0x26 else 1):
        at += 2 + (_two_bytes(data, at) if at + 2 <= end else 0)
    return at


@inline
def _locate(data: bytes, flags: int, body: int, end: int, is_mqtt5: bool, found: Ints, row: int) -> bool:
    """Note where the parts of a PUBLISH lie. False if it is malformed."""
    topic_end = body + 2 + (_two_bytes(data, body) if body + 2 <= end else 0)
    properties = payload = topic_end + (2 if flags & 6 else 0)
    if payload > end or topic_end == body + 2:
        return False
    packet_id = _two_bytes(data, topic_end) if flags & 6 else 0
    if is_mqtt5:
        properties, payload = _variable_length(data, properties, end)
    at = properties
    while at < payload <= end:
        at = _property_end(data, at, payload)
    found[row, _FLAGS], found[row, _TOPIC], found[row, _TOPIC_END] = flags, body + 2, topic_end
    found[row, _PACKET_ID], found[row, _PROPERTIES] = packet_id, properties
    found[row, _PAYLOAD], found[row, _END] = payload, end
    return at == payload <= end and (packet_id > 0 or not flags & 6)


@kernel
def _put_properties(out: Bytes, at: int, data: bytes, start: int, end: int) -> int:
    """Only those that describe the payload. The rest concern one delivery."""
    head, at = at, at + 5
    while start < end:
        following = _property_end(data, start, end)
        if data[start] in (0x01, 0x03, 0x26):
            at = _copy(out, at, data, start, following)
        start = following
    _put(out, head, _BINARY, at - head - 5)
    return at


@kernel
def _as_columns(data: bytes, found: Ints, accepted: Ints, out: Bytes) -> int:
    count = len(found)
    at = _put(out, 0, _ARRAY, 8)
    for kind, start, end in ((_TEXT, _TOPIC, _TOPIC_END), (_BINARY, _PAYLOAD, _END)):
        at = _put(out, at, _ARRAY, count)
        for row in range(count):
            at = _put(out, at, kind, found[row, end] - found[row, start])
            at = _copy(out, at, data, found[row, start], found[row, end])
    for least, bits in ((0, 6), (_FALSE, 1), (_FALSE, _DUPLICATE)):  # QoS, retained, duplicate
        at = _put(out, at, _ARRAY, count)
        for row in range(count):
            out[at + row] = least + (found[row, _FLAGS] & bits > 0)
        at += count
    at = _put(out, at, _ARRAY, count)
    for row in range(count):
        at = _put(out, at, _NUMBER, found[row, _PACKET_ID])
    head, at, described = at, at + 5, 0
    for row in range(count):
        if found[row, _PROPERTIES] < found[row, _PAYLOAD]:
            end = _put_properties(out, _put(out, at, _NUMBER, row), data, found[row, _PROPERTIES], found[row, _PAYLOAD])
            if end > at + 10:
                at, described = end, described + 1
    _put(out, head, _MAP, described)
    at = _put(out, at, _ARRAY, len(accepted))
    for packet_id in accepted:
        at = _put(out, at, _NUMBER, packet_id)
    return at


def room_to_unpack(wire_bytes: int) -> int:
    return wire_bytes + (32 + 5) * BATCH + 48  # what a message and an acceptance add, and the headers


@kernel
def unpack(data: bytes, start: int, is_mqtt5: bool, most: int, out: bytearray) -> tuple[int, int]:
    """Read up to `most` messages or acceptances, stopping at any other packet, or one that is incomplete or malformed.

    `out` gets these columns: topics, payloads, QoS, retained, duplicate, packet ids, properties by position, and the
    packet ids that the broker accepted. Returns their size, and where it stopped.
    """
    found, accepted = np.empty((most, 7), np.int64), np.empty(most, np.int64)
    at, messages, acceptances = start, 0, 0
    while at < len(data) and messages < most and acceptances < most:
        flags = data[at]
        body, end = _variable_length(data, at + 1, len(data))
        if end > len(data):
            break
        if flags & 0xF0 == _PUBLISH and _locate(data, flags, body, end, is_mqtt5, found, messages):
            messages += 1
        elif flags == _PUBACK and (end - body == 2 or (end - body > 2 and data[body + 2] & ~_NO_SUBSCRIBERS == 0)):
            accepted[acceptances] = _two_bytes(data, body)
            acceptances += 1
        else:
            break
        at = end
    return _as_columns(data, found[:messages], accepted[:acceptances], np.frombuffer(out, np.uint8)), at


@inline
def _header(packed: bytes, at: int) -> tuple[int, int]:
    """Of a list, text or bytes in MessagePack: where its content starts, and its length."""
    kind = packed[at]
    if kind < 0xC0:
        return at + 1, kind & (15 if kind < 0xA0 else 31)
    width = 1 if kind in (0xC4, 0xD9) else 2 if kind in (0xC5, 0xDA, 0xDC) else 4
    length = 0
    for place in range(width):
        length = length * 256 + packed[at + 1 + place]
    return at + 1 + width, length


@inline
def _put_length(out: Bytes, at: int, length: int) -> int:
    while length > 127:
        out[at], at, length = length & 127 | 128, at + 1, length >> 7
    out[at] = length
    return at + 1


@inline
def _width(length: int) -> int:
    return 1 + (length >= 1 << 7) + (length >= 1 << 14) + (length >= 1 << 21)


@inline
def _is_topic(packed: bytes, start: int, end: int) -> bool:
    fits = 0 < end - start <= 65535
    for at in range(start, end):
        fits &= packed[np.uint64(at)] not in (0, 35, 43)  # NUL, # and +
    return fits


def room_to_pack(packed: bytes, count: int) -> int:
    return len(packed) + 13 * count


@kernel
def pack(
    packed: bytes, first_id: int, retain: bool, is_mqtt5: bool, largest: int, room: bytearray, left_out: bytearray
) -> int:
    """PUBLISH packets from three lists: topics, payloads, and properties or none. A `first_id` of 0 means QoS 0.

    Returns how much of `room` they fill. Marks the messages `left_out`, for their topic or for exceeding `largest`.
    """
    count = _header(packed, 1)[1]
    spans, at = np.zeros((count, 3, 2), np.int64), 1
    for column in range(3):
        at, length = _header(packed, at)
        for row in range(length):
            start, size = _header(packed, at)
            at = start + size
            spans[row, column, 0], spans[row, column, 1] = start, at
    out, at = np.frombuffer(room, np.uint8), 0
    for row in range(count):
        topic, properties = spans[row, 0, 1] - spans[row, 0, 0], spans[row, 2, 1] - spans[row, 2, 0]
        size = 2 + topic + 2 * (first_id > 0) + is_mqtt5 * (_width(properties) + properties)
        size += spans[row, 1, 1] - spans[row, 1, 0]
        if 1 + _width(size) + size > largest or not _is_topic(packed, spans[row, 0, 0], spans[row, 0, 1]):
            left_out[row] = True
            continue
        out[at] = _PUBLISH + 2 * (first_id > 0) + retain
        at = _put_length(out, at + 1, size)
        out[at], out[at + 1] = topic >> 8, topic & 255
        at = _copy(out, at + 2, packed, spans[row, 0, 0], spans[row, 0, 1])
        if first_id:
            packet_id = (first_id - 1 + row) % 65535 + 1
            out[at], out[at + 1], at = packet_id >> 8, packet_id & 255, at + 2
        if is_mqtt5:
            at = _copy(out, _put_length(out, at, properties), packed, spans[row, 2, 0], spans[row, 2, 1])
        at = _copy(out, at, packed, spans[row, 1, 0], spans[row, 1, 1])
    return at
