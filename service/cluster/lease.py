"""A worker's lease: a key that the server removes unless it is renewed."""

import asyncio
import time
from contextlib import suppress

from nats.js import JetStreamContext

from .link import FAULTS
from .subjects import WORKERS

_STREAM = f"KV_{WORKERS}"  # behind the bucket; one request to it lists the keys
_RENEWALS = 6  # how often a lease is renewed within its length


class Lease:
    def __init__(self, worker: str, seconds: float) -> None:
        self.worker = worker
        self._key, self._seconds = f"$KV.{WORKERS}.{worker}", seconds
        self._start = self._end = 0.0

    def held_since(self, moment: float) -> bool:
        """Without a break, by the monotonic clock."""
        return self._start <= moment and time.monotonic() < self._end

    async def keep(self, js: JetStreamContext) -> None:
        while True:
            asked = time.monotonic()  # timed from the request, our lease ends before the server expires it
            with suppress(*FAULTS):
                await js.publish(self._key)
                if not self.held_since(asked):
                    self._start = asked
                self._end = asked + self._seconds
            await asyncio.sleep(asked + self._seconds / _RENEWALS - time.monotonic())

    async def holders(self, js: JetStreamContext) -> list[str]:
        """All workers that have a lease, in order."""
        keys = (await js.stream_info(_STREAM, subjects_filter=">")).state.subjects or ()
        return sorted({key.rpartition(".")[2] for key in (self._key, *keys)})

    async def give_up(self, js: JetStreamContext) -> None:
        await js.purge_stream(_STREAM, subject=self._key)
