"""Migrates a state folder of format 1, whose journal held whole messages and no outputs."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import lz4.block
import msgspec

from ..engine import Engine, EngineSettings
from ..messages import Batch, Timer
from ..notices import Fatal, Notices
from .database import FORMAT, Damaged, checked, create_privately, explaining, is_lacking
from .format1_engine import counting_as_then, translate
from .journal import Progress, journal_file
from .receipts import receipt_for
from .snapshots import Closing, Snapshots
from .startup import earlier_settings
from .store import Run, write_run

log = logging.getLogger("planish")

_OLD_FILES = "journal.db-wal", "journal.db-shm", "journal.db", "session.db-journal", "session.db"


class _Entry(msgspec.Struct, array_like=True):
    progress: tuple[int, int, int, int | None]
    timer: Timer | None
    batch: Batch
    packet_ids: list[int | None]


def migrate(folder: Path, settings: EngineSettings) -> None:
    """One commit decides it. Before that the old files are as they were, and after it they only need deleting."""
    with explaining(folder):
        if not any((folder / name).exists() for name in _OLD_FILES):
            return
        _require(folder / "snapshots.db")
        with closing(Snapshots(folder / "snapshots.db")) as snapshots:
            if snapshots.format < FORMAT:
                log.info("migrating the store in %s from format 1 to %d", folder, FORMAT)
                _convert(folder, snapshots, settings)
            for name in _OLD_FILES:
                (folder / name).unlink(missing_ok=True)


def _require(path: Path) -> Path:
    if is_lacking(path):
        raise Damaged(f"{path.name} is missing or empty")
    return path


def _convert(folder: Path, snapshots: Snapshots, settings: EngineSettings) -> None:
    with closing(sqlite3.connect(_require(folder / "session.db"))) as session:
        run = msgspec.json.decode(session.execute("SELECT json FROM session").fetchone()[0], type=Run)
    engine = _engine(earlier_settings(run, settings), f"planish/{run.client_id}/status")
    engine.restore(translate(snapshots.slices(), engine.settings))
    with closing(sqlite3.connect(_require(folder / "journal.db"))) as journal:
        end = _replay(journal, engine, snapshots.latest)
    create_privately(journal_file(folder, end.position))
    write_run(folder, run)  # whose commit syncs the folder, and so the new journal's name
    snapshots.upgrade(_slices(engine), end)


def _engine(settings: EngineSettings, status_topic: str) -> Engine:
    with suppress(Fatal):  # they may name profiles that are gone
        return Engine(settings, Notices(), status_topic)
    return Engine(settings.model_copy(update={"profiles": ()}), Notices(), status_topic)


def _slices(engine: Engine) -> Iterator[bytes]:
    written: list[bytes] = []
    snapshot, complete = engine.snapshot(written.append, full=True), False
    while not complete:
        complete = snapshot.step()
        yield from written
        written.clear()


def _entries(journal: sqlite3.Connection, condition: str) -> Iterator[tuple[int, _Entry]]:
    query = f"SELECT position, entry, checksum FROM journal WHERE {condition} ORDER BY position"
    for position, blob, checksum in journal.execute(query):
        yield position, msgspec.msgpack.decode(lz4.block.decompress(checked(blob, checksum)), type=_Entry)


def _replay(journal: sqlite3.Connection, engine: Engine, saved: Closing) -> Closing:
    last = _entries(journal, "position = (SELECT max(position) FROM journal)")
    progress = next((Progress(*entry.progress) for _, entry in last), Progress())
    end = Closing(saved.position, saved.undelivered if saved.position > progress.delivered else [], 0, progress)
    for _, entry in _entries(journal, f"receipts > {progress.confirmed}"):
        end.unconfirmed += filter(None, [receipt_for(entry.batch, entry.packet_ids, None)])
    for position, entry in _entries(journal, f"position > {saved.position}"):
        end.position += 1
        if position != end.position:
            raise Damaged("the journal does not follow on from the last snapshot")
        event, owed = entry.timer or entry.batch, position > progress.delivered
        with counting_as_then(engine, event):
            outputs = engine.handle(event, owed)
        end.undelivered += outputs if owed else []
    return end
