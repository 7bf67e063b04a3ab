"""The app's pages. Each reads the chart afresh."""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from glycue.cards.detail import gaps
from glycue.cards.orders import service_request
from glycue.ehr.client import Connections, FhirServer
from glycue.ehr.fetch import complete, search_further
from glycue.ehr.registrations import registered
from glycue.ehr.smart import PATIENCE
from glycue.errors import StoreError
from glycue.fhir_mappers.captions import Captions
from glycue.fhir_mappers.prefetch import read_prefetch
from glycue.pipeline import Pipeline
from glycue.predictors.catalogue import PREDICTORS
from glycue.store.database import Database
from glycue.thread_pool import without_stalling
from glycue.web.fields import Field, usual_system
from glycue.web.http import ProblemError, page, read_form, router
from glycue.web.plots import factors, plots
from glycue.web.smart import problems
from glycue.web.smart.answers import Answer, accept_card, standing_answer
from glycue.web.smart.handout import handout_for
from glycue.web.smart.ordering import OrderSender, Placement, order_key
from glycue.web.smart.review import Review
from glycue.web.smart.session import AppSession, Vault, entered_fields

log = logging.getLogger("glycue")


class SmartApp:
    def __init__(self, pipeline: Pipeline, connections: Connections, database: Database, vault: Vault) -> None:
        self._pipeline, self._connections, self._database, self._vault = pipeline, connections, database, vault
        self._settings = pipeline.settings
        self._units = usual_system(pipeline.settings.profile)

    def routes(self) -> APIRouter:
        routes = router()
        routes.get("/smart/app/{name}")(self.show)
        routes.post("/smart/app/{name}")(self.enter)
        routes.post("/smart/app/{name}/order")(self.order)
        routes.get("/smart/app/{name}/order")(self.back)
        routes.get("/smart/app/{name}/handout")(self.handout)
        return routes

    async def show(self, request: Request, name: str) -> Response:
        session = await self._session(request, name)
        return await self._overview(request, session, await self._review(session))

    async def enter(self, request: Request, name: str) -> Response:
        session = await self._session(request, name)
        fields = entered_fields(await read_form(request), self._units)
        if any(field.error for field in fields):
            return await self._overview(request, session, await self._review(session), status=422, fields=fields)
        session.form = {key: text for f in fields for key, text in ((f.name, f.text), (f"{f.name}.unit", f.unit))}
        await self._vault.change(request, name, session)
        return RedirectResponse(f"{name}#models", 303)

    async def order(self, request: Request, name: str) -> Response:
        session = await self._session(request, name)
        if not session.may_order:
            raise ProblemError(403, "The EHR does not let Glycue order", "Place the order in the EHR.")
        review, form = await self._review(session), await read_form(request)
        found, placement, key = review.assessment, None, order_key(review.assessment)
        # The chart may have changed since the button was drawn, or the card been answered.
        is_as_seen = (form.get("test"), form.get("key", key)) == (found.test, key)
        answer = await self._answer(session, review)
        is_held = answer and (answer.may_be_in_flight(found.as_of) or "anyway" not in form)
        if found.advice and review.offers_order and is_as_seen and not is_held:
            draft = service_request(found, found.advice, self._settings.orders, session.visit)
            order = OrderSender(self._database, session, found)
            placement = await order.place(draft | {"status": "active"}, self._server(session))
        if placement is Placement.PLACED:
            session.ordered = key
            # The order stands, whatever becomes of our own notes.
            with suppress(StoreError):
                await self._vault.change(request, name, session)
                await self._database.run(partial(accept_card, session=session, today=found.as_of))
        if placement in {Placement.PLACED, Placement.ALREADY_SENT} or (is_as_seen and session.ordered == key):
            return await self.back(name)
        status, failure = (502, placement) if placement else (409, "not-offered")
        return await self._overview(request, session, review, status=status, failure=failure)

    async def back(self, name: str) -> Response:
        return RedirectResponse(f"../{name}", 303)

    async def handout(self, request: Request, name: str) -> Response:
        session = await self._session(request, name)
        review = await self._review(session)
        if not (handout := handout_for(review)):
            raise ProblemError(404, "There is no page for this patient", review.assessment.reasons[0])
        return self._page(request, "smart/handout.html", session, review, handout=handout)

    async def _session(self, request: Request, name: str) -> AppSession:
        session = await self._vault.open(request, name, AppSession, problems.expired)
        if not registered(self._settings.smart, session.iss):
            raise problems.not_registered()
        return session

    def _server(self, session: AppSession) -> FhirServer:
        return FhirServer(self._connections, session.iss, session.token)

    async def _review(self, session: AppSession) -> Review:
        record, pending = read_prefetch({}, self._pipeline.templates, session.patient)
        server, seconds, start = self._server(session), max(PATIENCE, self._settings.fetch_timeout), time.monotonic()
        await complete(record, pending, (), server, seconds)
        # Some servers also answer 401 to a search that the scopes leave out.
        if server.refused_token and "patient" in record.unread:
            raise problems.expired()
        entered = {f.name: (f.value, f.unit) for f in entered_fields(session.form, self._units) if f.value is not None}
        pipeline, read = self._pipeline, partial(self._pipeline.chart, record, session.patient)
        chart = await without_stalling(record.size, read)
        if further := pipeline.further(record, *pipeline.assess([chart])):
            await search_further(record, further, pipeline.terminology, server, start + seconds - time.monotonic())
            chart = await without_stalling(record.size, read)
        if chart.unread:
            log.warning("sources not read in full", extra={"sources": chart.unread})
        return Review(Captions(record, session.patient), replace(chart, entered=entered), self._pipeline)

    async def _answer(self, session: AppSession, review: Review) -> Answer | None:
        find = partial(standing_answer, session=session, found=review.assessment, settings=self._settings)
        return await self._database.run(find)

    async def _overview(
        self,
        request: Request,
        session: AppSession,
        review: Review,
        *,
        status: int = 200,
        fields: list[Field] | None = None,
        failure: str | None = None,
    ) -> Response:
        grounds = review.grounds
        shown = {name: known.show() for name, known in grounds.predictors.items()}
        return self._page(
            request,
            "smart/overview.html",
            session,
            review,
            status=status,
            failure=failure,
            was_sent=await OrderSender(self._database, session, review.assessment).was_sent(),
            order_key=order_key(review.assessment),
            answer=await self._answer(session, review),
            handout=handout_for(review),
            factors=factors(grounds.estimate.contributions, shown) if grounds.estimate else [],
            gaps=list(gaps(grounds)),
            plots=plots(review.assessment),
            fields=fields or entered_fields(session.form, self._units),
            predictors=PREDICTORS,
        )

    def _page(self, request: Request, template: str, session: AppSession, review: Review, **values: Any) -> Response:
        framed_by = [origin for each in self._settings.smart if each.iss == session.iss for origin in each.framed_by]
        here = f"smart/app/{request.path_params['name']}"
        return page(request, template, framed_by=framed_by, here=here, session=session, review=review, **values)
