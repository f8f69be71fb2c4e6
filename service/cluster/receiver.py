"""The job of one worker: to be the daemon that holds the session with the broker, and to keep the journal short."""

import asyncio

from ..runtime.daemon import LONGEST_PAUSE, Daemon
from ..status import Status
from .appender import Appender
from .context import Context
from .store import JobStore, Record
from .streams import JOURNAL

_GATHER = 5  # times broker.gather, since a batch is cut up among the partitions
_TRIM_EVERY = 5.0  # seconds


class Receiver:
    def __init__(self, context: Context, store: JobStore) -> None:
        self.leaving = asyncio.Event()
        self.status = Status(context.settings.broker.address, context.layout.client_id)
        self._context, self._store = context, store
        self.daemon: Daemon | None = None

    async def run(self) -> None:
        """Until it has been handed back, after `leaving` is set."""
        context = self._context
        last = await context.feed.last(end := await context.feed.find_end())
        settings = context.settings
        appender = Appender(context.link, context.layout, settings, context.notices, self.status, last)
        daemon = self.daemon = Daemon(settings, appender, appender, context.notices, self.status)

        async def connect_once() -> None:
            appender.mark()  # a receiver that has been superseded must not take the session from its successor
            await appender.syncer.wait()
            await self._store.write()
            await daemon.connect_once()

        async with appender.writing(end, _GATHER * settings.broker.gather) as group:
            trimming = group.create_task(self._trim(appender))
            # After a power cut the journal may end before what the partitions have seen, and they would skip input.
            for _ in range(end, max(record.delivered for record in await self._records())):
                appender.mark()
                await appender.syncer.wait()
            receiving = group.create_task(daemon.reconnector.run(connect_once, LONGEST_PAUSE))
            await self.leaving.wait()
            receiving.cancel()
            await asyncio.wait([receiving])
            appender.mark()  # with the acknowledgements that the broker has confirmed since the last entry
            trimming.cancel()
        await self._store.write(owner="")

    async def _trim(self, appender: Appender) -> None:
        """Delete what lies before every partition's snapshot, but never the last entry."""
        link, trimmed = self._context.link, 0
        while True:
            await asyncio.sleep(_TRIM_EVERY / 10 if self.status.store_fault else _TRIM_EVERY)
            saved = min(record.saved for record in await self._records())
            if (first := min(saved + 1, appender.syncer.last_entry)) > trimmed:
                await link.purge(link.stream(JOURNAL), trimmed := first)

    async def _records(self) -> list[Record]:
        context = self._context
        stores = (JobStore(context.link, context.records, number) for number in range(context.layout.partitions))
        return await asyncio.gather(*(store.read() for store in stores))
