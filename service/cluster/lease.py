"""A worker's lease: a key that the server removes unless it is renewed."""

import time

from nats.js import JetStreamContext

from .subjects import WORKERS

_STREAM = f"KV_{WORKERS}"  # behind the bucket; one request to it lists the keys


class Lease:
    def __init__(self, worker: str, seconds: float) -> None:
        self.worker = worker
        self.renewals = 0  # since it last ran out
        self._key, self._seconds, self._end = f"$KV.{WORKERS}.{worker}", seconds, 0.0

    @property
    def is_held(self) -> bool:
        """Counted from asking, so it ends here before it ends at the server."""
        return time.monotonic() < self._end

    async def renew(self, js: JetStreamContext) -> list[str]:
        """Return all workers that hold a lease, in order."""
        asked = time.monotonic()
        await js.publish(self._key)
        self.renewals = self.renewals + 1 if self.is_held else 0
        self._end = asked + self._seconds
        keys = (await js.stream_info(_STREAM, subjects_filter=">")).state.subjects or ()
        return sorted({key.rpartition(".")[2] for key in (self._key, *keys)})

    async def give_up(self, js: JetStreamContext) -> None:
        await js.purge_stream(_STREAM, subject=self._key)
