"""What a run leaves in the store: outcomes of earlier assessments, and its own assessments to await theirs."""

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

Row = dict[str, Any]
# SQLite has one writer, and the hook must get its turn.
_AT_ONCE, _PAUSE = 1000, 0.03
_OF_ONE_PREDICTION = ("ehr", "patient", "decision", "model_sha256", "last_hba1c")


def entries_for(assessed: Iterable[Assessment], ehr: str, versions: Mapping[str, str], *, is_now: bool) -> list[Row]:
    """An entry for the store for each patient who awaits an outcome, or may have one."""
    occasion = Occasion("glycue screen", "population run", Arm.POPULATION, is_now)
    found = []
    for each in assessed:
        draws = outcomes.recent_draws(each)
        # An id that the hook would refuse may be one that the database would.
        if (draws or records.awaits_outcome(each)) and patient_named(each.patient):
            version = versions[each.estimate.model.id] if each.estimate else None
            facts = records.facts(each, PatientKey(ehr, each.patient), occasion, version)
            found.append(facts | {"draws": [draw._asdict() for draw in draws]})
    return found


def store_run(url: str | None, shares: Iterable[pa.Table], listed: Collection[str]) -> str:
    """Writes the entries of every share, and returns what to tell the user."""
    kept = Counter[str]()
    with closing(Database(url)) as database:
        for batch in (batch.to_pylist() for share in shares for batch in share.to_batches(_AT_ONCE)):
            draws = {PatientKey(row["ehr"], row["patient"]): [Draw(**d) for d in row.pop("draws")] for row in batch}
            rows = [_completed(row, listed) for row in batch if row["arm"]]
            kept += database.transact(partial(_write, draws, rows))
            time.sleep(_PAUSE)
    return f"New in the store: {kept['assessments']:,} assessments, and {kept['outcomes']:,} outcomes of earlier ones."


def _write(draws: Mapping[PatientKey, Sequence[Draw]], rows: Sequence[Row], connection: Connection) -> Counter[str]:
    credited = sum(outcomes.record(connection, key, own) for key, own in draws.items())
    return Counter(outcomes=credited, assessments=records.add_unless_there(connection, rows))


def _completed(row: Row, listed: Collection[str]) -> Row:
    """An entry as a row. While nothing changes for a patient, all the runs of a month give one uuid and one row."""
    display = records.LISTED if row["patient"] in listed else records.NO_CARD
    same = *map(row.get, _OF_ONE_PREDICTION), round(row["risk"] or 0, 6), display, row["day"].replace(day=1)
    uuid = uuid5(NAMESPACE_URL, " ".join(map(str, same)))
    return row | {"uuid": str(uuid), "display": display, "in_history": False, "explanation": records.UNEXPLAINED}
