"""ServiceRequests for an HbA1c, a fasting glucose or a tolerance test."""

from collections.abc import Iterable

from glycue.chart.code_systems import CodeableConcept
from glycue.chart.dates import first_date
from glycue.chart.facts import Order
from glycue.chart.notes import SetAside
from glycue.chart.terminology import Terminology
from glycue.fhir_mappers.reader import Reader
from glycue.fhir_mappers.resources import ServiceRequest, is_order

_WITHDRAWN = {"revoked", "cancelled", "entered-in-error"}
_ASSAYS = {
    "hba1c": {"hba1c", "hba1c_order", "hba1c_other", "hba1c_jds"},
    "fasting_glucose": {"fasting_glucose", "fasting_glucose_order"},
    "two_hour_glucose": {"two_hour_glucose", "two_hour_glucose_order"},
}


def assays_ordered(code: CodeableConcept | None, terminology: Terminology) -> list[str]:
    concepts = terminology.observations.match(code)
    return [assay for assay, ordered_as in _ASSAYS.items() if concepts & ordered_as]


def is_withdrawn(request: ServiceRequest) -> bool:
    return (request.status or "").lower() in _WITHDRAWN


def read_orders(requests: Iterable[ServiceRequest], reader: Reader) -> None:
    chart = reader.chart
    for request in requests:
        if not (assays := assays_ordered(request.code, chart.terminology)):
            continue
        when = first_date(
            request.authored_on,
            request.occurrence_date_time,
            request.occurrence_period and request.occurrence_period.start,
            request.meta and request.meta.last_updated,
        )
        status = (request.status or "").lower()
        if is_withdrawn(request):
            chart.ignore(request.source, SetAside.STATUS(status=status))
        elif not is_order(request):
            chart.ignore(request.source, SetAside.NOT_AN_ORDER())
        # An order for next week is open today, so only the day on which it was written can be too late.
        elif chart.has_happened(first_date(request.authored_on), request.source):
            chart.orders += [Order(assay, when, request.source, status == "completed") for assay in assays]
