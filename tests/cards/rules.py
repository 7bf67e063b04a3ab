"""The rules of CDS Hooks 2.0 for a card, which no published validator checks."""

import re
from uuid import UUID

from fhir.resources.R4B.servicerequest import ServiceRequest


def check_card(card):
    _check_nothing_is_empty(card)
    assert len(card["summary"]) < 140
    assert card["indicator"] in {"info", "warning"}
    assert card["source"]["label"]
    assert re.fullmatch("[A-Za-z0-9]{1,100}", card["source"]["topic"]["code"])
    for coding in (card["source"]["topic"], *card["overrideReasons"]):
        assert coding.keys() == {"system", "code", "display"}
    assert ("selectionBehavior" in card) == ("suggestions" in card)
    uuids = [UUID(card["uuid"])]
    for suggestion in card.get("suggestions", ()):
        uuids.append(UUID(suggestion["uuid"]))
        [action] = suggestion["actions"]
        assert suggestion["label"]
        assert action["description"]
        assert action["type"] == "create"
        assert ServiceRequest.model_validate(action["resource"]).status == "draft"
    assert len(set(uuids)) == len(uuids)


def _check_nothing_is_empty(value):
    assert value not in (None, "", [], {})
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            _check_nothing_is_empty(child)
