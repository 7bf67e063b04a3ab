import msgspec
import pytest

from glycue.cards.card import with_app_link
from glycue.cds import openapi
from tests.fake_ehr import HOOK_PATH, FakeEhr, cards
from tests.mutations import at, paths
from tests.records import full_panel, hba1c
from tests.signing import Signer


def described(ehr):
    return ehr.send("GET", "/openapi.json").json()


def operations(description):
    return [(method, path, each) for path, methods in description["paths"].items() for method, each in methods.items()]


@pytest.fixture(params=["local", "with an issuer"])
def ehr(request):
    if request.param == "local":
        return FakeEhr()
    return FakeEhr(signer=(signer := Signer()), metrics_token="m" * 32, **signer.settings())


def test_each_operation_answers_its_example_as_described(ehr):
    found = operations(described(ehr))
    assert len(found) == 6
    for method, path, operation in found:
        example = operation["requestBody"]["content"]["application/json"]["example"] if method == "post" else None
        scraper = {"headers": {"Authorization": f"Bearer {'m' * 32}"}} if path == "/metrics" else {}
        response = ehr.send(method, path, json=example, **scraper)
        assert response.status_code == 200, path
        if content := operation["responses"]["200"]["content"].get("application/json"):
            msgspec.json.decode(response.content, type=getattr(openapi, content["schema"]["$ref"].split("/")[-1]))


def test_it_says_which_operations_turn_a_stranger_away(ehr):
    for method, path, operation in operations(described(ehr)):
        status = ehr.send(method, path, headers={"X-Forwarded-For": "192.0.2.1"}).status_code
        assert str(status) in operation["responses"]
        assert (status == 401) == ("security" in operation)


@pytest.mark.parametrize("chart", [full_panel(), [hba1c(7)], [hba1c(7), hba1c(7, "2024-01-01")]])
def test_a_card_has_the_shape_described(chart):
    [card] = cards(FakeEhr(*chart).open_chart())
    sent = {"cards": [with_app_link(card, "https://glycue.example.org/smart/launch")]}
    assert msgspec.to_builtins(msgspec.convert(sent, openapi.Cards)) == sent


def test_an_error_has_the_shape_described():
    response = FakeEhr().send("POST", HOOK_PATH, json={})
    assert msgspec.json.decode(response.content, type=openapi.OperationOutcome).issue[0].code == "invalid"


def test_references_lead_somewhere_and_patterns_are_javascripts():
    description = described(FakeEhr())
    references = {at(description, path) for path in paths(description) if path[-1] == "$ref"}
    assert references == {f"#/components/schemas/{name}" for name in description["components"]["schemas"]}
    assert [at(description, path) for path in paths(description) if path[-1] == "pattern"] == ["^[!-~]*$"]
