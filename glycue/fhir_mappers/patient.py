"""A Patient as the person of a chart."""

from glycue.chart.builder import ChartBuilder
from glycue.chart.dates import UNDATED, first_date
from glycue.chart.terminology import CDC_RACE, CodeableConcept, Terminology, each
from glycue.fhir_mappers.resources import Extension, Patient

_US_CORE = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-"
_SEXES = {"m": "male", "f": "female", "male": "male", "female": "female"}


def read_patient(patient: Patient, chart: ChartBuilder) -> None:
    # eGFR and the models were built on sex at birth, so it comes before administrative gender.
    stated = [extension.value_code for extension in _extensions(patient, "birthsex")] + [patient.gender]
    sex = next((sex for code in stated if (sex := _SEXES.get(str(code).lower()))), None)
    races, ethnicities = (_categories(patient, name, chart.terminology) for name in ("race", "ethnicity"))
    died = first_date(patient.deceased_date_time) if patient.deceased_date_time else None
    birth = first_date(patient.birth_date)
    chart.set_person(patient.source, birth, sex, races, ethnicities, UNDATED if patient.deceased_boolean else died)


def _categories(patient: Patient, name: str, terminology: Terminology) -> set[str]:
    found: set[str] = set()
    for extension in _extensions(patient, name):
        for coding in (part.value_coding for part in each(extension.extension) if part.value_coding):
            # These extensions take CDC codes, though converters drop the system and Epic names a ValueSet.
            found |= terminology.races.lookup(CDC_RACE, str(coding.code))
            found |= terminology.races.match(CodeableConcept(coding))
    return found


def _extensions(patient: Patient, name: str) -> list[Extension]:
    return [extension for extension in each(patient.extension) if extension.url == _US_CORE + name]
