"""Placing the order, once: a second click, tab or worker finds it claimed."""

import asyncio
import logging
import time
from datetime import date
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection

from glycue.ehr.client import FetchError, FhirServer, RejectedError
from glycue.ehr.smart import PATIENCE
from glycue.screening.assessment import LabTest
from glycue.screening.quiet import ACCEPTED
from glycue.store import records, tokens
from glycue.store.database import Database
from glycue.web.smart.session import AppSession

_CLAIMED_FOR = 24 * 3600

log = logging.getLogger("glycue")


class Placement(StrEnum):
    PLACED = "placed"
    REJECTED = "rejected"
    IN_DOUBT = "in-doubt"
    ALREADY_SENT = "already-sent"


class OrderSender:
    def __init__(self, database: Database, session: AppSession, test: LabTest) -> None:
        self._database, self._session = database, session
        self._claim = session.iss, f"order {test} {session.patient}"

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


def accept_card(connection: Connection, session: AppSession, today: date) -> None:
    """Records the session's card as accepted, since the EHR sends no feedback for an order placed from the app."""
    card = records.find(connection, session.card) if session.card.isprintable() else None
    if card and card["patient"] == session.patient:
        records.answer(connection, [records.CardAnswer(session.card, ACCEPTED, records.now())], card["caller"], today)
