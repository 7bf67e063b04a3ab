from fastapi import APIRouter

from glycue.pipeline import Pipeline
from glycue.store.database import Database
from glycue.web.responses import router


def monitor(pipeline: Pipeline, database: Database, *, is_open: bool) -> APIRouter:
    return router()
