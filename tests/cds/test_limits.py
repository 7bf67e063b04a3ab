from glycue.cds.feedback import MOST_BYTES
from tests.fake_ehr import HOOK_PATH, FakeEhr, refusal
from tests.records import glucose, values, why_ignored


def test_feedback_is_refused_by_its_size_before_its_items_are_read():
    ehr, body = FakeEhr(), b'{"feedback": []}'.ljust(MOST_BYTES)
    assert ehr.send("POST", f"{HOOK_PATH}/feedback", content=body).status_code == 200
    assert "up to 8 MB" in refusal(ehr.send("POST", f"{HOOK_PATH}/feedback", content=body + b" "), 400)


def test_an_overlong_unit_is_unknown():
    assert values(glucose(99, unit="mg/dL".ljust(200)))["glucose"] == 99
    assert why_ignored(glucose(99, unit="mg/dL".ljust(201))).startswith("unknown unit")
