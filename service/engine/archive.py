"""A day of points for every series, within one budget of memory.

A series' newest points lie in its ring. Each one that is pushed out goes to the end of a list that all series share.
A full list is sealed as a block, which never changes and so is stored only once. When there are too many blocks, two
neighbours are thinned into one, and the older a block is, the more time it may span.
"""

from typing import NamedTuple

import msgspec
import numpy as np

from ..jit import Ints, Record, Records, inline, kernel
from .arrays import Array
from .records import POINT
from .settings import EngineSettings
from .thinning import fair_share, join, pair_up

PENDING = np.dtype([("serial", "i8"), ("point", POINT)])

_LONGEST_RING, _SHORTEST_RING = 2000, 36
_MOST_BLOCKS = 32
_MOST_OF_ONE = 8192  # points of one series in a joined block
_YOUNG = 600.0  # seconds within which all blocks count as equally young
_POSITION_BITS = 24  # of a place in the pending list


class SavedBlock(msgspec.Struct, tag="block"):
    seals: tuple[int, int]
    times: tuple[float, float]
    serials: Array
    starts: Array
    points: Array


class Block(NamedTuple):
    seals: tuple[int, int]  # the numbers of the first and last list that went into it, which name it
    times: tuple[float, float]  # between which its points left their rings
    serials: Ints  # rising
    starts: Ints  # of each series' points, and then their end
    points: Records

    @classmethod
    def of(cls, saved: SavedBlock) -> "Block":
        arrays = saved.serials.read().copy(), saved.starts.read().copy(), saved.points.read_as(POINT)
        return cls(saved.seals, saved.times, *arrays)

    @property
    def size(self) -> int:
        return self.serials.nbytes + self.starts.nbytes + self.points.nbytes

    def runs(self, serials: Ints) -> Ints:
        """Where the points of each of these series start and end."""
        return np.column_stack([self.starts[self.serials.searchsorted(serials, side)] for side in ("left", "right")])

    def without(self, serials: Ints) -> "Block":
        is_kept, counts = ~np.isin(self.serials, serials), np.diff(self.starts)
        starts, points = np.append(0, np.cumsum(counts[is_kept])), self.points[np.repeat(is_kept, counts)]
        return self._replace(serials=self.serials[is_kept], starts=starts, points=points)

    def encode(self) -> bytes:
        arrays = map(Array.of, (self.serials, self.starts, self.points))
        return msgspec.msgpack.encode(SavedBlock(self.seals, self.times, *arrays))


@inline
def next_point(ring: Records, series: Record, serial: int, pending: Records) -> Record:
    """The place for a series' next point. The first record of `pending` only counts the others."""
    point = ring[series.remembered % len(ring)]
    if series.remembered >= len(ring):
        pending[0].serial += 1
        entry = pending[pending[0].serial]
        entry.serial, entry.point = serial, point
    series.remembered += 1
    return point


@kernel
def _gather(pending: Records, order: Ints, points: Records) -> None:
    for i, position in enumerate(order):
        points[i] = pending[position].point


