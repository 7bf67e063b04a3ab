"""Whole runs: screening a source, from reading it to recording the results, and mapping its codes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path

from glycue.errors import InputError, StoreError
from glycue.mapping.ranking import ranked_proposals
from glycue.mapping.settings_file import write_settings
from glycue.models.registry import fingerprint
from glycue.pipeline import Pipeline
from glycue.population.assessing import ENTRIES, RunTally, Share, Task, assess_share, in_words
from glycue.population.engine import Engine, start_engine
from glycue.population.fhir import shares_of, sift_export, survey_export
from glycue.population.fhir.completeness import cautions, check_complete
from glycue.population.fhir.files import find_export
from glycue.population.fhir.groups import GROUPS
from glycue.population.groups import check_groups, from_the_source
from glycue.population.outputs import AssessedShares, write_outputs
from glycue.screening.quiet import Shown
from glycue.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The options of `glycue screen`."""

    as_of: date | None = None
    capacity: int | None = None
    by: tuple[str, ...] = ()
    record_number_system: str | None = None
    answers: Mapping[str, Sequence[Shown]] = field(default_factory=dict)
    validation_table: bool = False
    same_draw: bool = False
    accept_errors: bool = False
    scheduler: str | None = None
    workers: int | None = None
    work: str | None = None
    ehr: str | None = None
    """The EHR's name in the store. With one, the run is recorded there."""


def screen_export(source: str, out: Path, settings: Settings, choices: Choices) -> list[str]:
    """Screens everyone in a FHIR export into `out`, and returns what to tell the user."""
    check_groups(choices.by, GROUPS)
    export = find_export(source, out.absolute().as_posix())
    # Workers have no use for the secrets.
    pipeline = Pipeline(settings.model_copy(update={"database_url": None, "issuers": ()}))
    versions = {model.id: fingerprint(model) for model in pipeline.policy.models}
    now = pipeline.now(choices.as_of)
    task = Task(
        pipeline, now, choices.validation_table, choices.same_draw, choices.ehr, versions, from_the_source(choices.by)
    )
    with start_engine(choices.work or str(out), choices.scheduler, choices.workers) as engine:
        spills, tally, survey = sift_export(export, pipeline.terminology, engine)
        check_complete(export, tally, accept_errors=choices.accept_errors)
        assessed = _assess(shares_of(spills, tally, task, choices.record_number_system, engine), task, tally, engine)
        # Only now is it known whose resources have no Patient.
        has_errors = check_complete(export, tally, accept_errors=choices.accept_errors)
        said = cautions(export, tally, has_errors=has_errors)
        proposals = ranked_proposals(survey)
        listed, findings = write_outputs(
            out,
            assessed,
            task,
            tally,
            proposals,
            said,
            choices.answers,
            choices.capacity,
            by=choices.by,
            is_incomplete=has_errors,
        )
        if choices.ehr and has_errors:
            findings.append("Nothing was recorded in the store, since the export had errors.")
        elif choices.ehr:
            findings.append(_record(settings, assessed, listed, source, out))
    return findings


def map_export(source: str, out: Path, settings: Settings, workers: int | None = None) -> list[str]:
    """Writes proposals for a FHIR export's local codes to `out`, and returns what to tell the user."""
    export = find_export(source, out.absolute().as_posix())
    with start_engine(str(out.parent), None, workers) as engine:
        tally, survey = survey_export(export, Pipeline(settings).terminology, engine)
    # Part of an export is enough to map by, but nothing that was lost goes unsaid.
    if not tally.resources:
        raise InputError(" ".join([f"{source} holds no FHIR resources that can be read.", *map(str, tally.faults[:1])]))
    write_settings(proposals := ranked_proposals(survey), out)
    sure = [proposal for proposal in proposals if proposal.is_sure]
    findings = [
        f"Codes that could matter: {len(proposals):,}. Sure: {len(sure):,}. "
        f"Doubtful, and commented out: {len(proposals) - len(sure):,}."
    ]
    findings += [f"Mapped: {', '.join(dict.fromkeys(str(each.concept) for each in sure))}."] if sure else []
    counted = {"Resources read": tally.resources.total(), "Unreadable lines": len(tally.bad_lines)}
    return [*findings, *in_words(counted | {"Files passed over": len(tally.skipped)}), *map(str, tally.faults)]


def _assess(shares: Sequence[Share], task: Task, tally: RunTally, engine: Engine) -> AssessedShares:
    by_prefix = {f"{engine.folder}/share{place}": share for place, share in enumerate(shares)}
    jobs = [partial(assess_share, task, share, engine.fs, prefix) for prefix, share in by_prefix.items()]
    for part in engine.run("Assessing", jobs):
        tally.add(part)
    return AssessedShares(engine.fs, list(by_prefix))


def _record(settings: Settings, assessed: AssessedShares, listed: Sequence[str], source: str, out: Path) -> str:
    from glycue.population.storing import store_run

    try:
        return store_run(settings.database, assessed.tables(ENTRIES), set(listed))
    except StoreError as error:
        raise StoreError(
            f"The worklist and the other results are in {out}, but the run was not recorded in full. {error}\n"
            f"Running it again on {source} records the rest, and doubles nothing."
        ) from None
