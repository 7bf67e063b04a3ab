"""FamilyMemberHistory: a relative's diabetes, never the patient's."""

from collections.abc import Iterable

from glycue.fhir_mappers.chart import Relative
from glycue.fhir_mappers.conditions import diagnoses_in
from glycue.fhir_mappers.dates import first_date
from glycue.fhir_mappers.reading import Reader
from glycue.fhir_mappers.resources import FamilyMemberHistory, RelativeCondition, each
from glycue.fhir_mappers.terminology import Terminology


def read_family(histories: Iterable[FamilyMemberHistory], reader: Reader) -> None:
    chart, terminology = reader.chart, reader.terminology
    for history in histories:
        if history.status == "entered-in-error":
            chart.ignore(history.source, history.status)
            continue
        when = first_date(history.date)
        if not chart.has_happened(when, history.source):
            continue
        present = [condition for condition in each(history.condition) if not _is_denied(condition, terminology)]
        diagnoses = [diagnoses_in(condition.code, terminology) for condition in present]
        diabetes = any(concepts and concepts & {"diabetes", "family_history_diabetes"} for concepts in diagnoses)
        if diabetes or (history.status == "completed" and not history.data_absent_reason and None not in diagnoses):
            relationship = terminology.relatives.match(history.relationship)
            chart.relatives.append(Relative(relationship, diabetes, when, history.source))


def _is_denied(condition: RelativeCondition, terminology: Terminology) -> bool:
    """Oracle also lists what a relative does not have, marked Negative in a modifier extension."""
    modifiers = each(condition.modifier_extension)
    return any("negative" in terminology.answers.match(modifier.value_codeable_concept) for modifier in modifiers)
