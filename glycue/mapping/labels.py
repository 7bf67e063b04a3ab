"""Which codes are a site's own, and the label under which the evidence about one is gathered."""

from glycue.chart.code_systems import CodeableConcept, code_of, each
from glycue.chart.drugs import DrugIdentity
from glycue.chart.findings import diagnoses_in, procedures_in
from glycue.chart.names import LONGEST_NAME
from glycue.chart.results import BY_NAME, concept_of
from glycue.chart.terminology import Terminology
from glycue.mapping.evidence import Label, Use


def label_for(use: Use, code: CodeableConcept, terminology: Terminology) -> Label | None:
    """The label of a local code or of free text. A standard code has none."""
    if not _is_local(use, code, terminology):
        return None
    # The first of its own codes that could be mapped. Any later one is usually a synonym.
    own = [(one.system or "", found) for one in each(code.coding) if (found := code_of(one).code)]
    system, value = min(own, key=lambda pair: not pair[0].strip(), default=("", ""))
    names = tuple(dict.fromkeys(name[:LONGEST_NAME] for name in code.names()))
    if use is Use.DRUG and not names:
        names = tuple(filter(None, [DrugIdentity.of(code, terminology.medications).name]))
    return Label(use, system.strip(), value, names, _is_read(use, code, terminology)) if value or names else None


def _is_local(use: Use, code: CodeableConcept, terminology: Terminology) -> bool:
    if use is Use.RESULT and concept_of(code, terminology) == BY_NAME:
        return True
    return not any(code_of(coding, is_diagnosis=use is Use.DIAGNOSIS).is_standard for coding in each(code.coding))


def _is_read(use: Use, code: CodeableConcept, terminology: Terminology) -> bool:
    """Whether it needs no mapping. An HbA1c that is read by name still does, as the hook searches by code."""
    if use is Use.DIAGNOSIS:
        return diagnoses_in(code, terminology) is not None
    if use is Use.DRUG:
        return bool(DrugIdentity.of(code, terminology.medications).classes)
    return bool(procedures_in(code, terminology) if use is Use.PROCEDURE else terminology.observations.match(code))
