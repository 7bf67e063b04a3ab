"""Which plain glucose results are fasting."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from glycue.chart.facts import Chart, Order, Result
from glycue.chart.notes import Note
from glycue.messages import Message

# Tighter than a blood draw elsewhere: a patient who fasted at eight has eaten by noon.
_STATUS_HOLDS_SECONDS = 3600
_ANSWERED_WITHIN_DAYS = 30


def with_known_fasting(chart: Chart) -> Chart:
    """The chart with each glucose as fasting that has a fasting status beside it, or answers a fasting order."""
    fasted, ate = _statuses(chart, "fasting"), _statuses(chart, "not_fasting")
    orders = {order.source for order in chart.orders if order.assay == "fasting_glucose"}
    notes: dict[int, Message | None] = {}
    for position, result in enumerate(chart.results.get("glucose", ()) if fasted or orders else ()):
        if _has_status(result, fasted):
            notes[position] = None
        elif orders.intersection(result.based_on) and not _has_status(result, ate):
            notes[position] = Note.ANSWERS_FASTING_ORDER()
    return _as_fasting(notes, chart)


def with_presumed_fasting(chart: Chart) -> Chart:
    """The chart with the first glucose soon after a fasting order as its answer, though nothing links the two.

    Laboratories often answer with the plain code. A patient whose test is a fasting glucose would stay due for ever.

    "Soon" is within 30 days. A glucose that is marked as not fasting is left as it is.
    """
    glucose, ate = chart.results.get("glucose", ()), _statuses(chart, "not_fasting")
    notes = {}
    for order in chart.orders:
        if order.assay == "fasting_glucose" and _answer(order, chart.results.get("fasting_glucose", ())) is None:
            position = _answer(order, glucose)
            if position is not None and not (glucose[position].based_on or _has_status(glucose[position], ate)):
                notes[position] = Note.FOLLOWS_FASTING_ORDER()
    return _as_fasting(notes, chart)


def _as_fasting(notes: Mapping[int, Message | None], chart: Chart) -> Chart:
    if not notes:
        return chart
    glucose = chart.results["glucose"]
    moved = [structs.replace(glucose[at], concept="fasting_glucose", note=note) for at, note in notes.items()]
    changed = {
        "glucose": tuple(result for at, result in enumerate(glucose) if at not in notes),
        "fasting_glucose": tuple(sorted([*chart.results.get("fasting_glucose", ()), *moved], key=Result.place)),
    }
    return replace(chart, results={**chart.results, **changed})


def _statuses(chart: Chart, concept: str) -> list[float]:
    return [finding.start.instant for finding in chart.found(concept)]


def _has_status(result: Result, statuses: list[float]) -> bool:
    nearest = bisect_left(statuses, result.when.instant - _STATUS_HOLDS_SECONDS)
    return nearest < len(statuses) and statuses[nearest] <= result.when.instant + _STATUS_HOLDS_SECONDS


def _answer(order: Order, results: Sequence[Result]) -> int | None:
    """The position of the first result from the day of the order or soon after."""
    position = bisect_left(results, order.when.day, key=lambda result: result.when.day)
    soon = position < len(results) and (results[position].when.day - order.when.day).days <= _ANSWERED_WITHIN_DAYS
    return position if soon else None
