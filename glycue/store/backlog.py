"""What this machine keeps for itself: assessments that wait for the store, and the tokens that it has seen.

It is a small SQLite file that the workers share. A write to it waits for no disk, so it is made on the event loop, and
it outlasts the process. `sync` makes it outlast a power cut.
"""

import json
import sqlite3
import weakref
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from glycue.errors import StoreError
from glycue.store import engines

_MOST_BYTES, _MOST_BYTES_IN_MEMORY = 2**30, 2**26
_PAGE = 4096
_PATIENCE = 0.25
"""Seconds, for another worker's write."""
_SET_UP = """
PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0; PRAGMA max_page_count = {pages};
CREATE TABLE IF NOT EXISTS waiting (place INTEGER PRIMARY KEY, uuid TEXT NOT NULL UNIQUE, entry BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS tokens (sha256 TEXT PRIMARY KEY, expires INTEGER NOT NULL) WITHOUT ROWID;
"""
_LENGTH = "SELECT coalesce((SELECT max(place) FROM waiting) - (SELECT min(place) FROM waiting) + 1, 0)"
_AMONG = "uuid IN (SELECT value FROM json_each(?))"
_BYTES_A_PLACE = 2**14
"""Several times what an entry takes, so that a full backlog still has room for warnings and tokens."""


class Backlog:
    def __init__(self, path: Path | None) -> None:
        """With no path it is in memory."""
        self.path = path
        self._most_bytes = _MOST_BYTES if path else _MOST_BYTES_IN_MEMORY

    def is_full(self) -> bool:
        return bool(self._run(_LENGTH)[0][0] >= self._most_bytes // _BYTES_A_PLACE)

    def add(self, uuid: str, entry: bytes) -> None:
        self._run("INSERT INTO waiting (uuid, entry) VALUES (?, ?)", uuid, entry)

    def oldest(self, count: int) -> dict[str, bytes]:
        return dict(self._run("SELECT uuid, entry FROM waiting ORDER BY place LIMIT ?", count))

    def find(self, uuids: Collection[str]) -> dict[str, bytes]:
        return dict(self._run(f"SELECT uuid, entry FROM waiting WHERE {_AMONG} ORDER BY place", json.dumps([*uuids])))

    def remove(self, uuids: Collection[str]) -> None:
        self._run(f"DELETE FROM waiting WHERE {_AMONG}", json.dumps([*uuids]))

    def has_token(self, sha256: str) -> bool:
        return bool(self._run("SELECT 1 FROM tokens WHERE sha256 = ?", sha256))

    def add_token(self, sha256: str, expires: int) -> bool:
        """Returns whether it is new."""
        return bool(self._run("INSERT OR IGNORE INTO tokens VALUES (?, ?) RETURNING 1", sha256, expires))

    def forget_tokens(self, before: int) -> None:
        self._run("DELETE FROM tokens WHERE expires < ?", before)

    def sync(self) -> None:
        """Waits for the disk, and empties the journal, which still holds what was removed. For any thread."""
        if (
            self.path
            and self.path.exists()
            and (journal := Path(f"{self.path}-wal")).exists()
            and journal.stat().st_size
        ):
            with self._plain_errors(), closing(sqlite3.connect(self.path, timeout=_PATIENCE)) as own:
                # The first does nearly all the work, and holds up no writer.
                own.executescript("PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(TRUNCATE)")

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        connection = engines.connect_sqlite(str(self.path) if self.path else None)
        weakref.finalize(self, connection.close)
        connection.isolation_level = None
        connection.executescript(_SET_UP.format(pages=self._most_bytes // _PAGE))
        connection.execute(f"PRAGMA busy_timeout = {1000 * _PATIENCE:.0f}")
        return connection

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._plain_errors():
            return self._connection.execute(statement, values).fetchall()

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"The store's backlog, in {self.path or 'memory'}, cannot be used: {error}") from None
