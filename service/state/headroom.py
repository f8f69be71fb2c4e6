"""Outputs do not wait for the disk, so a power cut can lose entries whose outputs have gone out.

Each entry says how many outputs those can be at most, its headroom. After a cut, every `seq` skips that many.
"""

from collections import deque

import msgspec

from .syncer import Syncer

LEAST_HEADROOM = 10_000


class _Mark(msgspec.Struct):
    position: int
    outputs: int  # made so far
    headroom: int


class Headroom:
    def __init__(self, syncer: Syncer) -> None:
        self._syncer, self._marks = syncer, deque([_Mark(0, 0, LEAST_HEADROOM)])

    @property
    def is_exceeded(self) -> bool:
        """Then outputs must wait for a sync."""
        synced = self._last_synced()
        return self._marks[-1].outputs - synced.outputs > synced.headroom

    def for_entry(self, position: int, outputs: int) -> int:
        """Ample for what is made between two syncs, so that only a sudden rise has to wait. It never shrinks."""
        made = self._marks[-1].outputs + outputs
        headroom = max(self._marks[-1].headroom, 4 * (made - self._last_synced().outputs))
        self._marks.append(_Mark(position, made, headroom))
        return headroom

    def _last_synced(self) -> _Mark:
        while len(self._marks) > 1 and self._marks[1].position <= self._syncer.position:
            self._marks.popleft()
        return self._marks[0]
