"""What the daemon's main loop needs of its storage. A daemon has a folder for that, and a cluster has JetStream."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from ..engine import Engine, EngineSettings
from ..messages import Batch, Timer
from ..state.journal import Progress, Receipt
from ..state.outbox import Outbox
from ..state.receipts import Receipts
from ..state.store import Run


class Remembering(Protocol):
    """As `Store` does."""

    run: Run

    def remember(self, **changes: Any) -> None: ...


class Syncing(Protocol):
    """As `Syncer` does."""

    position: int
    on_synced: Callable[[], None]

    def hurry(self) -> None: ...

    async def wait(self) -> None: ...


class Recording(Protocol):
    """As `Recorder` does."""

    outbox: Outbox
    progress: Progress
    receipts: Receipts

    @property
    def engine(self) -> Engine: ...

    @property
    def syncer(self) -> Syncing: ...

    @property
    def position(self) -> int: ...

    @property
    def is_waiting(self) -> bool: ...

    async def make_room(self) -> bool: ...

    async def reconfigure(self, settings: EngineSettings) -> None: ...

    def record(self, event: Batch | Timer, packet_ids: Sequence[int] = (), repeats: Receipt | None = None) -> None: ...
