"""A record of FHIR resources as a chart."""

from glycue.chart.builder import ChartBuilder
from glycue.chart.dates import Now
from glycue.chart.facts import Chart
from glycue.chart.notes import SetAside
from glycue.chart.terminology import Terminology
from glycue.fhir_mappers import resources as fhir
from glycue.fhir_mappers.conditions import read_conditions, read_family, read_procedures
from glycue.fhir_mappers.medications import read_medications
from glycue.fhir_mappers.observations import read_observations
from glycue.fhir_mappers.orders import read_orders
from glycue.fhir_mappers.patient import read_patient
from glycue.fhir_mappers.reader import Reader, Subject
from glycue.fhir_mappers.record import Record


def read_chart(record: Record, patient_id: str, now: Now, terminology: Terminology) -> Chart:
    chart = ChartBuilder(patient_id, now, terminology)
    chart.ignored += record.malformed
    chart.unread |= record.withheld | record.unread
    patient = None
    for candidate in record.resources(fhir.Patient):
        if candidate.id is None or str(candidate.id) == patient_id:
            patient = candidate
        else:
            chart.ignore(candidate.source, SetAside.ANOTHER_PATIENT())
    if patient:
        chart.unread.pop("patient", None)
        read_patient(patient, chart)
    else:
        chart.unread.setdefault("patient", "no readable Patient resource has this id")

    reader = Reader(record, Subject(patient_id, patient, record.full_urls(patient) if patient else set()), chart)
    read_observations(reader.resources(fhir.Observation), reader)
    read_conditions(reader.resources(fhir.Condition), reader)
    read_procedures(reader.resources(fhir.Procedure), reader)
    read_medications(reader.resources(fhir.MedicationRequest), reader)
    read_medications(reader.resources(fhir.MedicationStatement), reader)
    read_orders(reader.resources(fhir.ServiceRequest), reader)
    read_family(reader.resources(fhir.FamilyMemberHistory), reader)
    return chart.build()
