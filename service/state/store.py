"""The folder that holds a daemon's state."""

import secrets
from pathlib import Path
from typing import Self

import msgspec

from .database import explaining, open_database
from .journal import Journal
from .snapshots import Snapshots

_SCHEMA = "CREATE TABLE session (json TEXT NOT NULL); INSERT INTO session VALUES ('{}')"


class Session(msgspec.Struct, frozen=True):
    """What is known of our session at the broker."""

    client_id: str = ""
    filters: tuple[str, ...] = ()  # that it may be subscribed to; none before the first connection


class Store:
    def __init__(self, folder: Path, client_id: str | None) -> None:
        self.folder = folder
        with explaining(folder):
            self.snapshots = Snapshots(folder / "snapshots.db")
            self.journal = Journal(folder / "journal.db", self.snapshots.latest.position)
            self._database = open_database(folder / "session.db", _SCHEMA)
            stored = self._database.execute("SELECT json FROM session").fetchone()[0]
            self.session = msgspec.json.decode(stored, type=Session)
        if not self.session.client_id or client_id not in (None, self.session.client_id):
            self.remember(Session(client_id or f"planish-{secrets.token_hex(4)}"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()
        self.journal.close()
        self.snapshots.close()

    def remember(self, session: Session) -> None:
        if session == self.session:
            return
        with explaining(self.folder):
            self._database.execute("UPDATE session SET json = ?", (msgspec.json.encode(session).decode(),))
        self.session = session
