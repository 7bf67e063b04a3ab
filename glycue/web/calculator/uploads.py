"""An upload is scored in a process of its own, which can be stopped, and whose memory goes when it ends."""

import asyncio
import logging
import os
import subprocess
import sys

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from glycue.web.bodies import read_body
from glycue.web.calculator.jobs import Answer, Job, Limits, Refusal
from glycue.web.calculator.offers import Offer

LIMITS = Limits(megabytes=5, unpacked_megabytes=25, rows=20_000, seconds=30, memory_megabytes=1024)

# -P keeps the working folder off the import path.
_WORKER = (sys.executable, "-P", "-m", "glycue.web.calculator.worker")
# Thread pools and Arrow's own allocator reserve more memory than a small table needs.
_FRUGAL = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}

log = logging.getLogger("glycue")


class Uploads:
    """One at a time."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def score(self, request: Request, offer: Offer) -> Answer:
        if offer.obstacle:
            return Refusal(offer.obstacle)
        if self._turn.locked():
            return Refusal("Glycue is busy with another table. Choose the file again in a moment.", 503)
        async with self._turn:
            try:
                async with asyncio.timeout(LIMITS.seconds):
                    body = await read_body(request, LIMITS.megabytes * 2**20)
            except HTTPException:
                return Refusal.too_large(f"{LIMITS.megabytes} MB")
            except TimeoutError:
                return Refusal(f"The file took more than {LIMITS.seconds} seconds to arrive. Try again.", 408)
            job = Job(request.headers.get("content-type", ""), body, offer.model, offer.policy.unused, LIMITS)
            return await asyncio.to_thread(_in_a_worker, job)


def _in_a_worker(job: Job) -> Answer:
    try:
        # What it says as it fails can quote a cell, and so stays out of the log.
        done = subprocess.run(
            _WORKER,
            input=msgspec.msgpack.encode(job),
            capture_output=True,
            timeout=job.limits.seconds,
            env=os.environ | _FRUGAL,
        )
    except subprocess.TimeoutExpired:
        return Refusal.too_large(f"{job.limits.seconds} seconds of work")
    if done.returncode:
        log.warning("upload failed", extra={"exit": done.returncode})
        return Refusal("Glycue could not score this file. It may be damaged, or too large once unpacked.")
    answer: Answer = msgspec.msgpack.decode(done.stdout, type=Answer)
    return answer
