"""A crash is followed under the settings of the run that crashed, so that it gives what a clean stop would have."""

import math
from contextlib import suppress

import msgspec
from pydantic import ValidationError

from ..engine import Engine, EngineSettings
from ..notices import Fatal, Notices
from ..status import Status
from .recorder import Recorder, pack
from .store import Run, Store


def earlier_settings(run: Run, present: EngineSettings) -> EngineSettings:
    """The present ones stand in for any that this release does not accept."""
    with suppress(ValidationError, msgspec.DecodeError):
        return EngineSettings.model_validate(msgspec.msgpack.decode(run.settings))
    return present


async def adopt_settings(store: Store, settings: EngineSettings) -> None:
    """If they differ from the last run's, first finish that run: its journal, and what these would not carry on."""
    packed, notices = pack(settings), Notices()
    earlier = earlier_settings(store.run, settings).model_copy(update={"profiles": ()})  # a replay parses nothing
    is_unfinished = not store.journal.is_empty or (store.run.settings and earlier.holds_samples)
    if packed != store.run.settings and is_unfinished:
        recorder = Recorder(Engine(earlier, notices, ""), store, math.inf, notices, Status())
        await recorder.recover()
        await recorder.let_out(settings)
        await recorder.finish()
        if not store.journal.is_empty:
            raise Fatal(notices.recent()[0].why)
    store.remember(settings=packed)
