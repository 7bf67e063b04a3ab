import json
import stat
from datetime import date

import pytest
from fhir.resources.R4B.group import Group
from fhir.resources.R4B.riskassessment import RiskAssessment

import glycue
from glycue.errors import ExportError
from glycue.population import outputs
from glycue.screening.quiet import Shown
from tests.cli.test_commands import output, run, words
from tests.fake_ehr import BASE, cards, feedback, listed
from tests.population.exports import Results, at_risk, by_type, clinic, of, screened, write
from tests.records import TODAY, ago, bmi, coded, condition, glucose, hba1c, meter_glucose, observation, order, patient

MR = coded("MR", "http://terminology.hl7.org/CodeSystem/v2-0203")
SSN = {"system": "http://hl7.org/fhir/sid/us-ssn", "value": "999-00-0000"}
EVERYONE = [
    *clinic(),
    *of("lesser", patient(55), bmi(31)),
    *at_risk("high", hba1c(7.1, ago(months=5))),
    *of("prediabetic", patient(40), condition("R73.03")),
]


def test_the_most_urgent_come_first(screen):
    results = screen(EVERYONE)
    assert results.listed == ["high", "prediabetic", "due", "lesser"]
    third = results.rows("worklist.csv")[2]
    assert (third["rank"], third["test"], third["reason"]) == ("3", "hba1c", results.patients["due"]["reasons"])
    assert float(third["risk"]) == round(results.patients["due"]["risk"], 3)


def test_the_worklist_is_in_clinical_order_and_says_whom_capacity_cuts(screen):
    export = [
        *clinic(),
        *at_risk("a-mild", hba1c(6.5, ago(months=5))),
        *at_risk("b-ordered", hba1c(9, ago(months=5)), order(when=ago(days=2))),
        *at_risk("c-severe", hba1c(13.8, ago(months=5))),
        *at_risk("d-meter", meter_glucose(310, ago(days=2))),
        *of("e-guideline", patient(40), bmi(26)),
    ]
    everyone = screen(export)
    assert everyone.listed == ["d-meter", "c-severe", "a-mild", "due", "e-guideline", "b-ordered"]
    assert [row["priority"] for row in everyone.rows("worklist.csv")][:5] == ["urgent", "high", "high", "normal", "low"]
    assert "leaves out" not in everyone.said
    assert "The capacity leaves out 2 at high priority." in screen(export, capacity=2).said


def test_capacity_takes_the_top_and_expects_the_sum_of_their_risks(screen):
    many = [each for n in range(40) for each in at_risk(f"n{n}", age=40 + n)]
    results = screen([*clinic(), *many], settings=glycue.Settings(diabetes_model="none"), capacity=20)
    risks = sorted((row["risk"] for row in results.patients.values() if row["decision"] == "recommend"), reverse=True)
    assert [results.patients[name]["risk"] for name in results.listed] == risks[:20]
    assert f"about {sum(risks[:20]):.0f} of the 20 listed" in results.said
    assert f"Due: {len(risks)}. On the worklist: 20." in results.said


def test_the_record_number_is_never_just_any_identifier(screen):
    own = {"system": "urn:hospital", "value": "77"}
    export = [
        *clinic(),
        *at_risk("a", identifier=[SSN, {"type": MR, "value": "12"}]),
        *at_risk("b", identifier=[SSN, own]),
    ]
    assert [screen(export).patients[name]["record_number"] for name in "ab"] == ["12", None]
    assert screen(export, record_number_system="urn:hospital").patients["b"]["record_number"] == "77"


def test_text_from_a_record_stays_text(screen):
    strange = observation(coded("<script>", "urn:lab", "<b>sugar</b>"), 1, "x")
    others = [each for name in "bcdef" for each in at_risk(name, strange)]
    results = screen([*clinic(), *others, *at_risk("a", identifier=[{"type": MR, "value": "=1+1"}])])
    assert "'=1+1" in {row["record_number"] for row in results.rows("worklist.csv")}
    assert "&lt;b&gt;sugar" in (page := results.text("summary.html"))
    assert "<script>" not in page


