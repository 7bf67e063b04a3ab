"""What is sent to the service."""

import json
from dataclasses import replace
from datetime import date

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from fhir.resources.R4B import get_fhir_model_class

from glycue.conformance.discovery import MOST_SERVICES
from glycue.conformance.report import CheckStatus
from glycue.conformance.requests import made_up_requests
from glycue.errors import InputError
from tests.conformance.reference import BASE, SIGNER, Reference, faulted, having

OWN = {
    "hook": "encounter-start",
    "context": {"patientId": "real"},
    "prefetch": {"patient": {"resourceType": "Patient", "id": "real"}},
    "fhirAuthorization": {"access_token": "secret-token"},
}


def posted(service, ending="/advice"):
    calls = [each.content for each in service.requests if each.method == "POST" and each.url.path.endswith(ending)]
    return [json.loads(content) for content in calls if content.endswith(b"}")]


def test_templates_are_filled_from_a_patient_whose_dates_follow_today():
    templates = {
        "patient": "Patient/{{context.patientId}}",
        "user": "{{context.userId}}",
        "labs": "Observation?patient={{context.patientId}}&code=http://loinc.org%7C2345-7,4548-4,urn:other|2160-0",
        "drugs": "MedicationRequest?patient={{context.patientId}}",
        "encounter": "Encounter/{{context.encounterId}}",
    }
    request = made_up_requests("order-select", templates, date(2040, 6, 1))[0]()
    context, prefetch = request["context"], request["prefetch"]
    [order] = (entry["resource"] for entry in context["draftOrders"]["entry"])
    assert context["selections"] == [f"ServiceRequest/{order['id']}"]
    assert order["code"]["coding"][0]["code"] == "51990-0"
    assert (prefetch["patient"]["id"], prefetch["patient"]["birthDate"][:7]) == (context["patientId"], "1983-03")
    assert context["userId"] == f"Practitioner/{prefetch['user']['id']}"
    labs = [entry["resource"] for entry in prefetch["labs"]["entry"]]
    assert [(lab["code"]["text"], lab["effectiveDateTime"][:4]) for lab in labs] == [
        ("Glucose", "2040"),
        ("HbA1c", "2035"),
        ("Glucose", "2035"),
        ("Glucose", "2037"),
        ("HbA1c", "2032"),
        ("Glucose", "2040"),
    ]
    assert {each["subject"]["reference"] for each in (order, *labs)} == {f"Patient/{context['patientId']}"}
    assert prefetch["drugs"] == {"resourceType": "Bundle", "type": "searchset", "total": 0}
    assert prefetch.pop("encounter") is None
    for resource in (context["draftOrders"], *prefetch.values()):
        get_fhir_model_class(resource["resourceType"]).model_validate(resource)


def test_every_call_has_a_new_patient_and_instance():
    service = Reference()
    service.check()
    calls = [call for call in posted(service) if "hook" in call]
    assert {call["hook"] for call in calls} == {"patient-view", "order-sign", "no-such-hook"}
    assert len({call["context"]["patientId"] for call in calls}) == len(calls)
    assert len({call["hookInstance"] for call in calls}) == len(calls)


@pytest.mark.parametrize("ending", ["/", "/cds-services", "/cds-services/"])
def test_each_spelling_of_the_address(ending):
    assert faulted(Reference().check(BASE + ending)) == set()


def test_an_unknown_hook_is_skipped_until_a_request_is_given():
    edits = {"services.0.hook": "encounter-start"}
    [note] = Reference(edits=edits).check().results["REQ-1"].notes
    assert note.startswith("skipped for advice (encounter-start): there is no built-in request")
    service = Reference(edits=edits | {"services.1.id": "other", "cards.0.indicator": "secret-token"})
    report = service.check(service_ids=["advice"], requests=[OWN])
    assert report.results["CARD-2"].notes == ['advice (encounter-start): the indicator is "(token)"']
    assert posted(service)[0].items() >= OWN.items()
    assert posted(service, "/other") == posted(service, "/feedback") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"service_ids": ["other"]}, "no usable service with the id 'other'"),
        ({"requests": [OWN]}, "the hook 'encounter-start'"),
        ({"signer": None}, "demands a token"),
        ({"signer": replace(SIGNER, issuer="urn:stranger")}, "refused the token"),
    ],
)
def test_a_run_that_cannot_start_says_why(options, message):
    with pytest.raises(InputError, match=message):
        Reference().check(**options)


def test_a_token_may_be_demanded_only_for_calls():
    with pytest.raises(InputError, match="demands a token"):
        Reference("open discovery").check(signer=None)


def test_signing_with_rsa_for_a_tenant_behind_a_proxy():
    signer = replace(SIGNER, key=rsa.generate_private_key(65537, 2048), tenant="ward", jku=f"{BASE}/keys")
    service = Reference(signer=signer)
    report = service.check("http://localhost:8000", signer, audience_base=BASE)
    assert having(report, CheckStatus.PASSED) == report.results.keys()
    token = service.requests[0].headers["Authorization"].removeprefix("Bearer ")
    assert jwt.get_unverified_header(token) == {"alg": "RS384", "typ": "JWT", "kid": "key-1", "jku": f"{BASE}/keys"}


def test_a_long_list_of_services_is_cut_short_and_says_so():
    entries = [{"id": f"s{number}", "hook": "patient-view"} for number in range(MOST_SERVICES + 1)]
    service = Reference("open", edits={"services": entries})
    report = service.check(signer=None, origin=None)
    assert posted(service, f"/s{MOST_SERVICES - 1}")
    assert not posted(service, f"/s{MOST_SERVICES}")
    assert "all but the first" in report.results["REQ-1"].notes[-1]
