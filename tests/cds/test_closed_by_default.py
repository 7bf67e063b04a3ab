"""What a stranger who can reach `glycue serve` does not get."""

import time
from types import SimpleNamespace

import pytest

from glycue.settings import Settings
from glycue.web.monitor import password
from tests.fake_ehr import FakeEhr
from tests.servers import serving
from tests.signing import Signer

PASSWORD, TOKEN = "correct horse battery", "t" * 32


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    store = f"sqlite:///{tmp_path_factory.mktemp('store')}/store.sqlite3"
    with serving(monitor_password=PASSWORD, metrics_token=TOKEN, database_url=store, **Signer().settings()) as running:
        yield running


def test_with_an_issuer_the_metrics_need_their_token(server):
    for given, status in (("", 401), ("Bearer", 401), (f"Bearer {TOKEN[1:]}", 401), (f"Bearer {TOKEN}", 200)):
        response = server.http.get("/metrics", headers={"Authorization": given})
        assert (response.status_code, "glycue_" in response.text) == (status, status == 200)
    assert (
        FakeEhr(**Signer().settings()).send("GET", "/metrics", headers={"Authorization": "Bearer "}).status_code == 401
    )


def test_guesses_at_the_monitor_are_limited_and_the_owner_still_gets_in(server):
    def status(address, given="wrong"):
        return server.http.get("/monitor", auth=("", given), headers={"X-Forwarded-For": address}).status_code

    assert [status(f"made-up-{n}, 192.0.2.1") for n in range(6)] == [401] * 5 + [429]
    assert (status("192.0.2.1", PASSWORD), status("192.0.2.2", PASSWORD)) == (429, 200)
    assert [status(f"198.51.100.{n}") for n in range(46)] == [401] * 45 + [429]
    assert status("192.0.2.2", PASSWORD) == 200


def test_whoever_mistyped_the_password_waits_a_minute(monkeypatch):
    ehr = FakeEhr(monitor_password=PASSWORD)
    *_, last = [ehr.send("GET", "/monitor", auth=("", "wrong")) for _ in range(6)]
    assert (last.status_code, last.headers["Retry-After"]) == (429, "60")
    monkeypatch.setattr(password, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 60))
    assert ehr.send("GET", "/monitor", auth=("", PASSWORD)).status_code == 200


@pytest.mark.parametrize(
    ("ehr", "iss"), [("oracle", "https://ehr.example.org"), ("standard", "https://cds-hooks.cerner.com")]
)
def test_oracle_needs_tenants(ehr, iss):
    with pytest.raises(ValueError, match="list your own tenants"):
        Settings(ehr=ehr, **Signer(iss).settings())
    assert Settings(ehr=ehr, **Signer(iss).settings(tenants=["ours"])).issuers