def test_the_summary_tells_a_site_what_to_map(screen):
    local = [observation(coded("GLU", "urn:lab", "Sugar"), 99, "mg/dL"), glucose(5, unit="furlongs")]
    foley = observation(coded("FOL", "urn:lab", "Foley output"), 200, "mL")
    page = screen([*clinic(), *(each for name in "abcde" for each in at_risk(name, *local, foley))]).text(
        "summary.html"
    )
    assert "Sugar<small>result urn:lab|GLU</small></th><td>5<" in page
    assert "Foley" not in page
    assert "furlongs" in page
    assert "<th>Eligible</th><td>7<" in page
    assert "<th>On the worklist</th><td>6<" in page


def test_the_summary_repeats_no_text_that_few_patients_have(screen):
    def noted(name):
        result = observation(coded("GLU", "urn:lab", "Sugar") | {"text": f"Sugar of {name}"}, 99, "mg/dL")
        return at_risk(name.lower(), *[result] * 9, condition({"text": f"Diabetes nurse saw {name}"}))

    page = screen([*clinic(), *(each for name in "ABCDEF" for each in noted(f"Smith{name}"))]).text("summary.html")
    assert "urn:lab|GLU" in page
    assert "smith" not in page.lower()


def test_a_site_is_told_what_glycue_is_blind_to(screen):
    people = [each for n in range(80) for each in at_risk(f"n{n}", hba1c(5.2))]
    results = screen([*clinic(), *people])
    [blind] = [line for line in results.said.splitlines() if line.startswith("Implausibly few")]
    assert ("blood count" in blind, "HbA1c" in blind) == (True, False)
    assert "Living adults with an HbA1c: 96%;" in results.said
    assert "Implausibly low" in results.text("summary.html")
    page = results.text("summary.html")
    assert page.index("Implausibly few") < page.index("Call first")
    assert "Implausibly" not in screen(clinic()).said


@pytest.mark.parametrize("adults", [20, 120])
def test_records_that_are_years_old_bring_a_hint_about_as_of(screen, adults):
    def said(*results, as_of):
        people = (of(f"n{n}", patient(), condition("I10"), *results) for n in range(adults))
        return screen([each for own in people for each in own], as_of=as_of).said

    old = bmi(30, ago(years=5))
    assert "give their day with --as-of" in said(old, as_of=None)
    assert "--as-of" not in said(old, as_of=TODAY)
    assert "--as-of" not in said(old, glucose(90, date.today().isoformat()), as_of=None)


def test_the_dead_are_no_sign_of_blindness(screen):
    dead = [each for n in range(80) for each in of(f"n{n}", patient(deceasedBoolean=True))]
    assert "Implausibly" not in screen([*clinic(), *dead]).said


def test_a_row_that_rests_on_what_was_set_aside_carries_a_caution(screen):
    lost = {
        "diagnosis": condition(coded("D17", "urn:site")),
        "result": hba1c(5.5, unit="furlongs"),
        "retracted": hba1c(5.5, status="entered-in-error"),
        "unrelated": observation(coded("FOL", "urn:lab", "Foley output"), 200, "mL"),
    }
    results = screen([*clinic(), *(each for name, own in lost.items() for each in at_risk(name, own))])
    assert {row["patient"]: row["caution"].partition("set aside: ")[2] for row in results.rows("worklist.csv")} == {
        "diagnosis": "diagnoses (unrecognised code): 1.",
        "result": "HbA1c results (unknown unit furlongs): 1.",
        **dict.fromkeys(("due", "retracted", "unrelated"), ""),
    }


def test_the_fhir_resources_are_valid_and_the_same_on_a_second_run(screen):
    results = screen(EVERYONE)
    risks = list(map(RiskAssessment.model_validate_json, results.text("RiskAssessment.ndjson").splitlines()))
    assert {risk.subject.reference: float(risk.prediction[0].probabilityDecimal) for risk in risks} == {
        f"Patient/{name}": round(row["risk"], 4) for name, row in results.patients.items() if row["risk"]
    }
    members = Group.model_validate_json(results.text("Group.ndjson")).member
    assert [member.entity.reference for member in members] == [f"Patient/{name}" for name in results.listed]
    assert all(screen(EVERYONE).text(name) == results.text(name) for name in ("Group.ndjson", "RiskAssessment.ndjson"))


