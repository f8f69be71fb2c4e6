"""Acknowledges QoS 1 messages once their entries are on the disk, and hurries the sync if the broker is waiting."""

import asyncio
import time
from collections import deque

from ..state.syncer import Syncer
from ..transport.connection import Connection

_MOST_HELD = 25_000  # with those acknowledged and not yet confirmed, still well below the 65,535 packet ids
_SHORTEST_PATIENCE = 0.001  # seconds


class Acknowledger:
    """A broker stops sending once some number of messages await acknowledgement, and does not say how many.

    So it is taken to have stopped when as many are held as at the last sync, and no more come for twice as long as
    the longest gap since then. Input that is merely steady, or comes in steady bursts, soon outgrows that.
    """

    def __init__(self, connection: Connection, syncer: Syncer) -> None:
        self._connection, self._syncer = connection, syncer
        self._batches: deque[tuple[int, list[int], int]] = deque()  # journal position, packet ids and mark
        self._held = self._held_before = 0
        self._last_event, self._longest_gap = time.monotonic(), 0.0
        self._timer: asyncio.TimerHandle | None = None
        syncer.on_synced = self._release

    @property
    def is_full(self) -> bool:
        return self._held >= _MOST_HELD

    def hold(self, packet_ids: list[int | None], position: int, mark: int) -> None:
        """Until the journal is synced up to this position. `mark` is passed on to the connection."""
        if not (owed := list(filter(None, packet_ids))):
            return
        self._batches.append((position, owed, mark))
        self._held += len(owed)
        now = time.monotonic()
        self._last_event, self._longest_gap = now, max(self._longest_gap, now - self._last_event)
        if self._timer:
            self._timer.cancel()
        if position <= self._syncer.position:  # repeats and strays need no entry
            self._release()
        elif self._held >= self._held_before:
            patience = max(2 * self._longest_gap, _SHORTEST_PATIENCE)
            self._timer = asyncio.get_running_loop().call_later(patience, self._syncer.start)

    def _release(self) -> None:
        packet_ids, mark = [], 0
        while self._batches and self._batches[0][0] <= self._syncer.position:
            _, owed, mark = self._batches.popleft()
            packet_ids += owed
        if packet_ids:
            self._connection.send(packet_ids, mark)
            self._held, self._held_before = self._held - len(packet_ids), self._held
            self._last_event, self._longest_gap = time.monotonic(), 0.0
            if self._timer:
                self._timer.cancel()
