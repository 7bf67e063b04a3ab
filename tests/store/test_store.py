"""Each on SQLite and on PostgreSQL, unless it names one."""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from threading import Event

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select, text

import glycue
from glycue.errors import MissingExtraError, StoreError
from glycue.models.registry import fingerprint
from glycue.store import engines, records, tokens
from glycue.store.database import Database
from glycue.store.schema import REVISION, assessments, metadata
from tests.cli.test_commands import output, run, words
from tests.fake_ehr import FakeEhr, cards, feedback, listed, refusal
from tests.records import TODAY, bmi, bundle, glucose, hba1c, observation, outcome, patient, prescription
from tests.signing import Signer


@pytest.fixture
def database(database_url, monkeypatch):
    monkeypatch.setenv("GLYCUE_DATABASE_URL", database_url)
    with closing(Database(database_url)) as database:
        yield database


def everything_in(database):
    def rows(connection):
        return [tuple(row) for table in metadata.sorted_tables for row in connection.execute(select(table))]

    return str(database.transact(rows))


def test_the_migrations_give_the_schema(database):
    def differences(connection):
        context = MigrationContext.configure(connection)
        return context.get_current_revision(), compare_metadata(context, metadata)

    assert database.transact(differences) == (REVISION, [])


def test_processes_that_start_together_migrate_once(database):
    start = "import sys; from glycue.store.database import Database; Database(sys.argv[1]).transact(lambda _: None)"
    url = database.url.render_as_string()
    with ThreadPoolExecutor() as pool:
        ends = pool.map(lambda _: run(url, command=[sys.executable, "-c", start]), range(3))
    assert [(end.returncode, end.stderr) for end in ends] == [(0, "")] * 3


def test_a_newer_store_is_left_alone(database, database_url):
    database.transact(lambda connection: connection.execute(text("UPDATE alembic_version SET version_num = '9999'")))
    for use in (Database.check, lambda again: again.transact(lambda _: None)):
        with closing(Database(database_url)) as again, pytest.raises(StoreError, match="newer Glycue"):
            use(again)


def test_work_that_its_caller_gave_up_on_is_not_committed(database, monkeypatch):
    monkeypatch.setattr("glycue.store.database.DEADLINE", 0.6)
    given_up = Event()
    database.transact(lambda _: None)
    with pytest.raises(StoreError, match="did not answer"):
        asyncio.run(database.run(lambda own: tokens.is_first_use(own, "north", "1", 100) and given_up.wait(30)))
    given_up.set()
    monkeypatch.setattr("glycue.store.database.DEADLINE", 30)
    assert asyncio.run(database.run(lambda own: tokens.is_first_use(own, "north", "1", 100)))


def test_a_locked_row_does_not_hold_a_connection_for_good(postgres):
    [card] = cards((ehr := FakeEhr(bmi(34), database_url=(url := postgres.new_database()))).open_chart())
    with psycopg.connect(url) as holder:
        holder.execute("SELECT * FROM assessments FOR UPDATE")
        refusal(ehr.answer(feedback(card)), 503)
        assert holder.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone() == (0,)


def test_a_read_only_database_is_not_ready(postgres):
    url = postgres.new_database()
    with closing(Database(url)) as database:
        database.check()
        database.transact(lambda _: None)
    postgres.sql(f"ALTER DATABASE {url.rpartition('/')[2]} SET default_transaction_read_only = on")
    refusal((ehr := FakeEhr(database_url=url)).send("GET", "/readyz"), 503)
    with pytest.raises(StoreError, match="ReadOnly"):
        ehr.app.state.database.check()


def test_a_card_is_explained_by_its_uuid(database, database_url, httpx_mock):
    chart = [patient(), bmi(34, id="b1"), glucose(112)]
    [card] = cards((ehr := listed(*chart, database_url=database_url, mock=httpx_mock)).open_chart())
    ehr.answer(feedback(card, "later"))
    found = json.loads(output("explain", card["uuid"], "--json"))
    again = glycue.assess(bundle(*chart), as_of=TODAY).to_dict()
    assert found.items() >= {name: again[name] for name in again.keys() - {"cards"}}.items()
    assert (found["summary"], found["model_sha256"]) == (card["summary"], fingerprint(glycue.load_model("routine-ehr")))
    said = words(output("explain", card["uuid"]))
    assert all(
        part in said for part in ("Patient p1", "bmi: 34 kg/m2 (2024-05-01; Observation/b1; +", "shown; later on")
    )
    assert "No card has that uuid" in run("explain", "1234").stderr


