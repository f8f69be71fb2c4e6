"""The folder that holds a daemon's state."""

import secrets
from pathlib import Path
from typing import Any, Self

import msgspec

from .database import Damaged, explaining, open_database
from .journal import Journal
from .snapshots import Snapshots

_SCHEMA = "CREATE TABLE session (json TEXT NOT NULL); INSERT INTO session VALUES ('{}')"
_SMALLEST_PAGE = 512  # SQLite would take a shorter file for a new one


class Run(msgspec.Struct, frozen=True):
    """What one run leaves for the next to know."""

    client_id: str = ""
    filters: tuple[str, ...] = ()  # that its session may be subscribed to; none before the first connection
    release: str = ""  # of the code that writes the journal
    settings: bytes = b""  # of the engine that it is written for


class Store:
    def __init__(self, folder: Path, client_id: str | None) -> None:
        self.folder = folder
        snapshots, journal, session = paths = [folder / f"{name}.db" for name in ("snapshots", "journal", "session")]
        with explaining(folder):
            lacking = [path for path in paths if not path.exists() or path.stat().st_size < _SMALLEST_PAGE]
            if lacking and session not in lacking:  # which is made last
                raise Damaged(f"{lacking[0].name} is missing or empty")
            self.snapshots = Snapshots(snapshots)
            self.journal = Journal(journal, self.snapshots.latest.position)
            if lacking and self.journal.position:
                raise Damaged(f"{session.name} is missing or empty")
            self._database = open_database(session, _SCHEMA)
            self.run = msgspec.json.decode(self._database.execute("SELECT json FROM session").fetchone()[0], type=Run)
        if not self.run.client_id or client_id not in (None, self.run.client_id):
            self.remember(client_id=client_id or f"planish-{secrets.token_hex(4)}", filters=())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()
        self.journal.close()
        self.snapshots.close()

    @property
    def has_entries_to_replay(self) -> bool:
        return self.journal.position > self.snapshots.latest.position

    def remember(self, **changes: Any) -> None:
        if (run := msgspec.structs.replace(self.run, **changes)) != self.run:
            with explaining(self.folder):
                self._database.execute("UPDATE session SET json = ?", (msgspec.json.encode(run).decode(),))
            self.run = run
