"""The diabetes-screening service, apart from HTTP."""

import logging
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any

from glycue.cards.card import Card, with_model_link
from glycue.cards.orders import Visit
from glycue.cds.feedback import parse_feedback
from glycue.cds.observability import Metrics
from glycue.ehr.client import Connections, FhirServer
from glycue.ehr.fetch import Plan, complete, search_further
from glycue.ehr.issuers import Caller
from glycue.errors import GlycueError, InputError, StoreError
from glycue.fhir_mappers.patient import person_mark
from glycue.fhir_mappers.prefetch import ENCOUNTER, ENCOUNTER_TEMPLATE, is_acute, read_prefetch, unread_encounter
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.sources import ALWAYS_ASKED
from glycue.hook_request import HOOKS, HookRequest, patient_named
from glycue.models.registry import fingerprint
from glycue.pipeline import Pipeline
from glycue.screening.assessment import Assessment, Decision, Priority
from glycue.screening.quiet import Quiet, Shown, why_quiet
from glycue.screening.unread import FIRST_SOURCES, WARNING_SOURCES, needed_sources, unread_reasons
from glycue.store import outcomes, records
from glycue.store.recorder import Entry, Recorder
from glycue.thread_pool import without_stalling

SERVICE_ID = "diabetes-screening"
HOOK_PATH = f"/cds-services/{SERVICE_ID}"
# The official sandbox keeps only the last entry for an address, so the main hook comes last.
_DESCRIPTIONS = {
    **dict.fromkeys(HOOKS[1:], "Offers to add an HbA1c to a blood draw, for adults who are due for one."),
    "patient-view": "Offers an HbA1c test for adults who may have undiagnosed prediabetes or diabetes.",
}

OnSending = Callable[[], Awaitable[None]]

log = logging.getLogger("glycue")


class InsufficientDataError(GlycueError):
    """Too little of the record was read to decide. It is an HTTP error, since no cards would read as low risk."""


class ForeignServerError(GlycueError):
    """A request names a FHIR server that is not its issuer's."""


def prefetch_of(pipeline: Pipeline) -> dict[str, str]:
    return pipeline.templates | {ENCOUNTER: ENCOUNTER_TEMPLATE}


