"""What a run leaves in the store: outcomes of earlier assessments, and its own assessments."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any
from uuid import NAMESPACE_URL, uuid5

import pyarrow as pa
from sqlalchemy import Connection

from glycue.hook_request import patient_named
from glycue.screening.assessment import Assessment
from glycue.store import outcomes, records
from glycue.store.database import Database
from glycue.store.outcomes import Draw
from glycue.store.records import Arm, Occasion, PatientKey
from glycue.store.schema import STEPS, assessments

Row = dict[str, Any]
# SQLite has one writer, and the hook must get its turn.
_AT_ONCE, _PAUSE = 1000, 0.03
_OF_ONE_STATE = ("ehr", "patient", "decision", "topic", "model_sha256", "last_hba1c", "withdrawn", *STEPS)


def entries_for(assessed: Iterable[Assessment], ehr: str, versions: Mapping[str, str], *, is_now: bool) -> list[Row]:
    """An entry for the store for each patient."""
    occasion = Occasion("glycue screen", "population run", Arm.POPULATION, is_now)

    def entry(each: Assessment) -> Row:
        version = versions[each.estimate.model.id] if each.estimate else None
        return records.facts(each, PatientKey(ehr, each.patient), occasion, version) | {
            "draws": [draw._asdict() for draw in outcomes.recent_draws(each)],
            "withdrawn": outcomes.withdrawn_days(each),
        }

    # An id that the hook would refuse may be one that the database would.
    return [entry(each) for each in assessed if patient_named(each.patient)]


def store_run(url: str | None, shares: Iterable[pa.Table], listed: Collection[str]) -> str:
    """Writes the entries of every share, and returns what to tell the user."""
    kept = Counter[str]()
    with closing(Database(url)) as database:
        for batch in (batch.to_pylist() for share in shares for batch in share.to_batches(_AT_ONCE)):
            kept += database.transact(partial(_write, batch, listed))
            time.sleep(_PAUSE)
    return f"New in the store: {kept['assessments']:,} assessments, and {kept['outcomes']:,} outcomes of earlier ones."


def _write(entries: Sequence[Row], listed: Collection[str], connection: Connection) -> Counter[str]:
    credited = 0
    for entry in entries:
        key = PatientKey(entry["ehr"], entry["patient"])
        outcomes.withdraw(connection, key, entry["withdrawn"])
        credited += outcomes.record(connection, key, [Draw(**draw) for draw in entry["draws"]])
    rows = [_as_row(entry, listed) for entry in entries]
    return Counter(outcomes=credited, assessments=len(records.add_unless_there(connection, rows)))


def _as_row(entry: Row, listed: Collection[str]) -> Row:
    """An entry as a row. While nothing changes for a patient, all the runs of a month give one uuid and one row."""
    display = records.LISTED if entry["patient"] in listed else records.NO_CARD
    same = *map(entry.get, _OF_ONE_STATE), round(entry["risk"] or 0, 6), display, entry["day"].replace(day=1)
    uuid = uuid5(NAMESPACE_URL, " ".join(map(str, same)))
    row = {name: value for name, value in entry.items() if name in assessments.c}
    return row | {"uuid": str(uuid), "display": display, "in_history": False, "explanation": records.UNEXPLAINED}
