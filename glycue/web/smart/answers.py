"""What was answered in the EHR to a patient's cards, and the answer that an order from the app gives."""

from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import Connection

from glycue.cards.card import OVERRIDE_REASONS
from glycue.ehr.issuers import Caller
from glycue.hook_request import patient_named
from glycue.screening.assessment import Assessment
from glycue.screening.quiet import ACCEPTED, OTHER, Prompt, was_answered
from glycue.settings import Settings
from glycue.store import records
from glycue.web.smart.session import AppSession


class Answer(NamedTuple):
    """An answer to a card, which still keeps that advice quiet."""

    day: date
    code: str

    @property
    def is_acceptance(self) -> bool:
        return self.code == ACCEPTED

    @property
    def reason(self) -> str:
        return "" if self.code == OTHER else OVERRIDE_REASONS.get(self.code, self.code)

    def may_be_in_flight(self, today: date) -> bool:
        """Whether it accepted an order so lately that the chart may not show it yet."""
        return self.is_acceptance and (today - self.day).days <= 1


def standing_answer(
    connection: Connection, session: AppSession, found: Assessment, settings: Settings
) -> Answer | None:
    """The latest answer that holds for the present advice, by the rule that keeps its card back."""
    if not found.advice:
        return None
    card, prompt = _own_card(connection, session), Prompt.of(found.advice, found.alarm)
    answers = [
        Answer(shown.answered_on, shown.answer or OTHER)
        for ehr in ({card["ehr"]} if card else _names_in_the_store(session.iss, settings))
        for patient in (session.patient, *filter(patient_named, found.earlier_ids))
        for shown in records.history(connection, records.PatientKey(ehr, patient))
        if shown.answered_on and was_answered(prompt, found.as_of, [shown], settings.quiet_days)
    ]
    return max(answers, key=lambda each: (each.day, each.is_acceptance), default=None)


def accept_card(connection: Connection, session: AppSession, today: date) -> None:
    """Records the session's card as accepted, since the EHR sends no feedback for an order placed from the app."""
    if card := _own_card(connection, session):
        records.answer(connection, [records.CardAnswer(session.card, ACCEPTED, records.now())], card["caller"], today)


def _own_card(connection: Connection, session: AppSession) -> dict[str, Any] | None:
    card = records.find(connection, session.card) if session.card.isprintable() else None
    return card if card and card["patient"] == session.patient else None


def _names_in_the_store(iss: str, settings: Settings) -> set[str]:
    """What hook calls from this FHIR server are stored under. A launch names no tenant, so one of many is unknown."""
    callers = [
        Caller(issuer.fhir_servers, issuer.iss, "".join(issuer.tenants))
        for issuer in settings.issuers
        if len(issuer.tenants) <= 1
    ] + [Caller(settings.fhir_servers)] * (not settings.issuers)
    names = {caller.ehr(iss) for caller in callers}
    # Where a site has one EHR, a call that names no server is from that one.
    if len(settings.smart) == 1 and len(settings.issuers) <= 1:
        names |= {caller.ehr(None) for caller in callers if not caller.fhir_servers}
    return names
