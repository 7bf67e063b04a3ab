"""Transactions on a database that is brought up to date on first use, and that may be restarted under us."""

import asyncio
import os
import shutil
import sqlite3
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from sqlalchemy import URL, Connection, Select, inspect, text
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, SQLAlchemyError
lazy from alembic import command
lazy from alembic.config import Config
lazy from alembic.util import CommandError

from glycue.errors import StoreError
from glycue.store import engines, tokens
from glycue.store.schema import REVISION

type Work[T] = Callable[[Connection], T]

DEADLINE = 3
"""Seconds that a caller waits."""
_FOR_THE_COMMIT = 1 / 6
"""Of that time."""
_LEAST_ROOM = 2**20
_MIGRATIONS = Path(__file__).parent / "migrations"
_NEWER = "The store was written by a newer Glycue, or by another program. It was left as it is."
_MIGRATION_LOCK = 0x676C79637565


class RejectedError(StoreError):
    """The store works, and will not take these values."""


class Database:
    def __init__(self, url: str | URL | None) -> None:
        self.url = url if isinstance(url, URL) else engines.address(url)
        self._engine = engines.engine_for(self.url)
        # SQLite has one writer at a time, and a queue is fairer than its lock.
        self._threads = ThreadPoolExecutor(1 if engines.is_sqlite(self.url) else engines.CONNECTIONS, "store")
        self._long_reads = ThreadPoolExecutor(1, "store-reader")
        self._is_current = False
        self._file = Path(self.url.database) if engines.is_sqlite(self.url) and self.url.database else None
        self._inode: int | None = None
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

    async def run[T](self, work: Work[T], seconds: float | None = None) -> T:
        """Runs a transaction off the event loop. It returns only after the commit, which it awaits for `seconds`."""
        seconds = seconds or DEADLINE
        too_late = time.monotonic() + seconds * (1 - _FOR_THE_COMMIT)

        def in_time(connection: Connection) -> T:
            result = work(connection)
            # Otherwise what its caller was told had failed would be on record.
            if time.monotonic() > too_late:
                raise StoreError(f"The store ({self}) was too slow.")
            return result

        try:
            async with asyncio.timeout(seconds):
                return await asyncio.get_running_loop().run_in_executor(self._threads, self.transact, in_time)
        except TimeoutError:
            raise StoreError(f"The store ({self}) did not answer within {seconds} s.") from None

    @property
    def can_read_at_once(self) -> bool:
        return self._inode is not None

    def read_at_once(self, query: Select[Any], values: Mapping[str, str]) -> list[tuple[Any, ...]]:
        """Runs a small query of an SQLite file on this thread. No writer holds it up, and a hop would cost more.

        SQLAlchemy writes the query and converts its rows, but running it there would cost more than the query.
        """
        sql, constants, converters = _for_sqlite(query)
        with self._plain_errors():
            self._check_is_same_file()
            rows = self._reader.execute(sql, {**constants, **values}).fetchall()
        return [tuple(own(x) if own else x for own, x in zip(converters, row, strict=True)) for row in rows]

    @cached_property
    def _reader(self) -> sqlite3.Connection:
        connection = engines.connect_sqlite(self.url.database, patience=0)
        weakref.finalize(self, connection.close)
        return connection

    async def read_at_length[T](self, work: Work[T]) -> T:
        """Runs a read with no deadline: one at a time, on a connection of its own, so that no hook waits for it."""
        if engines.is_sqlite(self.url) and not self.url.database:
            return await self.run(work)

        def read() -> T:
            with closing(Database(self.url)) as own:
                return own.transact(work)

        return await asyncio.get_running_loop().run_in_executor(self._long_reads, read)

    def transact[T](self, work: Work[T]) -> T:
        with self._plain_errors():
            self._check_is_same_file()
            if not self._is_current:
                self._attempt(_migrate)
                self._is_current, self._inode = True, self._file.stat().st_ino if self._file else None
            return self._attempt(work)

    def check(self) -> None:
        """Raises unless the service could use the store. Nothing is changed, so an older Glycue can go on running."""
        if not (backlog := engines.backlog_path(self.url)):
            raise StoreError("A store in memory would forget every answer. Give database_url a file.")
        if not self.may_exist() and backlog.exists():
            raise StoreError(f"The store ({self}) is gone. Restore it, or delete {backlog} to start afresh.")
        self.check_files()
        if self.may_exist():
            with self._plain_errors():
                self._attempt(_try_out)

    def check_files(self) -> None:
        """Raises unless the files on this machine can be written, or made, and have room to grow."""
        if not (backlog := engines.backlog_path(self.url)):
            return
        remedy = "" if self._file else " Set XDG_STATE_HOME to a folder that Glycue can write to."
        for file in filter(None, (self._file, backlog)):
            with self._plain_errors():
                nearest = next(path for path in (file, *file.parents) if path.exists())
                if nearest.is_dir() == (nearest == file) or not os.access(nearest, os.W_OK):
                    raise StoreError(f"The store ({self}) needs {file}, which cannot be made or written.{remedy}")
                if shutil.disk_usage(nearest).free < _LEAST_ROOM:
                    raise StoreError(f"The store ({self}) needs room for {file}, and that disk is full.")

    def _check_is_same_file(self) -> None:
        # SQLite would go on writing to a file that nobody can open again.
        if self._file and self._inode is not None:
            with suppress(FileNotFoundError):
                if self._file.stat().st_ino == self._inode:
                    return
            raise StoreError(f"The store ({self}) was deleted or replaced. Restore it, and restart Glycue.")

    def may_exist(self) -> bool:
        return not engines.is_sqlite(self.url) or Path(self.url.database or "").is_file()

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, sqlite3.Error, OSError) as error:
            kind = RejectedError if isinstance(error, IntegrityError | DataError) else StoreError
            raise kind(f"The store ({self}) cannot be used: {_cause(error)}") from None

    def _attempt[T](self, work: Work[T], *, again: bool = True) -> T:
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
        if "_reader" in vars(self):
            self._reader.close()
        self._engine.dispose()


@cache
def _for_sqlite(query: Select[Any]) -> tuple[str, dict[str, Any], list[Callable[[Any], Any] | None]]:
    """A query's text, its constants, and what converts each of its columns."""
    dialect = sqlite.dialect(paramstyle="named")
    compiled, types = query.compile(dialect=dialect), (own.type.dialect_impl(dialect) for own in query.selected_columns)
    return str(compiled), dict(compiled.params), [own.result_processor(dialect, None) for own in types]


def _cause(error: Exception) -> str:
    """What went wrong. Of a server's error only the kind is told, since its message can quote a row."""
    original = getattr(error, "orig", None) or error
    return type(original).__name__ if getattr(original, "sqlstate", None) else str(original).partition("\n")[0]


def _revision(connection: Connection) -> str | None:
    has_one = inspect(connection).has_table("alembic_version")
    return connection.scalar(text("SELECT version_num FROM alembic_version")) if has_one else None


def try_writing(connection: Connection) -> None:
    """Adds a row and deletes it, which fails on a full disk or a read-only replica."""
    tokens.is_first_use(connection, "", name := str(uuid4()), 0)
    tokens.forget(connection, "", name)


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
