import json
import re

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from pytest import approx
from scipy import stats

import glycue
from glycue import InputError, workbench
from glycue.models.protocol import expit
from glycue.settings import load_settings
from glycue.workbench.stats import repeats
from glycue.workbench.stats.calibration import hosmer_lemeshow
from glycue.workbench.stats.sampling import Sampling
from tests.workbench.people import AGE_SEX_BMI, TRUTH, linear_model, people


def validate(table, models=TRUTH, repeats=100, **columns):
    return workbench.validate(workbench.read_dataset(table, **columns), models, repeats=repeats)


def figures(group, model="truth"):
    return {name: estimate.value for name, estimate in group.models[model].measures.items()}


def group(found, level, outcome="outcome"):
    [own] = [each for each in found.groups if (each.outcome, each.level) == (outcome, level)]
    return own


@pytest.fixture(scope="module")
def found():
    table = people()
    table["hba1c"] = np.where(table.pop("outcome"), np.where(table["glucose"] > 110, 6.5, 5.7), 5.6)
    return validate(table, [TRUTH, AGE_SEX_BMI, "uspstf"])


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        (people(6000), "These figures support a trial"),
        (people(400), "Add patients"),
        (people(shift=0.6), "Recalibrate"),
        (people(slope=0.7, shift=-0.15), "Recalibrate"),
        (people(slope=0.2), "Do not rely"),
        (people(slope=-1), "Check the outcome column"),
    ],
)
def test_the_first_sentence_says_what_to_do(table, advice):
    assert validate(table).findings[0].startswith(advice)


def test_a_group_that_the_model_fails_is_named():
    table = pd.concat([people().query("race != 'asian'"), people(800, 1, shift=1).assign(race="asian")])
    [sentence] = [each for each in validate(table).findings if "clearly off" in each]
    assert re.findall(r"race (\w+)", sentence) == ["asian"]


def test_a_fault_that_all_groups_share_is_not_laid_on_any():
    assert not [each for each in validate(people(shift=0.7)).findings if "clearly off" in each]


def test_a_threshold_that_tests_nobody_is_not_supported():
    found = workbench.validate(workbench.read_dataset(people(6000)), TRUTH, thresholds={"truth": 0.9}, repeats=50)
    assert found.findings[0].startswith("Lower the threshold")


@pytest.mark.parametrize("threshold", [0.9, 0.01])
def test_the_threshold_that_is_advised_comes_with_a_setting_that_does_what_it_says(tmp_path, threshold):
    data, model = workbench.read_dataset(people(6000)), replace(TRUTH, id="v1.2", threshold=threshold)
    advice = workbench.validate(data, model, repeats=20).findings[0]
    (tmp_path / "site.toml").write_text(advice.partition("The setting is ")[2].removesuffix("."))
    again = workbench.validate(data, model, repeats=20, settings=load_settings(tmp_path / "site.toml"))
    rates = figures(again.overall, "v1.2")
    assert again.findings[0].startswith("These figures support a trial")
    said = [float(share) / 100 for share in re.findall(r"([\d.]+)%", advice)]
    assert said == approx([again.models[0].threshold, rates["tested"], rates["sensitivity"]], abs=0.01)


def test_three_sites_that_differ_are_a_small_sample():
    sites = pd.concat(people(2000, site, shift).assign(site=site) for site, shift in enumerate((-0.2, 1, 1.5)))
    found = validate(sites, clusters="site")
    assert found.findings[0].startswith("Add patients")
    assert found.overall.models["truth"].sample_size.effective < 100


def test_a_rate_of_none_in_few_is_not_certain():
    table = people(300)
    found = workbench.validate(workbench.read_dataset(table), TRUTH, thresholds={"truth": 0.999}, repeats=50)
    sensitivity = found.overall.models["truth"].measures["sensitivity"]
    expected = stats.binomtest(0, table["outcome"].sum()).proportion_ci(method="wilson")
    assert [sensitivity.value, sensitivity.low, sensitivity.high] == approx([0, *expected], abs=1e-5)


@pytest.mark.parametrize("clusters", [0, 3, 50])
def test_hosmer_lemeshow_keeps_its_level_with_uneven_weights_and_few_cases(clusters):
    rng, count, rejected = np.random.default_rng(0), 2000, 0
    for _ in range(400):
        risk = expit(rng.normal(-2, 1.2, count))
        design = Sampling.of(count, rng.lognormal(0, 1, count), None, np.arange(count) % clusters if clusters else None)
        rejected += hosmer_lemeshow(risk, rng.binomial(1, risk), design).p < 0.05
    assert rejected / 400 < 0.09


def test_a_model_is_not_tested_by_the_file_that_it_was_fitted_on(tmp_path):
    people().to_csv(tmp_path / "ours.csv")
    data = workbench.read_dataset(tmp_path / "ours.csv")
    for made in (workbench.fit(data, repeats=10), workbench.recalibrate(data, TRUTH, repeats=10)):
        assert (
            f"ours.csv that {made.model.id} was"
            in workbench.validate(data, [TRUTH, made.model], repeats=10).findings[1]
        )


