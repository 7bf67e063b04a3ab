"""The prefetch templates."""

from urllib.parse import parse_qs, quote, urlsplit

import pytest

from glycue.chart.terminology import Terminology, tables_by_concept
from glycue.predictors.catalogue import FLAGS, MEASURES
from tests.fake_ehr import FakeEhr, cards, listed
from tests.records import SNOMED, coded, observation


def queries(**settings):
    templates = FakeEhr(**settings).templates()
    return {key: (urlsplit(template).path, parse_qs(urlsplit(template).query)) for key, template in templates.items()}


def test_every_measure_is_searched_for_by_all_of_its_codes_that_fit():
    asked = queries()
    for name, measure in MEASURES.items():
        for system, code in Terminology().observations.codes([name]):
            fits = system != SNOMED or measure.source not in ("glucose", "chemistry")
            assert (f"{system}|{code}" in asked[measure.source][1]["code"][0].split(",")) is fits


def test_every_flag_names_value_sets_that_exist():
    assert {concept for flag in FLAGS.values() for concept in flag.concepts} <= tables_by_concept().keys()


def test_blood_pressure_is_searched_for_by_its_panels_too():
    codes = queries()["bloodPressure"][1]["code"][0]
    assert all(f"|{code}" in codes for code in ("85354-9", "55284-4", "8480-6"))


def test_required_results_have_searches_of_their_own():
    asked = queries()
    assert "4548-4" in asked["hba1c"][1]["code"][0]
    assert not any(code in asked[key][1]["code"][0] for key in ("hba1c", "glucose") for code in ("72166-2", "8480-6"))


@pytest.mark.parametrize("ehr", ["standard", "epic", "oracle", "sandbox"])
def test_pre_1_pre_2_templates_are_portable(ehr):
    for template in FakeEhr(ehr=ehr).templates().values():
        filled = template.replace("{{context.patientId}}", "e" * 200).replace("{{context.encounterId}}", "e" * 200)
        assert "{" not in filled
        assert parse_qs(urlsplit(filled).query).keys() <= {"patient", "code", "class", "_count"}
        # The default limit of IIS, on which Epic's web services run.
        assert len(quote(filled, safe="?&=")) < 2048


@pytest.mark.parametrize("ehr", ["epic", "oracle"])
def test_epic_10_cerner_3_cerner_4_templates_stay_within_what_the_vendors_accept(ehr):
    for kind, query in queries(ehr=ehr).values():
        assert kind != "MedicationStatement"
        if kind == "Observation":
            assert "code" in query
            assert query.get("_count") == {"epic": None, "oracle": ["200"]}[ehr]
        else:
            takes_count = ehr == "oracle" and kind in {"MedicationRequest", "ServiceRequest"}
            assert query.keys() <= ({"patient", "_count"} if takes_count else {"patient"})


def test_a_site_can_name_the_sources_that_its_server_lacks():
    assert "familyHistory" not in queries(absent_sources=["familyHistory"])


def test_a_local_code_is_searched_for(httpx_mock):
    mapping = {"system": "urn:site", "code": "A1C #2&x", "concept": "hba1c"}
    ehr = listed(observation(coded("A1C #2&x", "urn:site"), 8, "%"), local_codes=[mapping], mock=httpx_mock)
    assert cards(ehr.open_chart(without=["hba1c"]))[0]["indicator"] == "warning"


def test_a_local_code_cannot_add_to_the_search():
    mapping = {"system": "urn:site", "code": "a,b|c", "concept": "hba1c"}
    assert queries(local_codes=[mapping])["hba1c"][1]["code"][0].endswith(r"urn:site|a\,b\|c")
