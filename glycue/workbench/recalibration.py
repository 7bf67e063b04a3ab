"""Fitting a new intercept, or intercept and slope, to a site's own patients."""

import dataclasses
import re
from collections.abc import Callable, Collection
from contextlib import closing
from datetime import date
from typing import Any

import numpy as np
from msgspec.structs import replace

from glycue.errors import InputError
from glycue.models.model import ID_PATTERN, LONGEST_PREDICTS, Model, ModelCard
from glycue.models.protocol import Column, Columns
from glycue.models.recalibration import Recalibration
from glycue.models.registry import ModelSource, built_in_ids, fingerprint, load_model
from glycue.predictors.catalogue import PREDICTORS
from glycue.settings import Settings, load_settings, with_site_threshold
from glycue.tables.problems import Rows, listed
from glycue.workbench.addition import check_columns, fit_addition, gains, names_to_add, usable_with
from glycue.workbench.addition_findings import addition_limits
from glycue.workbench.data.cohorts import fitted_on
from glycue.workbench.data.dataset import Dataset, Sample, has_enough
from glycue.workbench.data.tables import read_dataset
from glycue.workbench.findings import accuracy_of, recalibration_findings
from glycue.workbench.results import (
    AFTER,
    APPARENT,
    BEFORE,
    PLAIN,
    Added,
    Description,
    Group,
    ModelSummary,
    Recalibrated,
)
from glycue.workbench.stats import calibration
from glycue.workbench.stats.discrimination import c_statistic
from glycue.workbench.stats.measures import quietly
from glycue.workbench.stats.repeats import check_repeats
from glycue.workbench.stats.sampling import Index
from glycue.workbench.stats.tally import Tally, tally
from glycue.workbench.validation import analyse_everyone, scored_sample
lazy from glycue.store import totals
lazy from glycue.store.database import Database

_FOLDS = 10
_CASES_FOR_A_SLOPE = 50
"""And non-cases. With fewer among those who lack the added predictors, everyone's slope is the safer."""
_NOT_RANDOM = (
    "Those who were tested are not a random sample: they were chosen by a card, a worklist or a clinician. "
    "The new risks may not hold for everyone else, least of all below the threshold."
)


