"""A partition's engine, as it follows the journal."""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from ..engine import Engine, EngineSettings
from ..engine.naming import status_topic
from ..messages import Batch, Publications, Timer
from ..notices import Notices
from ..transport.bulk import BATCH
from . import names, shared_settings
from .entries import EVERY, extend
from .feed import Stored
from .layout import Layout
from .store import JobStore

Call = Batch | Timer | bytes  # or packed settings

_decoder = msgspec.msgpack.Decoder(Batch)


class Follower:
    """Its settings come from its snapshot and the journal, never from its worker, so a replay is exact."""

    def __init__(self, number: int, layout: Layout, notices: Notices) -> None:
        self.number, self.position, self._layout = number, 0, layout
        self.settings = b""  # packed; the journal gives some before any other call
        self.engine = Engine(EngineSettings(), notices, status_topic(layout.client_id))
        self._now = 0.0  # of the engine's latest call
        self._names, self._turns_dots = names.NONE_SETTLED, False  # as the engine was last told

    async def restore(self, store: JobStore) -> None:
        self.position = store.record.saved
        self.adopt(store.record.settings)
        await store.restore(self.engine)
        self._now = self.engine.next_timer if store.record.chunks else 0.0

    def calls(self, entries: Iterable[Stored]) -> Iterator[Call]:
        """Its own messages and the shared ones, joined into batches, and the other events between them.

        Each must be handled before the next is asked for.
        """
        batch = Batch()
        for _, entry, *_ in entries:
            if entry.turns_dots and not self._turns_dots:
                self._turns_dots = True
                self.engine.announce_dots_as_slashes()
            if entry.names != self._names:
                yield from filter(None, [batch])
                batch, self._names = Batch(), entry.names.copy()
                self._cede()
                self.announce_anew()
            for event in entry.events:
                if batch and (not isinstance(event, dict) or len(batch) >= BATCH):
                    yield batch
                    batch = Batch()
                if not isinstance(event, dict):
                    yield event
                elif packed := event.get(self.number) or event.get(EVERY):
                    extend(batch, _decoder.decode(packed))
        if batch:
            yield batch

    def handle(self, call: Call, publish: bool) -> list[Publications]:
        if isinstance(call, bytes):
            return self.adopt(call)
        self._now = call.now if isinstance(call, Timer) else call.arrivals[-1]
        return self.engine.handle(call, publish)

    def adopt(self, packed: bytes) -> list[Publications]:
        """Returns what these settings would not have carried on. No snapshot may be under way."""
        if packed == self.settings:
            return []
        whole = shared_settings.unpack(packed)
        share = whole.model_copy(update={"history_bytes": whole.history_bytes // self._layout.partitions})
        outputs = self.engine.let_out(share)
        self.engine.reconfigure(share)
        self.engine.reader.is_foreign = self._is_foreign
        self.settings, self._turns_dots = packed, False  # discovery may have been off
        self._cede()
        return outputs

    def announce_anew(self) -> None:
        """What was about to be announced to Home Assistant is in no snapshot. No time has been missed."""
        self.engine.resume(self._now)

    def _cede(self) -> None:
        """A series on another partition's topic starts again with a suffix. The retained messages there stay."""
        directory = self.engine.directory
        directory.elsewhere = {name for name, home in names.unpack(self._names).items() if home != self.number}
        if lost := [directory.numbers[name] for name in directory.numbers.keys() & directory.elsewhere]:
            directory.evict(np.array(lost))  # between two calls, so nothing is published

    def _is_foreign(self, topic: str) -> bool:
        return self._layout.partition_of(topic) != self.number
