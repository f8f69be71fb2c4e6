"""The engine's state at one moment, written out in slices while the engine goes on working."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable

import msgspec
import numpy as np

from ..jit import Ints
from ..payloads.readings import Source
from .archive import Block, SavedBlock
from .corrections import Correction
from .directory import Directory
from .footprint import Footprint
from .group import Group
from .numbering import Count
from .records import CHANGED, ROW_BITS, ROW_MASK, UNSAVED
from .saving import Saved, load, save
from .templates import Template

log = logging.getLogger("planish")

_SLICE_BYTES = 2 << 20


class Header(msgspec.Struct, tag="header"):
    """What belongs to no one series. It opens each snapshot."""

    now: float
    disconnected_seconds: float
    reader: bytes
    born: int
    removed: list[Source]
    skipped: int = 0
    owed: list[Correction] = []
    counts: dict[str, Count] = {}


class Slice(msgspec.Struct, tag="slice"):
    """Some series of one group."""

    way_of_reading: str
    sources: list[Source]
    prefix: str
    topics: list[str]
    outdated: list[bool]
    saved: Saved
    template: str = ""  # of the topics
    names_field: bool = False
    footprint: Footprint | None = None


_encoder = msgspec.msgpack.Encoder()
_decoder = msgspec.msgpack.Decoder(Header | Slice | SavedBlock)


class Snapshot:
    def __init__(
        self, directory: Directory, header: Header, write: Callable[[bytes], None], full: bool, history: bool
    ) -> None:
        self._directory, self._write = directory, write
        self._blocks = directory.archive.seal() if history else []
        self._header: Header | None = header
        self._removed, directory.removed = directory.removed, []
        self._failure: Exception | None = None
        for group in directory.groups:
            group.marks[:] = UNSAVED * (group.statuses["serial"] > 0 if full else group.marks & CHANGED > 0)
        directory.before_change = self._save_first

    def step(self) -> bool:
        """Write one more slice. True once the snapshot is complete."""
        if self._failure:
            raise self._failure
        self._open()
        for group in self._directory.groups:
            if len(rows := np.flatnonzero(group.marks & UNSAVED)):
                self._save(group, rows[: _slice_rows(group)])
                return False
        if self._blocks:
            self._write(self._blocks.pop(0).encode())
            return False
        self._directory.before_change = None
        return True

    def abandon(self) -> None:
        """Give up, and leave it all for the next snapshot."""
        self._directory.before_change = None
        self._directory.removed[:0] = self._removed
        for group in self._directory.groups:
            group.marks[:] = CHANGED * (group.statuses["serial"] > 0)

    def _save_first(self, numbers: Ints) -> None:
        try:
            self._open()
            for group, rows in self._directory.by_group(numbers):
                unsaved, most = rows[group.marks[rows] & UNSAVED > 0], _slice_rows(group)
                for start in range(0, len(unsaved), most):
                    self._save(group, unsaved[start : start + most])
        except Exception as failure:  # the batch in hand must still be processed, so `step` reports it
            self._failure, self._directory.before_change = failure, None

    def _open(self) -> None:
        if self._header:
            self._write(_encoder.encode(self._header))
            self._header = None

    def _save(self, group: Group, rows: Ints) -> None:
        directory, listed = self._directory, rows.tolist()
        piece = Slice(
            group.way_of_reading,
            [group.sources[row] for row in listed],
            directory.prefix,
            [group.topics[row] for row in listed],
            [group.number << ROW_BITS | row in directory.outdated for row in listed],
            save(group, rows),
            group.template.text,
            group.template.names_field,
            group.footprint,
        )
        self._write(_encoder.encode(piece))
        group.marks[rows] &= CHANGED


def _slice_rows(group: Group) -> int:
    return max(1, _SLICE_BYTES // group.table.row_bytes)


def restore(directory: Directory, blobs: Iterable[bytes]) -> Header | None:
    """Load snapshots, oldest first, and return the newest header."""
    header, carried, blocks = None, dict[int, bool](), list[Block]()
    for piece in map(_decoder.decode, blobs):
        if isinstance(piece, Slice):
            carried |= _load(directory, piece)
            continue
        if isinstance(piece, SavedBlock):
            blocks.append(Block.of(piece))
            continue
        header, directory.born, directory.skipped = piece, piece.born, piece.skipped
        blocks, directory.archive.now = [], piece.now
        numbers = np.array([directory.look_up(source) for source in header.removed], np.int64)
        directory.remove(numbers[numbers >= 0])
        directory.removed.clear()
    directory.archive.restore(blocks)
    warmed = (directory.locate(number)[0] for number in directory.numbers.values() if not carried[number])
    for label, count in Counter(group.pipeline.label for group in warmed).items():
        log.info("%s has changed since %d series were saved: warmed from their remembered readings", label, count)
    return header


def _renamed(topic: str, source: Source, old: Template, new: Template) -> str:
    """A series keeps the suffix that told it from another."""
    return topic if new == old else new.topic_of(source) + topic.partition(old.topic_of(source))[2]


def _load(directory: Directory, piece: Slice) -> dict[int, bool]:
    """Returns whether each series' filters carried over."""
    found, carried, old = [], dict[int, bool](), Template(piece.prefix, piece.template, piece.names_field)
    for source, topic, outdated in zip(piece.sources, piece.topics, piece.outdated, strict=True):
        if (number := directory.look_up(source)) < 0:
            wanted = _renamed(topic, source, old, directory.group_for(source).template)
            number = directory.add(source, directory.free_topic(wanted) or f"{wanted}~{len(directory)}")
        group, row = directory.locate(number)
        directory.moved.pop(number, None)
        if (before := (topic, piece.footprint or group.footprint)) != (group.topics[row], group.footprint):
            directory.moved[number], group.marks[row] = before, CHANGED
        group.sources[row] = source  # it may have been described anew since an earlier snapshot
        if outdated or group.way_of_reading != piece.way_of_reading:
            directory.outdated.add(number)
        else:
            directory.outdated.discard(number)
        found.append(number)
    numbers = np.array(found)
    for group in directory.groups_of(numbers):
        mine = numbers >> ROW_BITS == group.number
        rows = numbers[mine] & ROW_MASK
        directory.archive.drop(group.statuses["serial"][rows])  # what overflowed their rings in an earlier snapshot
        whole = load(group, rows, piece.saved, slice(None) if mine.all() else mine)
        carried |= dict.fromkeys(numbers[mine].tolist(), whole)
    return carried
