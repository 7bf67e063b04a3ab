"""The codes of a survey that could matter, each with its proposal, the weightiest first.

Codes that the settings already map are left out, as are diagnoses and drugs that are read by name. An HbA1c that is
read by name stays in, since the hook searches for it by code.
"""

from glycue.chart.drugs import GLUCOSE_LOWERING
from glycue.mapping.evidence import FEWEST_PATIENTS, Survey, Use, site_codes
from glycue.mapping.named import propose_by_name
from glycue.mapping.proposal import Doubt, Proposal
from glycue.mapping.results import propose_results
from glycue.predictors.glycemia import ASSAYS

_DECISIVE = {*ASSAYS, *GLUCOSE_LOWERING, "diabetes", "hba1c_order", "fasting_glucose_order"}
"""Missing one of these makes a card wrong, where missing another makes a risk less exact."""


def ranked_proposals(survey: Survey) -> list[Proposal]:
    """Leaves out what is read already, and free text that only a few patients have."""
    codes = site_codes(survey)
    results = [code for code in codes if code.use is Use.RESULT]
    # An order shares its value sets with results, so mapping its code would map theirs unjudged.
    of_results = {(code.system, code.code) for code in results if code.code}
    others = (
        code
        for code in codes
        if code.use is not Use.RESULT and not (code.use is Use.ORDER and (code.system, code.code) in of_results)
    )
    proposals = (
        each if each.code.can_be_mapped else each.doubted(Doubt.NO_SYSTEM())
        for each in (*propose_results(results), *filter(None, map(propose_by_name, others)))
        if not each.code.is_read and (each.code.code or each.code.patients >= FEWEST_PATIENTS)
    )
    return sorted(proposals, key=_place)


def _place(proposal: Proposal) -> tuple[object, ...]:
    concept, code = proposal.concept, proposal.code
    weight = 0 if concept == "hba1c" else 1 if concept in _DECISIVE else 2 if concept else 3
    return weight, not proposal.is_sure, -code.patients, -code.evidence.count, code[:4]
