"""Every call made to the engine since the last snapshot, written before it is made."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import lz4.block
import msgspec

from ..messages import Batch
from .database import FORMAT, Damaged, checked, open_database

_PAGE = 1024  # each commit writes at least a page, so small pages spare an SD card
_SCHEMA = """CREATE TABLE journal (
    position INTEGER PRIMARY KEY,
    receipts INTEGER,  -- where the entry holds QoS 1 messages: the count of all such messages, up to its last
    checksum INTEGER NOT NULL,
    entry BLOB NOT NULL
)"""


class Timer(msgspec.Struct, array_like=True):
    method: Literal["tick", "resume"]
    now: float


class Progress(msgspec.Struct, array_like=True):
    received: int = 0  # QoS 1 messages in the journal, ever
    confirmed: int = 0  # of which the broker is known to have read the acknowledgement
    delivered: int = 0  # the position up to which the broker has all outputs
    dropped: int | None = None  # the broker's count of dropped messages, when last seen


class Entry(msgspec.Struct, array_like=True):
    """A call to the engine: a timer's, or else a batch."""

    progress: Progress
    timer: Timer | None
    batch: Batch
    packet_ids: list[int | None]  # one for each message, or none at all


_encoder = msgspec.msgpack.Encoder()
_decoder = msgspec.msgpack.Decoder(Entry)


class Journal:
    """A commit reaches the operating system, so it survives kill -9, but only `flush` waits for the disk."""

    def __init__(self, path: Path, least_position: int) -> None:
        pragmas = f"page_size = {_PAGE}", "journal_mode = WAL", "synchronous = NORMAL", "wal_autocheckpoint = 0"
        self._writer, self._flusher = (open_database(path, _SCHEMA, *pragmas) for _ in range(2))
        last = self._writer.execute("SELECT max(position) FROM journal").fetchone()[0] or 0
        self.progress = next((entry.progress for _, entry in self._read("position = ?", last)), Progress())
        self.position: int = max(last, least_position)  # a power cut can leave a snapshot ahead of the journal
        self.written = 0  # bytes, roughly, since opening

    def append(self, timer: Timer | None, batch: Batch, packet_ids: list[int | None]) -> Entry:
        """Changes made to `progress` are stored along with it."""
        receipts = sum(batch.qos) if packet_ids else 0
        progress = msgspec.structs.replace(self.progress, received=self.progress.received + receipts)
        entry = Entry(progress, timer, batch, packet_ids if receipts else [])
        blob = lz4.block.compress(_encoder.encode(entry))  # far cheaper than writing the bytes that it saves
        row = self.position + 1, progress.received if receipts else None, zlib.crc32(blob), blob
        self._writer.execute("INSERT INTO journal VALUES (?, ?, ?, ?)", row)
        self.position, self.progress = self.position + 1, progress
        self.written += len(blob) + _PAGE
        return entry

    def after(self, position: int) -> Iterator[tuple[int, Entry]]:
        for expected, (found, entry) in enumerate(self._read("position > ?", position), position + 1):
            if found != expected:
                raise Damaged("the journal does not follow on from the last snapshot")
            yield found, entry

    def unconfirmed(self) -> Iterator[Entry]:
        """Entries with messages that the broker may send again."""
        return (entry for _, entry in self._read("receipts > ?", self.progress.confirmed))

    def flush(self) -> None:
        """Move the write-ahead log into the database. Slow, but may run in a thread while entries are appended."""
        self._flusher.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def trim(self, position: int) -> None:
        """Drop what a snapshot at `position` makes needless, and start the log afresh. Nothing may append meanwhile."""
        self._writer.execute("PRAGMA wal_checkpoint(PASSIVE)")
        needless = "position < ? AND ifnull(receipts, 0) <= ?"  # the last entry stays, for its progress
        self._writer.execute(f"DELETE FROM journal WHERE {needless}", (position, self.progress.confirmed))
        self._writer.execute(f"PRAGMA user_version = {FORMAT}")  # a log's first write waits for the disk: do it here

    def close(self) -> None:
        self._flusher.close()
        self._writer.close()

    def _read(self, condition: str, bound: int) -> Iterator[tuple[int, Entry]]:
        query = f"SELECT position, entry, checksum FROM journal WHERE {condition} ORDER BY position"
        for position, blob, checksum in self._writer.execute(query, (bound,)):
            yield position, _decoder.decode(lz4.block.decompress(checked(blob, checksum)))
