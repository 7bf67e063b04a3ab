"""Each check passes a good service, fails a broken one, and is skipped when there is nothing to see."""

import pytest

from glycue.conformance.cards import check_response, check_uuids
from glycue.conformance.catalogue import CHECKS
from glycue.conformance.discovery import check_discovery
from glycue.conformance.report import CheckStatus, Report
from tests.conformance.reference import GONE, Reference, faulted, having, new_discovery, new_response

SERVICE, CARD = "services.0", "cards.0"
SUGGESTION = f"{CARD}.suggestions.0"
ACTION = f"{SUGGESTION}.actions.0"
FAULTS = [
    ("JSON-1", "plain http"),
    ("JSON-1.type", "labelled as text"),
    ("JSON-2", {f"{CARD}.links": []}),
    ("JSON-2", {f"{CARD}.detail": ""}),
    ("JSON-2", {f"{SERVICE}.usageRequirements": None}),
    ("JSON-3", {f"{CARD}.extension": [{"url": "urn:x"}]}),
    ("JSON-3.fields", {f"{CARD}.risk": 0.4}),
    ("JSON-4", {f"{CARD}.source.topic.system": GONE}),
    ("JSON-5", "crashes on a new field"),
    ("DISC-1", {"services": GONE}),
    ("DISC-1", {SERVICE: "advice"}),
    ("DISC-2", {f"{SERVICE}.description": GONE}),
    ("DISC-2", {f"{SERVICE}.id": "../admin"}),
    ("DISC-3", {f"{SERVICE}.title": GONE}),
    ("PRE-1", {f"{SERVICE}.prefetch.weight": "https://fhir.example.org/Observation"}),
    ("PRE-1", {f"{SERVICE}.prefetch.weight": "Observation?patient={{context.patient.id}}"}),
    ("PRE-2", {f"{SERVICE}.prefetch.weight": "Observation/$lastn?patient={{context.patientId}}"}),
    ("PRE-2", {f"{SERVICE}.prefetch.weight": "MedicationRequest?_include=MedicationRequest:medication"}),
    ("PRE-3", "crashes on null"),
    ("PRE-5", "crashes on an outcome"),
    ("PRE-7", "crashes without prefetch"),
    ("REQ-1", "crashes on order-sign"),
    ("REQ-4", "slow"),
    ("REQ-5", "204"),
    ("REQ-5", {"cards": GONE}),
    ("REQ-6.id", "any id"),
    ("REQ-6.body", "crashes on a bad body"),
    ("REQ-6.hook", "any hook"),
    ("REQ-6.echo", "echoes"),
    ("V3-3", "plain errors"),
    ("CTX-4", "crashes on a reference"),
    ("CARD-1", {f"{CARD}.summary": "x" * 140}),
    ("CARD-2", {f"{CARD}.indicator": "hard-stop"}),
    ("CARD-3", {f"{CARD}.source.label": GONE}),
    ("CARD-3", {f"{CARD}.source.icon": "/icon.png"}),
    ("CARD-4", {f"{CARD}.detail": ["A line."]}),
    ("CARD-5", {f"{CARD}.uuid": "always-the-same"}),
    ("CARD-6", {f"{CARD}.selectionBehavior": GONE}),
    ("CARD-7", {f"{SUGGESTION}.label": GONE}),
    ("CARD-7", {f"{CARD}.suggestions.1.isRecommended": True}),
    ("CARD-8", {f"{ACTION}.type": "order"}),
    ("CARD-8", {f"{ACTION}.description": GONE}),
    ("CARD-8", {f"{ACTION}.resource": GONE}),
    ("CARD-8.fhir", {f"{ACTION}.resource.intent": GONE}),
    ("CARD-8.fhir", {f"{ACTION}.resource.resourceType": "ProcedureRequest"}),
    ("CARD-8.delete", {f"{SUGGESTION}.actions.1.resourceId": "1"}),
    ("CARD-10", {f"{CARD}.overrideReasons.0.display": GONE}),
    ("CARD-11", {f"{CARD}.links.0.url": "launch.html"}),
    ("CARD-12", {f"{CARD}.links.0.type": "absolute"}),
    ("CARD-14", {"systemActions.0.type": "create"}),
    ("FB-2", "refuses feedback"),
    ("FB-3", "refuses acceptance"),
    ("FB-4", "refuses reasons"),
    ("FB-5", "refuses batches"),
    ("FB-6", "open feedback"),
    ("JWT-1", "open discovery"),
    ("JWT-3.none", "takes none"),
    ("JWT-3.hmac", "takes HS256"),
    ("JWT-4", "no aud list"),
    ("JWT-5", "ignores iss"),
    ("JWT-7.audience", "ignores aud"),
    ("JWT-7.audience", "takes discovery's aud"),
    ("JWT-7.expiry", "ignores exp"),
    ("JWT-7.signature", "ignores signature"),
    ("JWT-8", "ignores jti"),
    ("JWT-9.status", "403"),
    ("JWT-9.reason", "explains"),
    ("JWT-9.reason", "hints"),
    ("CORS-2.preflight", "wildcard headers"),
    ("CORS-2.answers", "no CORS on errors"),
    ("CORS-2.others", "any origin"),
]


