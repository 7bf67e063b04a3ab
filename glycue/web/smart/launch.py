"""The routes that lead from the EHR's launch to a session."""

import logging
import re
import time
from secrets import token_urlsafe

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from glycue.ehr.client import Connections, FetchError
from glycue.ehr.registrations import registered
from glycue.ehr.smart import CodeRefusedError, Launch, SmartClient
from glycue.fhir_mappers.sources import SOURCES
from glycue.pipeline import Pipeline
from glycue.web.http import PRIVATE, page, public_url, router
from glycue.web.smart import problems
from glycue.web.smart.session import AppSession, Cookie, Vault

LAUNCH_PATH = "/smart/launch"
_TO_SIGN_IN = 600
"""Seconds."""
_OAUTH_ERROR = re.compile(r"[A-Za-z_-]{1,64}")

log = logging.getLogger("glycue")


def launch_routes(pipeline: Pipeline, connections: Connections, vault: Vault) -> APIRouter:
    routes, settings = router(), pipeline.settings
    reads = {SOURCES[key].resource_type for key in pipeline.templates} | {"Medication"}
    clients = {each: SmartClient(each, connections, reads) for each in settings.smart}

    def client_for(iss: str) -> SmartClient:
        if not (registration := registered(clients, iss)):
            log.warning("launch from an EHR that is not listed under smart")
            raise problems.not_registered()
        return clients[registration]

    @routes.get(LAUNCH_PATH)
    async def begin(request: Request, iss: str = "", launch: str = "") -> Response:
        if settings.silent:
            raise problems.silent()
        if clients and not (iss or launch):
            return page(request, "smart/choose.html", registrations=settings.smart)
        state, callback = token_urlsafe(), f"{public_url(request, settings)}/smart/callback"
        try:
            begun, onward = await client_for(iss).begin(launch, state, token_urlsafe(), callback)
        except FetchError as error:
            raise _unreachable(error) from None
        return _redirect(request, onward, await vault.keep(state, begun, callback, int(time.time()) + _TO_SIGN_IN))

    @routes.get("/smart/callback")
    async def finish(request: Request, state: str = "", code: str = "", error: str = "") -> Response:
        begun = await vault.open(request, state, Launch, problems.unknown_state)
        if not await vault.remove(state):
            raise problems.unknown_state()
        if error or not code:
            _log_refusal("the authorization endpoint gave no code", error)
            raise problems.denied(error)
        try:
            grant = await client_for(begun.iss).finish(begun, code)
        except CodeRefusedError as refusal:
            _log_refusal("the token endpoint refused the code", refusal.oauth_error)
            raise problems.code_refused() from None
        except FetchError as failure:
            raise _unreachable(failure) from None
        url = f"{public_url(request, settings)}/smart/app/{(name := token_urlsafe())}"
        session = await vault.keep(name, AppSession.granted(begun.iss, grant), url, grant.ends)
        return _redirect(request, url, Cookie(state, "", begun.redirect_uri, expires=0), session)

    return routes


def _log_refusal(cause: str, oauth_error: str) -> None:
    """Logs a failed launch. Only text shaped like an OAuth error code is kept, as any other could name a patient."""
    code = oauth_error if _OAUTH_ERROR.fullmatch(oauth_error) else "other" if oauth_error else "none"
    log.warning("launch failed", extra={"cause": cause, "oauth_error": code})


def _unreachable(error: FetchError) -> Exception:
    log.warning("launch failed", extra={"cause": str(error)})
    return problems.unreachable(error)


def _redirect(request: Request, url: str, *cookies: Cookie) -> Response:
    response = RedirectResponse(url, 302, PRIVATE)
    for cookie in cookies:
        cookie.set(request, response)
    return response
