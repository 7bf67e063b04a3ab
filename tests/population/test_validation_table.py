import json

import pandas as pd
import pytest

import glycue
from glycue.workbench.data.cohorts import TEST_CYCLES, screening_cohort
from glycue.workbench.data.nhanes import load_nhanes
from tests.cli.test_commands import output
from tests.population.exports import by_type, clinic, of, write
from tests.population.long_tables import flattened, save
from tests.records import TODAY, ago, bmi, condition, glucose, hba1c, order, patient, prescription, statement
from tests.workbench.test_routine_ehr import CODES, as_fhir

DRAWN, EARLIER, LATER = ago(years=1), ago(years=1, months=2), ago(months=2)


@pytest.fixture
def row(screen):
    def of_chart(*resources, **choices):
        rows = screen([*clinic(), *of("a", patient(), *resources)], validation_table=True, **choices).rows(
            "validation.csv"
        )
        return rows[0] if rows else None

    return of_chart


def test_the_predictors_are_as_they_stood_before_the_first_test(row):
    chart = [
        hba1c(6, DRAWN),
        hba1c(5, LATER),
        bmi(31, DRAWN),
        bmi(25, LATER),
        glucose(101, EARLIER),
        glucose(130, DRAWN),
    ]
    found = row(*chart, condition("I10", LATER))
    assert (found["date"], found["age"], found["hypertension"]) == (DRAWN, "59", "false")
    assert [float(found[name]) for name in ("hba1c", "bmi", "glucose")] == [6, 31, 101]
    assert float(row(*chart, same_draw=True)["glucose"]) == 130


def test_every_screening_test_has_a_row_whatever_its_result(screen):
    years = {12: 5.0, 11: 5.2, 7: 5.5, 3: 6.0, 1: 6.1}
    chart = of("a", patient(), *(hba1c(value, ago(years=back)) for back, value in years.items()))
    rows = screen([*clinic(), *chart], validation_table=True).rows("validation.csv")
    found = [[float(row[name] or 0) for name in ("hba1c", "earlier_hba1c", "earlier_hba1c_years")] for row in rows]
    assert found == [[5, 0, 0], [5.5, 5.2, 4], [6, 5.5, 4]]


@pytest.mark.parametrize("same_draw", [False, True])
def test_the_outcomes_own_draw_is_no_earlier_result(row, same_draw):
    own_draw = [hba1c(6, f"{DRAWN}T09:00:00Z"), hba1c(6, f"{DRAWN}T09:05:00Z"), glucose(130, f"{DRAWN}T08:00:00Z")]
    found = row(*own_draw, glucose(90, ago(years=2)), glucose(100, EARLIER), glucose(120, LATER), same_draw=same_draw)
    assert (float(found["mean_glucose"]), "earlier_hba1c" in found) == (95, False)


def test_what_the_test_itself_led_to_does_not_hide_it(row):
    that_day = [order(when=DRAWN), condition("E11.9", DRAWN), prescription("metformin", DRAWN)]
    assert float(row(hba1c(8, DRAWN), *that_day)["hba1c"]) == 8


@pytest.mark.parametrize("known", [condition("R73.03", EARLIER), condition("E11.9", EARLIER), glucose(250, EARLIER)])
def test_a_follow_up_is_no_screening_test(row, known):
    assert row(known, hba1c(6, DRAWN), hba1c(6.1, LATER)) is None


def test_a_diagnosis_counts_from_when_it_was_recorded(row):
    dated_back = [condition(code, EARLIER, recordedDate=LATER) for code in ("E11.9", "I10")]
    assert row(hba1c(8, DRAWN), *dated_back)["hypertension"] == "false"


def test_those_left_out_for_want_of_a_date_are_counted(screen):
    undated = [
        *of("a", patient(), hba1c(8), condition("E11.9", None)),
        *of("b", patient(), hba1c(8), statement("metformin")),
    ]
    assert "with no date: 2." in screen([*clinic(), *undated], validation_table=True).said


@pytest.mark.parametrize("form", ["fhir", "long tables"])
def test_from_nhanes_with_its_diabetics_left_in_to_a_model_in_three_commands(form, data, tmp_path):
    everyone = load_nhanes(data / "nhanes", TEST_CYCLES)
    people, known = screening_cohort(everyone), everyone[everyone["told"] & everyone["hba1c"].notna()]
    # A glucose of 200 gets a warning in place of a risk, and a chart cannot say "not asked" of a diagnosis.
    people = people[~(people["glucose"] >= 200)].dropna(subset=["hypertension", "antihypertensive"])
    people = people.set_axis([f"n{number}" for number in range(len(people))])
    charts = [of(name, *as_fhir(person), hba1c(person["hba1c"], str(TODAY))) for name, person in people.iterrows()]
    charts += [
        of(f"d{number}", *as_fhir(person), hba1c(person["hba1c"], str(TODAY)), condition("E11.9"))
        for number, (_, person) in enumerate(known.dropna(subset=["hypertension", "antihypertensive"]).iterrows())
    ]
    assert len(known) > 1000
    resources, export = [each for chart in charts for each in chart], tmp_path / "export"
    write(export, by_type(resources)) if form == "fhir" else save(flattened(resources), export)

    def judged(table):
        output("validate", table, "--model", "routine-ehr", "--repeats", 100, "--out", tmp_path / "report.html")
        return json.loads((tmp_path / "report.json").read_text()) | {"data": None}

    output("screen", export, "--out", tmp_path, "--as-of", TODAY, "--validation-table")
    ours = judged(tmp_path / "validation.csv")
    output("recalibrate", tmp_path / "validation.csv", "--model", "routine-ehr", "--out", tmp_path / "local.json")

    columns = ["age", "sex", "race", "smoking", "hypertension", "antihypertensive", "hba1c", *CODES]
    in_order = pd.read_csv(tmp_path / "validation.csv")["patient"]
    assert sorted(in_order) == sorted(people.index)
    people.loc[in_order, columns].to_csv(tmp_path / "people.csv", index=False)
    assert ours == judged(tmp_path / "people.csv")
    assert "above a person without it 83% of the time" in ours["findings"][1]
    assert glycue.load_model(tmp_path / "local.json").id != "routine-ehr"
