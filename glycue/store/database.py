"""Transactions on a database that is brought up to date on first use, and that may be restarted under us."""

import asyncio
import sqlite3
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection, inspect, text
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from glycue.errors import StoreError
from glycue.store import engines
from glycue.store.schema import REVISION

T = TypeVar("T")
Work = Callable[[Connection], T]

DEADLINE = 3
"""Seconds that a caller waits."""
_MIGRATION_LOCK = 0x676C79637565


class Database:
    def __init__(self, url: str | None) -> None:
        self.url = engines.address(url)
        self._engine = engines.engine_for(self.url)
        # SQLite has one writer at a time, and a queue is fairer than its lock.
        self._threads = ThreadPoolExecutor(1 if engines.is_sqlite(self.url) else engines.CONNECTIONS, "store")
        self._is_current = False
        # For an app that is run with no lifespan, and so is never closed.
        weakref.finalize(self, self._engine.dispose)

    def __str__(self) -> str:
        return engines.describe(self.url)

    async def run(self, work: Work[T]) -> T:
        """Off the event loop. It returns only after the commit."""
        try:
            async with asyncio.timeout(DEADLINE):
                return await asyncio.get_running_loop().run_in_executor(self._threads, self.transact, work)
        except TimeoutError:
            raise StoreError(f"The store ({self}) did not answer within {DEADLINE} s.") from None

    def transact(self, work: Work[T]) -> T:
        with self._plain_errors():
            if not self._is_current:
                self._attempt(_migrate)
                self._is_current = True
            return self._attempt(work)

    def reach(self) -> None:
        """It changes nothing, so an older Glycue can go on running."""
        with self._plain_errors():
            self._attempt(_revision)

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
        self._threads.shutdown(wait=engines.is_sqlite(self.url), cancel_futures=True)
        self._engine.dispose()


def _cause(error: Exception) -> str:
    """A server's own message can quote a row, so of its errors only the kind is told."""
    original = getattr(error, "orig", None) or error
    return type(original).__name__ if getattr(original, "sqlstate", None) else str(original).partition("\n")[0]


def _revision(connection: Connection) -> str | None:
    has_one = inspect(connection).has_table("alembic_version")
    return connection.scalar(text("SELECT version_num FROM alembic_version")) if has_one else None


def _migrate(connection: Connection) -> None:
    if _revision(connection) == REVISION:
        return
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    # One process at a time, and all or nothing.
    is_sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql("BEGIN IMMEDIATE" if is_sqlite else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent / "migrations").replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError:
        raise StoreError(
            "The store was written by a newer Glycue, or by another program. It was left as it is."
        ) from None
