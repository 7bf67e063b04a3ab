"""Record -> Chart."""

from glycue.fhir_mappers import resources as fhir
from glycue.fhir_mappers.chart import Chart, Result
from glycue.fhir_mappers.conditions import read_conditions, read_procedures
from glycue.fhir_mappers.dates import UNDATED, Now
from glycue.fhir_mappers.family import read_family
from glycue.fhir_mappers.fasting import mark_fasting
from glycue.fhir_mappers.medications import read_medications
from glycue.fhir_mappers.observations import read_observations
from glycue.fhir_mappers.orders import read_orders
from glycue.fhir_mappers.patient import read_patient
from glycue.fhir_mappers.reading import ANOTHER_PATIENT, Reader
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.references import Subject
from glycue.fhir_mappers.terminology import Terminology


def read_chart(record: Record, patient_id: str, now: Now, terminology: Terminology) -> Chart:
    chart = Chart(patient_id, now, ignored=list(record.malformed), unread=record.withheld | record.unread)
    patient = None
    for candidate in record.resources(fhir.Patient):
        if candidate.id is None or str(candidate.id) == patient_id:
            patient = candidate
        else:
            chart.ignore(candidate.source, ANOTHER_PATIENT)
    if patient:
        chart.unread.pop("patient", None)
        read_patient(patient, chart, terminology)
    else:
        chart.unread.setdefault("patient", "no readable Patient resource has this id")

    subject = Subject(patient_id, patient, record.full_urls(patient) if patient else set())
    reader = Reader(record, subject, terminology, chart)
    read_observations(reader.resources(fhir.Observation), reader)
    read_conditions(reader.resources(fhir.Condition), reader)
    read_procedures(reader.resources(fhir.Procedure), reader)
    read_medications(reader.resources(fhir.MedicationRequest), reader)
    read_medications(reader.resources(fhir.MedicationStatement), reader)
    read_orders(reader.resources(fhir.ServiceRequest), reader)
    read_family(reader.resources(fhir.FamilyMemberHistory), reader)
    _put_in_order(chart)
    mark_fasting(reader)
    return chart


def _put_in_order(chart: Chart) -> None:
    for concept, results in chart.results.items():
        chart.results[concept] = sorted(_without_superseded(results, chart), key=Result.place)
    for findings in chart.findings.values():
        findings.sort(key=lambda finding: (finding.start, finding.source))
    chart.drugs.sort(key=lambda drug: (drug.start, drug.source))
    chart.orders.sort(key=lambda order: (order.when, order.source))
    chart.relatives.sort(key=lambda relative: (relative.when, relative.source))


def _without_superseded(results: list[Result], chart: Chart) -> list[Result]:
    """Some interfaces send a correction as a new resource, and leave the first one standing."""
    corrections = {result.when.instant for result in results if result.corrected and _names_one_sample(result)}
    if not corrections:
        return results
    kept = []
    for result in results:
        if result.when.instant in corrections and not result.corrected:
            chart.ignore(result.source, "replaced by a corrected result")
        else:
            kept.append(result)
    return kept


def _names_one_sample(result: Result) -> bool:
    """A random glucose is drawn several times a day, so its date alone does not."""
    has_no_time = result.when.instant % (24 * 3600) == 0
    return result.when is not UNDATED and not (has_no_time and result.concept in {"glucose", "meter_glucose"})
