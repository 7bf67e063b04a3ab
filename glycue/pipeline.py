"""The one path from a record to its cards, set up for a site. Every interface goes through it."""

from collections.abc import Collection, Iterable
from copy import copy
from dataclasses import replace
from datetime import date
from functools import cached_property
from os import PathLike

from glycue.cards.card import CardStyle, build_cards
from glycue.cards.orders import Visit
from glycue.chart.dates import Now, months_before, shifted
from glycue.chart.facts import Chart, Result
from glycue.chart.terminology import LocalCode, terminology_for
from glycue.ehr.presets import PRESETS
from glycue.errors import InputError, SettingsError
from glycue.fhir_mappers.drafts import planned_draw
from glycue.fhir_mappers.mapper import read_chart
from glycue.fhir_mappers.observations import unread_encounters
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.sources import Further, JoinedSearches, further_searches, templates
from glycue.hook_request import HookRequest
from glycue.models.registry import PROFILES, built_in_ids, load_model
from glycue.predictors.glycemia import Range
from glycue.screening.assessment import Assessment, Decision, LabTest, Priority
from glycue.screening.groups import group_codes
from glycue.screening.policy import Policy, Rules
from glycue.screening.rules import screen
from glycue.screening.unread import sources_in_use
from glycue.settings import Settings

_GUIDELINES = {
    **dict.fromkeys(("uspstf", "us"), "uspstf"),
    **dict.fromkeys(("hk-framework", "hong-kong"), "hk-framework"),
    **dict.fromkeys(("none", "china")),
    "ada": "ada-criteria",
}
"""The comparator that holds each guideline, and each profile's."""
_MOST_ENCOUNTERS = 5
_SPARE_DAYS = 2
"""For a server in another time zone, and a draw that runs past midnight."""


class Pipeline:
    """A site's terminology, policy and cards, from its settings."""

    def __init__(self, settings: Settings, model: str | PathLike[str] | None = None) -> None:
        """`model` takes the place of the site's list."""
        preset = PRESETS[settings.ehr]
        absent = preset.absent_sources if settings.absent_sources is None else settings.absent_sources
        self.settings, self._preset, self._absent = settings, preset, absent
        self.policy = _policy(settings, model)
        self.sources_in_use = sources_in_use(self.policy)
        self.terminology = terminology_for(
            settings.local_codes + _draft_codes(settings), tuple(group_codes(settings.groups))
        )
        self._style = CardStyle(
            settings.orders,
            settings.diagnoses,
            settings.selection_behavior or preset.selection_behavior,
            preset.order_fields,
            settings.cards_from,
        )

    @cached_property
    def templates(self) -> dict[str, str]:
        """The prefetch templates, by key. Writing them costs more than assessing a record."""
        searched = terminology_for(self.settings.local_codes)
        return templates(searched, absent=self._absent, takes_count=self._preset.takes_count)

    @cached_property
    def _joined(self) -> JoinedSearches:
        searched, preset = terminology_for(self.settings.local_codes), self._preset
        return JoinedSearches(searched, takes_count=preset.takes_count, finds_undated=preset.finds_undated)

    def now(self, as_of: date | None = None) -> Now:
        day = as_of or self.settings.as_of
        return Now.on(day) if day else Now.live(date.today())

    def visit(self, request: HookRequest, as_of: date | None = None) -> Visit:
        if not request.is_ordering:
            return request.visit
        drafts = Record()
        if drafts.add(request.context.draft_orders).problem:
            raise InputError("context.draftOrders is not a whole FHIR Bundle.")
        # At order-sign there is no selection, and every draft counts.
        selections = request.context.selections if request.hook == "order-select" else None
        return request.visit._replace(
            is_ordering=True, draw=planned_draw(drafts, selections, self.now(as_of).today, self.terminology)
        )

    def chart(self, record: Record, patient_id: str, now: Now | None = None) -> Chart:
        return read_chart(record, patient_id, now or self.now(), self.terminology, self._absent)

    def recent_chart(self, record: Record, patient_id: str) -> Chart:
        """Today's chart without the results that are too old to change its assessment."""
        now = self.now()
        return read_chart(record, patient_id, now, self.terminology, self._absent, self._old_before(now))

    def _old_before(self, now: Now) -> date:
        return shifted(months_before(now.today, self.policy.longest_look_back), -_SPARE_DAYS)

    def assess(self, charts: Iterable[Chart], visit: Visit | None = None) -> list[Assessment]:
        """One assessment for each chart. They have cards if there is a visit to show them in."""
        assessments = screen(charts, self.policy)
        if visit:
            for each in filter(None, (*assessments, *(one.if_held_back for one in assessments))):
                each.cards = build_cards(each, self._style, visit)
        return assessments

    def joined_searches(self, patient_id: str, keys: Collection[str]) -> list[str]:
        """The links that stand in for these sources of Observations, if any do."""
        return self._joined.links(keys, patient_id, self._old_before(self.now()))

    def further(self, record: Record, assessment: Assessment) -> Further | None:
        """What else the FHIR server may have that would change this assessment, unless nothing could."""
        # A merged record that is yet to be searched leaves a patient with no card undecided.
        is_waiting = assessment.decision is Decision.INSUFFICIENT_DATA and "earlierRecords" in assessment.unread
        if assessment.decision in {Decision.NOT_ELIGIBLE, Decision.INSUFFICIENT_DATA} and not is_waiting:
            return None
        since = months_before(assessment.as_of, self.policy.rules.retest_months)
        if assessment.decision is Decision.UP_TO_DATE and not assessment.advice and assessment.test is LabTest.HBA1C:
            # Only a newer result can undo that.
            since = max([since, *(result.when.day for result in assessment.trusted_hba1c)])
        with_visits = bool(
            is_waiting or assessment.cards or (assessment.advice and assessment.advice.priority is not Priority.LOW)
        ) and "admissions" not in (self.settings.absent_sources or ())
        further = further_searches(
            self.templates, assessment.patient, assessment.earlier_ids, since, with_visits=with_visits
        )
        glucose = (result for assay, own in assessment.blood_sugar.items() if assay != "hba1c" for result in own)
        high = sorted(
            (each for each in glucose if each.range is Range.DIABETIC and not each.admitted), key=Result.place
        )
        further.encounters.extend(unread_encounters(record, (each.source for each in high[-_MOST_ENCOUNTERS:])))
        return further

    def with_rules(self, **changes: int) -> Pipeline:
        """The same, but for these of the site's rules."""
        changed = copy(self)
        changed.policy = replace(self.policy, rules=self.policy.rules.model_copy(update=changes))
        return changed


