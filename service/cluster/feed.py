"""Reads the journal for all of a worker's partitions.

The server repeats each message that it has stored on a plain subject. Whatever that misses is asked for by position.
So there is no consumer to be lost with a server, and reading goes on as soon as the stream has a leader again.
"""

import asyncio
import math
import time
from collections import OrderedDict
from collections.abc import AsyncIterator
from functools import partial
from typing import NamedTuple

from nats.aio.msg import Msg

from .entries import Entry, joined, pieces_ending_with
from .link import Link
from .streams import JOURNAL, NEWS

_MOST_BYTES = 32 << 20  # kept in memory, so that a partition that is taken over seldom has to ask
_OVERHEAD = 3000  # bytes of memory for an entry
_AT_ONCE = 32  # messages of the stream
_QUIET = 1.0  # seconds without news, after which the stream is asked whether there is any


class Stored(NamedTuple):
    position: int
    entry: Entry
    stream_bytes: int
    pieces: int = 1


class Feed:
    def __init__(self, link: Link) -> None:
        self.end = 0  # the last position known to be there
        self.latest: Entry | None = None  # of those that came as news
        self.heard = -math.inf  # when that was, by the monotonic clock
        self._link, self._stream = link, link.stream(JOURNAL)
        self._kept: OrderedDict[int, tuple[Stored | bytes, int]] = OrderedDict()  # each with its bytes in memory
        self._bytes = 0
        self._grown, self._asking = asyncio.Event(), asyncio.Lock()

    async def follow(self) -> None:
        await self._link.client.subscribe(self._link.subject(NEWS), cb=self._hear)
        while True:
            if time.monotonic() - self.heard > _QUIET:
                await self.find_end()
            await asyncio.sleep(_QUIET)

    async def find_end(self) -> int:
        info = await self._link.insist(partial(self._link.js.stream_info, self._stream))
        self._reach(info.state.last_seq)
        return self.end

    async def last(self, end: int) -> Stored | None:
        """The last whole entry up to this position, if there is any."""
        for position in range(end, 0, -1):
            if stored := await self.at(position):
                return stored
        return None

    async def read(self, after: int) -> AsyncIterator[list[Stored]]:
        """The entries after this position, for ever, several at a time if they are there."""
        while True:
            while self.end <= after:
                self._grown.clear()
                await self._grown.wait()
            wanted = range(after + 1, min(self.end, after + _AT_ONCE) + 1)
            if not all(map(self._kept.__contains__, wanted)):
                async with self._asking:  # another partition may be asking for the same
                    await asyncio.gather(*map(self._fetch, wanted))
            if found := [stored for position in wanted if (stored := await self.at(position))]:
                yield found
            after = wanted[-1]

    async def at(self, position: int) -> Stored | None:
        """The entry that ends here, if one does."""
        found = await self._fetch(position)
        if isinstance(found, Stored):
            return found
        if not (count := pieces_ending_with(found)):
            return None
        earlier = [await self._fetch(one) for one in range(position + 1 - count, position)]
        return self._keep_entry(position, [piece for piece in (*earlier, found) if isinstance(piece, bytes)])

    async def _hear(self, message: Msg) -> None:
        position = int((message.headers or {})["Nats-Sequence"])
        self._reach(position)
        if isinstance(stored := self._keep_piece(position, message.data), Stored):
            self.latest = stored.entry
        self.heard = time.monotonic()

    def _reach(self, position: int) -> None:
        if position > self.end:
            self.end = position
            self._grown.set()

    async def _fetch(self, position: int) -> Stored | bytes:
        if position in self._kept:
            return self._kept[position][0]
        return self._keep_piece(position, await self._link.get(self._stream, position))

    def _keep_piece(self, position: int, piece: bytes) -> Stored | bytes:
        if pieces_ending_with(piece) == 1:
            return self._keep_entry(position, [piece])
        self._keep(position, piece, len(piece))
        return piece

    def _keep_entry(self, position: int, pieces: list[bytes]) -> Stored:
        entry, size = joined(pieces)
        self._keep(position, stored := Stored(position, entry, sum(map(len, pieces)), len(pieces)), size + _OVERHEAD)
        return stored

    def _keep(self, position: int, found: Stored | bytes, size: int) -> None:
        self._bytes += size - self._kept.pop(position, (b"", 0))[1]
        self._kept[position] = found, size
        while self._bytes > _MOST_BYTES:
            self._bytes -= self._kept.popitem(last=False)[1][1]
