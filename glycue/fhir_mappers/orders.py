"""ServiceRequests for an HbA1c or a fasting glucose."""

from collections.abc import Iterable

from glycue.fhir_mappers.chart import Order
from glycue.fhir_mappers.dates import first_date
from glycue.fhir_mappers.reading import Reader
from glycue.fhir_mappers.resources import ServiceRequest, is_order

_WITHDRAWN = {"revoked", "cancelled", "entered-in-error"}
_ASSAYS = {
    "hba1c": {"hba1c", "hba1c_order", "hba1c_other", "hba1c_jds"},
    "fasting_glucose": {"fasting_glucose", "fasting_glucose_order"},
}


def read_orders(requests: Iterable[ServiceRequest], reader: Reader) -> None:
    chart = reader.chart
    for request in requests:
        concepts = reader.terminology.observations.match(request.code)
        if not (assays := [assay for assay, ordered_as in _ASSAYS.items() if concepts & ordered_as]):
            continue
        when = first_date(
            request.authored_on,
            request.occurrence_date_time,
            request.occurrence_period and request.occurrence_period.start,
            request.meta and request.meta.last_updated,
        )
        if (status := (request.status or "").lower()) in _WITHDRAWN:
            chart.ignore(request.source, status)
        elif not is_order(request):
            chart.ignore(request.source, "not an order")
        # An order for next week is open today, so only the day on which it was written can be too late.
        elif chart.has_happened(first_date(request.authored_on), request.source):
            chart.orders += [Order(assay, when, request.source, status == "completed") for assay in assays]
