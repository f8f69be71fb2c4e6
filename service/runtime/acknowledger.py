"""Acknowledges QoS 1 messages once their entries are on the disk, and hurries the sync if the broker is waiting."""

import math
import time
from collections import deque

from ..state.syncer import PERIOD
from ..transport.connection import Connection
from .roles import Recording

_MOST_HELD = 25_000  # with those acknowledged and not yet confirmed, still well below the 65,535 packet ids
_SHORTEST_PATIENCE = 0.001  # seconds
_SMALLEST_GROUP = 10  # messages; fewer show too little of their gaps, and count towards the next group


class Acknowledger:
    """A broker stops sending once its window of unacknowledged messages is full, and does not say how large that is.

    It is taken to have stopped when nothing has come for twice the longest gap in this group of messages and the one
    before, which input that is merely uneven seldom brings about. Two stops in quick succession give the window: the
    smaller count, since Mosquitto 2.0 overshoots it. It is forgotten if the broker goes past it without stopping.
    """

    def __init__(self, connection: Connection, recorder: Recording) -> None:
        self._stated_window = connection.settings.max_inflight or 0
        self.window = self._stated_window  # 0 while unknown
        self.hurried = 0  # syncs that the broker has waited for
        self._connection, self._recorder, self._syncer = connection, recorder, recorder.syncer
        self._batches: deque[tuple[int, list[int], int]] = deque()  # journal position, packet ids and mark
        self._held = self._group = self._fills = 0
        self._last_event = time.monotonic()  # a batch, or our acknowledgements
        self._last_stop = 0, -math.inf  # its count, and when
        self._longest_gap = self._longest_gap_before = 0.0
        self._is_hurried = False  # all that is held
        self._is_doubting = False  # the window, until the next acknowledgements
        self._syncer.on_synced, connection.on_confirmed = self._release, recorder.receipts.confirm

    @property
    def is_full(self) -> bool:
        return self._held >= _MOST_HELD

    @property
    def room(self) -> float:
        """How many more messages the broker will send."""
        return self.window - self._held if self.window and not self._is_doubting else math.inf

    def hold(self, packet_ids: list[int]) -> None:
        """Until all that is in the journal now is synced."""
        if not (owed := list(filter(None, packet_ids))):
            return
        position, now = self._recorder.position, time.monotonic()
        self._batches.append((position, owed, self._recorder.progress.received))
        self._held += len(owed)
        if (gap := now - self._last_event) >= PERIOD:  # a pause says nothing of what follows
            self._fills = 0
        elif gap > self._longest_gap:
            self._longest_gap = gap
        self._last_event, self._is_hurried = now, False
        if position <= self._syncer.position:  # strays need no entry
            self._release()
        elif self.room <= 0:
            # Now and then, and ever more seldom, wait to see whether the broker would send more after all.
            self._fills += 1
            self._is_doubting = not self._stated_window and self._fills.bit_count() == 1
            if not self._is_doubting:
                self._hurry()

    def mind_silence(self) -> float:
        """For when no input waits. Returns the seconds after which to call it again."""
        if not self._held or self._is_hurried:
            return math.inf
        patience, now = max(2 * self._longest_gap, 2 * self._longest_gap_before, _SHORTEST_PATIENCE), time.monotonic()
        if (left := self._last_event + patience - now) > 0 or not self._connection.is_reading:
            return max(left, _SHORTEST_PATIENCE)
        (count, when), self._last_stop = self._last_stop, (self._held, now)
        if (self.window or now - when < PERIOD) and not self._stated_window and min(count, self._held) > 1:
            self.window = min(count, self._held)
        self._hurry()
        return math.inf

    def _hurry(self) -> None:
        self.hurried, self._is_hurried = self.hurried + 1, True
        self._syncer.hurry()

    def _release(self) -> None:
        packet_ids, mark = [], 0
        while self._batches and self._batches[0][0] <= self._syncer.position:
            _, owed, mark = self._batches.popleft()
            packet_ids += owed
        if not packet_ids:
            return
        if self._connection.may_send:
            self._recorder.receipts.acknowledge(mark)
            self._connection.send(packet_ids, mark)
        if self._is_doubting and not self._is_hurried and self._held > self.window:
            self.window = self._fills = 0
        self._held, self._is_doubting = self._held - len(packet_ids), False
        self._last_event, self._group = time.monotonic(), self._group + len(packet_ids)
        if self._group >= _SMALLEST_GROUP:
            self._group, self._longest_gap, self._longest_gap_before = 0, 0.0, self._longest_gap
