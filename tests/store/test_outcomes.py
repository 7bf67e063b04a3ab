"""Through the hook, on SQLite and on PostgreSQL."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from threading import Barrier

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, Table, event, select

from glycue.store import engines, outcomes, paths, records
from glycue.store.database import _MIGRATIONS, Database
from glycue.store.schema import assessments
from glycue.store.schema import outcomes as table
from tests.cli.test_commands import output, words
from tests.fake_ehr import FakeEhr, cards, feedback
from tests.records import TODAY, ago, bmi, condition, hba1c, order, outcome, procedure

AT_RISK = bmi(34, ago(months=14))


class Clinic:
    def __init__(self, url):
        self.url = url

    def ehr(self, days_ago, *resources, **settings):
        day = None if days_ago is None else TODAY - timedelta(days_ago)
        return FakeEhr(AT_RISK, *resources, **{"database_url": self.url, "as_of": day} | settings)

    def visit(self, days_ago, *resources, **settings):
        ehr = self.ehr(days_ago, *resources, **settings)
        with closing(ehr.app.state.database):
            return cards(ehr.open_chart())

    def read(self, work):
        with closing(Database(self.url)) as database:
            return database.transact(work)

    def steps(self, awaits=records.Awaits.TEST):
        """By arm, those that its one patient has taken."""
        found = self.read(lambda connection: paths.progress(connection, awaits, date.min))
        return {each.arm: " ".join(name for name in each._fields[2:-1] if getattr(each, name)) for each in found}

    def outcomes(self, *names):
        """By default: how many days ago the assessment was, and the result."""
        query = select(table, assessments.c.day).join(assessments).order_by(table.c.drawn_on)
        rows = self.read(lambda connection: connection.execute(query).mappings().all())
        return [tuple(map(row.get, names)) or ((TODAY - row["day"]).days, row["hba1c"]) for row in rows]


@pytest.fixture
def clinic(database_url, monkeypatch):
    monkeypatch.setenv("GLYCUE_DATABASE_URL", database_url)
    return Clinic(database_url)


def test_a_result_is_the_outcome_of_the_latest_risk_before_it_and_only_once(clinic):
    [card] = clinic.visit(30)
    (ehr := clinic.ehr(30)).answer(feedback(card))
    assert cards(ehr.open_chart()) == clinic.visit(25) == clinic.visit(22, order(when=ago(days=23))) == []
    # Drawn by then, but not yet reported.
    clinic.visit(19)
    for days_ago in (10, 10, 0):
        clinic.visit(days_ago, hba1c(5.9, ago(days=20)))
    assert clinic.outcomes() == [(25, 5.9)]
    assert clinic.outcomes("arm", "display", "age", "sex", "race") == [("live", "shown", 60, "female", "white")]
    assert "HbA1c 5.9% on 2024-05-12" in words(output("explain", card["uuid"]))
    assert json.loads(output("explain", card["uuid"], "--json"))["outcome"]["range"] == "prediabetic"


def test_a_second_result_needs_an_assessment_of_its_own(clinic):
    results = [hba1c(6.8, ago(days=40)), hba1c(6.7, ago(days=30)), hba1c(6.6, ago(days=10))]
    clinic.visit(60), clinic.visit(50), clinic.visit(20, *results[:2])
    clinic.visit(0, *results)
    assert clinic.outcomes() == [(50, 6.8), (20, 6.6)]


def test_a_later_result_does_not_add_to_one_that_the_chart_has_lost(clinic):
    clinic.visit(50), clinic.visit(30, hba1c(5.2, ago(days=40))), clinic.visit(0, hba1c(5.9, ago(days=10)))
    assert clinic.outcomes() == [(50, 5.2)]


@pytest.mark.parametrize(("days_ago", "found"), [(190, [(190, 5.2)]), (191, []), (9, [])])
def test_the_window(clinic, days_ago, found):
    clinic.visit(days_ago), clinic.visit(0, hba1c(5.2, ago(days=10)))
    assert clinic.outcomes() == found


def test_a_result_of_the_same_day_counts_only_for_an_assessment_that_did_not_see_it(clinic):
    high = hba1c(6.9, ago())
    clinic.visit(0, high), clinic.visit(0, high)
    assert clinic.outcomes() == []
    clinic.visit(0), clinic.visit(0, high)
    assert clinic.outcomes() == [(0, 6.9)]


@pytest.mark.parametrize(("seconds", "found"), [(-61, []), (61, [(5.2,)])])
def test_a_result_with_a_time_is_judged_by_it(clinic, monkeypatch, seconds, found):
    noon = datetime.combine(date.today(), datetime.min.time()) + timedelta(hours=12)
    monkeypatch.setattr(records, "now", lambda: noon)
    drawn = (noon + timedelta(seconds=seconds, hours=-5)).isoformat() + "-05:00"
    clinic.visit(None), clinic.visit(None, hba1c(5.2, drawn))
    assert clinic.outcomes("hba1c") == found


def test_as_of_a_day_the_clock_does_not_count(clinic):
    clinic.visit(0), clinic.visit(0, hba1c(5.2, f"{TODAY}T09:30:00Z"))
    assert clinic.outcomes() == [(0, 5.2)]


def test_only_a_result_that_the_rules_trust_counts(clinic):
    clinic.visit(70)
    drawn, before = ago(days=10), ago(days=20)
    clinic.visit(0, hba1c(5.9, drawn, status="entered-in-error"))
    clinic.visit(0, hba1c(5.9, "2024-05"))
    for doubt in (condition("D57.1"), condition("Z34.90", before), procedure("116859006", before)):
        clinic.visit(0, hba1c(5.9, drawn), doubt)
    assert clinic.ehr(0, hba1c(5.9, drawn)).open_chart(conditions=outcome()).status_code == 412
    assert clinic.outcomes() == []
    clinic.visit(0, hba1c(48, drawn, "mmol/mol"), condition("E11.9", ago(days=5)))
    assert clinic.outcomes("range") == [("diabetic",)]


def test_a_correction_takes_the_place_of_the_result(clinic):
    clinic.visit(30), clinic.visit(5, first := hba1c(6.1, ago(days=10)))
    clinic.visit(0, first, hba1c(5.1, ago(days=10), status="corrected"))
    assert clinic.outcomes("hba1c", "range") == [(5.1, "normal")]


@pytest.mark.parametrize("status", ["entered-in-error", "cancelled"])
def test_a_result_that_is_taken_back_is_no_outcome_and_makes_way_for_the_next(clinic, status):
    clinic.visit(30), clinic.visit(15, first := hba1c(6.1, ago(days=20)))
    assert clinic.outcomes() == [(30, 6.1)]
    clinic.visit(5, wrong := first | {"status": status})
    assert clinic.outcomes() == []
    clinic.visit(0, wrong, hba1c(5.2, ago(days=10)))
    assert clinic.outcomes() == [(30, 5.2)]


def test_a_duplicate_that_is_taken_back_leaves_the_result(clinic):
    clinic.visit(30), clinic.visit(15, first := hba1c(6.1, ago(days=20)))
    clinic.visit(5, first, hba1c(6.1, ago(days=20), status="entered-in-error"))
    assert clinic.outcomes() == [(30, 6.1)]


def test_patients_of_two_ehrs_do_not_mix(clinic):
    clinic.visit(30)
    ehr = clinic.ehr(0, hba1c(5.9, ago(days=10)))
    cards(ehr.post(ehr.request() | {"fhirServer": "https://other.example.org/fhir"}))
    assert clinic.outcomes() == []


def test_silent_mode_is_kept_apart_with_or_without_a_card(clinic):
    clinic.visit(30, silent=True, thresholds={"routine-ehr": 0.99}), clinic.visit(0, hba1c(5.9, ago(days=10)))
    assert clinic.outcomes("arm", "display") == [("silent", "no-card")]


def test_workers_at_once_record_it_once(clinic):
    clinic.visit(30)
    together = Barrier(4)
    # FastAPI changes the process's warning filters while it builds an app, so threads cannot build them at once.
    workers = [clinic.ehr(0, hba1c(5.9, ago(days=10))) for _ in range(4)]

    def work(ehr):
        request = ehr.request()
        together.wait(30)
        return ehr.post(request).status_code

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, workers)) == [200] * 4
    assert clinic.outcomes() == [(30, 5.9)]


@pytest.mark.parametrize(("years", "statements"), [([], 0), ([3], 0), ([0, 1, 3], 1)])
def test_it_costs_one_statement_and_only_with_a_recent_result(clinic, years, statements):
    ehr, sent = clinic.ehr(0, *(hba1c(5.2, ago(years=count)) for count in years)), []
    ehr.open_chart()
    event.listen(ehr.app.state.database._engine, "before_cursor_execute", lambda *given: sent.append(given[2]))
    ehr.open_chart()
    assert sum("outcomes" in statement for statement in sent) == statements


def test_an_outcome_is_purged_with_its_assessment(clinic, monkeypatch):
    with monkeypatch.context() as past:
        past.setattr(records, "now", lambda: datetime.now(UTC).replace(tzinfo=None) - timedelta(400))
        clinic.visit(30)
    clinic.visit(0, hba1c(5.9, ago(days=10)))
    assert clinic.outcomes() == [(30, 5.9)]
    assert "Deleted 1 " in output("purge", "--older-than", 399)
    assert clinic.read(lambda connection: connection.execute(select(table)).all()) == []


def test_a_store_of_the_first_version_opens_whole(clinic, tmp_path):
    today = Clinic(f"sqlite:///{tmp_path}/today.sqlite3")
    [card] = today.visit(30)
    today.ehr(30).answer(feedback(card, "patient-declined"))
    row = today.read(lambda connection: connection.execute(select(assessments)).mappings().one())
    with (engine := engines.engine_for(engines.address(clinic.url))).begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_MIGRATIONS))
        command.upgrade(config, "0001")
        old = Table("assessments", MetaData(), autoload_with=connection)
        connection.execute(old.insert(), kept := {column.name: row[column.name] for column in old.c})
    engine.dispose()

    now = clinic.read(lambda connection: connection.execute(select(assessments)).mappings().one())
    assert {name: now[name] for name in kept} == kept
    assert clinic.read(lambda connection: paths.cards(connection, date.min)) == [
        ("live", "test", "normal", "patient-declined", 1)
    ]
    assert clinic.read(lambda connection: outcomes.following(connection, card["uuid"])) is None
    assert clinic.visit(20) == []
    clinic.visit(0, hba1c(5.9, ago(days=10)))
    assert clinic.outcomes() == [(20, 5.9)]
