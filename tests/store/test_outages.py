"""`glycue serve` with a store that is down, locked, full or gone."""

import json
import os
import shutil
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from threading import Event

import httpx
import psutil
import pytest
from sqlalchemy import select

from glycue.errors import StoreError
from glycue.store.database import Database
from glycue.store.schema import assessments
from tests.cli.test_commands import run
from tests.fake_ehr import HOOK_PATH, FakeEhr, cards, feedback, refusal
from tests.records import TODAY, ago, bmi, hba1c
from tests.servers import serving, until
from tests.signing import Signer

AS_OF, FEEDBACK_PATH = ("--as-of", TODAY), f"{HOOK_PATH}/feedback"
CHARTS = {"info": bmi(34), "warning": hba1c(7.1, ago(months=3)), "critical": hba1c(11.2, ago(days=1)), None: hba1c(5.2)}
REQUESTS = {indicator: json.dumps(FakeEhr(chart).request()) for indicator, chart in CHARTS.items()}
_patients = count()


def call(server, indicator, patient=None, **options):
    body = REQUESTS[indicator].replace("p1", patient or f"ZZ{next(_patients)}")
    return server.http.post(HOOK_PATH, content=body, **options)


def shown(server, indicator, **options):
    [card] = cards(call(server, indicator, **options))
    assert card["indicator"] == indicator
    return card["uuid"]


def on_record(url, *conditions):
    query = select(assessments.c.uuid).where(assessments.c.display == "shown", *conditions)
    with closing(Database(url)) as database:
        return set(database.transact(lambda connection: connection.scalars(query).all()))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "store.sqlite3"


def test_through_an_outage_every_warning_is_shown_and_then_recorded_once(postgres):
    signer, url, seen, done = Signer(), postgres.new_database(), [], Event()

    def clinician(indicator):
        while not done.is_set():
            seen.append(shown(server, indicator, headers=signer.headers(HOOK_PATH)))

    def more_calls():
        enough = len(seen) + 60
        until(lambda: len(seen) > enough or any(each.done() for each in clinicians))

    with serving(*AS_OF, workers=2, database_url=url, **signer.settings()) as server, ThreadPoolExecutor() as pool:
        seen.append(shown(server, "warning", headers=(before := signer.headers(HOOK_PATH))))
        clinicians = [pool.submit(clinician, indicator) for indicator in ("warning", "critical") * 2]
        try:
            more_calls()
            postgres.stop()
            try:
                more_calls()
                seen.append(shown(server, "warning", headers=(during := signer.headers(HOOK_PATH))))
                refused = [before, during, Signer().headers(HOOK_PATH), {}] * 4
                assert {call(server, "critical", headers=each).status_code for each in refused} == {401}
                # It may have been declined.
                refusal(call(server, "info", headers=signer.headers(HOOK_PATH)), 503)
                assert cards(call(server, None, headers=signer.headers(HOOK_PATH))) == []
                refusal(server.http.get("/readyz"), 503)
                waiting = list(Path(os.environ["XDG_STATE_HOME"], "glycue").iterdir())
                assert any(b"ZZ" in each.read_bytes() for each in waiting)
                assert [each.name for each in waiting if each.stat().st_mode & 0o077] == []
            finally:
                postgres.start()
            more_calls()
        finally:
            done.set()
        for each in clinicians:
            each.result()
        assert call(server, "critical", headers=during).status_code == 401
        until(lambda: on_record(url) == set(seen))
        until(lambda: not any(b"ZZ" in each.read_bytes() for each in waiting))


def test_kill_9_loses_no_card_that_was_shown_while_the_store_was_locked(file):
    url, seen = f"sqlite:///{file}", []

    def clinician(indicator):
        with suppress(httpx.TransportError):
            while True:
                seen.append(shown(server, indicator))

    with ThreadPoolExecutor() as pool, serving(*AS_OF, workers=2, database_url=url) as server:
        [declined] = cards(call(server, "info", "declines"))
        server.http.post(FEEDBACK_PATH, json={"feedback": [feedback(declined, "later")]}).raise_for_status()
        with closing(sqlite3.connect(file)) as holder:
            holder.execute("BEGIN EXCLUSIVE")
            assert cards(call(server, "info", "declines")) == []
            clinicians = [pool.submit(clinician, indicator) for indicator in ("info", "warning", "critical")]
            until(lambda: len(seen) > 60 or any(each.done() for each in clinicians))
            server.kill()
            wait(clinicians)
    assert ([each.result() for each in clinicians], on_record(url)) == ([None] * 3, {declined["uuid"]})
    with serving(*AS_OF, database_url=url):
        until(lambda: on_record(url) >= set(seen))


