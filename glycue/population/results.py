"""The files of a run, put together from the shares that the workers wrote."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec import AbstractFileSystem

from glycue.files import replacing
from glycue.population import rows, summary
from glycue.population.files import Export
from glycue.population.patients import ASSESSMENTS, FIRST_TESTS, RISKS, Task
from glycue.population.resources import group
from glycue.population.tally import BadLine, Tally
from glycue.population.wholeness import Gaps, cautions
from glycue.population.worklist import Worklist, worklist
from glycue.screening.quiet import Shown
from glycue.tables.csv_files import write_csv
from glycue.tables.table import Dialect, Table


@dataclass(frozen=True)
class Results:
    work: AbstractFileSystem
    shares: Sequence[str]
    """How the paths of each share's files start."""
    export: Export
    task: Task
    tally: Tally
    gaps: Gaps

    def write(
        self, out: Path, answers: Mapping[str, Sequence[Shown]], capacity: int | None
    ) -> tuple[Worklist, list[str]]:
        """Returns the worklist, and what to tell the user. No file is replaced until all are ready."""
        pipeline, today, tally = self.task.pipeline, self.task.now.today, self.tally
        with ExitStack() as all_or_none:

            def draft(name: str) -> Path:
                return all_or_none.enter_context(replacing(out / name, private=True))

            self._join_assessments(assessed := draft("assessments.parquet"))
            self._join_risks(draft("RiskAssessment.ndjson"))
            listed = worklist(assessed, answers, pipeline.settings.quiet_days, today, capacity)
            _for_a_spreadsheet(self._with_caution(listed.table), draft("worklist.csv"))
            members = group(listed.table["patient"].to_pylist(), today)
            draft("Group.ndjson").write_bytes(msgspec.json.encode(members) + b"\n")
            findings = [*summary.findings(tally, listed), *cautions(self.export, tally, self.gaps)]
            if self.task.first_tests:
                _for_a_spreadsheet(tests := self._first_tests(), draft("validation.csv"))
                findings.append(f"validation.csv has the first HbA1c of {len(tests):,} patients.")
            bad_lines = pa.table({name: [getattr(bad, name) for bad in tally.bad_lines] for name in BadLine._fields})
            _for_a_spreadsheet(bad_lines, draft("unreadable.csv"))
            draft("summary.html").write_bytes(summary.page(findings, tally, listed, self.export, pipeline, today))
        return listed, findings

    def tables(self, kind: str) -> Iterator[pa.Table]:
        return (pq.ParquetFile(pa.BufferReader(self.work.cat_file(f"{share}-{kind}"))).read() for share in self.shares)

    def _join_assessments(self, target: Path) -> None:
        with pq.ParquetWriter(target, rows.ASSESSED) as writer:
            for table in self.tables(ASSESSMENTS):
                writer.write_table(table)

    def _join_risks(self, target: Path) -> None:
        with target.open("wb") as joined:
            for share in self.shares:
                with self.work.open(f"{share}-{RISKS}") as part:
                    shutil.copyfileobj(part, joined)

    def _with_caution(self, listed: pa.Table) -> pa.Table:
        if not self.gaps.accepted:
            return listed
        return listed.append_column("caution", pa.repeat(summary.INCOMPLETE, len(listed)))

    def _first_tests(self) -> pa.Table:
        tests = pa.concat_tables(self.tables(FIRST_TESTS))
        return tests.select(
            [name for name in tests.column_names if name == "hba1c" or tests[name].null_count < len(tests)]
        )


def _for_a_spreadsheet(table: pa.Table, target: Path) -> None:
    write_csv(Table("", table, Dialect(bom=True)), target)
