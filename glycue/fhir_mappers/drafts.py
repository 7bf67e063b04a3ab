"""The unsigned orders of an order-select or order-sign call: whether they draw blood, and which tests they hold."""

import re
from collections.abc import Collection
from typing import NamedTuple

from glycue.fhir_mappers.dates import first_date
from glycue.fhir_mappers.orders import assays_ordered, is_withdrawn
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.references import relative
from glycue.fhir_mappers.resources import ServiceRequest, is_order
from glycue.fhir_mappers.terminology import Terminology
from glycue.predictors.catalogue import PREDICTORS

_OF_BLOOD = {
    name for name, known in PREDICTORS.items() if known.source in {"chemistry", "bloodCount", "glucose", "hba1c"}
}
# Epic sends its own codes, so the name is often all that there is to go by.
_BLOOD = re.compile(
    r"\b(serum|plasma|(in|whole|-) blood|blood (count|draw|test)|venipuncture|cbc|[bc]mp|tsh|psa|ferritin|creatinine"
    r"|(metabolic|lipid|hepatic|liver|renal|thyroid|electrolyte)( function)? (panel|profile))\b"
)
_NO_DRAW = re.compile(
    r"\b(urine|urinary|stool|fecal|occult|csf|fluid|swab|capillary|finger ?stick|poct?|point.of.care|meter"
    r"|transfus\w*|prepare|exchange|infusion|injection|oximetry|add.on)\b"
)
_NAMED = {
    "hba1c": re.compile(r"a1c|glycated h|glycosylated h|glycoh"),
    "fasting_glucose": re.compile(r"fasting.{0,20}(glucose|sugar)|glucose.{0,20}fasting|\b(fpg|fbs)\b"),
}
_LONGEST_NAME = 300


class Draw(NamedTuple):
    """Blood that is about to be drawn."""

    assays: frozenset[str]
    """Of Glycue's two, those that are already among the drafts."""
    day: str
    """Empty if no draft says."""


def planned_draw(drafts: Record, selections: Collection[str] | None, terminology: Terminology) -> Draw | None:
    """With `selections`, only those drafts can be the draw. A test counts wherever it is among the drafts."""
    live = [draft for draft in drafts.resources(ServiceRequest) if is_order(draft) and not is_withdrawn(draft)]
    chosen = {relative(reference) for reference in selections or ()}
    chosen |= {found.source for reference in selections or () if (found := drafts.find(ServiceRequest, reference))}
    draws = [draft for draft in live if (selections is None or draft.source in chosen) and _draws(draft, terminology)]
    if not draws:
        return None
    assays = {assay for draft in live for assay in assays_ordered(draft, terminology)}
    assays |= {assay for draft in live for assay, pattern in _NAMED.items() if pattern.search(_name(draft))}
    days = (
        first_date(each.occurrence_date_time, each.occurrence_period and each.occurrence_period.start) for each in draws
    )
    return Draw(frozenset(assays), min(days).text)


def _draws(draft: ServiceRequest, terminology: Terminology) -> bool:
    if terminology.orders.match(draft.code):
        return True
    is_blood = terminology.observations.match(draft.code) & _OF_BLOOD or _BLOOD.search(_name(draft))
    return bool(is_blood and not _NO_DRAW.search(_name(draft)))


def _name(draft: ServiceRequest) -> str:
    return " ".join(name[:_LONGEST_NAME] for name in draft.code.names()).lower() if draft.code else ""
