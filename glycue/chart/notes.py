"""What is said about a value in a chart: why it was set aside, or how it was read."""

from glycue.errors import InputError
from glycue.messages import Kind, Message


class SetAside(Kind):
    """Why something in a record was not used."""

    MALFORMED = "malformed: {error}"
    MALFORMED_FIELD = "its {field} is malformed"
    ANOTHER_PATIENT = "names another patient"
    ANOTHER_FOCUS = "its focus is not the patient"
    STATUS = "{status}"
    UNKNOWN_STATUS = "unknown status"
    UNKNOWN_CODE = "unrecognised code {codes}"
    NO_CODE = "no code"
    NO_DATE = "no valid date"
    IN_THE_FUTURE = "dated after {today}"
    NO_BIRTH_DATE = "no birth date in the form YYYY-MM-DD"
    IMPLAUSIBLE_AGE = "an age of {age} is implausible"

    NO_VALUE = "no value"
    NOT_A_NUMBER = "the result is text, not a number"
    UNKNOWN_COMPARATOR = "unknown comparator"
    BOUND = "a bound, not a measurement"
    NO_UNIT = "no unit"
    UNKNOWN_UNIT = "unknown unit {unit}"
    WRONG_UNIT = "{unit} is not a unit of {label}"
    IMPLAUSIBLE = "{label} {amount} is implausible"
    CONFLICTING_CODES = "its codes name different measurements"
    OTHER_EQUATION = "an eGFR by an equation other than CKD-EPI 2021"
    OTHER_SCALE = "an HbA1c on a scale other than % (NGSP) or mmol/mol"
    IN_CHILDHOOD = "measured in childhood"
    CORRECTED = "replaced by a corrected result"
    MISLEADING_HBA1C = "HbA1c misleads in this patient, or did when this was drawn"
    UNKNOWN_SMOKING = "smoking status: {answer}"
    NON_SMOKER = '"non-smoker" does not tell a former smoker from one who never smoked'

    DIFFERENTIAL = "a differential diagnosis"
    NOT_AN_ORDER = "not an order"
    NOT_A_PRESCRIPTION = "not a prescription"
    UNKNOWN_DRUG = "the drug could not be identified"
    ENDED = "ended {end}"
    OLD_INPATIENT_ORDER = "an inpatient order of {start}"
    LONG_UNKNOWN = "of unknown status since {start}"

    TOO_OLD = "{label} {when} is not from the last {months} months"
    GIVES_IMPLAUSIBLE = "it gives an implausible {label} of {amount}"
    NOT_BELOW = "the {part} is not below the {whole}"
    TWO_SAMPLES = "total and non-HDL cholesterol are of two samples"


FOR_A_SITE_TO_MEND = {
    *(SetAside.MALFORMED, SetAside.MALFORMED_FIELD, SetAside.ANOTHER_PATIENT, SetAside.UNKNOWN_DRUG),
    *(SetAside.NOT_A_NUMBER, SetAside.NO_UNIT, SetAside.UNKNOWN_UNIT, SetAside.WRONG_UNIT),
}
"""Faults of the data, where the rest are facts about a patient."""


class Note(Kind):
    """How a value was read."""

    UNIT_ASSUMED = "unit assumed"
    BY_NAME = "read by name"
    BY_NAME_AND = "read by name; {other}"
    MISDATED = "dated {day} in the record"
    ADMITTED = "during a stay or an emergency visit"
    NOT_KNOWN_FASTING = "not known to be fasting"
    ANSWERS_FASTING_ORDER = "answers an order for a fasting glucose"
    FOLLOWS_FASTING_ORDER = "taken as fasting, since it followed an order for a fasting glucose"
    YOUNGEST_AGE = "the youngest that a partial birth date allows"
    UNNAMED_RELATIVE = "which relative is not stated"
    MEAN = "from {days} results since {first}"
    DERIVED = "{how}"


class UnusableError(InputError):
    """A value cannot be used."""

    def __init__(self, why: Message) -> None:
        super().__init__(why)
        self.why = why
