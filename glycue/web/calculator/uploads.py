"""An upload's job and its answer. It is scored in a process of its own, which can be stopped, and frees its memory."""

import logging
import os
import subprocess
import sys

import msgspec
from msgspec import Struct

from glycue.models.model import Model

# -P keeps the working folder off the import path.
_WORKER = (sys.executable, "-P", "-m", "glycue.web.calculator.worker")
# Thread pools and Arrow's own allocator reserve more memory than a small table needs.
_FRUGAL = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}

log = logging.getLogger("glycue")


class Limits(Struct, frozen=True):
    megabytes: int
    unpacked_megabytes: int
    rows: int
    columns: int
    seconds: int
    memory_megabytes: int
    in_line: int


class Job(Struct, frozen=True):
    content_type: str
    body: bytes
    model: Model
    without: frozenset[str]
    limits: Limits


class Download(Struct, frozen=True, tag=True):
    name: str
    content: bytes


class ReviewedColumn(Struct, frozen=True):
    """One column of an upload: what Glycue made of it, and what the user has matched it to."""

    place: int
    heading: str
    example: str
    holds: str
    is_read: bool
    is_faulty: bool
    looks_like: str
    chosen: str


class Review(Struct, frozen=True, tag=True):
    """What the page shows of an upload before its download."""

    name: str
    rows: int
    scored: int
    notes: dict[str, int]
    """By note, the number of rows."""
    problems: list[str]
    missing: list[str]
    columns: list[ReviewedColumn]
    options: dict[str, str]
    """What a column can be matched to, with its label."""
    content: str = ""
    """The file in base64, for the page to send back."""


class Refusal(Struct, frozen=True, tag=True):
    message: str
    status: int = 422

    @staticmethod
    def too_large(limit: str) -> Refusal:
        return Refusal(f"The table is over the limit of {limit}. Split it, or use the command glycue score.", 413)


Answer = Download | Review | Refusal
LIMITS = Limits(
    megabytes=5, unpacked_megabytes=25, rows=20_000, columns=1000, seconds=30, memory_megabytes=1024, in_line=4
)


def in_a_worker(job: Job) -> Answer:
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
