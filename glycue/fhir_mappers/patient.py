"""Age, sex, race and death."""

from glycue.fhir_mappers.chart import Chart
from glycue.fhir_mappers.dates import UNDATED, completed_years, first_date, last_possible_day
from glycue.fhir_mappers.resources import CodeableConcept, Extension, Patient, each
from glycue.fhir_mappers.terminology import CDC_RACE, Terminology
from glycue.predictors.catalogue import MEASURES

_US_CORE = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-"
_SEXES = {"m": "male", "f": "female", "male": "male", "female": "female"}


def read_patient(patient: Patient, chart: Chart, terminology: Terminology) -> None:
    _read_age(patient, chart)
    # eGFR and the models were built on sex at birth, so it comes before administrative gender.
    stated = [extension.value_code for extension in _extensions(patient, "birthsex")] + [patient.gender]
    chart.sex = next((sex for code in stated if (sex := _SEXES.get(str(code).lower()))), None)
    chart.race = _race(patient, terminology)
    died = patient.deceased_date_time
    chart.deceased = bool(patient.deceased_boolean or (died and first_date(died).day <= chart.now.last_day))


def _read_age(patient: Patient, chart: Chart) -> None:
    birth = first_date(patient.birth_date)
    if birth is UNDATED:
        chart.ignore(patient.source, "no birth date in the form YYYY-MM-DD")
    elif chart.has_happened(birth, patient.source):
        # A partial date gives the youngest age that fits, so that no child is taken for an adult.
        age = max(completed_years(last_possible_day(birth), chart.now.today), 0)
        if MEASURES["age"].is_plausible(age):
            chart.birth, chart.age = birth, age
        else:
            chart.ignore(patient.source, f"an age of {age} is implausible")


def _race(patient: Patient, terminology: Terminology) -> str | None:
    """As in NHANES: Hispanic whatever the race, and "other" for several races."""
    races = _categories(patient, "race", terminology)
    if "hispanic" in races | _categories(patient, "ethnicity", terminology):
        return "hispanic"
    return "other" if len(races) > 1 else next(iter(races), None)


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
