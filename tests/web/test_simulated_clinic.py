"""NHANES participants whose HbA1c is drawn at a known multiple of the model's odds: through hook, page and command."""

import asyncio
import re
import shlex

import httpx
import numpy as np
import pytest

import glycue
from benchmarks.drift import alarms, with_odds
from glycue.workbench.data.cohorts import DEVELOPMENT_CYCLES, screening_cohort
from glycue.workbench.data.nhanes import load_nhanes
from tests.cli.test_commands import output, run, words
from tests.fake_ehr import HOOK_PATH, FakeEhr, cards
from tests.population.exports import of
from tests.records import ago, bundle, hba1c
from tests.web.monitoring import PASSWORD, fill, monitor_text, people
from tests.workbench.test_routine_ehr import as_fhir

SEED = 8


@pytest.fixture(scope="module")
def participants(data):
    """In a random order, with the risks of the model as it ships."""
    cohort = screening_cohort(load_nhanes(data / "nhanes", DEVELOPMENT_CYCLES))
    cohort = cohort[~(cohort["glucose"] >= 200)].dropna(subset=["race", "hypertension", "antihypertensive"])
    return cohort[glycue.score(cohort, "routine-ehr")["risk"].notna().to_numpy()].sample(frac=1, random_state=SEED)


def with_outcomes(patients, odds, stream):
    truth = with_odds(glycue.score(patients, "routine-ehr")["risk"].to_numpy(), odds)
    return patients.assign(is_case=np.random.default_rng([SEED, stream]).random(len(truth)) < truth)


def clinic(patients, url, **settings):
    """Each chart is opened, and opened again with a result. Returns the monitor's page."""
    ehr = FakeEhr(database_url=url, **settings)
    blank = ehr.request()
    http = httpx.AsyncClient(transport=httpx.ASGITransport(ehr.app), base_url="http://127.0.0.1")

    async def see_everyone():
        for number, person in zip(patients.index, patients.to_dict("records"), strict=True):
            name = f"n{number}"
            first, *rest = of(name, *as_fhir(person))
            [result] = of(name, hba1c(6.0 if person["is_case"] else 5.2, ago()))
            # Glycue reads a resource under whichever key it comes.
            prefetch = blank["prefetch"] | {"patient": first, "chemistry": bundle(*rest)}
            for results in ([], [result]):
                changes = {"context": {"patientId": name}, "prefetch": prefetch | {"hba1c": bundle(*results)}}
                cards(await http.post(HOOK_PATH, json=blank | changes))

    async def serve():
        # Without its lifespan the service waits for the disk on every call.
        async with ehr.app.router.lifespan_context(ehr.app):
            await see_everyone()

    asyncio.run(serve())
    return monitor_text(FakeEhr(database_url=url, monitor_password=PASSWORD, **settings))


def test_drift_is_reported_and_the_command_on_the_page_mends_it(participants, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site.toml").write_text(f'as_of = {ago()}\ndatabase_url = "{(url := "sqlite:///store.sqlite3")}"')
    monkeypatch.delenv("GLYCUE_DATABASE_URL")
    # By chance alone, about 1 seed in 14 would miss the band with 4,000 tests, and 1 in 37 with these.
    seen, fresh = with_outcomes(participants[:8000], 0.7, 1), with_outcomes(participants[8000:], 0.7, 2)
    text = clinic(seen, url)
    assert f"All tests 8,000 {5 * round(seen['is_case'].sum() / 5):,}" in text
    assert f"where it predicted {glycue.score(seen, 'routine-ehr')['risk'].sum():,.0f}." in text
    assert "Calibration has drifted" in text

    command = shlex.split(re.search(r"glycue (recalibrate .*? --out \S+)", text)[1])
    assert "not a random sample" in words(output(*command, "--config", "site.toml", "--repeats", 100))
    before, after = (
        fresh["is_case"].sum() / glycue.score(fresh, m)["risk"].sum() for m in ("routine-ehr", command[-1])
    )
    assert before < 0.9
    assert 0.95 <= after <= 1.05

    again = clinic(fresh[:300], url, models=[command[-1]])
    assert "Observed against predicted: routine-ehr-local" in again
    assert "no clear sign of drift" in again
    assert "drifted" not in again


def test_with_no_drift_there_is_no_alarm(participants, tmp_path):
    text = clinic(with_outcomes(participants[:1500], 1, 3), f"sqlite:///{tmp_path}/store.sqlite3")
    assert "no clear sign of drift" in text
    assert "drifted" not in text


def test_false_alarms_are_rare_and_drift_is_found(participants):
    risks = glycue.score(participants, "routine-ehr")["risk"].to_numpy()
    assert alarms(risks, 1, tests=2000, clinics=200).any(axis=1).mean() < 0.05
    assert alarms(risks, 0.7, tests=2000, clinics=200)[:, -1].mean() > 0.95


def test_recalibration_reads_one_arm_of_one_version(database_url, tmp_path, monkeypatch):
    monkeypatch.setenv("GLYCUE_DATABASE_URL", database_url)
    monkeypatch.setenv("GLYCUE_AS_OF", ago())
    silent = {"arm": "silent", "display": "silent-mode"}
    fill(
        database_url,
        *(people(100, 20, risk=0.3, **silent), people(100, 40, risk=0.6, **silent)),
        *(people(50, 50), people(50, 50, model_sha256="0" * 64, **silent), people(50, 50, days_ago=800, **silent)),
    )
    command = ["recalibrate", "--out", out := tmp_path / "local.json", "--repeats", 100, "--from-store"]
    output(*command, "silent", "--model", "routine-ehr")
    [step] = glycue.load_model(out).lineage
    assert (step.people, step.cases) == (200, 60)
    assert step.apply(np.array([0.3, 0.6]), {}) == pytest.approx([0.2, 0.4], abs=1e-4)
    for mistake, said in [
        (["population", "--model", "routine-ehr"], "has no population outcomes"),
        (["live", "--model", "hong-kong-lr"], "is another"),
        (["live", "--model", "routine-ehr", "--weights", "w"], "--weights does not apply"),
    ]:
        assert said in words(run(*command, *mistake).stderr)
