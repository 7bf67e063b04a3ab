"""Whole runs: screening a source, from reading it to recording the results, and mapping its codes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path
from typing import Protocol

from glycue.chart.terminology import Terminology
from glycue.errors import InputError, StoreError
from glycue.extracts.queries import is_an_extract, read_queries, tables_in
from glycue.mapping.evidence import Survey
from glycue.mapping.ranking import ranked_proposals
from glycue.mapping.settings_file import write_settings
from glycue.models.registry import fingerprint
from glycue.pipeline import Pipeline
from glycue.population.assessing import ENTRIES, RunTally, Share, Task, assess_share
from glycue.population.engine import Engine, start_engine
from glycue.population.fhir import FhirExport
from glycue.population.groups import from_the_source
from glycue.population.lost_data import Wholeness, check_for_lost_data
from glycue.population.outputs import AssessedShares, write_outputs
from glycue.population.results_folder import claimed
from glycue.screening.quiet import Shown
from glycue.settings import Settings
lazy from glycue.population.long_tables import LongTables
lazy from glycue.population.storing import store_run


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The options of `glycue screen`."""

    as_of: date | None = None
    queries: Path | None = None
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


class Source(Protocol):
    """Where a run's patients come from."""

    def survey(self, terminology: Terminology, engine: Engine) -> tuple[Survey, list[str]]:
        """The evidence about its local codes, and what to tell the user."""

    def read(self, task: Task, engine: Engine) -> tuple[list[Share], RunTally, Survey]:
        """Its patients in shares, and the tally to which each share's is then added."""

    def wholeness(self) -> Wholeness:
        """What is known of it once all are assessed."""


def _source(source: str, out: Path, folder: Path, choices: Choices) -> Source:
    """The source of a run that writes to `out`, which is or is in `folder`."""
    if not (choices.queries or is_an_extract(source)):
        return FhirExport(source, out, choices.record_number_system, choices.accept_errors)
    if choices.record_number_system:
        raise InputError("--record-number applies only to FHIR. In tables, name a column record_number.")

    return LongTables(source, read_queries(choices.queries) if choices.queries else None, folder)


def screen_export(
    source: str, out: Path, settings: Settings, choices: Choices, download: Callable[[], None] | None = None
) -> list[str]:
    """Screens everyone in a FHIR export or an extract into `out`, and returns what to tell the user.

    `download` fills `source` first, once no other run can write to `out`.
    """
    tables = tables_in(Path(source)).values() if Path(source).is_dir() else ()
    inputs = [Path(source), *(path for paths in tables for path in paths)]
    with claimed(out, inputs, with_validation=choices.validation_table):
        if download:
            download()
        return _screen(source, out, settings, choices)


def _screen(source: str, out: Path, settings: Settings, choices: Choices) -> list[str]:
    patients = _source(source, out, out, choices)
    # Workers have no use for the secrets.
    pipeline = Pipeline(settings.model_copy(update={"database_url": None, "issuers": ()}))
    versions = {model.id: fingerprint(model) for model in pipeline.policy.models}
    now = pipeline.now(choices.as_of)
    task = Task(
        pipeline, now, choices.validation_table, choices.same_draw, choices.ehr, versions, from_the_source(choices.by)
    )
    with start_engine(choices.work or str(out), choices.scheduler, choices.workers) as engine:
        shares, tally, survey = patients.read(task, engine)
        assessed = _assess(shares, task, tally, engine)
        said, has_errors = check_for_lost_data(patients.wholeness(), tally.signs, accept_errors=choices.accept_errors)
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
            findings.append(_record(settings, assessed, listed, out))
    return findings


def map_export(source: str, out: Path, settings: Settings, choices: Choices) -> list[str]:
    """Writes proposals for a source's local codes to `out`, and returns what to tell the user."""
    patients = _source(source, out, out.parent, choices)
    with start_engine(str(out.parent), None, choices.workers) as engine:
        survey, said = patients.survey(Pipeline(settings).terminology, engine)
    write_settings(proposals := ranked_proposals(survey), out)
    sure = [proposal for proposal in proposals if proposal.is_sure]
    findings = [
        f"Codes that could matter: {len(proposals):,}. Sure: {len(sure):,}. "
        f"Doubtful, and commented out: {len(proposals) - len(sure):,}."
    ]
    findings += [f"Mapped: {', '.join(dict.fromkeys(str(each.concept) for each in sure))}."] if sure else []
    return [*findings, *said]


def _assess(shares: Sequence[Share], task: Task, tally: RunTally, engine: Engine) -> AssessedShares:
    by_prefix = {f"{engine.folder}/share{place}": share for place, share in enumerate(shares)}
    jobs = [partial(assess_share, task, share, engine.fs, prefix) for prefix, share in by_prefix.items()]
    for part in engine.run("Assessing", jobs):
        tally.add(part)
    return AssessedShares(engine.fs, list(by_prefix))


def _record(settings: Settings, assessed: AssessedShares, listed: Sequence[str], out: Path) -> str:

    try:
        return store_run(settings.database, assessed.tables(ENTRIES), set(listed))
    except StoreError as error:
        raise StoreError(
            f"The worklist and the other results are in {out}, but the run was not recorded in full. {error}\n"
            "Running it again on the same data records the rest, and doubles nothing."
        ) from None
