"""A partition's engine, as it follows the journal."""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from ..engine import Engine, EngineSettings
from ..engine.naming import status_topic
from ..messages import Batch, Publications, Timer
from ..notices import Notices
from ..state.recorder import pack
from ..state.startup import earlier_settings
from ..state.store import Run
from ..transport.bulk import BATCH
from .entries import EVERY, extend
from .feed import Stored
from .layout import Layout
from .names import NONE_SETTLED, unpack
from .store import JobStore, Record

_decoder = msgspec.msgpack.Decoder(Batch)


class Follower:
    """It starts under the settings of its snapshot, so that a replay gives what was published."""

    def __init__(self, number: int, record: Record, layout: Layout, settings: EngineSettings, notices: Notices) -> None:
        self.number, self.position = number, record.saved
        self.packed_settings, self._layout = record.settings, layout
        if self.packed_settings and self.packed_settings != pack(settings):
            earlier = earlier_settings(Run(settings=self.packed_settings), settings)
            settings = earlier.model_copy(update={"profiles": settings.profiles})
        self.engine = Engine(self._share_of(settings), notices, status_topic(layout.client_id))
        self.engine.reader.is_foreign = self._is_foreign
        self._now = 0.0  # of the engine's latest call
        self._names = NONE_SETTLED  # as the engine was last told

    async def restore(self, store: JobStore) -> None:
        await store.restore(self.engine)
        self._now = self.engine.next_timer if store.record.chunks else 0.0

    def calls(self, entries: Iterable[Stored]) -> Iterator[Batch | Timer]:
        """Its own messages and the shared ones, joined into batches, and the timers between them."""
        batch = Batch()
        for _, entry, *_ in entries:
            if entry.names != self._names:
                yield from filter(None, [batch])
                batch, self._names = Batch(), entry.names.copy()
                self._cede({name for name, home in unpack(entry.names).items() if home != self.number})
            for event in entry.events:
                if batch and (isinstance(event, Timer) or len(batch) >= BATCH):
                    yield batch
                    batch = Batch()
                if isinstance(event, Timer):
                    yield event
                elif packed := event.get(self.number) or event.get(EVERY):
                    extend(batch, _decoder.decode(packed))
        if batch:
            yield batch

    def handle(self, event: Batch | Timer, publish: bool) -> list[Publications]:
        self._now = event.now if isinstance(event, Timer) else event.arrivals[-1]
        return self.engine.handle(event, publish)

    def adopt(self, settings: EngineSettings) -> list[Publications]:
        """Returns what these settings would not have carried on."""
        self.packed_settings, settings = pack(settings), self._share_of(settings)
        outputs = self.engine.let_out(settings)
        self.engine.reconfigure(settings)
        self.engine.reader.is_foreign, self._names = self._is_foreign, NONE_SETTLED
        return outputs

    def announce_anew(self) -> None:
        """What was about to be announced to Home Assistant is in no snapshot. No time has been missed."""
        self.engine.resume(self._now)

    def _cede(self, names: set[str]) -> None:
        """A series on another partition's topic starts again with a suffix. The retained messages there stay."""
        directory = self.engine.directory
        directory.elsewhere = names
        if lost := [directory.numbers[name] for name in names & directory.numbers.keys()]:
            directory.evict(np.array(lost))  # between two calls, so nothing is published
        self.announce_anew()

    def _share_of(self, settings: EngineSettings) -> EngineSettings:
        return settings.model_copy(update={"history_bytes": settings.history_bytes // self._layout.partitions})

    def _is_foreign(self, topic: str) -> bool:
        return self._layout.partition_of(topic) != self.number