def test_every_assessment_is_recorded_with_or_without_a_card(database, database_url):
    for chart in ([bmi(34)], [hba1c(5.2)], [patient(12)]):
        FakeEhr(*chart, database_url=database_url).open_chart()
    refusal(FakeEhr(database_url=database_url).open_chart(conditions=outcome()), 412)
    found = database.transact(lambda own: own.scalars(select(assessments.c.decision).order_by("at")).all())
    assert found == ["recommend", "up-to-date", "not-eligible", "insufficient-data"]


def test_no_name_and_no_token_is_stored(database, database_url):
    chart = [
        patient(name=[{"family": "Roe"}], identifier=[{"value": "Roe"}]),
        hba1c(7, note=[{"text": "Roe"}]),
        prescription("Metformin, as Dr Roe says"),
        observation("2345-7", valueString="Roe refused"),
        observation("2093-3", 200, "Roe"),
    ]
    signer = Signer()
    ehr = FakeEhr(*chart, signer=signer, database_url=database_url, **signer.settings())
    request = ehr.request() | {"fhirServer": "https://Roe:Roe@example.org/\0"}
    [card] = cards(ehr.post(request | {"context": request["context"] | {"userId": "Practitioner/Roe"}}))
    ehr.answer(feedback(card, "Roe", overrideReasons={"userComment": "Roe"}))
    assert "Dr Roe" in card["detail"]
    stored = everything_in(database)
    assert "takes a diabetes drug" in stored
    assert [secret for secret in ("Roe", "secret-token", "eyJ") if secret in stored] == []


def test_purging_by_age(database, database_url, monkeypatch):
    def seen(patient_id):
        return FakeEhr(patient(id=patient_id), patient_id=patient_id, database_url=database_url).open_chart()

    long_ago = records.now() - timedelta(400)
    with monkeypatch.context() as past:
        past.setattr(records, "now", lambda: long_ago)
        seen("long-ago")
    seen("lately")
    assert "Deleted 0 " in output("purge", "--older-than", 401)
    assert "Deleted 1 " in output("purge", "--older-than", 399)
    assert ("long-ago" in everything_in(database), "lately" in everything_in(database)) == (False, True)
    if engines.is_sqlite(database.url):
        assert not any(b"long-ago" in file.read_bytes() for file in Path(database.url.database).parent.glob("store.*"))


def test_purging_keeps_an_answer_for_as_long_as_it_holds(database, database_url, monkeypatch):
    [card] = cards((ehr := FakeEhr(bmi(34), database_url=database_url)).open_chart())
    ehr.answer(feedback(card, "patient-declined"))
    assert cards(ehr.open_chart()) == []
    assert "add --yes" in words(run("purge", "--older-than", 0).stderr)
    for days, left in ((179, "patient-declined"), (180, "[]")):
        monkeypatch.setenv("GLYCUE_AS_OF", str(TODAY + timedelta(days)))
        assert "Deleted 1 " in output("purge", "--older-than", 0, "--yes")
        assert left in everything_in(database)
    assert cards(ehr.open_chart())


def test_a_token_is_remembered_for_its_issuer_until_it_expires(database):
    def use(issuer, expires=100):
        return database.transact(lambda connection: tokens.is_first_use(connection, issuer, "\0\ud800", expires))

    assert [use("north"), use("north"), use("south", 200)] == [True, False, True]
    database.transact(lambda connection: tokens.forget_expired(connection, 150))
    assert [use("north"), use("south")] == [True, False]


def test_by_default_it_is_an_owner_only_file_in_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.delenv("GLYCUE_DATABASE_URL")
    assert "There is no store" in run("purge", "--older-than", 1).stderr
    assert cards((ehr := FakeEhr(bmi(34), database_url=None)).open_chart())
    made = [tmp_path / "glycue", *(tmp_path / "glycue").iterdir()]
    assert Path(ehr.app.state.database.url.database) in made
    assert [path.name for path in made if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize(
    "url",
    [
        "mysql://u:SECRET@h/d",
        "SECRET",
        "postgresql://u:SE@CRET@127.0.0.1/d",
        "postgresql://u:S@E/CRET@127.0.0.1/d",
        "sqlite://SECRET/x",
    ],
)
def test_a_bad_address_is_not_repeated(url):
    with pytest.raises(glycue.SettingsError, match="database_url") as error:
        Database(url)
    assert "CRET" not in str(error.value)


def test_postgresql_without_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(MissingExtraError, match=r"\[postgres\]"):
        Database("postgres://127.0.0.1/glycue")
