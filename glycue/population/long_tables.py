"""OMOP or other long tables as a source of patients."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec import AbstractFileSystem

from glycue.chart.dates import months_before
from glycue.chart.terminology import Terminology
from glycue.extracts.extract import Extract
from glycue.extracts.facts import Entry, Person, Row, read_chart
from glycue.extracts.queries import OPTIONAL, TABLES, is_omop, tables_in
from glycue.extracts.survey import survey_of
from glycue.extracts.warehouse import opened
from glycue.files import work_folder
from glycue.mapping.evidence import Survey
from glycue.population.assessing import RunTally, Share, SourcePatient, Task, in_words
from glycue.population.engine import Engine
from glycue.population.groups import check_groups
from glycue.population.lost_data import Unproved, Wholeness
from glycue.tables.answers import words

_ROW = ("entry", "day", "last_day", "number", "text")
_READ_AT_ONCE = 250


class LongTables:
    """A folder of tables or a PostgreSQL address, with any queries of the site's own."""

    def __init__(self, source: str, queries: dict[str, str] | None, scratch_in: Path) -> None:
        self._source, self._queries, self._scratch_in, self._tally = source, queries, scratch_in, RunTally()

    @contextmanager
    def _extract(self, terminology: Terminology) -> Iterator[tuple[Extract, Path]]:
        with (
            work_folder(self._scratch_in) as scratch,
            opened(self._source, self._queries, scratch) as (db, tables),
        ):
            yield Extract(db, tables, terminology), scratch

    def survey(self, terminology: Terminology, engine: Engine) -> tuple[Survey, list[str]]:
        with self._extract(terminology) as (extract, _):
            return survey_of(extract, terminology), in_words({"Rows read": extract.rows.total()})

    def read(self, task: Task, engine: Engine) -> tuple[list[Share], RunTally, Survey]:
        terminology, tally = task.pipeline.terminology, self._tally
        with self._extract(terminology) as (extract, scratch):
            offered = extract.tables["patients"].headings
            columns = [words(name).replace(" ", "_") for name in task.by]
            asked = [name for name, column in zip(task.by, columns, strict=True) if column in offered]
            check_groups(
                task.by, [*asked, *(name for name in offered if name not in (*Person._fields[:3], "record_number"))]
            )
            extract.load_patients(columns)
            tally.counts.update({"absent patients": extract.count_orphans(), "bad dates": extract.dates.unreadable})
            tally.resources.update(extract.rows)
            tally.counts["unknown concepts"] = extract.unknown_concepts
            survey = survey_of(extract, terminology)
            months = task.pipeline.policy.longest_look_back
            (folder := scratch / "shares").mkdir()
            count = extract.write_shares(
                folder, None if task.validation_table else months_before(task.now.today, months)
            )
            entries = {place: entry for place, entry in enumerate(extract.entries) if entry.counts}
            engine.fs.put(str(folder), shared := f"{engine.folder}/extract", recursive=True)
        reader = _Reader(engine.fs, shared, extract.facts, entries, terminology, task.by)
        return [partial(reader.patients, share) for share in range(count)], tally, survey

    def wholeness(self) -> Wholeness:
        tally = self._tally
        counted = {
            "Patients with rows in another table but none in patients, who were not assessed": tally.counts[
                "absent patients"
            ],
            "Diagnoses and results whose concept is not in the concept table, and may be lost": tally.counts[
                "unknown concepts"
            ],
            "Dates that could not be read, whose rows count as undated": tally.counts["bad dates"],
            "Left out of validation.csv for a diagnosis or a drug with no date": tally.counts["undated"],
        }
        is_plain = (
            not self._queries and Path(self._source).is_dir() and not is_omop(files := tables_in(Path(self._source)))
        )
        others = sorted(files.keys() - set(TABLES)) if is_plain else []
        unread = [f"Not read, as no table of Glycue's has that name: {', '.join(others)}."] if others else []
        absent = ", ".join([*(name for name in OPTIONAL if not tally.resources[name]), "orders"])
        said = [*in_words(counted), *unread, f"The extract has no {absent}. Everyone is taken to have none."]
        return Wholeness(said, Unproved.EXTRACT())


@dataclass(frozen=True)
class _Reader:
    """Reads the shares that `Extract.write_shares` wrote."""

    work: AbstractFileSystem
    folder: str
    tables: Sequence[str]
    entries: Mapping[int, Entry]
    terminology: Terminology
    by: Sequence[str]

    def patients(self, share: int, _: RunTally) -> Iterator[SourcePatient]:
        people = pa.concat_tables(self._parts("patients", share)).sort_by("place")
        places, parts = people["place"].to_numpy(), [part for name in self.tables for part in self._parts(name, share)]
        facts = pa.concat_tables(parts).sort_by("place") if parts else pa.table(dict.fromkeys(("place", *_ROW), ()))
        bounds = np.searchsorted(facts["place"].to_numpy(), [*places, places[-1] + 1]).tolist()
        details = zip(
            *(
                people[name].to_pylist()
                for name in ("record_number", "groups", "has_diagnoses", "has_results", *Person._fields)
            ),
            strict=True,
        )
        for at, (number, groups, has_diagnoses, has_results, *person) in enumerate(details):
            if not at % _READ_AT_ONCE:
                first, last = bounds[at], bounds[min(at + _READ_AT_ONCE, len(places))]
                rows: list[Row] = list(zip(*(facts[name][first:last].to_pylist() for name in _ROW), strict=True))
            own = rows[bounds[at] - first : bounds[at + 1] - first]
            chart_on = partial(read_chart, Person(*person), own, self.entries, self.terminology)
            yield SourcePatient(number, chart_on, dict(zip(self.by, groups, strict=True)), has_diagnoses, has_results)

    def _parts(self, table: str, share: int) -> list[pa.Table]:
        folder = f"{self.folder}/{table}/share={share}"
        paths = self.work.ls(folder, detail=False) if self.work.exists(folder) else []
        return [pq.ParquetFile(pa.BufferReader(self.work.cat_file(path))).read(use_threads=False) for path in paths]
