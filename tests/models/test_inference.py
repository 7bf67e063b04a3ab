"""Each shortcut against the plain definition."""

from itertools import permutations, product

import numpy as np
import pytest
from msgspec.structs import replace
from pytest import approx

import glycue
from glycue.models.protocol import expit, logit, shapley
from glycue.models.trees import Split
from glycue.predictors.catalogue import CHOICES

NETWORK = glycue.load_model("guangzhou-bn-refit").parameters
BEIJING = glycue.load_model("beijing-clusters-refit")


def test_shapley_values_are_the_mean_gain_over_every_order_of_joining():
    def risk(x):
        return expit(x[0] * x[1] - x[2] ** 2 * x[0] + x[3])

    patient, reference, expected = np.array([1.0, 2, -1, 0.5]), np.array([0.3, 0, 0.2, 0.5]), np.zeros(4)
    for order in permutations(range(4)):
        mixed = reference.copy()
        for player in order:
            before, mixed[player] = logit(risk(mixed)), patient[player]
            expected[player] += (logit(risk(mixed)) - before) / 24
    assert shapley(risk, patient, reference) == approx(expected)


def test_a_network_sums_out_what_is_unknown_as_enumeration_does():
    rng, nodes = np.random.default_rng(0), NETWORK.nodes
    worlds = np.array(list(product(*(range(node.size) for node in nodes)))).T
    *chances, risks = (table[tuple(worlds[family])] for table, family in NETWORK.tables)
    for _ in range(40):
        known = {place: rng.integers(node.size) for place, node in enumerate(nodes) if rng.random() < 0.4}
        fitting = np.all([worlds[0] >= 0, *(worlds[place] == state for place, state in known.items())], axis=0)
        columns = {node.input: np.array([np.nan]) for node in nodes}
        for place, state in known.items():
            cuts = nodes[place].cuts
            columns[nodes[place].input][0] = [cuts[0] - 1, *cuts][state] if cuts else state
        assert NETWORK.risk(columns)[0] == approx(np.average(risks, weights=np.prod(chances, axis=0) * fitting))


def test_what_the_markov_blanket_shields_is_given_no_part():
    model = glycue.load_model("guangzhou-bn-refit")
    contributions = model.predict(age=70, sbp=160, triglycerides=300, bmi=31, fasting_glucose=112).contributions
    assert {name for name, value in contributions.items() if value} == set(NETWORK.parents)
    assert model.predict(age=70, sbp=160, triglycerides=300).contributions["triglycerides"] > 0


def test_a_network_is_not_asked_about_someone_whose_glucose_is_already_diabetic():
    rows = glycue.score([{"age": 60, "FPG (mmol/L)": x} for x in (6.99, 7.0)], "guangzhou-bn-refit")
    assert rows[0]["risk"] > 0.4
    assert (rows[1]["risk"], "126 mg/dL or more" in rows[1]["note"]) == (None, True)


def test_deep_trees_are_walked_and_explained_as_by_the_definition():
    def walk(node, columns):
        if not isinstance(node, Split):
            return node
        return np.where(node.says_yes(columns[node.input]), walk(node.yes, columns), walk(node.no, columns))

    def grow(depth):
        name = str(rng.choice([*ranges, "smoking"]))
        test = str(rng.choice(CHOICES[name].levels)) if name == "smoking" else float(rng.integers(*ranges[name]))
        return Split(name, test, True, grow(depth - 1), grow(depth - 1)) if depth else float(rng.normal(0, 0.2))

    rng, ranges = np.random.default_rng(1), {"age": (20, 80), "bmi": (18, 40), "sbp": (90, 180)}
    sums = np.linspace(-8, 8, 20_001)
    forest = replace(
        glycue.load_model("hong-kong-xgb-refit").parameters,
        typical={"age": 50.0, "bmi": 27.0, "sbp": 120.0, "smoking": "never"},
        curve=tuple(zip(sums.tolist(), expit(sums).tolist(), strict=True)),
        trees=tuple(grow(4) for _ in range(10)),
    )
    values = np.array([rng.integers(*bounds, 30) for bounds in (*ranges.values(), (0, 3))], float)

    def risk(values):
        return expit(sum(walk(tree, dict(zip(forest.typical, values, strict=True))) for tree in forest.trees))

    columns = dict(zip(forest.typical, values, strict=True))
    assert forest.risk(columns) == approx(risk(values), abs=1e-6)
    expected = np.array([shapley(risk, patient, np.array([50.0, 27, 120, 2])) for patient in values.T])
    assert approx(expected, abs=1e-4) == forest.explain(columns).contributions.T


LEAN = {"age": 50, "sex": "male", "waist": 80, "sbp": 110, "hdl": 60, "family_history": "no"}
RAISED = LEAN | {"waist": 130, "hdl": 30, "family_history": "yes"}


@pytest.mark.parametrize(
    ("person", "bmi", "cholesterol", "triglycerides", "glucose", "grade"),
    [
        (LEAN, 30, 6, 1.8, 5.85, "none"),
        (LEAN, 22, 4, 1, 5.86, "high"),
        (LEAN, 22, 4, 1, None, None),
        (RAISED, 26.8, 5.18, 1.7, 5, "low"),
        (RAISED, 26.9, 5.18, 1.7, 5, "low"),
        (RAISED, 26.9, 5.19, 1.7, 5, "medium"),
        (RAISED, 26.9, 5.19, 1.71, 5, "high"),
        (RAISED, 26.9, 5.19, 1.7, None, "medium"),
    ],
)
def test_the_beijing_grades(person, bmi, cholesterol, triglycerides, glucose, grade):
    labs = {"cholesterol (mmol/L)": cholesterol, "triglycerides (mmol/L)": triglycerides, "FPG (mmol/L)": glucose}
    [row] = glycue.score([person | labs | {"bmi": bmi}], BEIJING)
    assert (row["relative_risk"] > BEIJING.parameters.raised_above) == (person is RAISED)
    assert row["grade"] == grade
    assert ("without fasting_glucose" in row["note"]) == (glucose is None)


def test_a_row_with_no_risk_has_no_grade_and_a_column_of_that_name_is_kept():
    rows = [RAISED | {"cholesterol": 200, "triglycerides": 150, "Grade": "7b", "age": age} for age in (15, 50)]
    child, adult = glycue.score(rows, BEIJING)
    assert (child["risk"], child["relative_risk"], child["grade"]) == (None, None, None)
    assert (adult["input_Grade"], adult["grade"]) == ("7b", "low")
