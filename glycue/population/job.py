"""A whole run: the passes over the export, in their order."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import pyarrow as pa
from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from glycue.errors import InputError, StoreError
from glycue.models.registry import fingerprint
from glycue.pipeline import Pipeline
from glycue.population.engine import Run, engine
from glycue.population.files import Export, batches, find_export
from glycue.population.links import follow_links
from glycue.population.merging import merge, survivors
from glycue.population.patients import ENTRIES, Task, assess_share
from glycue.population.results import Results
from glycue.population.shuffle import Spills
from glycue.population.sifting import Sifted, sift
from glycue.population.tally import BadLine, Tally
from glycue.population.wholeness import check_whole
from glycue.screening.quiet import Shown
from glycue.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Choices:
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
    """Its name in the store. With one, the run is recorded there."""


def screen_export(source: str, out: Path, settings: Settings, choices: Choices) -> list[str]:
    """Returns what to tell the user. No file in `out` is replaced until all are ready."""
    export = find_export(source, out.absolute().as_posix())
    # Workers have no use for the secrets.
    pipeline = Pipeline(settings.model_copy(update={"database_url": None, "issuers": ()}))
    now = pipeline.now(choices.as_of)
    with _work_folder(choices.work or str(out)) as (work, folder), engine(choices.scheduler, choices.workers) as run:
        spills, tally = _sift(export, pipeline, work, folder, run)
        gaps = check_whole(export, tally, accept_errors=choices.accept_errors)
        survivor_of = survivors(dict(tally.replaced))
        spills = _merged(spills, survivor_of, work, folder, run)
        task = Task(
            pipeline,
            now,
            choices.record_number_system,
            choices.validation_table,
            choices.same_draw,
            gaps.unread,
            gaps.troubled,
            frozenset(survivor_of),
            choices.ehr,
            {model.id: fingerprint(model) for model in pipeline.policy.models},
        )
        shares = {f"{folder}/share{place}": share for place, share in enumerate(spills.shares())}
        jobs = [partial(assess_share, task, work, spills.paths, share, prefix) for prefix, share in shares.items()]
        for part in run("Assessing", jobs):
            tally.add(part)
        # Only now is it known whose resources have no Patient.
        gaps = check_whole(export, tally, accept_errors=choices.accept_errors)
        results = Results(work, list(shares), export, task, tally, gaps)
        listed, findings = results.write(out, choices.answers, choices.capacity)
        if choices.ehr and gaps.accepted:
            findings.append("Nothing was recorded in the store, since the export had errors.")
        elif choices.ehr:
            findings.append(_record(settings, results.tables(ENTRIES), listed.table, source, out))
    return findings


def _record(settings: Settings, entries: Iterator[pa.Table], listed: pa.Table, source: str, out: Path) -> str:
    from glycue.population import keeping

    try:
        return keeping.keep(settings.database, entries, set(listed["patient"].to_pylist()))
    except StoreError as error:
        raise StoreError(
            f"The worklist and the other results are in {out}, but the run was not recorded in full. {error}\n"
            f"Running it again on {source} records the rest, and doubles nothing."
        ) from None


@contextmanager
def _work_folder(inside: str) -> Iterator[tuple[AbstractFileSystem, str]]:
    try:
        fs, parent = url_to_fs(inside)
    except (ValueError, ImportError) as error:
        raise InputError(f"Cannot work in {inside}: {error}") from None
    if isinstance(fs, LocalFileSystem):
        fs.makedirs(parent, exist_ok=True)
        with TemporaryDirectory(prefix=".glycue-work-", dir=parent) as folder:
            yield fs, folder
        return
    fs.makedirs(folder := f"{parent}/.glycue-work-{uuid4().hex}")
    try:
        yield fs, folder
    finally:
        fs.rm(folder, recursive=True)


def _sift(export: Export, pipeline: Pipeline, work: AbstractFileSystem, folder: str, run: Run) -> tuple[Spills, Tally]:
    all_pieces, tally, lines_before = list(batches(export)), Tally(), dict[str, int]()
    jobs = [
        partial(sift, export.fs, own, pipeline.terminology, work, f"{folder}/{n}") for n, own in enumerate(all_pieces)
    ]
    parts: list[Sifted] = run("Reading", jobs)
    for pieces, part in zip(all_pieces, parts, strict=True):
        bad_lines = part.tally.bad_lines
        bad_lines[:] = [
            BadLine(export.name(path), lines_before.get(path, 0) + line, why) for path, line, why in bad_lines
        ]
        tally.add(part.tally)
        for piece, count in zip(pieces, part.lines, strict=True):
            lines_before[piece.path] = lines_before.get(piece.path, 0) + count
    links = Spills.of([part.by_link for part in parts])
    linking = [
        partial(follow_links, work, links.paths, own, f"{folder}/linked{n}") for n, own in enumerate(links.shares())
    ]
    linked = run("Linking", linking)
    for _, counted in linked:
        tally.add(counted)
    return Spills.of([*(part.by_patient for part in parts), *(spills for spills, _ in linked)]), tally


def _merged(spills: Spills, survivor_of: Mapping[str, str], work: AbstractFileSystem, folder: str, run: Run) -> Spills:
    shares = enumerate(spills.shares() if survivor_of else ())
    jobs = [partial(merge, work, spills.paths, share, survivor_of, f"{folder}/merged{n}") for n, share in shares]
    return Spills.of([spills, *run("Merging", jobs)])
