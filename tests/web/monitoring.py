"""Stores for the monitor, filled without the hook, and its page as text."""

import re
from contextlib import closing
from datetime import timedelta
from html import unescape
from uuid import uuid4

import glycue
from glycue.models.registry import fingerprint
from glycue.store import records
from glycue.store.database import Database
from glycue.store.schema import assessments, outcomes
from tests.records import TODAY

PASSWORD = "a long enough pässword"
VERSION = fingerprint(glycue.load_model("routine-ehr"))
_USUAL = {"ehr": "ehr", "arm": "live", "display": "shown", "model_sha256": VERSION, "risk": 0.4, "answer": None}
_WHO = {"age": 60, "sex": "female", "race": "white"}
_CALL = {"caller": "local", "hook": "patient-view", "decision": "recommend", "glycue": "0", "explanation": "{}"}


def people(count, cases=None, days_ago=10, **facts):
    """With `cases`, all of them were tested."""
    day = TODAY - timedelta(days_ago)
    for place in range(count):
        uuid = str(uuid4())
        row = _USUAL | _WHO | _CALL | {"uuid": uuid, "assessment": uuid, "patient": uuid, "at": records.now()} | facts
        found = None if cases is None else "prediabetic" if place < cases else "normal"
        advice = {"mode": row["arm"], "awaits": "test", "priority": "normal", "in_history": row["display"] == "shown"}
        yield {"day": day, "drawn_on": day, "hba1c": 6, "range": found} | advice | row


def fill(url, *groups):
    rows = [row for group in groups for row in group]

    def write(connection):
        for table, own in ((assessments, rows), (outcomes, [row for row in rows if row["range"]])):
            if own:
                connection.execute(table.insert(), [{k: row[k] for k in row if k in table.c} for row in own])

    with closing(Database(url)) as database:
        database.transact(write)


def monitor_text(ehr):
    return text_of(ehr.send("GET", "/monitor", auth=("anyone", PASSWORD)))


def text_of(answer):
    assert answer.status_code == 200, answer.text
    return " ".join(unescape(re.sub("<[^>]*>", " ", answer.text)).split())