def recalibrate(
    data: Dataset,
    model: ModelSource,
    *,
    intercept_only: bool = False,
    add: str | Collection[str] = (),
    id: str | None = None,
    threshold: float | None = None,
    predicts: str | None = None,
    everyone: bool = False,
    repeats: int = 1000,
    seed: int = 0,
    without: Collection[str] | None = None,
    risks: Column | None = None,
    settings: Settings | None = None,
) -> Recalibrated:
    """Fit a model's intercept and slope on everyone. The figures are of ten fits, each judged on the tenth left out.

    `add` names predictors to fit on top of it, for those who have them.
    `threshold` and `without` default to those of the site's `settings`.
    `risks` are those that the model gave each row at the time, and take the place of its predictors.
    """
    check_repeats(repeats, seed)
    parent = load_model(model)
    if parent.gives == "score":
        raise InputError(f"{parent.id} gives a score, not a risk, so it has no calibration to correct.")
    if add and (intercept_only or risks is not None):
        raise InputError("--add fits a slope too, and needs a table. Leave out --intercept-only and --from-store.")
    names = names_to_add([add] if isinstance(add, str) else add, parent)
    data = usable_with(data.for_models(parent), names)
    predicts = predicts or data.predicts or parent.card.predicts
    check_local(model_id := id or f"{parent.id.removesuffix('-local')[:58]}-local", threshold, predicts)
    in_use = with_site_threshold(parent, settings := settings or load_settings())
    renamed = replace(parent, id=model_id, threshold=threshold or in_use.threshold)
    # As the hook will run it. Any other input hidden here would be back in use there.
    hidden = settings.unused_predictors if without is None else without
    without = tuple(name for name in hidden if name in parent.estimator.inputs)
    if risks is None:
        sample, [risk] = scored_sample(data, [parent], everyone=everyone, without=without)
    else:
        risk = risks[(sample := data.sample()).rows]
    check_columns(columns := sample.columns(names), sample)
    fitting = _Fitting(_identity_step(parent, sample, without), sample, risk, columns, intercept_only)
    all_rows, folds = (
        np.ones(len(risk), bool),
        sample.sampling.folds(sample.outcome, _FOLDS, np.random.default_rng(seed)),
    )
    step, added = fitting.plain(all_rows), None
    after = {AFTER: fitting.left_out(fitting.plain, folds)}
    if names:
        step = fitting.with_added(all_rows)
        after = {PLAIN: after[AFTER], AFTER: fitting.left_out(fitting.with_added, folds)}
        coefficients = fit_addition(risk, columns, sample, fitting.has_any).coefficients
        added = Added(coefficients, gains(after[PLAIN], after[AFTER], fitting.has_any, sample))
    stages = [replace(in_use, id=BEFORE), *(replace(renamed, id=stage) for stage in (*after, APPARENT))]
    overall = analyse_everyone(sample, stages, [risk, *after.values(), step.apply(risk, columns)], repeats, seed)
    overall.first_against.clear()
    child = replace(renamed, lineage=(*parent.lineage, step), card=_card(parent, renamed, step, overall, predicts))
    if data.nhanes_cycles:
        # The step records only the data's name, from which its cycles cannot be told.
        child = replace(child, fitted_on=tuple(sorted({*fitted_on(parent), *data.sources})))
    found = Recalibrated(
        [],
        Description.of(sample, child.estimator.inputs if risks is None else (), seed, repeats),
        list(map(ModelSummary.of, stages)),
        [overall],
        [],
        step,
        child,
        added,
    )
    found.findings = recalibration_findings(found, parent, data) + found.data.about_diabetes
    return found


@dataclasses.dataclass(frozen=True)
class _Fitting:
    """The ways to fit a step to some of a sample's rows."""

    unchanged: Recalibration
    sample: Sample
    risk: Column
    columns: Columns
    """Of the predictors to add."""
    intercept_only: bool

    @property
    def has_any(self) -> Rows:
        return np.asarray(~np.isnan(np.array(list(self.columns.values()))).all(axis=0))

    @quietly
    def plain(self, rows: Rows) -> Recalibration:
        counts = self._tally(self.risk, rows)
        intercept, slope = (calibration.shift(counts), 1) if self.intercept_only else calibration.line(counts)
        if not (np.isfinite(intercept) and slope > 0 and c_statistic(counts) >= 0.5):
            raise InputError(
                f"{self.unchanged.parent} cannot be recalibrated on {self.unchanged.data}: its risks do not rise with "
                "the outcome, or give it exactly, or the cases are too few. Check the outcome column."
            )
        return replace(self.unchanged, intercept=round(float(intercept), 8), slope=round(float(slope), 8))

    def with_added(self, rows: Rows) -> Recalibration:
        """Those who lack the predictors are other people, so they get as much of their own line as they can bear."""
        outcome = self.sample.outcome[lacking := rows & ~self.has_any]
        step = self.plain(lacking if min(outcome.sum(), (1 - outcome).sum()) >= _CASES_FOR_A_SLOPE else rows)
        if has_enough(outcome):
            shift = calibration.shift(self._tally(step.apply(self.risk, {}), lacking))
            step = replace(step, intercept=round(step.intercept + float(shift), 8))
        return replace(step, added=fit_addition(self.risk, self.columns, self.sample, rows & self.has_any).addition)

    def left_out(self, fitted: Callable[[Rows], Recalibration], folds: Index) -> Column:
        """Each row's risk from a fit to the other folds."""
        risks = np.empty_like(self.risk)
        for own in (folds == fold for fold in np.unique(folds)):
            risks[own] = fitted(~own).apply(self.risk[own], {name: x[own] for name, x in self.columns.items()})
        return risks

    def _tally(self, risk: Column, rows: Rows) -> Tally:
        return tally(risk[rows], self.sample.outcome[rows], self.sample.sampling.weights[rows])[0]