def _policy(settings: Settings, only: str | PathLike[str] | None) -> Policy:
    listed = tuple(map(load_model, settings.models or PROFILES[settings.profile]))
    models = (load_model(only),) if only else listed
    of_diabetes = () if settings.diabetes_model == "none" else (load_model(settings.diabetes_model),)
    in_use = models + of_diabetes
    if comparators := [model.id for model in in_use if model.is_comparator]:
        raise SettingsError(f"{comparators[0]} is a comparator, for `glycue score` and `validate`. It gives no card.")
    if others := [model for model in in_use if model.disease != "diabetes"]:
        raise SettingsError(
            f"{others[0].id} predicts {others[0].disease}, for `glycue score` and `validate`. It gives no card."
        )
    if unknown := settings.thresholds.keys() - {model.id for model in listed + in_use} - set(built_in_ids()):
        raise SettingsError(f"thresholds names no known model: {', '.join(sorted(unknown))}.")
    unused = frozenset(settings.unused_predictors)
    if needy := [model.id for model in in_use if unused & {*model.estimator.required, *model.population.among}]:
        raise SettingsError(f"{needy[0]} needs race, which use_race turns off.")
    guideline = _GUIDELINES[settings.guideline or settings.profile]
    return Policy(
        models,
        _rules(settings),
        settings.thresholds,
        settings.look_back_months,
        unused,
        diabetes_model=next(iter(of_diabetes), None),
        guideline=load_model(guideline) if guideline else None,
        groups=settings.groups,
        cards_from=settings.cards_from,
    )


def _rules(settings: Settings) -> Rules:
    """The site's rules. Charts in Hong Kong and China seldom give a race, and there the Asian cut-off is the usual."""
    rules = settings.rules
    if settings.profile == "us" or "referral_bmi" in rules.model_fields_set:
        return rules
    return rules.model_copy(update={"referral_bmi": rules.referral_bmi_if_asian})


def _draft_codes(settings: Settings) -> tuple[LocalCode, ...]:
    """The site's codes for drafts, so that what was accepted from a card is recognised in the chart."""
    codes = {f"{test.assay}_order": settings.orders.of(test) for test in LabTest if settings.orders.is_own(test)}
    if settings.orders.has_own_referral:
        codes["prevention_referral"] = settings.orders.referral
    own = codes | dict(settings.diagnoses)
    return tuple(LocalCode(system=c.system, code=c.code, concept=concept) for concept, c in own.items() if c)