def test_those_who_could_not_be_decided_are_counted_aloud(screen):
    results = screen([*clinic(), *at_risk("a", birthDate="05/02/1964")])
    assert results.decisions["a"] == "insufficient-data"
    assert "(see assessments.parquet): 1." in results.said


def test_nobody_is_due(screen):
    results = screen(clinic()[7:], validation_table=True)
    assert (results.listed, results.rows("validation.csv")) == ([], [])
    assert Group.model_validate_json(results.text("Group.ndjson")).quantity == 0


def test_an_answer_under_an_earlier_id_keeps_the_merged_patient_off_the_list(screen):
    export = [*clinic(), *at_risk("new", link=[{"type": "replaces", "other": {"reference": "Patient/old"}}])]
    assert screen(export).listed == ["due", "new"]
    assert screen(export, answers={"old": [Shown(TODAY, None, "patient-declined", TODAY)]}).listed == ["due"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_run_that_fails_leaves_the_last_results_as_they_were(tmp_path, monkeypatch):
    before = contents(screened(write(tmp_path / "a", by_type(clinic())), tmp_path / "out").out)
    with pytest.raises(ExportError):
        screened(write(tmp_path / "b", by_type(at_risk("a"))), tmp_path / "out")
    monkeypatch.setattr(outputs, "summary_page", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        screened(write(tmp_path / "c", by_type(EVERYONE)), tmp_path / "out")
    assert contents(tmp_path / "out") == before


def test_the_command_leaves_out_who_declined_at_that_ehr_and_writes_for_the_owner_alone(
    tmp_path, monkeypatch, httpx_mock
):
    url, out = f"sqlite:///{tmp_path}/store.sqlite3", tmp_path / "out"
    ehr = listed(*at_risk("due"), patient_id="due", mock=httpx_mock, database_url=url)
    assert ehr.answer(feedback(cards(ehr.open_chart())[0], "patient-declined")).is_success
    monkeypatch.setenv("GLYCUE_DATABASE_URL", url)
    monkeypatch.setenv("GLYCUE_FHIR_SERVERS", json.dumps([BASE]))
    command = ["screen", write(tmp_path / "export", by_type(EVERYONE)), "--out", out, "--as-of", TODAY, "--ehr"]
    assert "answered at a visit: 1." in words(output(*command, BASE))
    assert Results(out).listed == ["high", "prediabetic", "lesser"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in (out, *out.iterdir())} == {0o700, 0o600}
    assert "has no call from" in words(run(*command, "https://other.example.org/fhir").stderr)


def test_the_follow_up_list_has_those_with_a_result_and_something_to_do(screen):
    people = {
        "lower": [hba1c(5.8), bmi(30), condition("R73.03")],
        "higher": [hba1c(6.3), bmi(22)],
        "two-high": [hba1c(6.6, ago(months=5)), hba1c(6.9)],
        "done": [hba1c(6.3), bmi(22), condition("R73.03")],
        "declined": [hba1c(6.3), bmi(30)],
    }
    export = [*clinic(), *(each for name, own in people.items() for each in of(name, patient(), *own))]
    answers = {
        name: [Shown(TODAY, None, "patient-declined", TODAY, topic)]
        for name, topic in (("declined", "prediabetes"), ("lower", "screen"))
    }
    results = screen(export, answers=answers, capacity=1)
    assert [(row["patient"], row["result"][:10], row["action"]) for row in results.rows("follow-up.csv")] == [
        ("two-high", "HbA1c 6.9%", "review the diagnosis"),
        ("higher", "HbA1c 6.3%", "add the diagnosis"),
        ("lower", "HbA1c 5.8%", "consider a prevention program"),
    ]
