"""A model of diabetes alone is judged by an HbA1c of 6.5% or more, and `routine-ehr-diabetes` is rebuilt."""

import numpy as np
import pytest
from pytest import approx

import glycue
from glycue import InputError, workbench
from glycue.workbench.data.cohorts import TEST_CYCLES, screening_cohort
from glycue.workbench.data.nhanes import load_nhanes
from glycue.workbench.papers.catalogue import SHIPPED
from glycue.workbench.papers.shipping import Sources
from tests.workbench.people import people

ID, OUTCOME = "routine-ehr-diabetes", "HbA1c of 6.5% or more"


@pytest.fixture(scope="module")
def table():
    """Its column `outcome` is an HbA1c of 5.7% or more."""
    rows = people()
    hba1c = (3.4 + rows["glucose"] / 45 + np.random.default_rng(1).normal(0, 0.45, len(rows))).round(1)
    return rows.assign(hba1c=hba1c, outcome=hba1c >= 5.7)


def validate(rows, models=ID, **columns):
    return workbench.validate(workbench.read_dataset(rows, **columns), models, repeats=10)


@pytest.mark.parametrize(("dropped", "named"), [(["outcome"], None), ([], None), ([], "hba1c")])
def test_an_hba1c_counts_from_the_diabetic_range(table, dropped, named):
    found = validate(table.drop(columns=dropped), outcome=named)
    assert (found.data.outcome, found.data.cases) == (OUTCOME, (table["hba1c"] >= 6.5).sum())
    assert {group.outcome for group in found.groups} == {"outcome"}


def test_a_row_with_no_hba1c_is_left_out(table):
    assert validate(table.assign(hba1c=table["hba1c"].mask(table.index < 100))).data.people == len(table) - 100


def test_a_column_that_is_named_or_the_only_one_is_taken_as_it_is(table):
    named, alone = validate(table, outcome="outcome"), validate(table.drop(columns="hba1c"))
    assert named.data.cases == alone.data.cases == table["outcome"].sum()
    chosen = table.assign(confirmed=table["hba1c"] >= 6.7)
    assert validate(chosen, diabetes="confirmed").data.cases == chosen["confirmed"].sum()


def test_it_must_come_first_among_models(table):
    assert validate(table, [ID, "routine-ehr"]).data.outcome == OUTCOME
    with pytest.raises(InputError, match=f"Name {ID} first"):
        validate(table, ["routine-ehr", ID])


def test_its_report_does_not_ask_for_diabetes_alone(table, tmp_path):
    for model in (ID, "routine-ehr"):
        validate(table, model).save(tmp_path / "report.html")
        assert ("Diabetes alone" in (tmp_path / "report.html").read_text()) == (model != ID)


def test_recalibration_keeps_the_outcome_through_the_file(table, tmp_path):
    rows = table.drop(columns="outcome")
    found = workbench.recalibrate(workbench.read_dataset(rows), ID, repeats=10)
    assert (found.step.outcome, found.model.card.predicts) == (OUTCOME, "undiagnosed diabetes")
    workbench.save_model(found.model, tmp_path / "local.json")
    again = validate(rows, tmp_path / "local.json")
    assert again.data.outcome == OUTCOME
    assert again.overall.models[f"{ID}-local"].measures["observed_over_expected"].value == approx(1, abs=0.01)


def test_on_nhanes_and_the_shipped_file_is_what_its_recipe_gives(data):
    participants = screening_cohort(load_nhanes(data / "nhanes", TEST_CYCLES))
    found = workbench.validate(workbench.nhanes_dataset(data / "nhanes"), ID, repeats=10)
    assert found.data.cases == (participants["hba1c"] >= 6.5).sum()
    assert found.findings[0].startswith("This is no test")
    fitted, shipped = SHIPPED[ID](Sources(data / "nhanes")), glycue.load_model(ID)
    assert (fitted.card, fitted.threshold, fitted.population) == (shipped.card, shipped.threshold, shipped.population)
    ours, theirs = (glycue.score(participants, model)["risk"].to_numpy() for model in (fitted, shipped))
    assert ours == approx(theirs, abs=1e-4, nan_ok=True)
