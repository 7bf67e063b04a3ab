"""The conformance kit's rules for a card, and what Glycue asks of its own cards beyond them."""

import re
from uuid import UUID

from glycue.conformance.cards import check_response, check_uuids
from glycue.conformance.report import Report


def check_card(card):
    report = Report()
    check_uuids(report, check_response(report, {"cards": [card]}))
    assert {name: result.problems for name, result in report.results.items() if result.problems} == {}
    assert card["indicator"] != "critical"
    assert re.fullmatch("[A-Za-z0-9]{1,100}", card["source"]["topic"]["code"])
    for coding in (card["source"]["topic"], *card["overrideReasons"]):
        assert coding.keys() == {"system", "code", "display"}
    assert ("selectionBehavior" in card) == ("suggestions" in card)
    assert UUID(card["uuid"])
    for suggestion in card.get("suggestions", ()):
        assert UUID(suggestion["uuid"])
        [action] = suggestion["actions"]
        assert action["type"] == "create"
        kind = action["resource"]["resourceType"], action["resource"].get("status")
        assert kind in {("ServiceRequest", "draft"), ("Condition", None)}