def test_a_planted_miscalibration_is_recovered():
    found = figures(validate(people(60_000, slope=0.7), repeats=10).overall)
    assert found["slope"] == approx(0.7, abs=0.03)
    assert figures(validate(people(60_000, shift=0.5), repeats=10).overall)["intercept"] == approx(0.5, abs=0.04)


def test_the_intervals_cover_the_truth():
    """In 60 samples, a 95% interval misses more than 8 times with a chance of 0.003."""
    truth = {"slope": 1, "intercept": 0, "observed_over_expected": 1}
    datasets = (workbench.read_dataset(people(600, seed)) for seed in range(60))
    trials = [workbench.recalibrate(data, TRUTH, repeats=100).overall.models["before"].measures for data in datasets]
    assert all(0 < sum(trial[name].excludes(value) for trial in trials) <= 8 for name, value in truth.items())


def test_a_group_is_judged_as_if_it_were_the_whole_table():
    table = people()
    alone = validate(table.query("35 <= age < 50")).overall
    assert figures(group(validate(table), "35 to 49")) == approx(figures(alone))


def test_the_groups_part_everyone_and_unknown_is_a_group():
    table = people()
    table.loc[:6, "race"] = None
    found = validate(table)
    for by in ("sex", "age", "race"):
        assert sum(each.people for each in found.judged_by(by)) == len(table)
    few = group(found, "unknown")
    assert (few.people, few.cases, few.prevalence, few.models) == (None, None, None, {})


def test_a_weight_counts_as_that_many_rows():
    table = people(1500).assign(copies=lambda table: 1 + table.index % 3)
    weighted = figures(validate(table, weights="copies").overall)
    copied = figures(validate(table.loc[table.index.repeat(table["copies"])]).overall)
    # The smoother's window holds a share of the rows, not of the weight.
    assert weighted.pop("ici") == approx(copied.pop("ici"), abs=1e-3)
    assert weighted == approx(copied)


def test_rows_of_one_patient_do_not_narrow_an_interval():
    def width(found):
        c = found.overall.models["truth"].measures["c"]
        return c.high - c.low

    once = people(800).reset_index(names="patient")
    repeated = validate(pd.concat([once] * 4), clusters="patient")
    assert width(repeated) == approx(width(validate(once)), rel=0.01)
    assert repeated.overall.models["truth"].sample_size.effective == approx(800, abs=2)


def test_a_column_named_weight_can_be_the_surveys():
    table = people().assign(weight=20_000.0, height=170).rename(columns={"bmi": "x"})
    with pytest.raises(InputError, match="needs bmi"):
        validate(table, weights="weight")


@pytest.mark.parametrize(("separator", "decimal"), [(";", "."), ("\t", ","), (";", ",")])
def test_weights_of_three_decimals_are_not_taken_for_thousands(tmp_path, separator, decimal):
    table = pd.DataFrame({"age": [50, 60], "outcome": [0, 1], "w": [0.569, 1.114]})
    table.to_csv(tmp_path / "in.csv", sep=separator, decimal=decimal, index=False)
    assert workbench.read_dataset(tmp_path / "in.csv", weights="w").weights.tolist() == [0.569, 1.114]


def test_a_column_that_only_a_breakdown_needs_costs_that_breakdown():
    found = validate(people().assign(race="group 3", hba1c="done"), strata="sex")
    assert {each.by for each in found.groups} == {"all", "sex", "age"}
    assert [sentence.partition(".")[0] for sentence in found.findings[-2:]] == [
        "Diabetes alone is not judged",
        "There are no figures by race",
    ]


def test_lone_clusters_are_pooled():
    for strata in ([0, 1, 1, 2], [0, 0, 1, 1, 2], [0, 1, 1], [0, 1, 2]):
        sampling = Sampling.of(len(strata), strata=np.array(strata), clusters=np.arange(len(strata)))
        assert np.bincount(sampling.stratum).min() >= 2


def test_diabetes_alone_has_no_calibration(found):
    diabetes = group(found, "everyone", "diabetes")
    assert 0 < diabetes.cases < found.overall.cases
    assert figures(diabetes)["c"] > figures(found.overall)["c"]
    assert "slope" not in figures(diabetes)


def test_a_rule_is_compared_on_ranking_and_its_own_cut_off(found):
    assert set(found.overall.first_against["uspstf"]) == {"c", "pr_auc", "nri_at_thresholds"}
    ours, rule = figures(found.overall), figures(found.overall, "uspstf")
    gain = sum(ours[rate] - rule[rate] for rate in ("sensitivity", "specificity"))
    assert found.overall.first_against["uspstf"]["nri_at_thresholds"].value == approx(gain)
    assert rule["c"] == approx((rule["sensitivity"] + rule["specificity"]) / 2)
    assert found.overall.first_against["uspstf"]["pr_auc"].p < 0.05


def test_two_equal_models_do_not_differ():
    twin = linear_model("twin", -10.5, age=0.05, bmi=0.08, glucose=0.05)
    differences = validate(people(600), [TRUTH, twin]).overall.first_against["twin"]
    assert {(each.value, each.p) for each in differences.values()} == {(0, 1)}


