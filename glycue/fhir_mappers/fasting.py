"""Which plain glucose results are fasting."""

from bisect import bisect_left
from collections.abc import Mapping

from glycue.fhir_mappers.chart import Chart, Order, Result
from glycue.fhir_mappers.reading import Reader
from glycue.fhir_mappers.resources import ServiceRequest

# Tighter than a blood draw elsewhere: a patient who fasted at eight has eaten by noon.
_STATUS_HOLDS_SECONDS = 3600
_ANSWERED_WITHIN_DAYS = 30


def mark_fasting(reader: Reader) -> None:
    """A glucose is known to be fasting by a fasting status beside it, or by its link to a fasting order."""
    chart = reader.chart
    fasted, ate = _statuses(chart, "fasting"), _statuses(chart, "not_fasting")
    orders = {order.source for order in chart.orders if order.assay == "fasting_glucose"}
    if not (fasted or orders):
        return
    notes = {}
    for position, result in enumerate(chart.results["glucose"]):
        requests = (reader.record.find(ServiceRequest, order.reference) for order in result.based_on)
        if _has_status(result, fasted):
            notes[position] = ""
        elif any(request and request.source in orders for request in requests) and not _has_status(result, ate):
            notes[position] = "answers an order for a fasting glucose"
    _move_to_fasting(notes, chart)


def presume_fasting(chart: Chart) -> None:
    """Take the first glucose soon after a fasting order for its answer, though nothing links the two.

    Laboratories often answer with the plain code. A patient whose test is a fasting glucose would stay due for ever.
    """
    glucose, ate = chart.results["glucose"], _statuses(chart, "not_fasting")
    notes = {}
    for order in chart.orders:
        if order.assay == "fasting_glucose" and _answer(order, chart.results["fasting_glucose"]) is None:
            position = _answer(order, glucose)
            if position is not None and not (glucose[position].based_on or _has_status(glucose[position], ate)):
                notes[position] = "taken as fasting, since it followed an order for a fasting glucose"
    _move_to_fasting(notes, chart)


def _move_to_fasting(notes: Mapping[int, str], chart: Chart) -> None:
    glucose, fasting = chart.results["glucose"], chart.results["fasting_glucose"]
    for position, note in notes.items():
        glucose[position].concept, glucose[position].note = "fasting_glucose", note
        fasting.append(glucose[position])
    fasting.sort(key=Result.place)
    glucose[:] = [result for result in glucose if result.concept == "glucose"]


def _statuses(chart: Chart, concept: str) -> list[float]:
    return [finding.start.instant for finding in chart.found(concept)]


def _has_status(result: Result, statuses: list[float]) -> bool:
    nearest = bisect_left(statuses, result.when.instant - _STATUS_HOLDS_SECONDS)
    return nearest < len(statuses) and statuses[nearest] <= result.when.instant + _STATUS_HOLDS_SECONDS


def _answer(order: Order, results: list[Result]) -> int | None:
    """The position of the first result from the day of the order or soon after."""
    position = bisect_left(results, order.when.day, key=lambda result: result.when.day)
    soon = position < len(results) and (results[position].when.day - order.when.day).days <= _ANSWERED_WITHIN_DAYS
    return position if soon else None
