"""What users stored with a released Glycue opens, whole. Each folder here was written by the commit that names it.

`local.json` is routine-ehr, recalibrated on made-up people. The store, as SQLite and as a PostgreSQL dump, holds signed
calls about six made-up patients. `expected.json` is what that commit read back.
"""

import json
import shutil
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy

import glycue
from glycue.cds.app import create_app
from glycue.models.registry import fingerprint
from glycue.store import outcomes, records
from glycue.store.database import Database
from tests.fake_ehr import BASE, FakeEhr, cards
from tests.population.exports import of
from tests.records import TODAY, bmi, condition, hba1c, patient, prescription
from tests.signing import Signer
from tests.web.monitoring import monitor_text

FOLDER = Path(__file__).parent / "7589473"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.fixture
def store(database_url, request):
    """The address of a copy of the released store."""
    if database_url.startswith("sqlite"):
        shutil.copy(FOLDER / "store.sqlite3", database_url.removeprefix("sqlite:///"))
    else:
        restore = "--set=ON_ERROR_STOP=1", "--file", "store.sql"
        postgres = request.getfixturevalue("postgres")
        shutil.copy(FOLDER / "store.sql", postgres.folder)
        postgres.run("psql", database_url, *restore)
    return database_url


def rows_of(url):
    """By table, read without Glycue."""
    engine, tables = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:")), sqlalchemy.MetaData()
    with engine.connect() as connection:
        tables.reflect(connection)
        found = {
            name: [dict(row) for row in connection.execute(table.select().order_by(*table.primary_key)).mappings()]
            for name, table in tables.tables.items()
            if name != "alembic_version"
        }
    engine.dispose()
    return found


def test_every_stored_value_is_kept(store):
    before = rows_of(store)
    with closing(Database(store)) as database:
        database.check()
        database.transact(lambda _: None)
    after = rows_of(store)
    assert {name for name, rows in before.items() if rows} == {"assessments", "outcomes", "tokens_seen", "app_sessions"}
    for name, rows in before.items():
        assert [{column: new[column] for column in rows[0]} for new in after[name]] == rows


def test_each_assessment_is_explained_as_it_was(store):
    with closing(Database(store)) as database:
        for expected in EXPECTED["explained"][store.partition(":")[0]]:
            found = database.transact(lambda connection, uuid=expected["uuid"]: records.find(connection, uuid))
            assert json.loads(json.dumps({name: found[name] for name in expected}, default=str)) == expected
            if expected["answer"] == "accepted":
                accepted = expected["uuid"]
        assert database.transact(lambda connection: outcomes.following(connection, accepted))["hba1c"] == 6.1


@pytest.mark.parametrize(
    ("who", "chart"),
    [("declined", [bmi(34)]), ("ignored", [bmi(34)]), ("warned", [hba1c(7.1), prescription("metformin")])],
)
def test_those_who_were_left_in_peace_still_are(store, who, chart):
    signer = Signer()

    def shown(name):
        site = {"database_url": store, "as_of": TODAY + timedelta(5), **signer.settings(fhir_servers=[BASE])}
        ehr = FakeEhr(*of(name, patient(), *chart), patient_id=name, signer=signer, **site)
        with closing(ehr.app.state.database):
            return len(cards(ehr.open_chart()))

    assert (shown(who), shown("newcomer")) == (0, 1)


def test_a_recalibrated_model_gives_the_same_risks_under_the_same_version():
    model = glycue.load_model(FOLDER / "local.json")
    people = [{name: row[name] for name in ("age", "sex", "bmi", "glucose")} for row in EXPECTED["scored"]]
    risks = [row["risk"] for row in glycue.score(people, model)]
    assert risks == pytest.approx([row["risk"] for row in EXPECTED["scored"]], abs=1e-12)
    # The store finds a model's outcomes by this.
    assert fingerprint(model) == EXPECTED["model_sha256"]


def test_the_monitor_counts_the_old_rows_and_carries_their_paths_on(store):
    signer = Signer()
    site = {"database_url": store, "as_of": TODAY + timedelta(40), **signer.settings(fhir_servers=[BASE])}
    chart = of("tested", patient(), hba1c(6.1, "2024-06-10"), condition("R73.03", "2024-07-01"))
    ehr = FakeEhr(*chart, patient_id="tested", signer=signer, **site)
    ehr.app = create_app(ehr.settings, open_monitor=True)
    with closing(ehr.app.state.database):
        live, silent = monitor_text(ehr).split("Silent mode")
        ehr.open_chart()
        later = monitor_text(ehr)
    # The call about the patient with diabetes came after the silent one, and does not show its own mode.
    assert "Seen 2 Due for a test 1 50.0 per 100 seen Would have had a card 1" in silent
    assert "Seen 4 Due for a test 4 100.0 per 100 seen Shown a card 4" in live
    assert "High priority 1 25.0 per 100 seen Normal priority 3" in live
    assert "Ordered 1 25% of due Tested 1 25% of due Found 1 100% of tested Diagnosed 0" in live
    assert all(part in live for part in ("All cards 6", "Accepted 1", "Overridden 2", "After a card 1 1"))
    assert "Found 1 100% of tested Diagnosed 1 100% of found" in later
