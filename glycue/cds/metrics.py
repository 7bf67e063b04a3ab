"""Counts for Prometheus. Every label is one of a few fixed words."""

import os

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""The variable under which several workers count into files, so that any of them can report for all."""
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)


class Metrics:
    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()
        self.requests = Counter("glycue_requests", "HTTP requests.", ("route", "status"), registry=own)
        self.seconds = Histogram(
            "glycue_request_seconds", "Time to answer.", ("route",), buckets=_SECONDS, registry=own
        )
        self.assessments = Counter(
            "glycue_assessments", "Assessments recorded.", ("hook", "decision", "display"), registry=own
        )
        self.feedback = Counter("glycue_feedback", "Items of feedback received.", ("answer",), registry=own)
        self.refusals = Counter("glycue_refusals", "Callers not let in.", ("cause",), registry=own)
        self.unread = Counter("glycue_sources_unread", "Sources not read in full.", ("source",), registry=own)

    def exposition(self) -> bytes:
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        MultiProcessCollector(everyone := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(everyone)
