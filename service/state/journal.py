"""What has happened since the last snapshot, in files that are only appended to. It holds no message but mirrors."""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import lz4.block
import msgspec

from ..engine.facts import Facts
from ..messages import Publications
from .database import Damaged, create_privately

_FRAME = struct.Struct("<II")  # an entry's size and checksum


class Progress(msgspec.Struct):
    received: int = 0  # QoS 1 messages in the journal, ever
    confirmed: int = 0  # of which the broker is known to have read the acknowledgement
    delivered: int = 0  # the position up to which the broker has all outputs
    dropped: int | None = None  # the broker's count of dropped messages, when last seen
    headroom: int = 0  # the most outputs that may be published before their entries are on the disk
    marks_duplicates: bool = False  # the broker is known to


class Receipt(msgspec.Struct):
    """What a batch's QoS 1 messages are known by, should the broker send them again."""

    packet_ids: list[int]
    digests: list[int]


class Awaited(NamedTuple):
    """A message of an earlier connection that the broker may yet send again."""

    packet_id: int
    digest: int
    is_certain: bool  # it was never acknowledged


class Entry(msgspec.Struct, omit_defaults=True):
    """One call to the engine."""

    progress: Progress
    facts: Facts
    outputs: list[Publications] = []
    receipt: Receipt | None = None
    awaited: list[Awaited] | None = None  # if that has changed


_encoder = msgspec.msgpack.Encoder()
_decoder = msgspec.msgpack.Decoder(Entry)


def _checksum(blob: bytes, position: int) -> int:
    """With the position in it, neither a misplaced entry nor a run of zeros passes."""
    return zlib.crc32(blob, zlib.crc32(position.to_bytes(8)))


def sync(paths: Iterable[Path]) -> None:
    """Wait until the disk has these files or folders."""
    for path in paths:
        with suppress(PermissionError):  # Windows cannot open a folder, and has no need to
            descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_WRONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def journal_file(folder: Path, after: int) -> Path:
    return folder / f"journal-{after:016}.log"


class Journal:
    """Entries are numbered from 1. Each snapshot starts a new file, named after the position that it follows.

    An appended entry survives kill -9. It survives a power cut once `take_unsynced` has been passed to `sync`.
    """

    def __init__(self, folder: Path, saved: int) -> None:
        """`saved` is the position of the last snapshot. Go through `read` before appending."""
        self.position, self.size = saved, 0  # the size is that of the newest file
        self._folder, self._path = folder, journal_file(folder, saved)
        if not self._path.exists():
            raise Damaged(f"{self._path.name} is missing")
        self._file = self._path.open("r+b", buffering=0)
        self._unsynced: list[Path] = []

    @property
    def is_empty(self) -> bool:
        return not any(path.stat().st_size for path in self._files() if path >= self._path)

    def read(self, power_was_cut: bool) -> Iterator[Entry]:
        """A kill can cut the last entry short. A power cut can spoil any that was not synced, and so all after it."""
        later = [path for path in self._files() if path > self._path]
        while True:
            yield from self._read_file(power_was_cut)
            self._unsynced += self._path, self._folder
            if not later or later[0] != journal_file(self._folder, self.position):
                break
            self._open(later.pop(0))
        if later and not power_was_cut:
            raise Damaged(f"{later[0].name} does not follow on from {self._path.name}")
        for path in later:
            path.unlink()
        self._file.truncate(self._file.seek(self.size))

    def append(self, entry: Entry) -> None:
        """After a failure, append the same entry again."""
        blob = lz4.block.compress(_encoder.encode(entry))  # far cheaper than writing the bytes that it saves
        framed, written = _FRAME.pack(len(blob), _checksum(blob, self.position + 1)) + blob, 0
        try:
            while written < len(framed):
                written += self._file.write(framed[written:])
        except OSError:
            self._file.seek(self.size)
            raise
        self.position, self.size = self.position + 1, self.size + written
        if self._path not in self._unsynced:
            self._unsynced.append(self._path)

    def take_unsynced(self) -> list[Path]:
        paths, self._unsynced = list(dict.fromkeys(self._unsynced)), []
        return paths

    def start_file(self) -> None:
        create_privately(path := journal_file(self._folder, self.position))
        self._open(path)
        self._unsynced += path, self._folder

    def trim(self, saved: int) -> None:
        """Delete what a snapshot at this position makes needless."""
        for path in self._files():
            if path < journal_file(self._folder, saved):
                path.unlink()

    def close(self) -> None:
        self._file.close()

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("journal-*.log"))

    def _open(self, path: Path) -> None:
        file = path.open("r+b", buffering=0)
        self._file.close()
        self._file, self._path, self.size = file, path, 0

    def _read_file(self, power_was_cut: bool) -> Iterator[Entry]:
        length = self._path.stat().st_size
        while len(frame := self._file.read(_FRAME.size)) == _FRAME.size:
            size, checksum = _FRAME.unpack(frame)
            if self.size + _FRAME.size + size > length:
                return
            if _checksum(blob := self._file.read(size), self.position + 1) != checksum:
                if power_was_cut:
                    return
                raise Damaged(f"a checksum in {self._path.name} does not match")
            self.position, self.size = self.position + 1, self.size + _FRAME.size + size
            yield _decoder.decode(lz4.block.decompress(blob))
