"""MedicationRequests and MedicationStatements as the drugs that a patient takes."""

from collections.abc import Iterable

from glycue.fhir_mappers.chart import Chart, Drug
from glycue.fhir_mappers.dates import UNDATED, When, first_date, last_possible_day
from glycue.fhir_mappers.drug_identity import Identities
from glycue.fhir_mappers.reading import Reader
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import MedicationRequest, MedicationStatement, codes_of, is_order
from glycue.fhir_mappers.terminology import CodeTable

Use = MedicationRequest | MedicationStatement

_NOT_TAKEN = {"stopped", "completed", "cancelled", "entered-in-error", "draft", "intended", "not-taken"}
_SETTINGS = {"inpatient", "outpatient", "community", "discharge"}
_SUPPLY_LASTS_DAYS, _STAY_LASTS_DAYS = 365, 90


def read_medications(uses: Iterable[Use], reader: Reader) -> None:
    chart, identities = reader.chart, Identities(reader.record, reader.terminology.medications)
    for use in uses:
        drug = identities.of(use)
        if not (classes := drug.classes) and drug.is_known:
            chart.has_uncoded_drugs |= not (drug.has_standard_code or _why_not_taken(use))
            continue
        start, inpatient = _start(use), _is_inpatient(use, reader)
        if why := _why_not_taken(use) or _why_over(use, start, inpatient, chart):
            chart.ignore(use.source, why)
        elif not classes:
            chart.ignore(use.source, "the drug could not be identified", lost=type(use).__name__)
        elif chart.has_happened(start, use.source):
            name = drug.name or " and ".join(sorted(classes)).replace("_", " ")
            chart.drugs.append(Drug(classes, name, start, use.source, inpatient))


def _start(use: Use) -> When:
    if isinstance(use, MedicationRequest):
        return first_date(use.authored_on)
    return first_date(use.effective_date_time, use.effective_period and use.effective_period.start, use.date_asserted)


def _why_over(use: Use, start: When, inpatient: bool, chart: Chart) -> str | None:
    """Old orders are left open, and one for insulin would stop all screening for good."""
    if isinstance(use, MedicationRequest):
        period, grace_days = use.dispense_request and use.dispense_request.validity_period, _SUPPLY_LASTS_DAYS
    else:
        period, grace_days = use.effective_period, 0
    end = first_date(period and period.end)
    if end is not UNDATED and chart.days_since(last_possible_day(end)) > grace_days:
        return f"ended {end.text}"
    age = 0 if start is UNDATED else chart.days_since(start.day)
    if inpatient and age > _STAY_LASTS_DAYS:
        return f"an inpatient order of {start.text}"
    if use.status == "unknown" and age > 2 * _SUPPLY_LASTS_DAYS:
        return f"of unknown status since {start.text}"
    return None


def unresolved_references(record: Record) -> set[str]:
    """References to the Medications that only the server can identify."""
    uses: list[Use] = [*record.resources(MedicationRequest), *record.resources(MedicationStatement)]
    identities = Identities(record, CodeTable(()))
    return {
        reference
        for use in uses
        if use.medication_reference and (reference := use.medication_reference.reference)
        if not _why_not_taken(use) and not identities.of(use).is_known
    }


def _why_not_taken(use: Use) -> str | None:
    """A missing or unknown status counts as taken."""
    if (status := (use.status or "").lower()) in _NOT_TAKEN:
        return status
    if isinstance(use, MedicationRequest) and not is_order(use):
        return "not a prescription"
    return None


def _is_inpatient(use: Use, reader: Reader) -> bool:
    # A discharge prescription belongs to an admission too, so its own category comes first.
    categories = codes_of(use.category) & _SETTINGS
    return "inpatient" in categories if categories else reader.is_admission(use.encounter)
