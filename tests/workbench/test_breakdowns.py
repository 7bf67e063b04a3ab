import json
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx

from glycue import InputError, workbench
from glycue.workbench.breakdowns import as_published
from tests.cli.test_commands import output
from tests.workbench.people import TRUTH, people
from tests.workbench.test_validation import figures, group


def validate(table, model=TRUTH, **options):
    return workbench.validate(workbench.read_dataset(table), model, repeats=10, **options)


def test_each_column_of_by_is_judged_group_by_group_and_a_rare_value_is_not_named(tmp_path):
    table = people(900).assign(
        payer=["Medicaid", "<b>PPO", None] * 300, language=["Tok Pisin"] * 3 + ["en", "es", "zh"] * 299
    )
    table.assign(patient=range(900)).to_csv(tmp_path / "in.csv", index=False)
    out = tmp_path / "report.html"
    printed = output(
        "validate",
        tmp_path / "in.csv",
        "--model",
        "routine-ehr",
        "--out",
        out,
        "--repeats",
        10,
        "--by",
        "payer",
        "--by",
        "Language",
    )
    assert "Columns not read" not in printed
    saved = json.loads(text := out.with_suffix(".json").read_text())
    assert [(each["level"], each["people"]) for each in saved["groups"] if each["by"] in ("payer", "Language")] == [
        *[("<b>PPO", 300), ("Medicaid", 300), ("unknown", 300)],
        *[("en", 299), ("es", 299), ("zh", None), ("smaller groups", None), ("zh + smaller groups", 302)],
    ]
    [medicaid] = [each["models"]["routine-ehr"] for each in saved["groups"] if each["level"] == "Medicaid"]
    alone = figures(validate(table.query("payer == 'Medicaid'"), "routine-ehr").overall, "routine-ehr")
    assert {name: own["value"] for name, own in medicaid["measures"].items()} == approx(alone)
    page = out.read_text("utf-8")
    assert ("Pisin" in text + page, "<b>" in page, "<th>Zh</th><td>\N{EN DASH}</td><td>\N{EN DASH}</td>" in page) == (
        False,
        False,
        True,
    )


@pytest.mark.parametrize(("by", "remedy"), [("clinic", "Choose from: age, sex"), ("id", "name a column of groups")])
def test_a_column_that_gives_no_groups_is_refused(by, remedy):
    with pytest.raises(InputError, match=remedy):
        validate(people(300).assign(id=range(300)), by=[by])


def test_one_patient_of_unknown_sex_costs_neither_sex_its_figures():
    table = people(600)
    table.loc[0, "sex"] = None
    found = validate(table)
    assert sorted(len(each.pools) for each in found.judged_by("sex")) == [0, 2]


def published(sizes):
    """What a report tells of groups with these cases and others: for the main outcome, and for one that nobody has."""
    outcome = np.concatenate([[1.0] * cases + [0.0] * others for cases, others in sizes])
    level = np.repeat(range(len(sizes)), [sum(size) for size in sizes])
    told = as_published(
        {"outcome": outcome, "diabetes": outcome * 0}, "by", {str(n): level == n for n in range(len(sizes))}
    )
    return [(each.level, each.people, each.cases, rows is None) for each, rows in told]


def look_alikes(sizes):
    """The tables with the same totals, in which a few people have moved between two groups, that are told the same."""
    told = published(sizes)
    steps = product((1, 2, 3), permutations(range(len(sizes)), 2), [(1, 0), (0, 1), (1, -1)])
    for count, (source, target), kinds in steps:
        other = np.array(sizes)
        other[source] -= np.multiply(count, kinds)
        other[target] += np.multiply(count, kinds)
        if other.min() >= 0 and published(other) == told:
            yield other


counts = st.one_of(st.integers(0, 12), st.integers(0, 60))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(counts, counts).filter(any), min_size=2, max_size=5).filter(lambda x: np.sum(x, 0).min() >= 10)
)
@example([(9, 50), (9, 50), (20, 20), (30, 30)])
@example([(0, 50), (0, 50), (20, 20), (30, 30)])
@example([(0, 9), (10, 10), (10, 10)])
@example([(9, 13), (10, 10), (10, 0)])
@example([(5, 10), (5, 10)])
@example([(0, 1), (20, 20), (30, 30)])
def test_no_small_count_is_shown_or_can_be_worked_out_from_the_totals(sizes):
    for n, (_, shown_people, shown_cases, is_unjudged) in enumerate(published(sizes)[: len(sizes)]):
        if min(sizes[n]) < 10:
            assert (shown_cases, is_unjudged) == (None, True)
            assert any(other[n][np.argmin(sizes[n])] != min(sizes[n]) for other in look_alikes(sizes))
        if sum(sizes[n]) < 10:
            assert shown_people is None
            assert any(other[n].sum() != sum(sizes[n]) for other in look_alikes(sizes))


def test_the_model_is_compared_with_and_without_race_whichever_the_site_uses():
    used, hidden = (validate(people(1500), "routine-ehr", without=without) for without in ((), ["race"]))
    assert used.race == hidden.race
    assert [row.level for row in used.race] == ["everyone", "asian", "black", "hispanic", "white", "other"]
    for row in used.race:
        for compared, found in ((row.with_race, used), (row.without_race, hidden)):
            own = figures(group(found, row.level), "routine-ehr")
            assert compared == approx({name: own[name] for name in compared})
        assert 0 != row.c_gain.value == approx(row.with_race["c"] - row.without_race["c"])
    assert any(sentence.startswith("Without race") for sentence in used.findings)
    assert validate(people(300)).race == validate(people(300).drop(columns="race"), "routine-ehr").race == []
