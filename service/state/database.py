"""What the store's SQLite files share: privacy, a format version, checksums and errors that name their cause."""

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ..notices import Fatal

FORMAT = 1


class Damaged(Exception):
    pass


def open_database(path: Path, schema: str, *pragmas: str) -> sqlite3.Connection:
    """Statements commit one by one, unless they follow a BEGIN."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        os.close(os.open(path, os.O_CREAT, 0o600))  # SQLite gives its side files the same mode
    database = sqlite3.connect(path, timeout=1, isolation_level=None, check_same_thread=False)
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise Fatal(
            f"{path} was written by a newer planish (store format {version}; this one reads {FORMAT}). "
            "It is left as it is: upgrade, or pass another --state-dir"
        )
    if version < FORMAT and database.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise Damaged(f"{path.name} is not a planish database")
    for pragma in ("secure_delete = OFF", *pragmas):
        database.execute(f"PRAGMA {pragma}")
    if version < FORMAT:
        database.executescript(f"BEGIN; {schema}; PRAGMA user_version = {FORMAT}; COMMIT")
    return database


def checked(blob: bytes, checksum: int) -> bytes:
    """SQLite notices damage to its own structure, but not to what it holds."""
    if not isinstance(blob, bytes) or zlib.crc32(blob) != checksum:
        raise Damaged("a checksum does not match")
    return blob


@contextmanager
def explaining(folder: Path) -> Iterator[None]:
    """Turn a failure to open or read the store into advice."""
    try:
        yield
    except (OSError, sqlite3.Error, Damaged, msgspec.DecodeError) as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_BUSY"):
            advice = "give each its own --state-dir and --http"
            raise Fatal(f"another planish is using the store in {folder}: {advice}") from None
        if isinstance(error, OSError) or (isinstance(error, sqlite3.OperationalError) and code != "SQLITE_ERROR"):
            raise Fatal(f"cannot use the store in {folder}: {cause(error)}") from None
        raise Fatal(
            f"the store in {folder} is corrupt ({error}). It is left as it is: move it away to start afresh"
        ) from None


def cause(error: Exception) -> str:
    # SQLite reports a quota or a limit on file size as a mere I/O error.
    return f"{error} (is the disk full?)" if str(error) == "disk I/O error" else str(error)
