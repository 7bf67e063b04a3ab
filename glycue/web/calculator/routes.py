from fastapi import APIRouter

from glycue.pipeline import Pipeline
from glycue.web.responses import router


def calculator(pipeline: Pipeline) -> APIRouter:
    return router()
