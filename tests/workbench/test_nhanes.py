import gzip
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from pytest import approx

from glycue import InputError
from glycue.workbench.data import nhanes
from glycue.workbench.data.cohorts import casacchia_cohort, nhanes_dataset, screening_cohort
from glycue.workbench.data.nhanes import CYCLES, load_nhanes


@pytest.fixture(scope="module")
def people(data):
    return load_nhanes(data / "nhanes", CYCLES)


@pytest.fixture(scope="module")
def latest(people):
    return people[people["cycle"] == "2017-2020"]


@pytest.mark.parametrize(
    ("cycle", "count", "share", "weighted"),
    [
        ("2005-2006", 4324, 17.5, 15.0),
        ("2007-2008", 4625, 28.3, 22.6),
        ("2009-2010", 4991, 30.4, 25.3),
        ("2011-2012", 4321, 29.3, 23.7),
        ("2013-2014", 4582, 25.5, 20.6),
        ("2015-2016", 4076, 27.9, 22.6),
        ("2017-2020", 6117, 28.9, 21.5),
    ],
)
def test_raised_hba1c_among_adults_never_told(people, cycle, count, share, weighted):
    """The files hold one more in 2007-2008 and in 2017-2020, whose HbA1c is under 3% and so implausible."""
    cohort = people[(people["cycle"] == cycle) & people["hba1c"].notna() & ~people["told"]]
    raised = cohort["hba1c"] >= 5.7
    assert len(cohort) == count
    assert 100 * raised.mean() == approx(share, abs=0.05)
    assert 100 * cohort["exam_weight"][raised].sum() / cohort["exam_weight"].sum() == approx(weighted, abs=0.05)


def test_the_papers_cohort(latest):
    cohort = casacchia_cohort(latest)
    cases = cohort[cohort["hba1c"] >= 5.7].eval("non_hdl = total_cholesterol - hdl")
    assert (len(cohort), len(cases)) == (2351, 709)
    means = cases[["age", "bmi", "non_hdl", "total_cholesterol"]].mean()
    assert means.tolist() == approx([55.2, 31.1, 138.7, 190.5], abs=0.05)
    assert (cases["race"] == "black").mean() == approx(0.351, abs=0.0005)
    assert (cases["smoking"] == "current").mean() == approx(0.210, abs=0.0005)


def test_a_zero_weight_is_zero(latest):
    assert not latest["fasting_weight"].between(0, 1, inclusive="neither").any()


def test_pooled_weights_add_up_to_one_adult_population(people):
    assert 220e6 < people["exam_weight"].sum() < 250e6
    by_cycle = people.groupby("cycle")["exam_weight"].sum()
    assert by_cycle["2017-2020"] / by_cycle["2015-2016"] == approx(1.6, rel=0.05)


def test_before_2011_asian_and_other_are_unknown(people):
    early = people[people["cycle"] < "2011"]
    assert set(early["race"].dropna()) == {"black", "hispanic", "white"}
    assert early["race"].isna().any()
    assert people.loc[people["cycle"] > "2011", "race"].notna().all()


def test_those_not_asked_about_smoking_are_not_never_smokers(people):
    teenagers = people[(people["age"] < 20) & (people["cycle"] < "2013")]
    assert len(teenagers) > 1000
    assert teenagers["smoking"].isna().all()


def test_every_cycle_has_one_top_age(people):
    assert set(people.groupby("cycle")["age"].max()) == {80}


def test_the_screening_cohort_has_nobody_pregnant_told_or_treated(people):
    excluded = ["pregnant", "told", "treated"]
    assert people[excluded].any().all()
    assert not screening_cohort(people)[excluded].any().any()


def test_questions_that_a_no_skips_are_no_and_those_not_asked_are_unknown(people, latest):
    assert not latest.loc[latest["sex"] == "male", "gestational_diabetes"].fillna(True).any()
    assert not latest.loc[~latest["hypertension"].fillna(True), "antihypertensive"].fillna(True).any()
    assert latest.loc[latest["age"] < 20, ["family_history", "cardiovascular_disease"]].isna().all().all()
    assert people.loc[people["cycle"] == "2005-2006", ["inactive", "gestational_diabetes"]].isna().all().all()
    assert not latest.loc[latest["vigorous_minutes"] >= 75, "inactive"].fillna(True).any()


def test_the_surveys_design(data):
    """CDC's files for 2017-2020 have 49 clusters in 24 strata."""
    sampling = nhanes_dataset(data / "nhanes").sample().sampling
    assert (len(sampling.stratum), sampling.degrees_of_freedom) == (49, 25)


@pytest.fixture
def cdc(data, tmp_path, monkeypatch):
    """A server with the files at CDC's paths, and an empty cache."""
    asked, broken = [], set()

    class Files(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            [path] = (data / "nhanes").rglob(f"{self.path.rpartition('/')[2]}.gz")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"<html>Not found</html>" if self.path in broken else gzip.decompress(path.read_bytes()))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Files) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(nhanes, "CDC", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(nhanes, "user_cache_path", lambda _: tmp_path)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield asked, broken
        server.shutdown()


def test_files_are_downloaded_once_and_an_error_page_is_not_kept(cdc, latest):
    asked, broken = cdc
    broken.add("/2017/DataFiles/P_GHB.xpt")
    with pytest.raises(InputError, match=r"P_GHB\.xpt is not a SAS transport file"):
        load_nhanes(None, ["2017-2020"])
    broken.clear()
    for _ in range(2):
        assert load_nhanes(None, ["2017-2020"])["hba1c"].equals(latest["hba1c"])
    assert asked[:2] == ["/1988/DataFiles/RXQ_DRUG.xpt", "/2017/DataFiles/P_DEMO.xpt"]
    assert [path for path in set(asked) if asked.count(path) > 1] == ["/2017/DataFiles/P_GHB.xpt"]


def test_a_missing_or_broken_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"lacks RXQ_DRUG\.xpt"):
        load_nhanes(tmp_path, ["2017-2020"])
    (tmp_path / "RXQ_DRUG.XPT").write_text("<html>Page not found</html>" * 100)
    with pytest.raises(InputError, match="not a SAS transport file"):
        load_nhanes(tmp_path, ["2017-2020"])
