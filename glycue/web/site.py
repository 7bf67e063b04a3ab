"""Every page of the service."""

from fastapi import APIRouter
from starlette.staticfiles import StaticFiles

from glycue.ehr.client import Connections
from glycue.pipeline import Pipeline
from glycue.store.database import Database
from glycue.web.calculator.routes import calculator
from glycue.web.monitor.routes import monitor

STATIC = StaticFiles(packages=[("glycue.web", "static")])


def pages(pipeline: Pipeline, connections: Connections, database: Database, *, open_monitor: bool) -> list[APIRouter]:
    return [calculator(pipeline), monitor(pipeline, database, is_open=open_monitor)]
