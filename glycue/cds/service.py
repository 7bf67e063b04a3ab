"""The diabetes-screening service, apart from HTTP."""

import logging
from typing import Any

from glycue.cards.card import Card
from glycue.ehr.addresses import canonical
from glycue.ehr.client import Connections, FhirServer
from glycue.ehr.fetch import complete
from glycue.errors import InputError
from glycue.fhir_mappers.prefetch import read_prefetch
from glycue.hook_request import HookRequest
from glycue.pipeline import Pipeline
from glycue.screening.assessment import Decision

SERVICE_ID = "diabetes-screening"
HOOK = "patient-view"

log = logging.getLogger("glycue")


class InsufficientDataError(Exception):
    """An empty list of cards would read as low risk, so this is an HTTP error."""


class Service:
    def __init__(self, pipeline: Pipeline, connections: Connections) -> None:
        self._pipeline = pipeline
        self._connections = connections
        self._servers = {canonical(base): base for base in pipeline.settings.fhir_servers}

    def describe(self) -> dict[str, Any]:
        return {
            "id": SERVICE_ID,
            "hook": HOOK,
            "title": "Glycue diabetes screening",
            "description": "Offers an HbA1c test for adults who may have undiagnosed prediabetes or diabetes.",
            "prefetch": self._pipeline.templates,
            "usageRequirements": (
                "FHIR R4. The keys patient, conditions and hba1c (glucose, where HbA1c misleads) must be "
                "prefetched in full or be readable from a FHIR server that this service lists."
            ),
        }

    async def call(self, request: HookRequest) -> list[Card]:
        if request.hook != HOOK:
            raise InputError(f"This service answers only the {HOOK} hook.")
        if request.user_is_lay:
            return []
        patient_id = request.context.patient_id
        record, pending = read_prefetch(request.prefetch or {}, self._pipeline.templates, patient_id)
        remedy = ""
        if base := self._servers.get(canonical(request.fhir_server or "")):
            token = request.fhir_authorization.access_token if request.fhir_authorization else None
            server = FhirServer(self._connections, base, token)
            await complete(record, pending, server, self._pipeline.settings.fetch_timeout)
        elif pending:
            named = "its fhirServer is not" if request.fhir_server else "it names no fhirServer that is"
            remedy = f"Nothing was fetched for this request, since {named} in the fhir_servers setting."
        assessment = self._pipeline.assess(record, patient_id, request.visit)
        # With no card to name them, the log is the only place where failed sources show.
        if assessment.unread:
            log.warning("Sources not read in full: %s %s", assessment.unread, remedy)
        if assessment.decision is Decision.INSUFFICIENT_DATA:
            raise InsufficientDataError(" ".join([*assessment.reasons, remedy]).strip())
        return assessment.cards
