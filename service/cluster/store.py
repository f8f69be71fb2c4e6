"""Who does a job, and a partition's snapshot. They share a record, so only the owner can change the snapshot."""

import asyncio
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import Any

import lz4.block
import msgspec
from msgspec.structs import replace
from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue

from ..engine import Engine
from ..notices import Fatal
from ..state.database import FORMAT, Damaged, check_format, checked
from .link import Link, Superseded
from .streams import SNAPSHOTS

RECEIVER = -1  # the one job that is not a partition

_FRAME = struct.Struct(">HII")  # before each slice: its format, size and checksum


class Record(msgspec.Struct, frozen=True):
    owner: str = ""
    delivered: int = 0  # the journal's position up to which the broker has all outputs
    saved: int = 0  # that of the snapshot
    chunks: tuple[int, ...] = ()  # where the snapshot lies in the stream of snapshots
    settings: bytes = b""  # in force at the snapshot


class JobStore:
    """One job's record, as last read or written here."""

    def __init__(self, link: Link, bucket: KeyValue, job: int) -> None:
        self.job, self.record = job, Record()
        self.snapshot_bytes = 0
        self._link, self._bucket, self._key = link, bucket, "receiver" if job == RECEIVER else str(job)
        self._stream, self._subject = link.stream(SNAPSHOTS), link.subject(SNAPSHOTS, job)
        self._owner, self._revision, self._turn = "", 0, asyncio.Lock()

    async def read(self) -> Record:
        with suppress(KeyNotFoundError):
            entry = await self._link.insist(partial(self._bucket.get, self._key))
            self.record, self._revision = msgspec.json.decode(entry.value or b"", type=Record), entry.revision or 0
        return self.record

    async def take(self, owner: str) -> None:
        """Fails if another worker came first, and makes the last owner's writes fail if not."""
        self._owner = owner
        await self.write(owner=owner)

    async def write(self, **changes: Any) -> None:
        """Raises Superseded if the job has another owner."""
        async with self._turn:
            while True:
                record = replace(self.record, **changes)
                update = partial(self._bucket.update, self._key, msgspec.json.encode(record), self._revision)
                with suppress(KeyWrongLastSequenceError):
                    self._revision, self.record = await self._link.insist(update), record
                    return
                if (await self.read()).owner != self._owner:  # or else it was our own write, whose answer got lost
                    raise Superseded
                await asyncio.sleep(0.05)

    async def restore(self, engine: Engine) -> None:
        stored, name = BytesIO(), f"the snapshot of partition {self.job}"
        for chunk in self.record.chunks:
            stored.write(await self._link.get(self._stream, chunk))
        check_format(int.from_bytes(stored.getbuffer()[:2]), name, "upgrade this worker")
        try:
            engine.restore(self._slices(stored))
        except (Damaged, struct.error, msgspec.DecodeError) as error:
            raise Fatal(f"{name} is corrupt ({error})") from None

    async def upload(self, engine: Engine) -> tuple[int, ...]:
        """The engine as it is now, while it works on. It counts once its chunks are given to `commit`."""
        unsent, chunks, is_complete, most = bytearray(), [], False, self._link.piece_bytes
        self.snapshot_bytes = 0
        snapshot = engine.snapshot(lambda blob: unsent.extend(self._framed(blob)), full=True)
        while not is_complete:
            is_complete = snapshot.step()
            while len(unsent) >= most or (is_complete and unsent):
                publish = partial(self._link.js.publish, self._subject, bytes(unsent[:most]))
                del unsent[:most]
                chunks.append((await self._link.insist(publish)).seq)
        return tuple(chunks)

    async def commit(self, chunks: tuple[int, ...], position: int, settings: bytes) -> None:
        """The broker must have all outputs up to the position."""
        await self.write(
            saved=position, delivered=max(position, self.record.delivered), chunks=chunks, settings=settings
        )
        await self._link.purge(self._stream, chunks[0], self._subject)

    def _framed(self, blob: bytes) -> bytes:
        self.snapshot_bytes += len(blob)
        packed: bytes = lz4.block.compress(blob)
        return _FRAME.pack(FORMAT, len(packed), zlib.crc32(packed)) + packed

    def _slices(self, stored: BytesIO) -> Iterator[bytes]:
        stored.seek(0)
        while frame := stored.read(_FRAME.size):
            _, size, checksum = _FRAME.unpack(frame)
            blob = lz4.block.decompress(checked(stored.read(size), checksum))
            self.snapshot_bytes += len(blob)
            yield blob
