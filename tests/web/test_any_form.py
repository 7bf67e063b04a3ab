"""Whatever is typed into a form or an address, the answer is a page and no failure."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glycue.models.registry import built_in_ids
from glycue.predictors.catalogue import PREDICTORS
from glycue.web.smart.session import ENTERABLE
from tests.fake_ehr import FakeEhr
from tests.web.launching import site

EHR = FakeEhr()
PERSON = {"age": "60", "sex": "male", "bmi": "31", "height": "170", "height.unit": "cm", "glucose": "104"}
WORDS = ["", "0", "-1", "1,5", "60", "1e999", "9" * 400, "nan", "٣", "½", "\0", "\r\n", "<b>", "in", "true", "//["]
texts = st.sampled_from(WORDS) | st.text(max_size=5)
models = st.fixed_dictionaries({"model": st.sampled_from(built_in_ids())})


def forms(*names):
    return st.dictionaries(st.sampled_from(names), texts, max_size=4)


def with_units(names):
    return [*names, *(f"{name}.unit" for name in names)]


@given(
    models, forms(*with_units(PREDICTORS)) | forms(*PERSON, "weight", "model", "units", "system", "clear", "calculate")
)
def test_the_calculators_form(model, changes):
    assert EHR.send("POST", "/calculator", data=PERSON | model | changes).status_code in {200, 404}


@given(
    st.sampled_from(["/calculator", "/calculator/table", "/calculator/template"]),
    models,
    forms("model", "units", "system"),
)
def test_the_calculators_addresses(path, model, changes):
    assert EHR.send("GET", path, params=model | changes).status_code in {200, 404}


@pytest.fixture(scope="module")
def launched():
    with site(database_url="sqlite://") as running:
        yield running, running.launch().url


@given(st.sampled_from(["launch", "callback"]), forms("iss", "launch", "state", "code", "error"))
def test_the_apps_addresses(launched, step, changes):
    running, _ = launched
    query = {"iss": f"{running.ehr.address}/fhir"} | changes
    assert running.http.get(f"{running.glycue}/smart/{step}", params=query, follow_redirects=False).status_code < 500


@settings(max_examples=30)
@given(forms(*with_units(ENTERABLE)))
def test_the_apps_form(launched, form):
    running, url = launched
    assert running.http.post(url, data=form).status_code in {200, 422}
