"""What a run records, on SQLite and on PostgreSQL."""

import json
from datetime import timedelta

import pytest
from sqlalchemy import select

import glycue
from glycue.ehr.issuers import Caller
from glycue.errors import StoreError
from glycue.store import paths
from glycue.store.schema import assessments
from tests.cli.test_commands import output, run, words
from tests.fake_ehr import BASE, cards, listed
from tests.population.exports import Results, at_risk, by_type, clinic, of, screened, write
from tests.records import TODAY, ago, condition, hba1c, order
from tests.store.test_outcomes import Clinic

EHR = Caller([BASE]).ehr(BASE)
EARLIER = TODAY - timedelta(20)


def result_for(name):
    return of(name, hba1c(5.9, ago(days=10)))


def test_runs_and_calls_give_each_other_outcomes_and_a_rerun_doubles_nothing(database_url, screen, httpx_mock):
    store, recording = Clinic(database_url), {"settings": glycue.Settings(database_url=database_url), "ehr": EHR}
    everyone = [*clinic(), *at_risk("carded"), *at_risk("visitor")]
    carded = listed(*at_risk("carded"), patient_id="carded", mock=httpx_mock, database_url=database_url, as_of=EARLIER)
    assert cards(carded.open_chart())
    assert "5 assessments, and 0 outcomes" in screen(everyone, as_of=EARLIER, **recording).said
    for day in (EARLIER, EARLIER + timedelta(1)):
        assert "0 assessments, and 0 outcomes" in screen(everyone, as_of=day, **recording).said

    listed(*at_risk("visitor"), *result_for("visitor"), patient_id="visitor", database_url=database_url).open_chart()
    everyone += [each for name in ("due", "well", "carded", "visitor", "diabetic") for each in result_for(name)]
    assert "0 outcomes" in screen(everyone, **recording | {"ehr": "another"}).said
    assert "5 assessments, and 3 outcomes" in screen(everyone, **recording).said
    assert "0 assessments, and 0 outcomes" in screen(everyone, **recording).said
    assert sorted(store.outcomes("patient", "arm", "display")) == [
        ("carded", "live", "shown"),
        ("due", "population", "listed"),
        ("visitor", "population", "listed"),
        ("well", "population", "no-card"),
    ]
    assert store.read(lambda connection: paths.seen(connection, EARLIER)) == {"live": 2, "population": 10}


def test_a_run_carries_the_path_of_a_card_on_and_takes_back_a_result_in_error(database_url, screen):
    store, recording = Clinic(database_url), {"settings": glycue.Settings(database_url=database_url), "ehr": EHR}
    assert cards(listed(*at_risk("p1"), database_url=database_url, as_of=EARLIER).open_chart())
    [result], diagnosis = result_for("p1"), condition("R73.03", ago(days=5))
    chart = at_risk("p1", condition("I10"), order(when=ago(days=15)))
    screen(chart, **recording)
    assert store.steps() == {"live": "ordered"}
    screen([*chart, result, diagnosis], **recording)
    assert (store.steps(), store.outcomes()) == ({"live": "ordered tested found diagnosed"}, [(20, 5.9)])
    screen([*chart, result | {"status": "entered-in-error"}], **recording)
    assert (store.steps(), store.outcomes()) == ({"live": "ordered"}, [])


def test_a_store_that_fails_is_reported_and_does_not_cost_the_worklist(tmp_path):
    (tmp_path / "store").write_text("This is no database, though it is long enough to be taken for one." * 9)
    settings = glycue.Settings(database_url=f"sqlite:///{tmp_path}/store")
    with pytest.raises(StoreError, match="was not recorded"):
        screened(write(tmp_path / "export", by_type(clinic())), tmp_path / "out", settings, ehr=EHR)
    assert Results(tmp_path / "out").listed == ["due"]


def test_the_command_makes_a_store_only_when_told_to(tmp_path, monkeypatch):
    monkeypatch.setenv("GLYCUE_DATABASE_URL", url := f"sqlite:///{(file := tmp_path / 'store.sqlite3')}")
    monkeypatch.setenv("GLYCUE_FHIR_SERVERS", json.dumps([BASE]))
    command = ["screen", write(tmp_path / "export", by_type(clinic())), "--out", tmp_path / "out", "--workers", 1]
    output(*command)
    assert "There is no store" in run(*command, "--ehr", BASE).stderr
    assert not file.exists()
    assert "New in the store: 3 assessments" in words(output(*command, "--ehr", BASE, "--new-ehr"))
    uuid = Clinic(url).read(lambda own: own.scalar(select(assessments.c.uuid).filter_by(patient="due")))
    assert "Card: listed" in words(output("explain", uuid))
