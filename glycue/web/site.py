"""Every page of the service."""

from fastapi import APIRouter
from starlette.staticfiles import StaticFiles

from glycue.ehr.client import Connections
from glycue.pipeline import Pipeline
from glycue.store.database import Database
from glycue.store.recorder import Recorder
from glycue.web.calculator.routes import calculator
from glycue.web.model_pages import model_pages
from glycue.web.monitor.routes import monitor
from glycue.web.smart.launch import launch_routes
from glycue.web.smart.routes import SmartApp
from glycue.web.smart.session import Vault

STATIC = StaticFiles(packages=[("glycue.web", "static")])


def pages(
    pipeline: Pipeline, connections: Connections, database: Database, recorder: Recorder, *, open_monitor: bool
) -> list[APIRouter]:
    vault = Vault(database)
    return [
        launch_routes(pipeline, connections, vault),
        SmartApp(pipeline, connections, database, vault).routes(),
        calculator(pipeline),
        model_pages(pipeline.policy, pipeline.settings),
        monitor(pipeline, database, recorder, is_open=open_monitor),
    ]
