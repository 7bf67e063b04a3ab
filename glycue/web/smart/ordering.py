"""Placing the order, once: a second click, tab or worker finds it claimed."""

import asyncio
import logging
import time
from enum import StrEnum
from hashlib import sha256
from typing import Any

from sqlalchemy import Connection

from glycue.ehr.client import FetchError, FhirServer, RejectedError
from glycue.ehr.smart import PATIENCE
from glycue.screening.assessment import Assessment
from glycue.store import tokens
from glycue.store.database import Database
from glycue.web.smart.session import AppSession

_CLAIMED_FOR = 24 * 3600

log = logging.getLogger("glycue")


class Placement(StrEnum):
    PLACED = "placed"
    REJECTED = "rejected"
    IN_DOUBT = "in-doubt"
    ALREADY_SENT = "already-sent"


def order_key(found: Assessment) -> str:
    """What tells one order from the next: the test, and the result that it follows. A repeat follows a new one."""
    last = [(each.when.instant, each.source) for each in found.blood_sugar[found.test.assay][-1:]]
    return sha256(ascii((found.test.value, last)).encode()).hexdigest()


class OrderSender:
    """Sends the order that an assessment calls for."""

    def __init__(self, database: Database, session: AppSession, found: Assessment) -> None:
        self._database, self._session = database, session
        self._claim = session.iss, f"order {order_key(found)} {session.patient}"

    async def was_sent(self) -> bool:
        return await self._database.run(lambda connection: tokens.used_until(connection, *self._claim)) > time.time()

    async def place(self, resource: dict[str, Any], server: FhirServer) -> Placement:
        if not await self._database.run(self._take_claim):
            return Placement.ALREADY_SENT
        try:
            async with asyncio.timeout(PATIENCE):
                await server.create(resource)
        except RejectedError as error:
            log.warning("order not placed", extra={"cause": str(error)})
            await self._database.run(lambda connection: tokens.forget(connection, *self._claim))
            return Placement.REJECTED
        except (FetchError, TimeoutError) as error:
            # It may have been placed, so the claim stands.
            log.warning("order in doubt", extra={"cause": str(error) or "timeout"})
            return Placement.IN_DOUBT
        return Placement.PLACED

    def _take_claim(self, connection: Connection) -> bool:
        tokens.forget_expired(connection, before=(now := int(time.time())) - 60)
        return tokens.is_first_use(connection, *self._claim, now + _CLAIMED_FOR)
