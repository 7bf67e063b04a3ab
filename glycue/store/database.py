"""Transactions on a database that is brought up to date on first use, and that may be restarted under us."""

import asyncio
import os
import sqlite3
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self, TypeVar

from sqlalchemy import URL, Connection, inspect, text
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from glycue.errors import StoreError
from glycue.store import engines, tokens
from glycue.store.schema import REVISION

T = TypeVar("T")
Work = Callable[[Connection], T]

DEADLINE = 3
"""Seconds that a caller waits."""
_FOR_THE_COMMIT = 0.5
_MIGRATIONS = Path(__file__).parent / "migrations"
_NEWER = "The store was written by a newer Glycue, or by another program. It was left as it is."
_MIGRATION_LOCK = 0x676C79637565


class Database:
    def __init__(self, url: str | URL | None) -> None:
        self.url = url if isinstance(url, URL) else engines.address(url)
        self._engine = engines.engine_for(self.url)
        # SQLite has one writer at a time, and a queue is fairer than its lock.
        self._threads = ThreadPoolExecutor(1 if engines.is_sqlite(self.url) else engines.CONNECTIONS, "store")
        self._long_reads = ThreadPoolExecutor(1, "store-reader")
        self._is_current = False
        # For an app that is run with no lifespan, and so is never closed.
        weakref.finalize(self, self._engine.dispose)

    @classmethod
    def existing(cls, url: str | None) -> Self:
        # Under another user, or without the service's settings, an empty one would be made and found to hold nothing.
        if not (database := cls(url)).may_exist():
            raise StoreError(f"There is no store ({database}). Run this as the service's user, and with its settings.")
        return database

    def __str__(self) -> str:
        return engines.describe(self.url)

    async def run(self, work: Work[T]) -> T:
        """Runs a transaction off the event loop. It returns only after the commit."""
        too_late = time.monotonic() + DEADLINE - _FOR_THE_COMMIT

        def in_time(connection: Connection) -> T:
            result = work(connection)
            # Otherwise a card that nobody got would be on record as shown.
            if time.monotonic() > too_late:
                raise StoreError(f"The store ({self}) was too slow.")
            return result

        try:
            async with asyncio.timeout(DEADLINE):
                return await asyncio.get_running_loop().run_in_executor(self._threads, self.transact, in_time)
        except TimeoutError:
            raise StoreError(f"The store ({self}) did not answer within {DEADLINE} s.") from None

    async def read_at_length(self, work: Work[T]) -> T:
        """Runs a read with no deadline: one at a time, on a connection of its own, so that no hook waits for it."""
        if engines.is_sqlite(self.url) and not self.url.database:
            return await self.run(work)

        def read() -> T:
            with closing(Database(self.url)) as own:
                return own.transact(work)

        return await asyncio.get_running_loop().run_in_executor(self._long_reads, read)

    def transact(self, work: Work[T]) -> T:
        with self._plain_errors():
            if not self._is_current:
                self._attempt(_migrate)
                self._is_current = True
            return self._attempt(work)

    def check(self) -> None:
        """Raises unless the service could use the store. Nothing is changed, so an older Glycue can go on running."""
        if self.may_exist():
            with self._plain_errors():
                return self._attempt(_try_out)
        if not self.url.database:
            raise StoreError("A store in memory would forget every answer. Give database_url a file.")
        file = Path(self.url.database)
        nearest = next(path for path in (file, *file.parents) if path.exists())
        if nearest == file or not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise StoreError(f"The store ({self}) cannot be made there.")
        return None

    def may_exist(self) -> bool:
        return not engines.is_sqlite(self.url) or Path(self.url.database or "").is_file()

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, sqlite3.Error, OSError) as error:
            raise StoreError(f"The store ({self}) cannot be used: {_cause(error)}") from None

    def _attempt(self, work: Work[T], *, again: bool = True) -> T:
        with self._engine.connect() as connection:
            try:
                result = work(connection)
            except DBAPIError as error:
                # After a restart every pooled connection is dead. Nothing was committed, so the work can be redone.
                if not (again and error.connection_invalidated):
                    raise
            else:
                connection.commit()
                return result
        return self._attempt(work, again=False)

    def close(self) -> None:
        self._long_reads.shutdown(wait=False, cancel_futures=True)
        self._threads.shutdown(wait=engines.is_sqlite(self.url), cancel_futures=True)
        self._engine.dispose()


def _cause(error: Exception) -> str:
    """What went wrong. Of a server's error only the kind is told, since its message can quote a row."""
    original = getattr(error, "orig", None) or error
    return type(original).__name__ if getattr(original, "sqlstate", None) else str(original).partition("\n")[0]


def _revision(connection: Connection) -> str | None:
    has_one = inspect(connection).has_table("alembic_version")
    return connection.scalar(text("SELECT version_num FROM alembic_version")) if has_one else None


def try_writing(connection: Connection) -> None:
    """Tries a write that changes nothing, and that fails on a read-only replica."""
    tokens.forget_expired(connection, before=0)


def _try_out(connection: Connection) -> None:
    if not (revision := _revision(connection)):
        _migrate(connection)
    elif not any(path.name.startswith(f"{revision}_") for path in (_MIGRATIONS / "versions").iterdir()):
        raise StoreError(_NEWER)
    try_writing(connection)
    connection.rollback()


def _migrate(connection: Connection) -> None:
    if _revision(connection) == REVISION:
        return
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    # One process at a time, and all or nothing.
    is_sqlite = connection.dialect.name == "sqlite"
    waiting = f"SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
    connection.exec_driver_sql("BEGIN IMMEDIATE" if is_sqlite else waiting)
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError:
        raise StoreError(_NEWER) from None
