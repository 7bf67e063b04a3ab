"""Glycue and a FHIR server as two real servers on loopback."""

import asyncio

import httpx
import pytest
from fastapi import FastAPI, Request

import glycue
from glycue.cds.app import create_app
from glycue.cds.server import in_background
from tests.fake_ehr import HOOK_PATH, FakeEhr, cards
from tests.records import TODAY, assess, full_panel

EHR = FakeEhr(*full_panel())


def fhir_server(seen, hold_until=1):
    """It answers nothing until this many requests have come."""
    app, enough = FastAPI(), asyncio.Event()

    @app.get("/{path:path}")
    async def read(path: str, request: Request):
        seen.append(request.headers.get("authorization"))
        if len(seen) >= hold_until:
            enough.set()
        await enough.wait()
        return EHR.get(f"{path}?{request.url.query}")

    return in_background(app)


def open_charts(fhir, count):
    request = EHR.request() | {"prefetch": None, "fhirServer": fhir}

    async def all_at_once(address):
        async with httpx.AsyncClient(base_url=address, trust_env=False, timeout=90) as http:
            return await asyncio.gather(*(http.post(HOOK_PATH, json=request) for _ in range(count)))

    with in_background(create_app(glycue.Settings(fhir_servers=[fhir], as_of=TODAY, fetch_timeout=60))) as address:
        return [card["detail"] for response in asyncio.run(all_at_once(address)) for card in cards(response)]


def test_twenty_charts_at_once_with_no_prefetch():
    seen = []
    with fhir_server(seen, hold_until=100) as fhir:
        assert open_charts(fhir, 20) == [assess(*EHR.resources).cards[0]["detail"]] * 20
    # The first stage has five requests, the second seven, and the third two: for laboratory results and for visits.
    assert seen == ["Bearer secret-token"] * 20 * (5 + 7 + 2)


def test_the_token_does_not_go_through_a_proxy_named_in_the_environment(monkeypatch):
    seen_by_proxy = []
    with fhir_server([]) as fhir, fhir_server(seen_by_proxy) as proxy:
        for variable in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(variable, proxy)
        for variable in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(variable, raising=False)
        assert len(open_charts(fhir, 1)) == 1
    assert seen_by_proxy == []


def test_a_missing_certificate_file_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
    with pytest.raises(glycue.SettingsError, match="SSL_CERT_FILE"):
        create_app(glycue.Settings())