def recalibrate_from_store(
    settings: Settings, model: Model, arm: str, since: date | None, **options: Any
) -> Recalibrated:
    """Recalibrate the risks that this version of the model gave at the time, by default over the monitor's period."""
    if not totals.predicts_the_outcome(model):
        raise InputError(
            f"The store holds HbA1c results, and the outcome of {model.id} is another: {model.card.outcome}"
        )
    today = settings.as_of or date.today()
    since, version = since or min(totals.quarters(today).values()), fingerprint(model)
    with closing(Database.existing(settings.database)) as database:
        rows = database.transact(lambda connection: totals.predictions(connection, arm, version, since))
    if not rows:
        raise InputError(
            f"The store ({database}) has no {arm} outcomes since {since} for version {version[:8]} of {model.id}. "
            "Give --model as it is in the service's settings."
        )
    data = dataclasses.replace(
        read_dataset(rows, name=f"the {arm} outcomes of {since} to {today}"), outcome_is=totals.OUTCOME
    )
    found = recalibrate(data, model, risks=data.extra("risk"), settings=settings, **options)
    found.findings.insert(1, _NOT_RANDOM)
    return found


def check_local(model_id: str, threshold: float | None, predicts: str) -> None:
    """Refuse a bad id, threshold or wording for a new model, before the work is done."""
    if model_id in built_in_ids():
        raise InputError(f"{model_id} is the id of a built-in model. Choose another, so that cards tell them apart.")
    if not re.match(ID_PATTERN, model_id):
        raise InputError("An id is up to 64 lower-case letters, digits, hyphens and points.")
    if threshold is not None and not 0 < threshold < 1:
        raise InputError("The threshold is a risk between 0 and 1, such as 0.25.")
    if not 0 < len(predicts) <= LONGEST_PREDICTS:
        raise InputError(f"What a model predicts must be said in up to {LONGEST_PREDICTS} characters.")


def _identity_step(parent: Model, sample: Sample, without: tuple[str, ...]) -> Recalibration:
    return Recalibration(
        parent=parent.id,
        parent_sha256=fingerprint(parent),
        data=sample.dataset.name,
        outcome=sample.dataset.outcome_is,
        people=len(sample.rows),
        cases=int(sample.outcome.sum()),
        weighted=sample.sampling.is_weighted,
        intercept=0.0,
        slope=1.0,
        without=without,
    )


def _card(parent: Model, child: Model, step: Recalibration, overall: Group, predicts: str) -> ModelCard:
    after, c = overall.models[AFTER].measures, overall.models[AFTER if step.added else BEFORE].measures["c"]
    adding = f", adding {listed([PREDICTORS[name].label for name in step.inputs])}" if step.added else ""
    limits = [f"It was recalibrated without {name}." for name in step.without]
    limits += addition_limits(step.added) if step.added else ()
    whose = f"The threshold of {parent.id}." if child.threshold == parent.threshold else "Chosen by the site."
    caveat = "The figures in the limits below are from before any recalibration."
    return replace(
        parent.card,
        name=parent.card.name + ", recalibrated" * (parent.card.origin != "recalibrated"),
        origin="recalibrated",
        predicts=predicts,
        outcome=f"In the data: {step.outcome}." if predicts != parent.card.predicts else parent.card.outcome,
        validation=(
            f"Recalibrated on {step.people:,} people{adding}; C {c.value:.3f} there, and cross-validated "
            f"observed/expected {after['observed_over_expected'].value:.2f}."
        ),
        threshold=f"{whose} Cross-validated: {accuracy_of(after)}.",
        limits=tuple(dict.fromkeys((caveat, *limits, *parent.card.limits))),
    )
