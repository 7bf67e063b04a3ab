"""The stand-in EHR and Glycue, each on a port of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import httpx
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from pydantic import SecretStr
from starlette.exceptions import HTTPException

from glycue.cds.app import NO_TELEMETRY, create_app
from glycue.cds.server import in_background
from glycue.demo import DEMO_DAY
from glycue.demo.records import Records
from glycue.demo.smart_server import CLIENT_ID, SmartServer
from glycue.demo.workstation import Workstation
from glycue.ehr.registrations import Registration
from glycue.settings import Settings


class StandInEhr:
    def __init__(self, app: FastAPI, http: httpx.Client) -> None:
        self.address, self.records = "", Records()
        self.server = SmartServer(self.records)
        self.workstation = Workstation(self.records, self.server, http)
        app.include_router(self.server.routes())
        app.include_router(self.workstation.routes())
        for kind in (HTTPException, RequestValidationError):
            app.add_exception_handler(kind, self.workstation.problem)

    @property
    def registration(self) -> Registration:
        return Registration(iss=f"{self.address}/fhir", client_id=CLIENT_ID)


@contextmanager
def stand_in_ehr(port: int = 0) -> Iterator[StandInEhr]:
    app = FastAPI(openapi_url=None, telemetry=NO_TELEMETRY)
    with httpx.Client(trust_env=False, timeout=30) as http:
        # A running app takes no more exception handlers.
        ehr = StandInEhr(app, http)
        with in_background(app, port) as ehr.address:
            yield ehr


@contextmanager
def clinic(port: int = 0) -> Iterator[tuple[StandInEhr, Settings]]:
    """Runs the stand-in EHR and Glycue. None of the site's settings is read, and the store is deleted at the end."""
    with stand_in_ehr(port) as ehr, TemporaryDirectory(prefix="glycue-demo-") as folder:
        store = SecretStr(f"sqlite:///{folder}/demo.sqlite3")
        settings = Settings.model_construct(as_of=DEMO_DAY, database_url=store, smart=(ehr.registration,))
        with in_background(create_app(settings, open_monitor=True)) as ehr.server.glycue:
            yield ehr, settings
