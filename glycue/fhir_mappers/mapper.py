"""A record of FHIR resources as a chart."""

from collections.abc import Collection, Iterable
from datetime import date

from glycue.chart.builder import ChartBuilder
from glycue.chart.dates import Now
from glycue.chart.facts import Chart
from glycue.chart.notes import SetAside
from glycue.chart.results import assay_of, concept_of
from glycue.chart.terminology import Terminology
from glycue.fhir_mappers import resources as fhir
from glycue.fhir_mappers.conditions import read_conditions, read_family, read_procedures, read_visit_reasons
from glycue.fhir_mappers.medications import read_medications
from glycue.fhir_mappers.observations import read_observations, read_reports
from glycue.fhir_mappers.orders import read_orders
from glycue.fhir_mappers.patient import earlier_ids, linked_ids, read_patient
from glycue.fhir_mappers.reader import Reader, Subject
from glycue.fhir_mappers.record import Record
from glycue.predictors.glycemia import ASSAYS


def read_chart(
    record: Record,
    patient_id: str,
    now: Now,
    terminology: Terminology,
    absent: Collection[str] = (),
    old_before: date = date.min,
) -> Chart:
    """The chart, without the results that had grown old by `old_before`.

    The `absent` sources are those that the site has said its server lacks.
    """
    chart = ChartBuilder(patient_id, now, terminology)
    chart.ignored += record.malformed
    chart.unread |= record.withheld | record.unread
    chart.by_code_only, earlier = not record.has_all_labs, earlier_ids(record, patient_id)
    patient = None
    for candidate in record.resources(fhir.Patient):
        if candidate.id is None or str(candidate.id) == patient_id:
            patient = candidate
        elif str(candidate.id) not in earlier:
            chart.ignore(candidate.source, SetAside.ANOTHER_PATIENT())
    if patient:
        chart.unread.pop("patient", None)
        read_patient(patient, chart)
        is_retired = bool(linked_ids(patient, "replaced-by", record))
        chart.person = chart.person._replace(earlier_ids=tuple(earlier), is_retired=is_retired)
    else:
        chart.unread.setdefault("patient", "no readable Patient resource has this id")
    if earlier and not record.has_earlier_records:
        chart.unread["earlierRecords"] = "they were not searched"

    reader = Reader(record, Subject(record, (patient_id, *earlier)), chart, old_before)
    read_observations(reader.resources(fhir.Observation), reader)
    read_reports(reader.resources(fhir.DiagnosticReport), reader)
    read_visit_reasons(reader.resources(fhir.Encounter), reader)
    read_conditions(reader.resources(fhir.Condition), reader)
    read_procedures(reader.resources(fhir.Procedure), reader)
    read_medications(reader.resources(fhir.MedicationRequest), reader)
    read_medications(reader.resources(fhir.MedicationStatement), reader)
    read_orders(reader.resources(fhir.ServiceRequest), reader)
    read_family(reader.resources(fhir.FamilyMemberHistory), reader)
    for key in _of_others_alone(reader):
        chart.unread.setdefault(key, "all that was found names another patient")
    chart.skipped = record.skipped
    chart.unread = {key: why for key, why in chart.unread.items() if key not in absent and key not in chart.skipped}
    return chart.build()


def _of_others_alone(reader: Reader) -> set[str]:
    """The required sources whose search seems to have been made for someone else."""
    if not (reader.of_others and reader.record.is_searched):
        return set()

    def sources(resources: Iterable[fhir.AboutPatient]) -> set[str]:
        return {_required_source(each, reader.chart.terminology) for each in resources} - {""}

    every: list[fhir.AboutPatient] = [
        *reader.record.resources(fhir.Condition),
        *reader.record.resources(fhir.Observation),
    ]
    return sources(reader.of_others) - sources(
        each for each in every if not reader.subject.is_someone_else(each.subject)
    )


def _required_source(resource: fhir.AboutPatient, terminology: Terminology) -> str:
    if isinstance(resource, fhir.Observation) and (assay := assay_of(concept_of(resource.code, terminology) or "")):
        return "hba1c" if assay == "hba1c" else "" if ASSAYS[assay].meter else "glucose"
    return "conditions" if isinstance(resource, fhir.Condition) else ""
