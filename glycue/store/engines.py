"""Which database an address means, and how each kind is connected to."""

import sqlite3
from contextlib import suppress
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from platformdirs import user_data_path, user_state_path
from sqlalchemy import URL, Engine, StaticPool, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError

from glycue.errors import MissingExtraError, SettingsError

CONNECTIONS = 8
"""The most connections of one worker to PostgreSQL."""
PATIENCE = 2
"""Seconds, for a connection or a lock."""
DIALECTS: dict[str, Any] = {"sqlite": sqlite, "postgresql": postgresql}
"""Each has an `insert` of its own, which knows ON CONFLICT."""

_FORMS = "database_url is sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME."


def address(text: str | None) -> URL:
    if not text:
        return URL.create("sqlite", database=str(user_data_path("glycue", appauthor=False) / "glycue.sqlite3"))
    try:
        url = make_url(text)
    except ArgumentError, ValueError:
        raise SettingsError(_FORMS) from None
    if url.get_backend_name() in {"postgresql", "postgres"}:
        # What follows an @ in a password would be read as the host or the database, which messages name.
        if text.count("@") > 1:
            raise SettingsError("In database_url, write an @ in the user or the password as %40.")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.host:
        raise SettingsError(_FORMS)
    if not url.database or url.database == ":memory:":
        return URL.create("sqlite")
    return URL.create("sqlite", database=str(Path(url.database).expanduser().absolute()))


def is_sqlite(url: URL) -> bool:
    return url.drivername == "sqlite"


def backlog_path(url: URL) -> Path | None:
    """Where this machine keeps what waits for that store."""
    if is_sqlite(url):
        return Path(f"{url.database}-backlog") if url.database else None
    place = url.host, url.port, url.username, url.database, *map(url.query.get, ("host", "port", "options"))
    return user_state_path("glycue", appauthor=False) / f"backlog-{sha256(ascii(place).encode()).hexdigest()[:16]}"


def describe(url: URL) -> str:
    if is_sqlite(url):
        return f"SQLite, in {url.database or 'memory'}"
    return f"PostgreSQL, database {url.database} on {url.host or url.query.get('host', 'this host')}"


def engine_for(url: URL) -> Engine:
    """An engine that has not yet connected. Its errors hold no parameters, which are patient data."""
    if is_sqlite(url):
        return create_engine(
            url, creator=lambda: connect_sqlite(url.database), poolclass=StaticPool, hide_parameters=True
        )
    if not find_spec("psycopg"):
        raise MissingExtraError("postgres")
    # Without these, a server that vanishes holds a connection for a quarter of an hour.
    limits = {"connect_timeout": PATIENCE, "tcp_user_timeout": 5000 * PATIENCE, "keepalives_idle": 5 * PATIENCE}
    url = url.update_query_dict({name: str(value) for name, value in limits.items() if name not in url.query})
    engine = create_engine(url, pool_size=CONNECTIONS, max_overflow=0, pool_use_lifo=True, hide_parameters=True)
    event.listen(engine, "connect", _limit_waiting)
    return engine


def _limit_waiting(connection: Any, _: object) -> None:
    """Limits the wait for a lock, or one locked row could hold every connection."""
    connection.execute(f"SET lock_timeout = '{PATIENCE}s'")
    connection.commit()


def connect_sqlite(path: str | None, patience: float = PATIENCE) -> sqlite3.Connection:
    if path:
        # Its journals take their permissions from this file.
        Path(path).parent.mkdir(0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            Path(path).touch(0o600, exist_ok=False)
    connection = sqlite3.connect(path or ":memory:", timeout=patience, check_same_thread=False)
    try:
        # Workers read while one writes; a commit outlasts a power cut; and what is purged is overwritten.
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
        connection.execute("PRAGMA foreign_keys = ON")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
