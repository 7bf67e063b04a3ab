"""The service's logs and its Prometheus metrics. Neither holds anything of a patient's."""

import json
import logging
import os
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from traceback import extract_tb
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

_USUAL = {*vars(logging.makeLogRecord({})), "message", "color_message"}
_as_json = json.JSONEncoder(default=str).encode
LOG_CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": f"{__name__}.JsonLines"}},
    "handlers": {"stderr": {"()": "glycue.cds.log_writer.stderr_handler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"glycue": {"level": "INFO"}, "uvicorn.error": {"level": "INFO"}},
}
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""The variable under which several workers count into files, so that any of them can report for all."""
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)


class JsonLines(logging.Formatter):
    """One JSON object for each event. Glycue's own events have a fixed message, and their facts beside it."""

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            # After its first line, asyncio's message shows the objects involved.
            "event": record.getMessage().strip().partition("\n")[0],
            "pid": record.process,
            **{name: value for name, value in vars(record).items() if name not in _USUAL},
        }
        if record.exc_info and (error := record.exc_info[1]):
            # What an exception says can quote a record, so only its kind and its place are told.
            line["error"] = type(error).__name__
            line["where"] = [
                f"{Path(at.filename).name}:{at.lineno} {at.name}" for at in extract_tb(error.__traceback__)
            ]
        return _as_json(line)


class Metrics:
    """Counts for Prometheus. Every label is one of a few fixed words."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self.requests = self._counter("requests", "HTTP requests.", "route", "status")
        self.assessments = self._counter("assessments", "Assessments recorded.", "hook", "decision", "display")
        self.feedback = self._counter("feedback", "Items of feedback received.", "answer")
        self.refusals = self._counter("refusals", "Callers not let in.", "cause")
        self.unread = self._counter("sources_unread", "Sources not read in full.", "source")
        timing = Histogram(
            "glycue_request_seconds", "Time to answer.", ("route",), buckets=_SECONDS, registry=self._registry
        )
        self.seconds = cache(timing.labels)

    def _counter(self, name: str, meaning: str, *labels: str) -> Callable[..., Counter]:
        return cache(Counter(f"glycue_{name}", meaning, labels, registry=self._registry).labels)

    def exposition(self) -> bytes:
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        MultiProcessCollector(everyone := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(everyone)
