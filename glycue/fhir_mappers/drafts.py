"""The unsigned orders of an order-select or order-sign call: whether they draw blood, and which tests they hold."""

import re
from collections.abc import Collection
from datetime import date, timedelta

from glycue.chart.dates import When, first_date
from glycue.chart.facts import PlannedDraw
from glycue.chart.terminology import Terminology
from glycue.fhir_mappers.orders import assays_ordered, is_withdrawn
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import ServiceRequest, relative
from glycue.predictors.catalogue import PREDICTORS

_OF_BLOOD = {
    name for name, known in PREDICTORS.items() if known.source in {"chemistry", "bloodCount", "glucose", "hba1c"}
}
# Epic sends its own codes, so the name is often all that there is to go by.
_BLOOD = re.compile(
    r"\b(serum|plasma|(in|whole|-) blood|blood (count|draw|test)|venipuncture|cbc|[bc]mp|tsh|t4|psa|inr|protime"
    r"|ferritin|tibc|creatinine|potassium|lipids|cholesterol|hematocrit|vitamin (d|b12)|glucose, random|random glucose"
    r"|(metabolic|lipid|hepatic|liver|renal|thyroid|electrolyte)( function)? (panel|profile))\b|, blood\b"
)
_NO_DRAW = re.compile(
    r"\b(urine|urinary|ur|microalbumin|creatinine ratio|stool|fecal|occult|csf|fluid|swab|capillary|finger ?stick|poct?"
    r"|point.of.care|i.?stat|meter|transfus\w*|prepare|frozen|rich plasma|exchange|infusion|injection|oximetry|add.on"
    r"|notify|diet|education|counsel\w*|referral)\b"
)
_NAMED = {
    "hba1c": re.compile(r"a1 ?c|glyc(ated|osylated)|glyco ?h"),
    "fasting_glucose": re.compile(r"^(?!.*non.?fasting)(?=.*fasting).*(glucose|sugar)|\b(fpg|fbs)\b"),
}
_SOON = timedelta(30)
"""A later draw is no occasion for a test that is due now."""
_LONGEST_NAME = 300


def planned_draw(
    drafts: Record, selections: Collection[str] | None, today: date, terminology: Terminology
) -> PlannedDraw | None:
    """The draw among the drafts, or among the `selections` of them. A test counts wherever it is drafted."""
    live = [draft for draft in drafts.resources(ServiceRequest) if not (draft.do_not_perform or is_withdrawn(draft))]
    chosen = {relative(reference) for reference in selections or ()}
    chosen |= {found.source for reference in selections or () if (found := drafts.find(ServiceRequest, reference))}
    picked = (draft for draft in live if selections is None or draft.source in chosen)
    times = [_when(draft) for draft in picked if draft.status != "completed" and _draws(draft, terminology)]
    if not times or (first := min(times)).day > today + _SOON:
        return None
    assays = {assay for draft in live for assay in assays_ordered(draft.code, terminology)}
    assays |= {assay for draft in live for assay, pattern in _NAMED.items() if pattern.search(_name(draft))}
    return PlannedDraw(frozenset(assays), first.text if first.day >= today and not first.is_partial else "")


def _when(draft: ServiceRequest) -> When:
    return first_date(draft.occurrence_date_time, draft.occurrence_period and draft.occurrence_period.start)


def _draws(draft: ServiceRequest, terminology: Terminology) -> bool:
    if terminology.orders.match(draft.code):
        return True
    is_blood = terminology.observations.match(draft.code) & _OF_BLOOD or _BLOOD.search(_name(draft))
    return bool(is_blood and not _NO_DRAW.search(_name(draft)))


def _name(draft: ServiceRequest) -> str:
    return " ".join(name[:_LONGEST_NAME] for name in draft.code.names()).lower() if draft.code else ""
