import asyncio
import gzip
import json
import threading

import httpx
import msgspec
from hypothesis import given
from hypothesis import strategies as st

from glycue.cds.feedback import MOST_BYTES
from glycue.fhir_mappers.decoding import without_half_characters
from glycue.fhir_mappers.record import MOST_ENTRIES
from glycue.pipeline import Pipeline
from tests.fake_ehr import BASE, HOOK_PATH, FakeEhr, address_of, cards, listed, refusal
from tests.records import bmi, bundle, condition, glucose, values, why_ignored


def test_feedback_is_refused_by_its_size_before_its_items_are_read():
    ehr, body = FakeEhr(), b'{"feedback": []}'.ljust(MOST_BYTES)
    assert ehr.send("POST", f"{HOOK_PATH}/feedback", content=body).status_code == 200
    assert "up to 8 MB" in refusal(ehr.send("POST", f"{HOOK_PATH}/feedback", content=body + b" "), 400)


def test_an_overlong_unit_is_unknown():
    assert values(glucose(99, unit="mg/dL".ljust(200)))["glucose"] == 99
    assert why_ignored(glucose(99, unit="mg/dL".ljust(201))).startswith("unknown unit")


def test_a_body_of_tiny_values_is_refused_before_it_is_decoded(httpx_mock):
    ehr = listed(bmi(34), mock=httpx_mock, but="Condition")
    dense = b'{"resourceType":"Bundle","entry":[%b{}]}' % (b"{}," * 10**6)
    body = json.dumps(ehr.request(conditions="here")).encode().replace(b'"here"', dense)
    assert "far shorter" in refusal(ehr.send("POST", HOOK_PATH, content=body), 400)
    httpx_mock.add_response(content=dense)
    assert "far shorter" in refusal(ehr.open_chart(without=["conditions"]), 412)


def test_too_many_entries_are_never_read_as_none():
    conditions = {"resourceType": "Bundle", "entry": [{}] * (MOST_ENTRIES + 1)}
    assert "over 200,000 entries" in refusal(FakeEhr(bmi(34)).open_chart(conditions=conditions), 412)


def test_an_answer_compressed_twice_is_not_unpacked(httpx_mock):
    ehr, once = listed(bmi(34), mock=httpx_mock, but="Condition"), gzip.compress(json.dumps(bundle()).encode())

    def sent(content, encoding):
        httpx_mock.add_response(
            url=address_of("Condition"), headers={"Content-Encoding": encoding}, stream=httpx.ByteStream(content)
        )
        return ehr.open_chart(without=["conditions"])

    assert cards(sent(once, "gzip"))
    assert "DecodingError" in refusal(sent(gzip.compress(once), "gzip, gzip"), 412)


def test_too_many_prefetch_keys_or_half_characters_are_refused():
    ehr = FakeEhr(bmi(34))
    assert "prefetch" in refusal(ehr.open_chart(**{f"key{number}": None for number in range(1000)}), 400)
    for halves, status in ((100_000, 200), (100_001, 400)):
        body = json.dumps(ehr.request() | {"note": "\ud83d " * halves})
        assert ehr.send("POST", HOOK_PATH, content=body).status_code == status


def test_an_overlong_server_address_is_refused():
    ehr = FakeEhr(bmi(34))
    assert cards(ehr.post(ehr.request() | {"fhirServer": BASE.ljust(2000, "a")}))
    assert "fhirServer" in refusal(ehr.post(ehr.request() | {"fhirServer": BASE.ljust(2001, "a")}), 400)


@given(st.text(st.sampled_from(["\\", "u", "d", "8", "\ud83d", "\ude00", "\U0001f600"])))
def test_only_half_characters_are_replaced(text):
    mended = msgspec.json.decode(without_half_characters(json.dumps(text).encode()))
    assert mended == text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def test_a_small_call_is_answered_while_a_large_chart_is_being_read(monkeypatch):
    ehr, reading, answered = FakeEhr(bmi(34)), threading.Event(), threading.Event()
    small = ehr.request()
    large = ehr.request(extra=bundle(condition("R73.03", note=[{"text": "a" * 2**20}])))
    chart = Pipeline.chart

    def held_up(pipeline, record, *more):
        if record.size > 2**20:
            reading.set()
            assert answered.wait(10)
        return chart(pipeline, record, *more)

    async def both():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(ehr.app), base_url="http://127.0.0.1") as http:
            slow = asyncio.create_task(http.post(HOOK_PATH, json=large))
            await asyncio.to_thread(reading.wait, 10)
            quick = await http.post(HOOK_PATH, json=small)
            answered.set()
            return quick, await slow

    monkeypatch.setattr(Pipeline, "chart", held_up)
    quick, slow = asyncio.run(both())
    assert "risk" in cards(quick)[0]["summary"]
    assert "Prediabetes" in cards(slow)[0]["summary"]
