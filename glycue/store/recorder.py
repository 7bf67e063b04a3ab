"""The store as a hook call uses it, so that a call waits for no commit and a warning survives an outage.

A call adds its assessment to the backlog. Several times a second, each worker moves whatever is there to the store in
one transaction. An entry is removed only after that commit, and its uuid keeps it from being recorded twice.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import date
from functools import partial
from typing import Any

import msgspec
from sqlalchemy import Connection, Select

from glycue.errors import StoreError
from glycue.store import engines, outcomes, records, tokens
from glycue.store.backlog import Backlog
from glycue.store.database import Database, RejectedError, Work, try_writing
from glycue.store.schema import assessments

BRIEFLY = 1
"""Seconds that a call waits for what it can do without."""
_EVERY = 0.25
"""Seconds between groups."""
_GROUP = 200
_PATIENCE = 10
"""Seconds, for a group."""
_SWEEP_EVERY = 60
_DATED = {column.name: kind for column in assessments.c if issubclass(kind := column.type.python_type, date)}

log = logging.getLogger("glycue")


class Entry(msgspec.Struct):
    """All that one call has to record."""

    row: dict[str, Any]
    draws: list[outcomes.Draw]
    withdrawn: list[date]


_decode = msgspec.msgpack.Decoder(Entry).decode


class Recorder:
    def __init__(self, database: Database) -> None:
        self._database = database
        # The second is for a disk that is full.
        self._backlogs = self._on_disk, self._in_memory = Backlog(engines.backlog_path(database.url)), Backlog(None)
        self._is_shared = not engines.is_sqlite(database.url)
        """Whether other machines may use the store."""
        self._is_running = self._is_down = self._is_behind = False
        self._asking, self._swept = 0, 0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Records in the background for the length of the block, starting with what an earlier process left."""
        self._is_running = True
        tasks = [asyncio.create_task(_repeat(work)) for work in (self.catch_up, self._sync)]
        try:
            yield
        finally:
            self._is_running = False
            for task in tasks:
                task.cancel()
            await self.catch_up()
            await self._sync()

    def check_room(self) -> None:
        """Raises if so much is waiting that only warnings should join it."""
        if self._is_behind and (self._in_memory.is_full() or self._locally(Backlog.is_full)):
            raise StoreError(f"Too many assessments are waiting for the store ({self._database}).")

    async def add(self, entry: Entry) -> None:
        """Takes an assessment for the record. While `running` it never yields, so it cannot be cancelled halfway."""
        uuid, encoded = entry.row["uuid"], msgspec.msgpack.encode(entry)
        try:
            self._locally(lambda backlog: backlog.add(uuid, encoded))
        except StoreError as error:
            log.error("assessment not recorded", extra={"cause": str(error)})
        if not self._is_running:
            # Another program may mount the app with no lifespan.
            await self.catch_up()
            await self._sync()

    async def read(self, query: Select[Any], values: Mapping[str, str], *, briefly: bool) -> Sequence[Sequence[Any]]:
        with suppress(StoreError):
            if self._database.can_read_at_once:
                return self._database.read_at_once(query, values)
        return await self._ask(lambda own: own.execute(query, values).all(), BRIEFLY if briefly else None)

    async def is_first_use(self, issuer: str, token_id: str, expires: int) -> bool:
        """Whether a token is new: on this machine, and on any other if the store can say."""
        name = tokens.hashed((issuer, token_id))
        if self._in_memory.has_token(name) or not self._locally(lambda backlog: backlog.add_token(name, expires)):
            return False
        if self._is_shared:
            with suppress(StoreError):
                return await self._ask(lambda own: tokens.is_first_use(own, issuer, token_id, expires), BRIEFLY)
        return True

    async def answer(self, answers: Sequence[records.CardAnswer], caller: str, today: date) -> list[records.CardAnswer]:
        """Commits answers, together with any of their cards that still wait, and returns those to known cards."""
        cards = {each.card for each in answers if each.card}
        waiting: list[bytes] = []
        for backlog in self._backlogs:
            with suppress(StoreError):
                waiting += backlog.find(cards).values()

        def commit(connection: Connection) -> list[records.CardAnswer]:
            _record(waiting, connection)
            return records.answer(connection, answers, caller, today)

        kept = await self._ask(commit)
        if self._is_shared and cards - {each.card for each in kept}:
            # The card may be in another machine's next group.
            await asyncio.sleep(2 * _EVERY)
            return await self._ask(commit)
        return kept

    async def check(self) -> None:
        """Raises unless assessments are being recorded."""
        self._database.check_files()
        await self._database.run(try_writing)
        for backlog in self._backlogs:
            await self._move_group(backlog)

    def _locally[T](self, use: Callable[[Backlog], T]) -> T:
        try:
            return use(self._on_disk)
        except StoreError:
            return use(self._in_memory)

    async def _ask[T](self, work: Work[T], seconds: float | None = None) -> T:
        """Runs a transaction for a call. While the store is down, one call at a time waits to see if it is back."""
        if self._is_down and self._asking:
            raise StoreError(f"The store ({self._database}) is down.")
        self._asking += 1
        try:
            result = await self._database.run(work, seconds)
        except StoreError:
            self._is_down = True
            raise
        finally:
            self._asking -= 1
        self._is_down = False
        return result

    async def catch_up(self) -> None:
        """Moves all that waits on this machine to the store, if it can."""
        fault = None
        for backlog in self._backlogs:
            try:
                while await self._move_group(backlog) == _GROUP:
                    pass
            except StoreError as error:
                fault = error
        if fault and not self._is_behind:
            log.error("assessments are waiting for the store", extra={"cause": str(fault)})
        elif self._is_behind and not fault:
            log.info("the store has caught up")
        self._is_behind = bool(fault)
        with suppress(StoreError):
            await self._sweep_tokens()

    async def _move_group(self, backlog: Backlog) -> int:
        if group := backlog.oldest(_GROUP):
            await self._move(list(group.values()))
            backlog.remove(group)
        return len(group)

    async def _move(self, entries: Sequence[bytes]) -> None:
        try:
            await self._database.run(partial(_record, entries), _PATIENCE)
        except RejectedError as error:
            # One that the store will never take must not hold up the rest.
            if len(entries) == 1:
                log.error("assessment not recorded", extra={"cause": str(error)})
            else:
                await self._move(entries[: len(entries) // 2])
                await self._move(entries[len(entries) // 2 :])

    async def _sweep_tokens(self) -> None:
        if (now := int(time.time())) > self._swept + _SWEEP_EVERY:
            self._swept, before = now, now - _SWEEP_EVERY
            for backlog in reversed(self._backlogs):
                backlog.forget_tokens(before)
            await self._database.run(partial(tokens.forget_expired, before=before))

    async def _sync(self) -> None:
        with suppress(StoreError):
            await asyncio.to_thread(self._on_disk.sync)


async def _repeat(work: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await work()
        except Exception:
            log.exception("internal error")
        await asyncio.sleep(_EVERY)


def _record(encoded: Collection[bytes], connection: Connection) -> None:
    entries = list(map(_decode, encoded))
    for row in (entry.row for entry in entries):
        row.update({name: kind.fromisoformat(row[name]) for name, kind in _DATED.items() if row.get(name)})
    new = records.add_calls(connection, [entry.row for entry in entries])
    for entry in entries:
        if entry.row["uuid"] in new:
            key = records.PatientKey(entry.row["ehr"], entry.row["patient"])
            outcomes.withdraw(connection, key, entry.withdrawn)
            outcomes.record(connection, key, entry.draws)
