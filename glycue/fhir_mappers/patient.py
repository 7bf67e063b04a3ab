"""A Patient as the person of a chart, and the links between records that were merged."""

from collections import defaultdict
from hashlib import sha256

from glycue.chart.builder import ChartBuilder
from glycue.chart.code_systems import CDC_RACE, CodeableConcept, Coding, each
from glycue.chart.dates import UNDATED, first_date
from glycue.chart.terminology import Terminology
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import Extension, Patient, id_in

_US_CORE = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-"
MOST_MERGED = 100
_MOST_RACES, _OTHER_RACE, _UNNAMED = 50, "2131-1", "recorded, but not named"
_SEXES = {"m": "male", "f": "female", "male": "male", "female": "female"}


def read_patient(patient: Patient, chart: ChartBuilder) -> None:
    # eGFR and the models were built on sex at birth, so it comes before administrative gender.
    stated = [extension.value_code for extension in _extensions(patient, "birthsex")] + [patient.gender]
    sex = next((sex for code in stated if (sex := _SEXES.get(str(code).lower()))), None)
    races, ethnicities = (_categories(patient, name, chart.terminology) for name in ("race", "ethnicity"))
    died = first_date(patient.deceased_date_time) if patient.deceased_date_time else None
    birth = first_date(patient.birth_date)
    chart.set_person(patient.source, birth, sex, races, ethnicities, UNDATED if patient.deceased_boolean else died)
    if chart.person.race == "other":
        names = (
            chart.terminology.races.display(CDC_RACE, str(each.code))
            for each in _codings(patient, "race")
            if each.code != _OTHER_RACE
        )
        chart.person = chart.person._replace(races_recorded=", ".join(dict.fromkeys(filter(None, names))) or _UNNAMED)


def person_mark(record: Record, patient_id: str) -> str | None:
    """A short hash of the patient's name, birth date and gender, which tells apart two people with one id."""
    if not (patient := record.find(Patient, f"Patient/{patient_id}")):
        return None
    name = b"".join(bytes(patient.name).split())
    return sha256(ascii((patient_id, name, patient.birth_date, patient.gender)).encode()).hexdigest()[:8]


def linked_ids(patient: Patient, kind: str, record: Record) -> list[str]:
    """The ids of the other records that it has a link of this type to."""
    references = [link.other.reference for link in each(patient.link) if link.type == kind and link.other]
    ids = (
        str(found.id) if (found := record.find(Patient, reference)) else id_in(reference, "Patient")
        for reference in references[:MOST_MERGED]
        if reference
    )
    return [other for other in ids if other != str(patient.id)]


def earlier_ids(record: Record, patient_id: str) -> list[str]:
    """The ids of the records that were merged into this one, directly or by way of another."""
    replaces: defaultdict[str, list[str]] = defaultdict(list)
    for patient in record.resources(Patient):
        if patient.link:
            replaces[str(patient.id)] += linked_ids(patient, "replaces", record)
            for successor in linked_ids(patient, "replaced-by", record):
                replaces[successor].append(str(patient.id))
    found = [patient_id]
    for known in found:
        found += [other for other in dict.fromkeys(replaces[known]) if other not in found][: MOST_MERGED - len(found)]
    return found[1:]


def _categories(patient: Patient, name: str, terminology: Terminology) -> set[str]:
    found: set[str] = set()
    for coding in _codings(patient, name):
        # These extensions take CDC codes, though converters drop the system and Epic names a ValueSet.
        found |= terminology.races.lookup(CDC_RACE, str(coding.code))
        found |= terminology.races.match(CodeableConcept(coding))
    return found


def _codings(patient: Patient, name: str) -> list[Coding]:
    parts = (part for extension in _extensions(patient, name) for part in each(extension.extension))
    return [part.value_coding for part in parts if part.value_coding][:_MOST_RACES]


def _extensions(patient: Patient, name: str) -> list[Extension]:
    return [extension for extension in each(patient.extension) if extension.url == _US_CORE + name]
