"""The files of a run, from any source: the worklist, the summary, and the tables and FHIR resources beside them."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from fsspec import AbstractFileSystem

from glycue.files import replacing
from glycue.mapping.evidence import FEWEST_PATIENTS
from glycue.mapping.proposal import Proposal
from glycue.mapping.settings_file import patients_in_words, values_in_words
from glycue.pages import render
from glycue.population.assessing import (
    ASSESSED_SCHEMA,
    ASSESSMENTS,
    FIRST_TESTS,
    RISK_BANDS,
    RISKS,
    BadLine,
    RunTally,
    Task,
    in_words,
    resource_id,
)
from glycue.population.cautions import Caution
from glycue.population.worklist import Worklist, follow_up_list, rank_worklist
from glycue.predictors.catalogue import PREDICTORS
from glycue.screening.assessment import Decision
from glycue.screening.coverage import blindness, coverage
from glycue.screening.policy import Policy
from glycue.screening.quiet import Shown
from glycue.tables.csv_files import write_csv
from glycue.tables.table import Dialect, Table

_MOST_CODES = 30
_STAGES = {
    "In the export": (),
    "Eligible": (Decision.NOT_ELIGIBLE,),
    "With the data needed": (Decision.INSUFFICIENT_DATA,),
    "Not tested lately, nor on order": (Decision.UP_TO_DATE,),
    "Covered by a rule or a model": (Decision.NO_MODEL,),
    "Due for a test or a review": (Decision.BELOW_THRESHOLD,),
}
"""Each with the decisions that fall away before it."""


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

    def first_tests(self, by: Sequence[str]) -> pa.Table:
        tests = pa.concat_tables(self.tables(FIRST_TESTS))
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
            return all_or_none.enter_context(replacing(out / name, private=True))

        shares.join_assessments(assessed := draft("assessments.parquet"), task.with_groups(ASSESSED_SCHEMA))
        shares.join_risks(draft("RiskAssessment.ndjson"))
        listed = rank_worklist(assessed, answers, pipeline.settings.quiet_days, today, capacity)
        to_follow_up = follow_up_list(assessed, answers, pipeline.settings.quiet_days, today)
        for name, table in (("worklist.csv", listed.table), ("follow-up.csv", to_follow_up)):
            _for_a_spreadsheet(_marked_incomplete(table) if is_incomplete else table, draft(name))
        patients = listed.table["patient"].to_pylist()
        draft("Group.ndjson").write_bytes(msgspec.json.encode(_group(patients, today)) + b"\n")
        findings = [*_findings(tally, listed, to_follow_up), *cautions, *_what_was_seen(tally, proposals)]
        if task.first_tests:
            _for_a_spreadsheet(tests := shares.first_tests(task.by), draft("validation.csv"))
            findings.append(f"validation.csv has {len(tests):,} screening HbA1c results.")
        bad_lines = [bad._asdict() | {"why": str(bad.why)} for bad in tally.bad_lines]
        columns = {name: [bad[name] for bad in bad_lines] for name in BadLine._fields}
        _for_a_spreadsheet(pa.table(columns), draft("unreadable.csv"))
        draft("summary.html").write_bytes(_summary_page(findings, tally, proposals, listed, pipeline.policy, today))
    return patients, findings


def _marked_incomplete(table: pa.Table) -> pa.Table:
    both = pc.binary_join_element_wise(str(Caution.INCOMPLETE()), table["caution"], " ", null_handling="skip")
    return table.drop_columns("caution").append_column("caution", both)


def _for_a_spreadsheet(table: pa.Table, target: Path) -> None:
    write_csv(Table("", table, Dialect(bom=True)), target)


def _group(patients: Sequence[str], day: date) -> dict[str, Any]:
    members = [{"entity": {"reference": f"Patient/{patient}"}} for patient in patients]
    return {
        "resourceType": "Group",
        "id": resource_id(day, *patients),
        "type": "person",
        "actual": True,
        "name": f"Glycue worklist of {day}",
        "quantity": len(members),
        **({"member": members} if members else {}),
    }


def _findings(tally: RunTally, listed: Worklist, to_follow_up: pa.Table) -> Iterator[str]:
    count = len(listed.table)
    yield f"Patients: {tally.decisions.total():,}. Due: {listed.due:,}. On the worklist: {count:,}."
    if listed.cut:
        cut = " and ".join(f"{people:,} at {priority} priority" for priority, people in listed.cut.items())
        yield f"The capacity leaves out {cut}. Raise --capacity to list them."
    yield from filter(None, [blindness(coverage(tally.kinds_found))])
    for predicts, (people, cases) in listed.expected.items():
        yield f"Expected to have {predicts}: about {cases:,.0f} of the {people:,} listed with a risk."
    counted = {
        **{f"Listed at {priority} priority": people for priority, people in listed.priorities.items()},
        "Due for a result in the diabetic range with no diagnosis": tally.decisions[Decision.CONFIRM],
        "With prediabetes or diabetes by their results, and something to do (see follow-up.csv)": len(to_follow_up),
        "Listed for a result or a diagnosis, with no risk to add up": listed.table["risk"].null_count,
        "Not decided, for want of readable data (see assessments.parquet)": tally.decisions[Decision.INSUFFICIENT_DATA],
        "Left out, as their card was answered at a visit": listed.answered,
        "Listed with a caution, as a diagnosis or a result was set aside": count - listed.table["caution"].null_count,
        "Listed with no record number (see --record-number)": listed.table["record_number"].null_count,
    }
    yield from in_words(counted)


def _what_was_seen(tally: RunTally, proposals: Sequence[Proposal]) -> Iterator[str]:
    if found := coverage(tally.kinds_found):
        yield f"Adults with {'; '.join(f'{each.kind.label}: {each.share:.0%}' for each in found)}."
    yield from in_words({"Local codes that could matter, and are not mapped (run glycue map)": len(proposals)})


def _code_row(proposal: Proposal) -> dict[str, str]:
    """A proposal for the summary, which is passed around, and so holds nothing that only a few patients have."""
    code, is_common = proposal.code, proposal.code.patients >= FEWEST_PATIENTS
    is_text = " " in code.code and not is_common
    return {
        "name": code.common_name,
        "code": f"{code.use} {code.system}|{'' if is_text else code.code}".removesuffix("|"),
        "patients": patients_in_words(proposal) if code.patients else "",
        "values": values_in_words(proposal) if is_common else "",
        "concept": proposal.concept or "",
        "doubts": "; ".join(doubt.without_record_text() for doubt in proposal.doubts),
    }


def _summary_page(
    said: Sequence[str], tally: RunTally, proposals: Sequence[Proposal], listed: Worklist, policy: Policy, day: date
) -> bytes:
    funnel, left = {}, tally.decisions.total()
    for stage, decisions in _STAGES.items():
        funnel[stage] = left = left - sum(tally.decisions[decision] for decision in decisions)
    outcomes = sorted({predicts for predicts, _ in tally.risks})
    return render(
        __package__,
        "summary.html",
        {},
        findings=said,
        tally=tally,
        coverage=coverage(tally.kinds_found),
        codes=list(map(_code_row, proposals[:_MOST_CODES])),
        all_codes=len(proposals),
        fewest_patients=FEWEST_PATIENTS,
        funnel=funnel | {"On the worklist": len(listed.table)},
        risks={predicts: dict(_bands(tally, predicts)) for predicts in outcomes},
        missing={PREDICTORS[name].label: count for name, count in tally.missing.most_common()},
        thresholds={own.id: policy.thresholds.get(own.id, own.threshold) for own in policy.models_in_use},
        day=day,
        version=version("glycue"),
    )


def _bands(tally: RunTally, predicts: str) -> Iterator[tuple[str, int]]:
    for band in range(1 + max(band for outcome, band in tally.risks if outcome == predicts)):
        yield f"{100 * band // RISK_BANDS} to {100 * (band + 1) // RISK_BANDS}%", tally.risks[predicts, band]
