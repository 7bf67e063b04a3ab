"""The files of a run, from any source: the worklist, the summary, and the tables and FHIR resources beside them."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec import AbstractFileSystem

from glycue.extracts.queries import ASSESSMENTS_FILE
from glycue.files import replacing
from glycue.mapping.proposal import Proposal
from glycue.population.assessing import (
    ASSESSED_SCHEMA,
    ASSESSMENTS,
    PAST_TESTS,
    RISKS,
    BadLine,
    RunTally,
    Task,
    resource_id,
)
from glycue.population.card_rates import card_rates
from glycue.population.results_folder import RESULTS, VALIDATION, remove_old_validation
from glycue.population.summary import findings_of, summary_page, what_was_seen
from glycue.population.worklist import rank_worklist
from glycue.population.worklist_files import write_follow_up, write_worklist
from glycue.screening.quiet import Shown
from glycue.tables.csv_files import write_csv
from glycue.tables.table import Dialect, Table


class AssessedShares(NamedTuple):
    """What the workers wrote: files that start with a prefix for each share."""

    work: AbstractFileSystem
    prefixes: Sequence[str]

    def tables(self, kind: str) -> Iterator[pa.Table]:
        return (pq.ParquetFile(pa.BufferReader(self.work.cat_file(f"{own}-{kind}"))).read() for own in self.prefixes)

    def join_assessments(self, target: Path, schema: pa.Schema) -> None:
        with pq.ParquetWriter(target, schema) as writer:
            for table in self.tables(ASSESSMENTS):
                writer.write_table(table)

    def join_risks(self, target: Path) -> None:
        with target.open("wb") as joined:
            for prefix in self.prefixes:
                with self.work.open(f"{prefix}-{RISKS}") as part:
                    shutil.copyfileobj(part, joined)

    def past_tests(self, by: Sequence[str]) -> pa.Table:
        tests = pa.concat_tables(self.tables(PAST_TESTS))
        return tests.select(
            [name for name in tests.column_names if name in ("hba1c", *by) or tests[name].null_count < len(tests)]
        )


def write_outputs(
    out: Path,
    shares: AssessedShares,
    task: Task,
    tally: RunTally,
    proposals: Sequence[Proposal],
    cautions: Iterable[str],
    answers: Mapping[str, Sequence[Shown]],
    capacity: int | None,
    *,
    by: Sequence[str],
    is_incomplete: bool,
) -> tuple[list[str], list[str]]:
    """Writes every file, replacing none until all are ready. Returns who is listed, and what to tell the user."""
    pipeline, today = task.pipeline, task.now.today
    with ExitStack() as all_or_none:

        def draft(name: str) -> Path:
            return all_or_none.enter_context(replacing(out / name, RESULTS[name], private=True))

        shares.join_assessments(assessed := draft(ASSESSMENTS_FILE), task.with_groups(ASSESSED_SCHEMA))
        shares.join_risks(draft("RiskAssessment.ndjson"))
        listed = rank_worklist(assessed, answers, pipeline.settings.quiet_days, today, capacity)
        write_worklist(
            assessed, listed.table, draft("worklist.csv"), draft("worklist.xlsx"), today, is_incomplete=is_incomplete
        )
        write_follow_up(assessed, listed.follow_up, draft("follow-up.csv"), is_incomplete=is_incomplete)
        patients = listed.table["patient"].to_pylist()
        draft("Group.ndjson").write_bytes(msgspec.json.encode(_group(patients, today)) + b"\n")
        findings = [*findings_of(tally, listed, capacity, task.now), *cautions, *what_was_seen(tally, proposals)]
        if task.validation_table:
            _for_a_spreadsheet(tests := shares.past_tests(task.by), draft(VALIDATION))
            findings.append(f"validation.csv has {len(tests):,} screening HbA1c results.")
        bad_lines = [bad._asdict() | {"why": str(bad.why)} for bad in tally.bad_lines]
        columns = {name: [bad[name] for bad in bad_lines] for name in BadLine._fields}
        _for_a_spreadsheet(pa.table(columns), draft("unreadable.csv"))
        cards = card_rates(assessed, by, pipeline.settings.cards_from)
        draft("summary.html").write_bytes(summary_page(findings, tally, proposals, listed, cards, task, capacity))
    if not task.validation_table:
        findings += remove_old_validation(out)
    return patients, findings


def _for_a_spreadsheet(table: pa.Table, target: Path) -> None:
    write_csv(Table("", table, Dialect(bom=True)), target)


def _group(patients: Sequence[str], day: date) -> dict[str, Any]:
    # As bytes, a member takes a third of the memory.
    members = [msgspec.Raw(msgspec.json.encode({"entity": {"reference": f"Patient/{own}"}})) for own in patients]
    return {
        "resourceType": "Group",
        "id": resource_id(day, *patients),
        "type": "person",
        "actual": True,
        "name": f"Glycue worklist of {day}",
        "quantity": len(members),
        **({"member": members} if members else {}),
    }