class Archive:
    def __init__(self, settings: EngineSettings) -> None:
        self.ring = min(settings.history, _LONGEST_RING)  # points for each series
        self.blocks: list[Block] = []  # oldest first
        self.now = 0.0
        self._budget, self._age = settings.history_bytes, settings.history_age
        self._series = 0
        self._length = max(self._budget // _MOST_BLOCKS // PENDING.itemsize, 1024)
        self._pending = np.zeros(1, PENDING)
        self._room = 0  # in the pending list, if every point that was announced has come

    @classmethod
    def warm_up(cls) -> None:
        scratch = cls(EngineSettings(history_bytes=0))
        scratch.add(np.ones(1, np.int64), np.zeros(1, POINT))
        (block,) = scratch.seal()
        scratch._joined(block, block, 0)

    def shorten_rings(self, series: int) -> bool:
        """Note how many series there are. True if their rings, which get half of the budget, must now be shorter."""
        self._series = series
        if is_over := self.ring > _SHORTEST_RING and 2 * self._ring_bytes > self._budget:
            self.ring = max(self.ring // 2, _SHORTEST_RING)
        return is_over

    def pending(self, count: int) -> Records:
        """The list for `next_point`, with room for this many."""
        if count > self._room:
            if self._filled + count >= len(self._pending):
                self.seal()
                if (length := max(self._length, count + 1)) != len(self._pending):
                    self._pending = np.zeros(length, PENDING)
            self._room = len(self._pending) - 1 - self._filled
        self._room -= count
        return self._pending

    def add(self, serials: Ints, points: Records) -> None:
        """Points that a shorter ring cannot hold."""
        for start in range(0, len(points), self._length):
            some, count = slice(start, start + self._length), min(self._length, len(points) - start)
            entries = self.pending(count)[1 + self._filled :][:count]
            entries["serial"], entries["point"] = serials[some], points[some]
            self._pending["serial"][0] += count

    def seal(self) -> list[Block]:
        """Leave nothing pending, and return all the blocks."""
        if count := self._filled:
            keys = np.sort(self._pending["serial"][1 : count + 1] << _POSITION_BITS | np.arange(1, count + 1))
            serials, points = keys >> _POSITION_BITS, np.empty(count, POINT)
            _gather(self._pending, keys & (1 << _POSITION_BITS) - 1, points)
            starts = np.flatnonzero(np.diff(serials, prepend=-1, append=-1))
            number, since = (self.blocks[-1].seals[1] + 1, self.blocks[-1].times[1]) if self.blocks else (0, self.now)
            self.blocks.append(Block((number, number), (since, self.now), serials[starts[:-1]], starts, points))
            self._pending["serial"][0] = 0
            self._make_room()
        return list(self.blocks)

    def restore(self, blocks: list[Block]) -> None:
        """Put stored blocks before the points that did not fit the rings when those were loaded."""
        later, self.blocks = self.seal(), blocks
        for block in later:
            self.add(np.repeat(block.serials, np.diff(block.starts)), block.points)

    def drop(self, serials: Ints) -> None:
        """Remove these series' points. The blocks get new numbers, so that a store writes them again."""
        if not serials.any() or not any(np.isin(block.serials, serials).any() for block in self.seal()):
            return
        left = (block.without(serials) for block in self.blocks)
        numbered = enumerate((block for block in left if len(block.points)), self.blocks[-1].seals[1] + 1)
        self.blocks = [block._replace(seals=(number, number)) for number, block in numbered]

    def recall(self, serials: Ints) -> list[list[Records]]:
        """For each of these series, its points in runs, oldest first. They never change, so any thread may read."""
        found: list[list[Records]] = [[] for _ in serials]
        for block in self.blocks:
            for runs, (start, end) in zip(found, block.runs(serials).tolist(), strict=True):
                if end > start:
                    runs.append(block.points[start:end])
        pending = self._pending[1 : self._filled + 1]
        pending = pending[np.isin(pending["serial"], serials)]
        for runs, serial in zip(found, serials.tolist(), strict=True):
            runs.append(pending["point"][pending["serial"] == serial])
        return found

    @property
    def _filled(self) -> int:
        return int(self._pending["serial"][0])

    @property
    def _ring_bytes(self) -> int:
        return self._series * self.ring * POINT.itemsize

    def _make_room(self) -> None:
        """The newest block is never thinned, so that a fast sensor's latest points are all there."""
        blocks, budget = self.blocks, max(self._budget - self._ring_bytes, self._budget // 2) - self._pending.nbytes
        while len(blocks) > 1 and blocks[0].times[1] < self.now - self._age:
            del blocks[0]
        while len(blocks) > _MOST_BLOCKS or (len(blocks) > 1 and sum(block.size for block in blocks) > budget):
            if len(blocks) == 2:
                del blocks[0]
            else:
                at = min(range(len(blocks) - 2), key=lambda at: self._coarseness(blocks[at], blocks[at + 1]))
                blocks[at : at + 2] = [self._joined(blocks[at], blocks[at + 1], budget // _MOST_BLOCKS)]

    def _coarseness(self, older: Block, newer: Block) -> float:
        """The time that the two span, for their age."""
        return abs(newer.times[1] - older.times[0]) / (abs(self.now - newer.times[1]) + _YOUNG)

    def _joined(self, older: Block, newer: Block, size: int) -> Block:
        serials, runs = pair_up(older.serials, older.starts, newer.serials, newer.starts)
        counts = runs[:, 1] - runs[:, 0] + runs[:, 3] - runs[:, 2]
        wanted = min(fair_share(counts, size // POINT.itemsize), _MOST_OF_ONE)
        points, starts = np.empty(counts.sum(), POINT), np.empty(len(serials) + 1, np.int64)
        join(older.points, newer.points, runs, wanted, float(self._age), points, starts)
        points.resize(starts[-1], refcheck=False)
        return Block((older.seals[0], newer.seals[1]), (older.times[0], newer.times[1]), serials, starts, points)
