"""Which plain glucose results are known to be fasting."""

from bisect import bisect_left

from glycue.fhir_mappers.chart import Chart, Order, Result
from glycue.fhir_mappers.reading import Reader
from glycue.fhir_mappers.resources import ServiceRequest

# Tighter than a blood draw elsewhere: a patient who fasted at eight has eaten by noon.
_STATUS_HOLDS_SECONDS = 3600
_ANSWERED_WITHIN_SECONDS = 30 * 24 * 3600


def mark_fasting(reader: Reader) -> None:
    """Move to `fasting_glucose` each glucose that has a fasting status beside it, or answers a fasting order."""
    chart = reader.chart
    statuses = sorted(finding.start.instant for finding in chart.found("fasting"))
    orders = {order.source for order in chart.orders if order.assay == "fasting_glucose"}
    if not (statuses or orders):
        return
    glucose = sorted(chart.results["glucose"], key=lambda result: (result.when.instant, result.source))
    presumed = _first_after_completed_orders(glucose, chart)
    chart.results["glucose"] = []
    for position, result in enumerate(glucose):
        requests = (reader.record.find(ServiceRequest, order.reference) for order in result.based_on)
        if position in presumed or any(request and request.source in orders for request in requests):
            result.concept, result.note = "fasting_glucose", "answers an order for a fasting glucose"
        elif _has_status(result, statuses):
            result.concept = "fasting_glucose"
        chart.results[result.concept].append(result)


def _has_status(result: Result, statuses: list[float]) -> bool:
    nearest = bisect_left(statuses, result.when.instant - _STATUS_HOLDS_SECONDS)
    return nearest < len(statuses) and statuses[nearest] <= result.when.instant + _STATUS_HOLDS_SECONDS


def _first_after_completed_orders(glucose: list[Result], chart: Chart) -> set[int]:
    """Laboratories often answer with the plain glucose code and no link to the order."""
    coded_fasting = sorted(chart.results["fasting_glucose"], key=_instant)
    positions = set()
    for order in chart.orders:
        if order.assay == "fasting_glucose" and order.completed and _answer(order, coded_fasting) is None:
            position = _answer(order, glucose)
            if position is not None and not glucose[position].based_on:
                positions.add(position)
    return positions


def _answer(order: Order, results: list[Result]) -> int | None:
    """The position of the first result soon after the order."""
    position = bisect_left(results, order.when.instant, key=_instant)
    soon = position < len(results) and _instant(results[position]) - order.when.instant <= _ANSWERED_WITHIN_SECONDS
    return position if soon else None


def _instant(result: Result) -> float:
    return result.when.instant
