"""The block in going-live.md, in a real nginx."""

from contextlib import contextmanager

import pytest

from tests.fake_ehr import HOOK_PATH, FakeEhr, cards, feedback, refusal
from tests.proxies.nginx import nginx
from tests.records import TODAY, bmi
from tests.servers import serving
from tests.signing import Signer

REQUEST = FakeEhr(bmi(34)).request()


@pytest.fixture
def behind_nginx(tool, tmp_path):
    @contextmanager
    def start(**settings):
        with (
            serving("--as-of", TODAY, **settings) as server,
            nginx(tool, tmp_path, server.http.base_url.port) as http,
        ):
            yield http

    return start


@pytest.mark.parametrize("headers", [{}, {"Host": "glycue.example.org"}, {"X-Forwarded-For": ""}])
def test_with_no_issuer_nobody_gets_in_through_it(behind_nginx, headers):
    with behind_nginx() as http:
        for path in (HOOK_PATH, f"{HOOK_PATH}/feedback"):
            assert "through a proxy" in refusal(http.post(path, json=REQUEST, headers=headers), 403)
        for path in ("/calculator", "/models/routine-ehr"):
            assert http.get(path, headers=headers).status_code == 403


def test_a_signed_call_passes_however_large_and_the_probes_do_not(behind_nginx):
    signer, path = Signer(), f"{HOOK_PATH}/feedback"
    with behind_nginx(**signer.settings()) as http:
        large = REQUEST | {"extension": {"padding": "x" * 5 * 2**20}}
        [card] = cards(http.post(HOOK_PATH, json=large, headers=signer.headers(HOOK_PATH)))
        assert http.post(path, json={"feedback": [feedback(card)]}, headers=signer.headers(path)).is_success
        assert http.post(HOOK_PATH, json=REQUEST).status_code == 401
        assert {http.get(path).status_code for path in ("/calculator", "/models", "/models/routine-ehr")} == {200}
        assert {http.get(probe).status_code for probe in ("/metrics", "/healthz", "/readyz")} == {404}
