"""Counts for Prometheus. Every label is one of a few fixed words."""

import os
from collections.abc import Callable
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""The variable under which several workers count into files, so that any of them can report for all."""
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)


class Metrics:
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
