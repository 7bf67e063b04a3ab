"""An extract in DuckDB: its patients, the codes that it uses, and the rows of those that count."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

from glycue.chart.terminology import Terminology
from glycue.errors import InputError
from glycue.extracts.columns import CODING, Columns, Dates, check_columns, values_sql
from glycue.extracts.facts import Entry, Person, code_in, entry_for, origin
from glycue.extracts.queries import REQUIRED, UNKNOWN_CONCEPTS
from glycue.extracts.warehouse import Relation
from glycue.tables import answers
from glycue.tables.answers import BadCellError

_KEY = (*CODING, "unit", "inpatient", "specimen", "grace_days")
_MOST_ENTRIES = 2_000_000
_ROWS_IN_A_SHARE, _PATIENTS_IN_A_SHARE = 400_000, 5000
_FEWEST_KNOWN, _MANY_UNREAD = 0.1, 0.2
_SWALLOWED_ROWS = re.compile(r"\n[^\n,;\t|]{0,80}[,;\t|][^\n]{0,80}\d{4}")
_IN_POWERS_OF_TEN = r"^\d([.,]\d+)?[eE]\+\d+$"
_LOOSELY = r"regexp_replace(lower({}), '^0+|\.0$', '', 'g')"


class Extract:
    """Checked tables, with an `Entry` for each way in which a row is coded."""

    def __init__(self, db: duckdb.DuckDBPyConnection, given: Mapping[str, Relation], terminology: Terminology) -> None:
        self.db, self._terminology = db, terminology
        self.tables = {name: Columns.of(name, rows) for name, rows in given.items() if name != UNKNOWN_CONCEPTS}
        self.unknown_concepts = int(given[UNKNOWN_CONCEPTS].fetchall()[0][0]) if UNKNOWN_CONCEPTS in given else 0
        check_columns(self.tables)
        self.dates = Dates(self.tables)
        self.entries: list[Entry] = []
        self.specimens: list[str] = []
        self.rows_of_entry: list[int] = []
        self.rows = Counter[str]()
        self.facts = [name for name in self.tables if name != "patients"]
        for name in self.facts:
            self._index(self.tables[name])

    def _index(self, table: Columns) -> None:
        """Makes the view `rows_of_NAME`, in which each row has the place of its entry."""
        name, used = table.name, [column for column in _KEY if column in table.headings]
        table.rows.create_view(f"given_{name}")
        keys = ", ".join(f"{table.raw(column)} as key_{column}" for column in used)
        texts = ", ".join(f"any_value({table.text(column)})" for column in _KEY)
        self.db.execute(
            f"create table keys_of_{name} as "
            f"select {len(self.entries) - 1} + row_number() over (order by texts) as entry, * "
            f"from (select {keys}, [{texts}] as texts, count(*) as n from given_{name} group by all)"
        )
        found = self.db.sql(f"select texts, n from keys_of_{name} order by entry limit {_MOST_ENTRIES + 1}").fetchall()
        if len(found) > _MOST_ENTRIES:
            raise InputError(f"{name} has over {_MOST_ENTRIES:,} different codes and names. Leave out any free text.")
        for (*coding, unit, setting, specimen, grace), count in found:
            if any(_SWALLOWED_ROWS.search(text or "") for text in coding):
                raise InputError(f"In {name}, one cell holds several rows. Look for a quote mark that is not closed.")
            try:
                entry = entry_for(name, code_in(name, coding), unit, setting, len(self.entries), self._terminology)
            except BadCellError as error:
                raise InputError(f"In {name}, inpatient {error}: {setting[:30]!r}.") from None
            self.entries.append(entry._replace(grace_days=int(grace) if grace and grace.isdecimal() else 0))
            self.specimens.append(specimen or "")
            self.rows_of_entry.append(count)
            self.rows[name] += count
        number, text = values_sql(table) if name == "results" else ("cast(null as double)", "cast(null as varchar)")
        day, end = (self.dates.sql(table, column) for column in ("start" if name == "medications" else "date", "end"))
        same = " and ".join(f"{table.raw(column)} is not distinct from k.key_{column}" for column in used)
        self.db.execute(
            f"create view rows_of_{name} as select {table.text('patient')} as patient, k.entry, {day} as day, "
            f"{end} as last_day, {number} as number, {text} as text from given_{name} join "
            f"(select cast(entry as int) as entry, columns('^key_') from keys_of_{name}) k on {same}"
        )

    def load_patients(self, by: Sequence[str]) -> None:
        """Makes the table `people`, with one row for each patient and the columns of `by` in a list."""
        table = self.tables["patients"]
        table.rows.create_view("given_patients")
        sql = {name: table.text(name) for name in (*Person._fields, "record_number")}
        sql |= {name: self.dates.sql(table, name) for name in ("birth_date", "death_date")}
        # A death whose date cannot be read is still a death.
        sql["death_date"] = f"coalesce({sql['death_date']}, {table.text('death_date')})"
        patient, groups = sql.pop("patient"), ", ".join(f"min({table.text(name)})" for name in by)
        details = ", ".join(f"min({each}) as {name}" for name, each in sql.items())
        identity = (f"left({sql['birth_date']}, 10)", f"lower({sql['sex']})")
        self.db.execute(
            "create table people as select cast(row_number() over (order by patient) - 1 as int) as place, * from ("
            f"select {patient} as patient, {details}, cast([{groups}] as varchar[]) as groups, "
            f"{' or '.join(f'min({each}) <> max({each})' for each in identity)} as is_two "
            f"from given_patients where {patient} is not null group by 1)"
        )
        [(self.rows["patients"], doubled, example)] = self.db.sql(
            "select count(*), count(*) filter (is_two), min(patient) filter (is_two) from people"
        ).fetchall()
        problems = [f"{name} has no rows." for name in REQUIRED if not self.rows[name]]
        if doubled:
            problems.append(
                f"In patients, ids with two birth dates or sexes: {doubled:,}, such as {example!r}. "
                "If these are several sites' patients, put the site in each id."
            )
        problems += [
            *self._unread("sex", answers.sex),
            *self._unread("race", partial(origin, terminology=self._terminology)),
        ]
        _refuse(problems)

    def _unread(self, column: str, read: Callable[[str], object]) -> Iterator[str]:
        """The problem with a column of answers, if many cannot be read. A few are taken as unknown."""
        unread, why = Counter[str](), ""
        for text, count in self.db.sql(f"select {column}, count(*) from people group by 1").fetchall():
            try:
                read(text or "")
            except BadCellError as error:
                unread[text], why = count, str(error)
        if unread.total() > _MANY_UNREAD * self.rows["patients"]:
            examples = ", ".join(repr(text[:30]) for text, _ in unread.most_common(3))
            yield f"In patients, {column} {why} for {unread.total():,} people, such as {examples}."

    def count_orphans(self) -> int:
        """How many patients have rows, and no row in `patients`. Refuses ids that were written in two ways.

        It makes the tables `in_NAME`, of the patients who have any row there.
        """
        problems, total, has_gaps = [], 0, {}
        for name in self.facts:
            ids = f"select distinct {self.tables[name].text('patient')} as id from given_{name}"
            self.db.execute(
                f"create or replace table named as select id, place from ({ids}) left join people on id = patient"
            )
            self.db.execute(f"create table in_{name} as select place from named where place is not null")
            [(named, orphans, has_gaps[name])] = self.db.sql(
                "select count(id), count(id) - count(place), bool_or(id is null) from named"
            ).fetchall()
            alike = f"{_LOOSELY.format('id')} = {_LOOSELY.format('patient')}"
            twins = (
                f"select id, patient from (from named where place is null) join people on {alike} order by all limit 1"
            )
            rounded = f"select id from named where regexp_matches(id, '{_IN_POWERS_OF_TEN}') limit 1"
            if as_a_number := self.db.sql(rounded).fetchall():
                problems.append(f"{name} has the patient {as_a_number[0][0]!r}. Export ids as text.")
            elif orphans and (twin := next(iter(self.db.sql(twins).fetchall()), None)):
                problems.append(f"{name} has the patient {twin[0]!r}, where patients has {twin[1]!r}. Write ids alike.")
            elif named - orphans < _FEWEST_KNOWN * min(named, self.rows["patients"]):
                problems.append(
                    f"Hardly any patient of {name} is in patients. Check that both have the same kind of id."
                )
            total = max(total, orphans)
        # A merged cell, or an id that is written once for its group, leaves the rest of the rows without one.
        for name in ("diagnoses", "results"):
            nameless = f"select count(*) from rows_of_{name} where patient is null and day is not null"
            if has_gaps[name] and (count := self.db.sql(nameless).fetchall()[0][0]):
                problems.append(f"Rows of {name} with no patient: {count:,}. Give every row its patient's id.")
        _refuse(problems)
        return total

    def write_shares(self, folder: Path, old_before: date | None) -> int:
        """Writes the patients and their rows that count, as `folder/TABLE/share=N`. Returns the number of shares."""
        kept = [place for place, entry in enumerate(self.entries) if entry.counts]
        since = [str(old_before) if old_before and self.entries[place].grows_old else "" for place in kept]
        self.db.register("kept", pa.table({"entry": pa.array(kept, pa.int32()), "since": pa.array(since, pa.string())}))
        patients, rows = self.rows["patients"], sum(self.rows_of_entry[place] for place in kept)
        size = max(1, min(_PATIENTS_IN_A_SHARE, patients * _ROWS_IN_A_SHARE // max(rows, 1)))
        self.db.execute("set partitioned_write_max_open_files = 400; set partitioned_write_flush_threshold = 1000000")
        has_rows = ", ".join(f"place in (from in_{name}) as has_{name}" for name in ("diagnoses", "results"))
        shares = {"patients": f"select *, {has_rows}, place // {size} as share from people"}
        for name in self.facts:
            shares[name] = (
                f"select place, entry, day, last_day, number, text, place // {size} as share from rows_of_{name} "
                "join kept using (entry) join people using (patient) where coalesce(day >= since, true)"
            )
        for name, query in shares.items():
            self.db.sql(query).write_parquet(str(folder / name), partition_by=["share"], row_group_size=20_000)
        return -(-patients // size)


def _refuse(problems: list[str]) -> None:
    if problems:
        raise InputError("\n  ".join(["The extract cannot be screened as it is.", *problems]))
