"""The stand-in EHR's FHIR API, behind a SMART authorization server with one user, who is always signed in."""

from secrets import token_urlsafe
from typing import Annotated, Any

import httpx
import jwt
from fastapi import APIRouter, Header, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from markdown_it import MarkdownIt
from markupsafe import Markup

from glycue.demo import PATIENTS, Resource
from glycue.demo.records import Records
from glycue.ehr.smart import challenge
from glycue.pages import environment
from glycue.web.http import read_form

CLIENT_ID, USER = "glycue-demo", "Practitioner/demo"
_CAPABILITIES = ("launch-ehr", "launch-standalone", "client-public", "permission-patient", "permission-v2")
_MARKDOWN = MarkdownIt("commonmark", {"html": False})
_TEMPLATES = environment("glycue.demo", {"markdown": lambda text: Markup(_MARKDOWN.render(text))})


class SmartServer:
    def __init__(self, records: Records) -> None:
        self.glycue = ""
        """Its address, once it is running."""
        self.tokens: dict[str, str] = {}
        """The patient of each."""
        self._records = records
        self._launches: dict[str, dict[str, str]] = {}
        self._codes: dict[str, tuple[dict[str, str], dict[str, str]]] = {}

    def routes(self) -> APIRouter:
        routes = APIRouter()
        routes.get("/fhir/.well-known/smart-configuration")(self.configuration)
        routes.get("/authorize")(self.authorize)
        routes.post("/token")(self.token)
        routes.get("/fhir/{link:path}")(self.read)
        routes.post("/fhir/ServiceRequest", status_code=201)(self.create)
        return routes

    def launch(self, patient: str, app_context: str = "") -> str:
        self._launches[handle := token_urlsafe()] = {"patient": patient, "appContext": app_context}
        return handle

    async def configuration(self, request: Request) -> dict[str, Any]:
        return {
            "authorization_endpoint": f"{request.base_url}authorize",
            "token_endpoint": f"{request.base_url}token",
            "capabilities": _CAPABILITIES,
            "code_challenge_methods_supported": ["S256"],
        }

    async def authorize(self, request: Request) -> Response:
        asked = dict(request.query_params)
        expected = {
            "response_type": "code",
            "client_id": CLIENT_ID,
            "redirect_uri": f"{self.glycue}/smart/callback",
            "aud": f"{request.base_url}fhir",
            "code_challenge_method": "S256",
        }
        if not (expected.items() <= asked.items() and {"state", "scope", "code_challenge"} <= asked.keys()):
            raise HTTPException(400, "This is not a request of the registered app.")
        if not (context := self._launches.get(asked.get("launch", ""))):
            links = {
                self._records.name(each): request.url.include_query_params(launch=self.launch(each))
                for each in PATIENTS
            }
            return render("choose.html", links=links, glycue=self.glycue)
        self._codes[code := token_urlsafe()] = asked, context
        return RedirectResponse(str(httpx.URL(asked["redirect_uri"], params={"code": code, "state": asked["state"]})))

    async def token(self, request: Request) -> Response:
        form = await read_form(request)
        asked, context = self._codes.pop(form.get("code", ""), ({}, {}))
        proof = challenge(form.get("code_verifier", "")), form.get("redirect_uri")
        if proof != (asked.get("code_challenge"), asked.get("redirect_uri")):
            return JSONResponse({"error": "invalid_grant"}, 400)
        self.tokens[token := token_urlsafe()] = context["patient"]
        id_token = jwt.encode({"fhirUser": f"{asked['aud']}/{USER}"}, jwt.Key.load(token_urlsafe(), "HS256"))
        grant = {"access_token": token, "token_type": "Bearer", "expires_in": 3600, "id_token": id_token}
        return JSONResponse(grant | {"scope": asked["scope"]} | context)

    async def read(self, request: Request, link: str, authorization: Annotated[str, Header()] = "") -> Resource:
        if not (found := self._records.get(self._patient(authorization), f"{link}?{request.url.query}")):
            raise HTTPException(404)
        return found

    async def create(self, order: Resource, authorization: Annotated[str, Header()] = "") -> Resource:
        return self._records.add(self._patient(authorization), order)

    def _patient(self, authorization: str) -> str:
        if not (patient := self.tokens.get(authorization.removeprefix("Bearer "))):
            raise HTTPException(401)
        return patient


def render(template: str, **values: Any) -> HTMLResponse:
    """A page of the stand-in EHR, in the design of Glycue's own."""
    return HTMLResponse(_TEMPLATES.get_template(template).render(**values), headers={"Cache-Control": "no-store"})
