"""ServiceRequests for an HbA1c, a fasting glucose or a tolerance test, and referrals to a prevention program."""

from collections.abc import Iterable

from glycue.chart.code_systems import CodeableConcept, each
from glycue.chart.dates import first_date
from glycue.chart.facts import Finding, Order
from glycue.chart.findings import REFERRAL, add_finding, is_referral
from glycue.chart.notes import SetAside
from glycue.chart.terminology import Terminology
from glycue.fhir_mappers.reader import Reader
from glycue.fhir_mappers.resources import Observation, ServiceRequest, is_order

_WITHDRAWN = {"revoked", "cancelled", "entered-in-error"}
_ASSAYS = {
    "hba1c": {"hba1c", "hba1c_order", "hba1c_other", "hba1c_jds"},
    "fasting_glucose": {"fasting_glucose", "fasting_glucose_order"},
    "two_hour_glucose": {"two_hour_glucose", "two_hour_glucose_order"},
}


def assays_ordered(code: CodeableConcept | None, terminology: Terminology) -> list[str]:
    concepts = terminology.observations.match(code)
    return [assay for assay, ordered_as in _ASSAYS.items() if concepts & ordered_as]


def is_read(code: CodeableConcept | None, terminology: Terminology) -> bool:
    return bool(assays_ordered(code, terminology)) or is_referral(code, terminology)


def is_withdrawn(request: ServiceRequest) -> bool:
    return (request.status or "").lower() in _WITHDRAWN


def read_orders(requests: Iterable[ServiceRequest], reader: Reader) -> None:
    chart = reader.chart
    for request in requests:
        if not is_read(request.code, chart.terminology):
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
            if assays := assays_ordered(request.code, chart.terminology):
                reasons = _reasons(request, reader)
                chart.orders += [Order(assay, when, request.source, status == "completed", reasons) for assay in assays]
            else:
                made = first_date(request.authored_on)
                add_finding(chart, REFERRAL, Finding(made, request.source, True), lapses=False)


def _reasons(request: ServiceRequest, reader: Reader) -> tuple[str, ...]:
    found = (reader.record.find(Observation, reason.reference) for reason in each(request.reason_reference))
    return tuple(result.source for result in found if result)
