"""The calculator's addresses. Only a model's id and a system of units ever travel in one."""

import asyncio
from collections.abc import Mapping
from functools import cache, partial
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from glycue.pipeline import Pipeline
from glycue.web.calculator import uploads
from glycue.web.calculator.offers import Offer, offers
from glycue.web.calculator.upload_queue import UploadQueue
from glycue.web.calculator.uploads import Download, Refusal, Review
from glycue.web.fields import System, usual_system
from glycue.web.http import PRIVATE, ProblemError, page, read_form, router
lazy from glycue.web.calculator.person import blank_table, view


def calculator(pipeline: Pipeline) -> APIRouter:
    """The routes. Arrow is imported on first use, and in a thread, so that neither start-up nor a hook waits for it."""
    routes, on_offer, queue = router(), cache(partial(offers, pipeline.policy, pipeline.settings)), UploadQueue()

    def offer_in(values: Mapping[str, str]) -> Offer:
        if offer := on_offer().get(values.get("model", pipeline.policy.models[0].id)):
            return offer
        raise ProblemError(404, "There is no such model", "Open the calculator, and choose one from its list.")

    def system_in(values: Mapping[str, str]) -> System:
        usual = usual_system(pipeline.settings.profile)
        return "us" if values.get("units", values.get("system", usual)) == "us" else "si"

    def show(request: Request, template: str, offer: Offer, **values: Any) -> Response:
        return page(request, f"calculator/{template}.html", offer=offer, offers=on_offer().values(), **values)

    def person_page(request: Request, typed: Mapping[str, str]) -> Response:

        offer = offer_in(typed)
        return show(request, "person", offer, system=system_in(typed), **view(offer, typed, system_in(typed)))

    def table_page(request: Request, refusal: Refusal | None = None) -> Response:
        offer, status = offer_in(request.query_params), refusal.status if refusal else 200
        return show(
            request,
            "table",
            offer,
            system=system_in(request.query_params),
            status=status,
            refusal=refusal,
            limits=uploads.LIMITS,
        )

    @routes.get("/calculator")
    def blank_form(request: Request) -> Response:
        return person_page(
            request, {key: text for key, text in request.query_params.items() if key in {"model", "units"}}
        )

    @routes.post("/calculator")
    async def filled_form(request: Request) -> Response:
        return await asyncio.to_thread(person_page, request, await read_form(request))

    @routes.get("/calculator/table")
    def upload_form(request: Request) -> Response:
        return table_page(request)

    @routes.post("/calculator/table")
    async def upload(request: Request) -> Response:
        offer = offer_in(request.query_params)
        answer = await queue.answer(request, offer)
        if isinstance(answer, Review):
            status, system = 422 if answer.problems else 200, system_in(request.query_params)
            return await asyncio.to_thread(show, request, "columns", offer, status=status, system=system, review=answer)
        return table_page(request, answer) if isinstance(answer, Refusal) else _attachment(answer)

    @routes.get("/calculator/template")
    def template(request: Request) -> Response:

        offer = offer_in(request.query_params)
        return _attachment(Download(f"{offer.model.id}.csv", blank_table(offer, system_in(request.query_params))))

    return routes


def _attachment(download: Download) -> Response:
    disposition = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(download.name, safe='')}"}
    return Response(download.content, headers=PRIVATE | disposition, media_type="application/octet-stream")
