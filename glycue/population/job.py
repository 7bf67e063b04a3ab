"""A whole run: reading the source, assessing its patients, writing the outputs and recording them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path

from glycue.errors import StoreError
from glycue.models.registry import fingerprint
from glycue.pipeline import Pipeline
from glycue.population.assessing import ENTRIES, RunTally, Share, Task, assess_share
from glycue.population.engine import Engine, start_engine
from glycue.population.fhir import shares_of, sift_export
from glycue.population.fhir.completeness import cautions, check_complete
from glycue.population.fhir.files import find_export
from glycue.population.outputs import AssessedShares, write_outputs
from glycue.screening.quiet import Shown
from glycue.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The options of `glycue screen`."""

    as_of: date | None = None
    capacity: int | None = None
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
    export = find_export(source, out.absolute().as_posix())
    # Workers have no use for the secrets.
    pipeline = Pipeline(settings.model_copy(update={"database_url": None, "issuers": ()}))
    versions = {model.id: fingerprint(model) for model in pipeline.policy.models}
    now = pipeline.now(choices.as_of)
    task = Task(pipeline, now, choices.validation_table, choices.same_draw, choices.ehr, versions)
    with start_engine(choices.work or str(out), choices.scheduler, choices.workers) as engine:
        spills, tally = sift_export(export, pipeline.terminology, engine)
        check_complete(export, tally, accept_errors=choices.accept_errors)
        assessed = _assess(
            shares_of(spills, tally, pipeline, choices.record_number_system, engine), task, tally, engine
        )
        # Only now is it known whose resources have no Patient.
        has_errors = check_complete(export, tally, accept_errors=choices.accept_errors)
        said = cautions(export, tally, has_errors=has_errors)
        listed, findings = write_outputs(
            out, assessed, task, tally, said, choices.answers, choices.capacity, is_incomplete=has_errors
        )
        if choices.ehr and has_errors:
            findings.append("Nothing was recorded in the store, since the export had errors.")
        elif choices.ehr:
            findings.append(_record(settings, assessed, listed, source, out))
    return findings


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