def starting(*prefixes):
    return {name for name in CHECKS if name.startswith(prefixes)}


def test_the_reference_service_passes_every_check():
    assert having(Reference().check(), CheckStatus.PASSED) == CHECKS.keys()


def test_every_check_has_a_fault():
    assert {check for check, _ in FAULTS} == CHECKS.keys()


@pytest.mark.parametrize(("check", "fault"), FAULTS, ids=[check for check, _ in FAULTS])
def test_a_fault_fails_its_check_and_no_other(check, fault):
    if fault == "plain http":
        report = Reference(base="http://cds.example.org").check("http://cds.example.org")
    else:
        report = (Reference(fault) if isinstance(fault, str) else Reference(edits=fault)).check()
    assert faulted(report) == {check}
    assert report.results[check].outcome == (
        CheckStatus.FAILED if CHECKS[check].level == "MUST" else CheckStatus.WARNING
    )


@pytest.mark.parametrize(
    ("service", "skipped", "reason"),
    [
        (Reference("no feedback"), starting("FB-"), "not offered"),
        (Reference(edits={f"{CARD}.uuid": GONE}), starting("FB-"), "no card with a uuid"),
        (Reference(edits={"cards": []}), {"CARD-1", "CARD-6", "JSON-4", "FB-2"}, "no card"),
        (Reference("always 412"), starting("CARD-", "REQ-4", "REQ-5"), "every call got 412"),
        (Reference(edits={"services": []}), starting("CARD-", "REQ-", "PRE-"), "no service"),
    ],
)
def test_what_the_specification_allows_is_skipped_and_not_failed(service, skipped, reason):
    report = service.check()
    assert faulted(report) == set()
    assert skipped <= having(report, CheckStatus.SKIPPED)
    assert any(reason in note for name in skipped for note in report.results[name].notes)


def test_a_service_need_not_authenticate():
    report = Reference("open").check(signer=None, origin=None)
    assert having(report, CheckStatus.PASSED) == CHECKS.keys() - starting("JWT-", "FB-6", "CORS-")
    assert faulted(report) == set()
    signed = Reference("open").check()
    assert faulted(signed) == having(signed, CheckStatus.WARNING) == {"JWT-1", "FB-6"}
    assert having(signed, CheckStatus.SKIPPED) == starting("JWT-") - {"JWT-1"}


def test_strict_makes_a_warning_a_failure():
    assert having(Reference("ignores signature").check(strict=True), CheckStatus.FAILED) == {"JWT-7.signature"}


@pytest.mark.parametrize(
    "entry",
    [
        {"prefetch": {"user": "{{context.userId}}", "role": "PractitionerRole/{{userPractitionerRoleId}}"}},
        {"prefetch": {"labs": "Observation?code:in=http://example.org/set&date=ge2020-01-01&_count=1"}},
        {"hook": "appointment-book", "prefetch": {"slot": "Slot/{{context.slotId}}"}},
        {"version": "3.0.0", "prefetch": {"labs": "Observation?date=gt{{today() - 90 days}}"}},
    ],
)
def test_templates_that_are_allowed(entry):
    report = Report()
    [service] = check_discovery(report, {"services": [new_discovery()["services"][0] | entry]}, ())
    assert (service.templates, faulted(report)) == (entry["prefetch"], set())


def test_fhir_may_pad_a_list_with_null():
    extension = {"extension": [{"url": "urn:x", "valueBoolean": True}]}
    patient = {"resourceType": "Patient", "name": [{"given": ["A", "B"], "_given": [None, extension]}]}
    report = Report()
    check_response(report, {"cards": [], "systemActions": [{"type": "update", "resource": patient}]})
    assert faulted(report) == set()


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("wrong", [None, 7, [[7]], {"resourceType": [7]}], ids=str)
def test_any_value_of_the_wrong_type_is_a_finding_and_no_crash(wrong):
    unnoticed = set()
    for body in (new_discovery(), new_response()):
        for parent, key in places(body):
            report, kept, parent[key] = Report(), parent[key], wrong
            if "services" in body:
                check_discovery(report, body, ())
            else:
                check_uuids(report, check_response(report, body))
            parent[key] = kept
            unnoticed |= set() if faulted(report) else {key}
    # An extension may hold anything, and the two lists are checked as they arrive.
    assert unnoticed <= {"extension", "org.example", "services", "cards"}
