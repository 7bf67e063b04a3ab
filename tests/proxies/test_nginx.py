"""The block in going-live.md, in a real nginx."""

import os
from contextlib import contextmanager

import httpx
import pytest

from tests.docs.manual import blocks
from tests.fake_ehr import HOOK_PATH, FakeEhr, cards, feedback, refusal
from tests.records import TODAY, bmi
from tests.servers import free_port, listening, serving
from tests.signing import Signer

[BLOCK] = [text for kind, text in blocks("going-live") if kind == "nginx"]
REQUEST = FakeEhr(bmi(34)).request()
# As root, it would otherwise look for a group that not every system has.
USER = "user root;" if os.geteuid() == 0 else ""
FOLDERS = "".join(f"{name}_temp_path {name};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))


@pytest.fixture
def behind_nginx(tool, tmp_path):
    @contextmanager
    def start(**settings):
        with serving("--as-of", TODAY, **settings) as server:
            port, block = free_port(), BLOCK.replace(":8000", f":{server.http.base_url.port}")
            (tmp_path / "nginx.conf").write_text(
                f"{USER} daemon off; master_process off; pid pid; events {{}}"
                f"http {{ access_log off; {FOLDERS} server {{ listen 127.0.0.1:{port}; {block} }} }}"
            )
            command = tool("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"
            with (
                listening(port, *command, cwd=tmp_path) as address,
                httpx.Client(base_url=address, trust_env=False, timeout=30) as http,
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