def test_set_sensitivities_and_net_benefit_by_counting():
    table = glycue.score(people(), TRUTH)
    found, cases = validate(table.drop(columns=["risk", "note"])).overall.models["truth"], table[table["outcome"]]
    [point] = [point for point in found.thresholds if point.chosen_as == "sensitivity 80%"]
    assert (cases["risk"] >= point.threshold).mean() >= 0.8 > (cases["risk"] > point.threshold).mean()
    tested = table[table["risk"] >= 0.2]["outcome"]
    curve = found.curves["decision"]
    benefit = (tested.sum() - (~tested).sum() / 4) / len(table)
    assert curve["net_benefit"][curve["risk"].index(0.2)] == approx(benefit, abs=1e-5)


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("hba1c", ["5.6", "5.7", "6.5"]),
        ("hba1c", np.array([5.6, 5.7, 6.5], np.float32)),
        ("HbA1c (mmol/mol)", [38, 47, 48]),
        ("A1c", ["<4.0", "6,4%", ">14"]),
    ],
)
def test_an_hba1c_is_classified_as_reported(heading, values):
    data = workbench.read_dataset(pd.DataFrame({heading: values}))
    assert (data.outcome.tolist(), data.diabetes.tolist()) == ([0, 1, 1], [0, 0, 1])


def test_everyone_left_out_is_counted_once():
    table = people().astype(object)
    table.loc[:4, "outcome"], table.loc[3:9, "bmi"], table.loc[10, "age"] = None, "?", 90
    about = validate(table).data
    assert about.left_out == {"outcome is unknown": 5, "truth does not cover this age": 1, "bmi is unknown": 5}
    assert about.people == len(table) - 11


def test_a_rule_without_one_of_its_columns_needs_a_stated_assumption():
    with pytest.raises(InputError, match="--assume family_history=no"):
        validate(people(), "hk-framework")
    absent = ("family_history", "prediabetes", "cardiovascular_disease", "gestational_diabetes", "pcos", "steroids")
    found = validate(people().assign(waist=70, dbp=60), "hk-framework", assume=dict.fromkeys(absent, "no"))
    assert "pcos = no" in " ".join(found.findings)


@pytest.mark.parametrize(
    ("table", "columns", "cause"),
    [
        (people().drop(columns="outcome"), {}, "no column outcome or hba1c"),
        (people(), {"weights": "wt"}, 'no column "wt"'),
        (people(), {"outcome": "smoking"}, "is not yes, no, 1 or 0"),
        (people().assign(outcome=[*["diabetes"] * 4, *["yes", "no"] * 1998]), {}, '"diabetes" is not yes, no'),
        (people().assign(outcome=False), {}, "at least 10"),
        (people().assign(site="a"), {"clusters": "site"}, "one cluster"),
        (people().assign(w=[1e5, *[1] * 3999]), {"weights": "w"}, "so uneven"),
    ],
)
def test_data_that_cannot_be_judged(table, columns, cause):
    with pytest.raises(InputError, match=cause):
        validate(table, **columns)


def test_a_seed_gives_the_same_digits_on_any_number_of_cores(monkeypatch):
    data = workbench.read_dataset(people(600))
    first, other_seed = (workbench.validate(data, TRUTH, repeats=300, seed=seed).to_dict() for seed in (0, 1))
    fitted = workbench.fit(data, repeats=60).to_dict()
    parallel = repeats.Parallel
    monkeypatch.setattr(repeats, "Parallel", lambda _, **options: parallel(1, **options))
    assert workbench.validate(data, TRUTH, repeats=300).to_dict() == first != other_seed
    assert workbench.fit(data, repeats=60).to_dict() == fitted


def test_the_report_stands_alone_and_holds_the_jsons_figures(found, tmp_path):
    found.save(tmp_path / "report.html")
    html, saved = (tmp_path / "report.html").read_text("utf-8"), json.loads((tmp_path / "report.json").read_bytes())
    assert saved == found.to_dict()
    assert set(re.findall(r'(?:src|href)="(\w+)', html)) == {"data"}
    for each in saved["groups"]:
        assert all(f"{own['measures']['c']['value']:.3f}" in html for own in each["models"].values())
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", html))


def test_text_from_a_table_stays_text(tmp_path):
    table = people(300).rename(columns={"outcome": "<script>x</script>"})
    validate(table, outcome="<script>x</script>").save(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;script&gt;" in html
    assert "<script" not in html


@pytest.mark.parametrize("count", [45, 150])
@pytest.mark.parametrize(
    "model", [TRUTH, "guangzhou-bn", linear_model("flat", -1, age=0), linear_model("sure", 90, age=1)]
)
def test_small_samples_and_blunt_models_still_get_a_report(tmp_path, count, model):
    data = workbench.read_dataset(people(count))
    found = workbench.validate(data, model, repeats=50, everyone=True)
    found.save(tmp_path / "report.html")
    assert "support a trial" not in found.findings[0]
    assert not re.search(r"\b(nan|inf)\b", " ".join(found.findings))
