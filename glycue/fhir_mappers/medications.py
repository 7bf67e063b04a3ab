"""MedicationRequests and MedicationStatements as the drugs that a patient takes."""

import re
from collections.abc import Iterable

import msgspec

from glycue.fhir_mappers.chart import Chart, Drug
from glycue.fhir_mappers.dates import UNDATED, When, first_date, last_possible_day
from glycue.fhir_mappers.decoding import UNREADABLE
from glycue.fhir_mappers.reading import Reader
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import (
    CodeableConcept,
    Medication,
    MedicationRequest,
    MedicationStatement,
    codes_of,
    each,
    is_order,
)
from glycue.fhir_mappers.terminology import DRUG_NAME, Terminology, is_standard

Use = MedicationRequest | MedicationStatement

_NOT_TAKEN = {"stopped", "completed", "cancelled", "entered-in-error", "draft", "intended", "not-taken"}
_WORD = re.compile(r"[a-z]+")
_NOT_INSULIN = re.compile(
    r"non-?insulin|insulin[- ]like|insulin (?:u-?\d+ )?(?:syringe|needle|pen needle)|needle, insulin"
)
_SETTINGS = {"inpatient", "outpatient", "community", "discharge"}
_SUPPLY_LASTS_DAYS, _STAY_LASTS_DAYS = 365, 90
_LONGEST_NAME = 200


def read_medications(uses: Iterable[Use], reader: Reader) -> None:
    chart = reader.chart
    for use in uses:
        descriptions = _descriptions(use, reader.record)
        classes = _classes(descriptions, reader.terminology)
        if not classes and _is_identified(descriptions):
            chart.has_uncoded_drugs |= not (_why_not_taken(use) or any(map(is_standard, descriptions)))
            continue
        start, inpatient = _start(use), _is_inpatient(use, reader)
        if why := _why_not_taken(use) or _why_over(use, start, inpatient, chart):
            chart.ignore(use.source, why)
        elif not classes:
            chart.ignore(use.source, "the drug could not be identified", lost=type(use).__name__)
        elif chart.has_happened(start, use.source):
            names = [name for description in descriptions for name in description.names()]
            name = names[0][:_LONGEST_NAME] if names else " and ".join(sorted(classes)).replace("_", " ")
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
    return {
        reference
        for use in uses
        if use.medication_reference and (reference := use.medication_reference.reference)
        if not _why_not_taken(use) and not _is_identified(_descriptions(use, record))
    }


def _why_not_taken(use: Use) -> str | None:
    """A missing or unknown status counts as taken."""
    if (status := (use.status or "").lower()) in _NOT_TAKEN:
        return status
    if isinstance(use, MedicationRequest) and not is_order(use):
        return "not a prescription"
    return None


def _descriptions(use: Use, record: Record) -> list[CodeableConcept]:
    """Everything that says what the drug is."""
    found = [use.medication_codeable_concept]
    if reference := use.medication_reference:
        target = reference.reference or ""
        medication = _contained(use, target[1:]) if target.startswith("#") else record.find(Medication, target)
        if medication:
            found += [medication.code, *(part.item_codeable_concept for part in each(medication.ingredient))]
        found.append(CodeableConcept(text=reference.display))
    return [description for description in found if description]


def _contained(use: Use, contained_id: str) -> Medication | None:
    for json in use.contained or ():
        try:
            medication = msgspec.json.decode(json, type=Medication)
        except UNREADABLE:
            continue
        if medication.id == contained_id:
            return medication
    return None


def _is_identified(descriptions: list[CodeableConcept]) -> bool:
    return any(description.names() or is_standard(description) for description in descriptions)


def _classes(descriptions: list[CodeableConcept], terminology: Terminology) -> frozenset[str]:
    """By code; by whole words of the name for products newer than the value sets."""
    table = terminology.medications
    if coded := frozenset[str]().union(*map(table.match, descriptions)):
        return coded
    names = " ".join(name[:_LONGEST_NAME] for description in descriptions for name in description.names())
    words = _WORD.findall(_NOT_INSULIN.sub("", names.lower()))
    return frozenset[str]().union(*(table.lookup(DRUG_NAME, word) for word in words))


def _is_inpatient(use: Use, reader: Reader) -> bool:
    # A discharge prescription belongs to an admission too, so its own category comes first.
    categories = codes_of(use.category) & _SETTINGS
    return "inpatient" in categories if categories else reader.is_admission(use.encounter)
