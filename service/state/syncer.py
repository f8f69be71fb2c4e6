"""Brings the journal onto the disk in groups, in a thread. Flash memory wears with each sync, however small."""

import asyncio
import math
from collections.abc import Callable

from ..notices import Fatal
from .database import cause
from .journal import sync
from .store import Store

PERIOD = 1.0  # seconds


class Syncer:
    def __init__(self, store: Store) -> None:
        self.position = 0  # up to which the journal is on the disk
        self.failure: Fatal | None = None
        self.on_synced: Callable[[], None] = lambda: None
        self._store, self._loop, self._turn = store, asyncio.get_running_loop(), asyncio.Lock()
        self._started = -math.inf
        self._timer: asyncio.TimerHandle | None = None
        self._next: asyncio.Task[None] | None = None

    def soon(self) -> None:
        """Sync a second after the last time, which after a pause is at once."""
        if not self._timer and not self._next:
            self._timer = self._loop.call_later(max(0, self._started + PERIOD - self._loop.time()), self.start)

    def start(self) -> asyncio.Task[None]:
        """Sync at once, or right after the sync under way."""
        if self._timer:
            self._timer.cancel()
        self._timer, self._next = None, self._next or self._loop.create_task(self._sync())
        return self._next

    async def wait(self) -> None:
        """Until all that is in the journal now is on the disk."""
        await asyncio.shield(self.start())
        if self.failure:
            raise self.failure

    async def _sync(self) -> None:
        async with self._turn:
            self._next, position = None, self._store.journal.position
            if paths := self._store.journal.take_unsynced():
                self._started = self._loop.time()
                try:
                    await asyncio.to_thread(sync, paths)
                except OSError as error:  # the system may have dropped the data, so trying again would prove nothing
                    self.failure = Fatal(f"cannot sync the store in {self._store.folder}: {cause(error)}")
                    self._store.distrust_journal()
            if not self.failure:
                self.position = position
                self.on_synced()