def test_feedback_finds_a_card_that_another_process_has_only_just_shown(database_url):
    with serving(*AS_OF, database_url=database_url) as server:
        other, answered = FakeEhr(database_url=database_url), set()
        for _ in range(10):
            [card] = cards(call(server, "info"))
            assert other.answer(feedback(card, "later")).status_code == 200
            answered.add(card["uuid"])
        assert on_record(database_url, assessments.c.answer == "later") == answered
        again = {shown(server, "info", patient="often") for _ in range(5)}
        until(lambda: on_record(database_url) == answered | again)
        assert len(on_record(database_url, assessments.c.in_history) & again) == 1


def test_feedback_finds_a_card_that_another_machine_has_only_just_shown(postgres, tmp_path, monkeypatch):
    with serving(*AS_OF, database_url=(url := postgres.new_database())) as server:
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
        (other := FakeEhr(database_url=url)).answer()
        [card] = cards(call(server, "info"))
        other.answer(feedback(card, "later"))
        assert on_record(url, assessments.c.answer == "later") == {card["uuid"]}


def test_with_no_room_on_the_disk_a_warning_waits_in_memory(file):
    with serving(*AS_OF, database_url=(url := f"sqlite:///{file}")) as server:
        process = psutil.Process(server.process.pid)
        usual = process.rlimit(psutil.RLIMIT_FSIZE)
        # Every write to a file now fails.
        process.rlimit(psutil.RLIMIT_FSIZE, (0, usual[1]))
        refusal(server.http.get("/readyz"), 503)
        card = shown(server, "critical")
        process.rlimit(psutil.RLIMIT_FSIZE, usual)
        until(lambda: on_record(url) == {card})
        assert server.http.get("/readyz").status_code == 200


def test_a_full_disk_fails_the_check(database_url, monkeypatch):
    full = shutil.disk_usage(".")._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    with closing(Database(database_url)) as database, pytest.raises(StoreError, match="disk is full"):
        database.check()


def test_a_deleted_store_is_noticed(file, monkeypatch):
    monkeypatch.setenv("GLYCUE_DATABASE_URL", f"sqlite:///{file}")
    with serving(*AS_OF) as server:
        shown(server, "info")
        assert server.http.get("/readyz").status_code == 200
        file.unlink()
        refusal(server.http.get("/readyz"), 503)
        shown(server, "critical")
        done = run("check")
        assert (done.returncode, "is gone" in done.stdout, file.exists()) == (1, True, False)


def test_a_full_backlog_takes_only_warnings(file, monkeypatch):
    monkeypatch.setattr("glycue.store.backlog._BYTES_A_PLACE", 2**30 // 2)
    monkeypatch.setattr("glycue.store.backlog._MOST_BYTES_IN_MEMORY", 2**30)
    routine, urgent = (FakeEhr(CHARTS[each], database_url=f"sqlite:///{file}") for each in ("info", "critical"))
    seen = cards(routine.open_chart()) + cards(urgent.open_chart())
    with closing(sqlite3.connect(file, isolation_level=None)) as other:
        other.execute("CREATE TRIGGER fails BEFORE INSERT ON assessments BEGIN DELETE FROM nowhere; END")
        seen += cards(routine.open_chart()) + cards(routine.open_chart())
        refusal(routine.open_chart(), 503)
        seen += cards(urgent.open_chart()) + cards(urgent.open_chart())
        other.execute("DROP TRIGGER fails")
    assert routine.send("GET", "/readyz").status_code == 200
    assert (len(seen), on_record(f"sqlite:///{file}")) == (6, {card["uuid"] for card in seen})


def test_a_row_that_the_store_refuses_holds_up_no_other(postgres):
    with serving(*AS_OF, database_url=(url := postgres.new_database())) as server:
        postgres.sql("ALTER TABLE assessments ADD CHECK (patient != 'refused')", url)
        first, _, last = (shown(server, "warning", patient=name) for name in ("first", "refused", "last"))
        until(lambda: on_record(url) == {first, last})


def test_a_card_whose_caller_hung_up_is_not_on_record(file):
    body = REQUESTS["info"].encode()
    head = f"POST {HOOK_PATH} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n".encode()
    with serving(*AS_OF, database_url=(url := f"sqlite:///{file}")) as server:
        (process := psutil.Process(server.process.pid)).suspend()
        for _ in range(10):
            with socket.create_connection(("127.0.0.1", server.http.base_url.port)) as caller:
                caller.sendall(head + body)
        process.resume()
        card = shown(server, "info")
        server.process.terminate()
        server.process.wait(30)
    assert on_record(url) == {card}
