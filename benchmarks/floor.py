"""The floor: a FastAPI route that only checks that the body is JSON."""

import msgspec
from fastapi import FastAPI, Request

app = FastAPI()


@app.post("/cds-services/diabetes-screening")
async def parse_only(request: Request):
    msgspec.json.decode(await request.body(), type=dict[str, msgspec.Raw])
    return {"cards": []}
