"""Which sources can change an answer: of those that could not be read, and of those not yet asked for."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from glycue.chart.dates import months_before
from glycue.chart.facts import SOURCE_LABELS
from glycue.messages import Message
from glycue.predictors.catalogue import DERIVATIONS, PARTS
from glycue.screening.assessment import Advice, Assessment, Decision
from glycue.screening.case import Case
from glycue.screening.policy import Policy
from glycue.screening.reasons import Reason

WARNING_SOURCES = frozenset({"hba1c", "glucose", "meterGlucose", "earlierRecords"})
"""Any of these may hold a high result, which gives a warning even in a child or after a normal test."""
_OF_SPECIAL_GROUPS = ("medicationRequests", "medicationStatements", "procedures")
FIRST_SOURCES = frozenset({"patient", "conditions", "hba1c", "glucose", "meterGlucose", "socialHistory", "orders"})
"""What the early rules read, and the monitor follows in every patient."""
_OF_TRUST = (*_OF_SPECIAL_GROUPS, "admissions")
"""These can show that a result is not to be trusted, or that a diagnosis of diabetes does not stand."""
_SETTLED = {
    Reason.DIED,
    Reason.TOO_YOUNG,
    Reason.DIAGNOSED,
    Reason.PALLIATIVE,
    Reason.ADVANCED_ILLNESS,
    Reason.EXCLUDED,
}
"""No measurement undoes these. A pregnancy is not among them, nor a drug, since much else bears on both."""


def sources_in_use(policy: Policy) -> set[str]:
    """The sources that can matter for some patient. No rule reads a family history, and only some models do."""
    models = filter(None, (*policy.models_in_use, policy.guideline))
    inputs = {name for model in models for name in (*model.estimator.inputs, *model.population.among)}
    return SOURCE_LABELS.keys() - {"familyHistory"} | set(_sources_of(inputs))


def needed_sources(so_far: Assessment) -> Collection[str]:
    """The sources that could change an assessment of part of a record, or the steps of care that it shows."""
    if (ground := so_far.grounds[0].kind) not in _SETTLED:
        return SOURCE_LABELS
    if ground is not Reason.DIAGNOSED and not any(so_far.blood_sugar.values()):
        return ()
    # In microcytic anemia, a plain glucose is taken to answer an order for a fasting one.
    return (*_OF_TRUST, "bloodCount") if so_far.on_record.ordered else _OF_TRUST


def deciding_sources(case: Case, decision: Decision, advice: Advice | None) -> set[str]:
    """The unread sources that might have given a card, to an eligible patient or a child who gets none."""
    policy = case.policy
    if advice and advice.priority.rank <= policy.cards_from.rank:
        return set()
    deciding = set(WARNING_SOURCES)
    # A transfusion or a delivery would void the HbA1c that keeps the card away.
    if case.chart.results.get("hba1c") and not case.open_order:
        deciding.add("procedures")
    if decision is Decision.UP_TO_DATE:
        shortest = min((group.months for group in policy.groups.values() if group.enabled), default=0)
        if shortest and case.last_tested.day < months_before(case.chart.now.today, shortest) and not case.open_order:
            deciding.update(_OF_SPECIAL_GROUPS)
    elif decision is not Decision.NOT_ELIGIBLE:
        is_too_old = (case.chart.person.age or 0) > policy.rules.max_model_age
        inputs = {name for model in policy.models_in_use if not is_too_old for name in model.estimator.inputs}
        deciding.update(_OF_SPECIAL_GROUPS, _sources_of(inputs - policy.unused))
    return deciding & case.chart.unread.keys()


def unread_reasons(unread: Mapping[str, str], keys: Collection[str]) -> list[Message]:
    """A reason for each of these sources that is unread."""
    return [
        Reason.UNREAD(label=label, why=unread[key])
        for key, label in SOURCE_LABELS.items()
        if key in keys and key in unread
    ]


def _sources_of(names: Iterable[str]) -> Iterator[str]:
    for name in names:
        yield PARTS[name].source
        if name in DERIVATIONS:
            yield from (PARTS[part].source for part in DERIVATIONS[name].parts)
