"""MedicationRequests and MedicationStatements as the drugs that a patient takes."""

from collections.abc import Iterable
from datetime import date

from glycue.chart.code_systems import CodeableConcept, Coding, each
from glycue.chart.dates import UNDATED, When, first_date, shifted
from glycue.chart.drugs import Course, DrugIdentity, add_drug, add_past_drug
from glycue.chart.notes import SetAside
from glycue.chart.results import Quantity
from glycue.chart.terminology import CodeTable
from glycue.fhir_mappers.conditions import read_reasons
from glycue.fhir_mappers.encounters import Setting, setting_of
from glycue.fhir_mappers.reader import Reader
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import (
    Medication,
    MedicationRequest,
    MedicationStatement,
    Period,
    codes_of,
    contained,
    is_order,
)
from glycue.messages import Message

Use = MedicationRequest | MedicationStatement

_NEVER_GIVEN = {"cancelled", "entered-in-error", "draft"}
_NOT_TAKEN = _NEVER_GIVEN | {"stopped", "completed", "intended", "not-taken"}
_DAYS_IN = {"d": 1, "day": 1, "wk": 7, "week": 7, "mo": 30, "month": 30, "a": 365, "year": 365}
_LONGEST_SUPPLY_DAYS = 3650
_SETTINGS = {"inpatient", "outpatient", "community", "discharge"}


def read_medications(uses: Iterable[Use], reader: Reader) -> None:
    chart, identities = reader.chart, _Identities(reader.record, reader.chart.terminology.medications)
    for use in uses:
        drug = identities.of(use)
        if use.reason_code and (use.status or "").lower() not in _NEVER_GIVEN:
            read_reasons(use.reason_code, _course(use, reader).start, use.source, chart)
        if drug.has_standard_code and not drug.classes:
            continue
        if not (why := _why_not_taken(use)):
            add_drug(chart, drug, _course(use, reader), use.source)
        elif drug.classes or not drug.is_known:
            chart.ignore(use.source, why)
            if drug.classes and (use.status or "").lower() not in _NEVER_GIVEN:
                add_past_drug(chart, drug, _course(use, reader), use.source)


def unresolved_references(record: Record) -> set[str]:
    """References to the Medications that only the server can identify."""
    uses: list[Use] = [*record.resources(MedicationRequest), *record.resources(MedicationStatement)]
    identities = _Identities(record, CodeTable(()))
    return {
        reference
        for use in uses
        if use.medication_reference and (reference := use.medication_reference.reference)
        if not _why_not_taken(use) and not identities.of(use).is_known
    }


def _why_not_taken(use: Use) -> Message | None:
    """Why the patient does not take it. A missing or unknown status counts as taken."""
    if (status := (use.status or "").lower()) in _NOT_TAKEN and not (
        status == "completed" and _supply_ends(use) is not UNDATED
    ):
        return SetAside.STATUS(status=status)
    if isinstance(use, MedicationRequest) and not is_order(use):
        return SetAside.NOT_A_PRESCRIPTION()
    return None


def _course(use: Use, reader: Reader) -> Course:
    if isinstance(use, MedicationRequest):
        start, period = first_date(use.authored_on), use.dispense_request and use.dispense_request.validity_period
    else:
        period = use.effective_period
        start = first_date(use.effective_date_time, period and period.start, use.date_asserted)
    # A discharge prescription belongs to an admission too, so its own category comes first.
    categories = codes_of(use.category) & _SETTINGS
    setting, is_prescription = setting_of(reader.encounter(use.encounter)), isinstance(use, MedicationRequest)
    # A statement from an emergency visit lists what the patient takes at home.
    in_hospital = setting is Setting.ADMISSION or (setting is Setting.EMERGENCY and is_prescription)
    inpatient = "inpatient" in categories if categories else in_hospital
    is_completed = (use.status or "").lower() == "completed"
    supply_ends = _supply_ends(use)
    end = supply_ends if is_completed else first_date(period and period.end)
    return Course(start, end, is_prescription, inpatient, use.status == "unknown", is_completed, supply_ends)


def _supply_ends(use: Use) -> When:
    """The later of the day that a prescription expires and the day that all its fills run out."""
    if not (isinstance(use, MedicationRequest) and (dispense := use.dispense_request)):
        return UNDATED
    period, lasts = dispense.validity_period or Period(), dispense.expected_supply_duration or Quantity()
    ends, start = first_date(period.end), first_date(period.start, use.authored_on)
    unit = _DAYS_IN.get((lasts.code or lasts.unit or "d").lower().removesuffix("s"), 0)
    days = unit * lasts.value * (1 + (dispense.number_of_repeats_allowed or 0)) if isinstance(lasts.value, float) else 0
    if start is UNDATED or not 0 < days <= _LONGEST_SUPPLY_DAYS or (date.max - start.day).days < days:
        return ends
    return max(ends, first_date(shifted(start.day, int(days)).isoformat()))


class _Identities:
    """Finds a drug wherever FHIR lets it be named: in place, in a contained Medication, or in a shared one."""

    def __init__(self, record: Record, table: CodeTable) -> None:
        self._record, self._table = record, table
        # Many prescriptions can share one Medication.
        self._shared: dict[int, DrugIdentity] = {}

    def of(self, use: Use) -> DrugIdentity:
        found = DrugIdentity.of(use.medication_codeable_concept, self._table)
        if reference := use.medication_reference:
            found = found.joined(self._of_target(use, reference.reference or ""))
            found = found.joined(DrugIdentity.of(CodeableConcept(text=reference.display), self._table))
        return found

    def _of_target(self, use: Use, target: str) -> DrugIdentity:
        if target.startswith("#"):
            return identity_of(
                next((each for each in contained(Medication, use) if each.id == target[1:]), None), self._table
            )
        if id(medication := self._record.find(Medication, target)) not in self._shared:
            self._shared[id(medication)] = identity_of(medication, self._table)
        return self._shared[id(medication)]


def identity_of(medication: Medication | None, table: CodeTable) -> DrugIdentity:
    """What a Medication is, by its code, its ingredients or else its identifiers."""
    found = DrugIdentity.of(medication.code if medication else None, table)
    for part in each(medication.ingredient) if medication else ():
        found = found.joined(DrugIdentity.of(part.item_codeable_concept, table))
    if medication and not found.is_known:
        # Some servers name it only there.
        codings = tuple(Coding(known.system, known.value) for known in each(medication.identifier))
        return DrugIdentity.of(CodeableConcept(codings), table)
    return found
