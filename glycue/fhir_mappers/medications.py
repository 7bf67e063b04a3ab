"""MedicationRequests and MedicationStatements as the drugs that a patient takes."""

from collections.abc import Iterable

import msgspec

from glycue.chart.dates import first_date
from glycue.chart.drugs import Course, DrugIdentity, add_drug
from glycue.chart.notes import SetAside
from glycue.chart.terminology import CodeableConcept, CodeTable, each
from glycue.fhir_mappers.decoding import UNREADABLE
from glycue.fhir_mappers.reader import Reader
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import Medication, MedicationRequest, MedicationStatement, codes_of, is_order
from glycue.messages import Message

Use = MedicationRequest | MedicationStatement

_NOT_TAKEN = {"stopped", "completed", "cancelled", "entered-in-error", "draft", "intended", "not-taken"}
_SETTINGS = {"inpatient", "outpatient", "community", "discharge"}


def read_medications(uses: Iterable[Use], reader: Reader) -> None:
    chart, identities = reader.chart, _Identities(reader.record, reader.chart.terminology.medications)
    for use in uses:
        drug = identities.of(use)
        if not (why := _why_not_taken(use)):
            add_drug(chart, drug, _course(use, reader), use.source)
        elif drug.classes or not drug.is_known:
            chart.ignore(use.source, why)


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
    if (status := (use.status or "").lower()) in _NOT_TAKEN:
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
    inpatient = "inpatient" in categories if categories else reader.is_admission(use.encounter)
    end = first_date(period and period.end)
    return Course(start, end, isinstance(use, MedicationRequest), inpatient, use.status == "unknown")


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
            return self._of_medication(_contained(use, target[1:]))
        if id(medication := self._record.find(Medication, target)) not in self._shared:
            self._shared[id(medication)] = self._of_medication(medication)
        return self._shared[id(medication)]

    def _of_medication(self, medication: Medication | None) -> DrugIdentity:
        found = DrugIdentity.of(medication.code if medication else None, self._table)
        for part in each(medication.ingredient) if medication else ():
            found = found.joined(DrugIdentity.of(part.item_codeable_concept, self._table))
        return found


def _contained(use: Use, contained_id: str) -> Medication | None:
    for json in use.contained or ():
        try:
            medication = msgspec.json.decode(json, type=Medication)
        except UNREADABLE:
            continue
        if medication.id == contained_id:
            return medication
    return None
