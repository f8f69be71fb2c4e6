"""The engine's state at one moment, written out in slices while the engine goes on working."""

from collections.abc import Callable, Iterable

import msgspec
import numpy as np

from ..jit import Ints
from ..payloads.readings import Source
from .directory import Directory
from .lane import Lane
from .records import CHANGED, ROW_BITS, ROW_MASK, UNSAVED, Presence

_SLICE_BYTES = 2 << 20


class Header(msgspec.Struct, tag=True):
    """What belongs to no one series. It opens each snapshot."""

    now: float
    deaf: float
    reader: bytes
    born: int
    removed: list[Source]


class Slice(msgspec.Struct, tag=True):
    """Some series of one lane."""

    fingerprint: str
    sources: list[Source]
    prefix: str
    topics: list[str]
    reset: list[bool]
    history: int
    columns: list[memoryview]


_encoder = msgspec.msgpack.Encoder()
_decoder = msgspec.msgpack.Decoder(Header | Slice)


class Snapshot:
    def __init__(self, directory: Directory, header: Header, write: Callable[[bytes], None], full: bool) -> None:
        self._directory, self._write = directory, write
        self._header: Header | None = header
        self._removed, directory.removed = directory.removed, []
        self._failure: Exception | None = None
        for lane in directory.lanes:
            lane.marks[:] = UNSAVED * (lane.watches["serial"] > 0 if full else lane.marks & CHANGED > 0)
        directory.before_change = self._save_first

    def step(self) -> bool:
        """Write one more slice. True once the snapshot is complete."""
        if self._failure:
            raise self._failure
        self._open()
        for lane in self._directory.lanes:
            if len(rows := np.flatnonzero(lane.marks & UNSAVED)):
                self._save(lane, rows[: _slice_rows(lane)])
                return False
        self._directory.before_change = None
        return True

    def abandon(self) -> None:
        """Give up, and leave it all for the next snapshot."""
        self._directory.before_change = None
        self._directory.removed[:0] = self._removed
        for lane in self._directory.lanes:
            lane.marks[:] = CHANGED * (lane.watches["serial"] > 0)

    def _save_first(self, numbers: Ints) -> None:
        try:
            self._open()
            for lane, rows in self._directory.by_lane(numbers):
                unsaved, most = rows[lane.marks[rows] & UNSAVED > 0], _slice_rows(lane)
                for start in range(0, len(unsaved), most):
                    self._save(lane, unsaved[start : start + most])
        except Exception as failure:  # the batch in hand must still be processed, so `step` reports it
            self._failure, self._directory.before_change = failure, None

    def _open(self) -> None:
        if self._header:
            self._write(_encoder.encode(self._header))
            self._header = None

    def _save(self, lane: Lane, rows: Ints) -> None:
        directory, listed = self._directory, rows.tolist()
        piece = Slice(
            lane.fingerprint,
            [lane.sources[row] for row in listed],
            directory.prefix,
            [lane.topics[row] for row in listed],
            [lane.number << ROW_BITS | row in directory.reset for row in listed],
            lane.history.shape[1],
            lane.table.dump(rows),
        )
        self._write(_encoder.encode(piece))
        lane.marks[rows] &= CHANGED


def _slice_rows(lane: Lane) -> int:
    return max(1, _SLICE_BYTES // lane.table.row_bytes)


def restore(directory: Directory, blobs: Iterable[bytes]) -> Header | None:
    """Load snapshots, oldest first, and return the newest header."""
    header = None
    for piece in map(_decoder.decode, blobs):
        if isinstance(piece, Slice):
            _load(directory, piece)
            continue
        header, directory.born = piece, piece.born
        numbers = np.array([directory.look_up(source) for source in header.removed], np.int64)
        directory.remove(numbers[numbers >= 0])
        directory.removed.clear()
    return header


def _load(directory: Directory, piece: Slice) -> None:
    found = []
    for source, topic, reset in zip(piece.sources, piece.topics, piece.reset, strict=True):
        if (number := directory.look_up(source)) < 0:
            number = directory.add(source, directory.prefix + topic.removeprefix(piece.prefix))
        if reset or directory.locate(number)[0].fingerprint != piece.fingerprint:
            directory.reset.add(number)
        else:
            directory.reset.discard(number)
        found.append(number)
    numbers = np.array(found)
    columns = [np.frombuffer(column, np.uint8).reshape(len(numbers), -1) for column in piece.columns]
    for lane, _ in directory.by_lane(numbers):
        mine = numbers >> ROW_BITS == lane.number
        rows, own = numbers[mine] & ROW_MASK, columns if mine.all() else [column[mine] for column in columns]
        _fill(lane, rows, piece, [column.data for column in own])
        if piece.prefix != directory.prefix:  # so that the next sample is announced on the new availability topic
            lane.watches["presence"][rows] = Presence.UNKNOWN


def _fill(lane: Lane, rows: Ints, piece: Slice, columns: list[memoryview]) -> None:
    if piece.fingerprint != lane.fingerprint:
        lane.table.clear(rows)
        lane.table.load(rows, columns[:1])
        lane.watches["settle_at"][rows], lane.marks[rows] = np.inf, CHANGED
    elif piece.history != lane.history.shape[1]:
        lane.table.load(rows, columns[:-1])
        lane.series["remembered"][rows] = 0
    else:
        lane.table.load(rows, columns)