class Service:
    def __init__(self, pipeline: Pipeline, connections: Connections, recorder: Recorder, metrics: Metrics) -> None:
        self._pipeline, self._settings = pipeline, pipeline.settings
        self._connections, self._recorder, self._metrics = connections, recorder, metrics
        self._fingerprints = {id(model): fingerprint(model) for model in pipeline.policy.models}

    def describe(self) -> list[dict[str, Any]]:
        """The entries for discovery: one id for every hook, so that a later card replaces an earlier one."""
        return [
            {
                "id": SERVICE_ID,
                "hook": hook,
                "title": "Glycue diabetes screening",
                "description": description,
                "prefetch": prefetch_of(self._pipeline),
                "usageRequirements": (
                    "FHIR R4. The keys patient, conditions and hba1c (glucose, where HbA1c misleads) must be "
                    "prefetched in full or be readable from a FHIR server that this service lists."
                ),
            }
            for hook, description in _DESCRIPTIONS.items()
        ]

    async def call(self, request: HookRequest, caller: Caller, base_url: str) -> tuple[list[Card], OnSending | None]:
        """The cards, and what puts them on record as shown."""
        if request.hook not in HOOKS:
            raise InputError(f"This service answers only the hooks {', '.join(HOOKS)}.")
        base = caller.server_for(request.fhir_server)
        if caller.issuer and caller.fhir_servers and request.fhir_server and not base:
            log.warning("fhirServer not listed for its issuer", extra={"issuer": caller.issuer})
            raise ForeignServerError("The request's fhirServer is not among the fhir_servers of its issuer.")
        visit = await without_stalling(len(request.context.draft_orders), partial(self._pipeline.visit, request))
        # With no blood to be drawn only an urgent card is shown, and nothing is fetched unless the prefetch shows one.
        if request.user_is_lay or (
            visit.is_ordering and not visit.draw and not (await self._assess(request, None, visit))[1].cards
        ):
            return [], None
        record, assessment, remedy = await self._assess(request, base, visit)
        self._note_unread(assessment, remedy)
        assessment, display, on_sending = await self._keep(
            assessment, record, request, caller, acute=is_acute(record, request.prefetch or {}, visit.encounter)
        )
        if assessment.decision is Decision.INSUFFICIENT_DATA:
            raise _refusal(assessment.reasons, assessment.unread, remedy)
        # An answer or a stay holds back a lesser card, and not the warning that an unread result would have given.
        if (
            assessment.cards
            and display not in records.CARDS
            and (hidden := unread_reasons(assessment.unread, WARNING_SOURCES))
        ):
            raise _refusal(map(str, hidden), assessment.unread, remedy)
        shown = assessment.cards if display == records.SHOWN else []
        return [with_model_link(card, assessment, base_url) for card in shown], on_sending

    async def _assess(self, request: HookRequest, base: str | None, visit: Visit) -> tuple[Record, Assessment, str]:
        """The record, its assessment, and what a site could do about sources that were not fetched."""
        pipeline, patient, prefetch = self._pipeline, request.context.patient_id, request.prefetch or {}
        read = partial(read_prefetch, prefetch, pipeline.templates, patient)
        record, pending = await without_stalling(sum(map(len, prefetch.values())), read)

        async def assess(visit: Visit | None = visit) -> Assessment:
            return await without_stalling(
                record.size, lambda: pipeline.assess([pipeline.recent_chart(record, patient)], visit)[0]
            )

        if not base:
            named = "its fhirServer is not" if request.fhir_server else "it names no fhirServer that is"
            remedy = f"Nothing was fetched for this request, since {named} in the fhir_servers setting."
            return record, await assess(), remedy if pending else ""
        token = request.fhir_authorization.access_token if request.fhir_authorization else None
        server, seconds, start = (
            FhirServer(self._connections, base, token),
            self._settings.fetch_timeout,
            time.monotonic(),
        )

        async def needed() -> Collection[str]:
            return needed_sources(await assess(None))

        plan = Plan(FIRST_SOURCES, pipeline.sources_in_use, needed, partial(pipeline.joined_searches, patient))
        await complete(record, pending, unread_encounter(record, prefetch, visit.encounter), server, seconds, plan)
        assessment = await assess()
        if further := pipeline.further(record, assessment):
            await search_further(record, further, pipeline.terminology, server, start + seconds - time.monotonic())
            assessment = await assess()
            if not record.has_all_labs:
                self._metrics.unread("laboratory").inc()
        return record, assessment, ""

    def _note_unread(self, assessment: Assessment, remedy: str) -> None:
        """Counts and logs the sources that failed. With no card to name them, they show nowhere else."""
        for source in assessment.unread:
            self._metrics.unread(source).inc()
        if assessment.unread:
            log.warning("sources not read in full", extra={"sources": assessment.unread, "remedy": remedy})

    async def _keep(
        self, assessment: Assessment, record: Record, request: HookRequest, caller: Caller, *, acute: bool
    ) -> tuple[Assessment, str, OnSending | None]:
        """The assessment that stands, and its `display`. It is recorded now, or if it has a card when that is sent."""
        key = records.PatientKey(caller.ehr(request.fhir_server), request.context.patient_id)
        person = person_mark(record, key.patient) if caller.is_unnamed(request.fhir_server) else None
        earlier, fault = await self._earlier(assessment, key, person)
        displays = [
            (each, self._display(each, earlier, acute=acute)) for each in (assessment, assessment.if_held_back) if each
        ]
        kept, display = next((each for each in displays if each[1] in records.CARDS), displays[0])
        if display != records.SHOWN or not _is_warning(kept):
            try:
                self._recorder.check_room()
            except StoreError as error:
                if display == records.SHOWN:
                    raise
                log.error("assessment not recorded", extra={"cause": str(error)})
                return kept, display, None
            # It may have been declined, and no cards would read as low risk.
            if fault and display == records.SHOWN:
                raise fault
        arm = records.Arm.SILENT if self._settings.silent else records.Arm.LIVE
        occasion = records.Occasion(caller.name, request.hook, arm, is_now=not self._settings.as_of)
        model = self._fingerprints[id(kept.estimate.model)] if kept.estimate else None
        row = records.row_for(kept, key, occasion, model) | {"display": display, "person": person}
        row["in_history"] = records.is_new_to(earlier, row)
        entry = Entry(row, outcomes.recent_draws(assessment), outcomes.withdrawn_days(assessment))

        async def add() -> None:
            await self._recorder.add(entry)
            self._metrics.assessments(request.hook, kept.decision, display).inc()

        if display == records.SHOWN:
            return kept, display, add
        await add()
        return kept, display, None

    async def _earlier(
        self, assessment: Assessment, key: records.PatientKey, person: str | None
    ) -> tuple[list[Shown], StoreError | None]:
        """The earlier cards that could hold this one back, or why they cannot be read."""
        if not assessment.cards:
            return [], None
        merged = [key._replace(patient=one) for one in filter(patient_named, assessment.earlier_ids)]
        query = records.history_query(with_silent=self._settings.silent)
        read = partial(self._recorder.read, query, briefly=_is_warning(assessment))
        try:
            earlier = records.cards_in(await read(key._asdict()), person)
            for one in merged:
                earlier += records.cards_in(await read(one._asdict()))
            return earlier, None
        except StoreError as error:
            return [], error

    def _display(self, assessment: Assessment, earlier: Sequence[Shown], *, acute: bool) -> str:
        if not assessment.cards:
            return records.NO_CARD
        if acute and not _matters_in_acute_care(assessment):
            return Quiet.ACUTE_CARE.value
        # Silent mode comes last, so that it stands for the cards that would have been shown.
        otherwise = Quiet.SILENT_MODE if self._settings.silent else records.SHOWN
        return str(why_quiet(assessment, earlier, self._settings.quiet_days) or otherwise)

    async def take_feedback(self, body: bytes, caller: Caller) -> None:
        """Stores the answers to cards. A client may safely send again whatever was not acknowledged."""
        answers, faults = parse_feedback(body, self._settings.quiet_days)
        today = self._pipeline.now().today
        kept = await self._recorder.answer(answers, caller.name, today)
        for each in kept:
            self._metrics.feedback(each.answer).inc()
        if unknown := len(answers) - len(kept):
            self._metrics.feedback("unknown-card").inc(unknown)
            log.warning("feedback for unknown cards", extra={"count": unknown})
        if faults:
            raise InputError(
                f"{len(faults):,} items were refused, {faults[0]} first; any others were kept. An item needs a card, "
                "an outcome of accepted or overridden, and any outcomeTimestamp as in RFC 3339."
            )


def _refusal(reasons: Iterable[str], unread: Collection[str], remedy: str) -> InsufficientDataError:
    optional = ", ".join(key for key in unread if key not in ALWAYS_ASKED)
    if_absent = f"If the server never gives {optional}, say so in absent_sources." if optional else ""
    return InsufficientDataError(" ".join(filter(None, [*reasons, remedy, if_absent])))


def _is_warning(assessment: Assessment) -> bool:
    """Whether its card is shown whatever the state of the store."""
    return bool(assessment.advice and assessment.advice.priority in {Priority.HIGH, Priority.URGENT})


def _matters_in_acute_care(assessment: Assessment) -> bool:
    is_urgent = assessment.advice and assessment.advice.priority is Priority.URGENT
    return bool(is_urgent) or assessment.decision is Decision.CONFIRM
