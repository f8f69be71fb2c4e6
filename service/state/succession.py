"""A journal gives the same outputs only under the settings and the code that wrote it, so it ends when they change."""

import hashlib
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from pydantic import ValidationError

from ..engine import Engine, EngineSettings
from ..engine.records import CHANGED
from ..notices import Fatal, Notices
from ..status import Status
from .recorder import Recorder
from .store import Store

log = logging.getLogger("planish")

_SEQ_GAP = 1_000_000  # about as many messages as a journal can hold


async def take_over(store: Store, settings: EngineSettings, make_engine: Callable[[EngineSettings], Engine]) -> None:
    """If a crash left a journal that these settings must not replay, turn it into a snapshot."""
    given = settings.model_dump(include=set(EngineSettings.model_fields), exclude_unset=True)
    release, packed, last = _release(), msgspec.msgpack.encode(given, enc_hook=str), store.run
    if (release, packed) != (last.release, last.settings) and store.has_entries_to_replay:
        earlier = None
        if release == last.release:
            with suppress(Fatal, ValidationError):  # they may name profiles that are gone
                earlier = make_engine(EngineSettings.model_validate(msgspec.msgpack.decode(last.settings)))
        notices = Notices()
        recorder = Recorder(make_engine(settings) if earlier is None else earlier, store, math.inf, notices, Status())
        recorder.recover(repeatable=earlier is not None)
        if earlier is None:
            _skip_numbers(recorder.engine)
        await recorder.finish()
        if store.has_entries_to_replay:
            raise Fatal(notices.recent()[0].why)
    store.remember(release=release, settings=packed)


def _release() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()


def _skip_numbers(engine: Engine) -> None:
    """How many outputs the replayed series had before the crash is unknown, so `seq` goes safely past them."""
    log.warning("another release or profile wrote the journal, so outputs in flight at the crash are not sent again")
    for lane in engine.directory.lanes:
        lane.watches["seq"][lane.marks & CHANGED > 0] += _SEQ_GAP
