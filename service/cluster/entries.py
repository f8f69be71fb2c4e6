"""The cluster's journal: input, timers and settings in one order, which alone decides every output."""

import struct

import lz4.block
import msgspec

from ..messages import Batch, Timer
from ..state.database import FORMAT, check_format
from .names import NONE_SETTLED

EVERY = -1  # in place of a partition's number

Parts = dict[int, msgspec.Raw]  # a packed batch for each partition, so that a worker unpacks only its own
Event = Timer | Parts | bytes  # or packed settings, under which all that follows is read

_HEAD = struct.Struct("<HH")  # the format; and in an entry's last piece how many it has, otherwise 0


class Entry(msgspec.Struct):
    """It is stored with the receipts for its messages, in one step, so that each counts exactly once."""

    now: float
    events: list[Event]
    counts: list[int]  # the messages that each partition has ever been given
    fault: str  # why the receiver is not ready
    turns_dots: bool  # the broker delivers them as slashes
    handover: msgspec.Raw  # for the next receiver
    names: msgspec.Raw = NONE_SETTLED  # those that several partitions want
    settings: int = 0  # the checksum of those in force after it


_decoder = msgspec.msgpack.Decoder(Entry)


def extend(batch: Batch, later: Batch) -> None:
    batch.properties |= {len(batch) + position: packed for position, packed in later.properties.items()}
    for column in ("topics", "payloads", "arrivals", "qos", "retained"):
        getattr(batch, column).extend(getattr(later, column))


def cut_up(entry: Entry, most_bytes: int) -> list[bytes]:
    """Into messages for the stream. Readers pass over an entry whose last piece never came."""
    blob = lz4.block.compress(msgspec.msgpack.encode(entry))
    *earlier, last = (blob[start : start + most_bytes] for start in range(0, len(blob), most_bytes))
    return [*(_HEAD.pack(FORMAT, 0) + piece for piece in earlier), _HEAD.pack(FORMAT, len(earlier) + 1) + last]


def pieces_ending_with(piece: bytes) -> int:
    version, count = _HEAD.unpack_from(piece)
    check_format(version, "the cluster's journal", "upgrade this worker")
    return int(count)


def joined(pieces: list[bytes]) -> tuple[Entry, int]:
    """With its bytes in memory."""
    blob = lz4.block.decompress(b"".join(piece[_HEAD.size :] for piece in pieces))
    return _decoder.decode(blob), len(blob)
