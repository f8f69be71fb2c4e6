"""Acknowledges QoS 1 messages once their entries are on the disk, and hurries the sync if the broker is waiting."""

import asyncio
import time
from collections import deque

from ..state.syncer import PERIOD, Syncer
from ..transport.connection import Connection

_MOST_HELD = 25_000  # with those acknowledged and not yet confirmed, still well below the 65,535 packet ids
_SHORTEST_PATIENCE = 0.001  # seconds
_SMALLEST_GROUP = 10  # messages; fewer show too little of their gaps, and count towards the next group


class Acknowledger:
    """A broker stops sending once its window of unacknowledged messages is full, and it may be smaller than we think.

    So the broker is also taken to have stopped when nothing has come for twice the longest gap in this group of
    messages and the one before, which input that is merely uneven seldom brings about.
    """

    def __init__(self, connection: Connection, syncer: Syncer) -> None:
        self._connection, self._syncer = connection, syncer
        self._batches: deque[tuple[int, list[int], int]] = deque()  # journal position, packet ids and mark
        self._held = self._group = 0
        self._last_event = time.monotonic()  # a batch, or our acknowledgements
        self._longest_gap = self._longest_gap_before = 0.0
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
        if (gap := now - self._last_event) < PERIOD:  # a longer one was a pause, which says nothing of what follows
            self._longest_gap = max(self._longest_gap, gap)
        self._last_event = now
        if self._timer:
            self._timer.cancel()
        if position <= self._syncer.position:  # repeats and strays need no entry
            self._release()
        elif self._held >= self._connection.input_window:
            self._syncer.start()
        else:
            patience = max(2 * self._longest_gap, 2 * self._longest_gap_before, _SHORTEST_PATIENCE)
            self._timer = asyncio.get_running_loop().call_later(patience, self._syncer.start)

    def _release(self) -> None:
        packet_ids, mark = [], 0
        while self._batches and self._batches[0][0] <= self._syncer.position:
            _, owed, mark = self._batches.popleft()
            packet_ids += owed
        if packet_ids:
            self._connection.send(packet_ids, mark)
            self._held -= len(packet_ids)
            self._last_event, self._group = time.monotonic(), self._group + len(packet_ids)
            if self._group >= _SMALLEST_GROUP:
                self._group, self._longest_gap, self._longest_gap_before = 0, 0.0, self._longest_gap
            if self._timer and not self._held:
                self._timer.cancel()
