import json
import time

import httpx
import pytest

import glycue
from glycue.ehr import keys
from tests.fake_ehr import BASE, HOOK_PATH, FakeEhr, cards, feedback, refusal
from tests.records import bmi
from tests.signing import PUBLIC_URL, Signer

SIGNER, STRANGER = Signer(), Signer()
JWKS_URL = f"{BASE}/jwks"
SECRET = "s" * 48


def signed_ehr(signer=SIGNER, mock=None, **issuer):
    return FakeEhr(bmi(34), signer=signer, mock=mock, **signer.settings(**issuer))


@pytest.fixture(scope="module")
def ehr():
    return signed_ehr(fhir_servers=[BASE])


def call(ehr, headers):
    return ehr.send("POST", HOOK_PATH, json=FakeEhr(bmi(34)).request(), headers=headers)


def cause_of(response, caplog):
    assert (response.status_code, response.content, response.headers["www-authenticate"]) == (401, b"", "Bearer")
    return [record.cause for record in caplog.records if record.message == "caller refused"][-1]


@pytest.mark.parametrize("algorithm", ["ES384", "RS384", "PS256"])
def test_jwt_1_a_signed_call_gets_its_card_on_every_endpoint(algorithm):
    ehr = signed_ehr(Signer(algorithm=algorithm))
    [card] = cards(ehr.open_chart())
    assert ehr.answer(feedback(card)).status_code == 200
    assert cards(ehr.open_chart()) == []


def test_epic_signs_feedback_for_its_one_audience_the_services_address(caplog):
    ehr, path = signed_ehr(), f"{HOOK_PATH}/feedback"
    body = {"feedback": [feedback(*cards(ehr.open_chart()))]}
    refused = ehr.send("POST", path, json=body, headers=SIGNER.headers("/cds-services"))
    assert cause_of(refused, caplog) == cause_of(call(ehr, SIGNER.headers(path)), caplog) == "wrong audience"
    assert ehr.send("POST", path, json=body, headers=SIGNER.headers(HOOK_PATH)).status_code == 200
    assert cards(ehr.open_chart()) == []


@pytest.mark.parametrize(
    ("method", "path"), [("GET", "/cds-services"), ("POST", HOOK_PATH), ("POST", f"{HOOK_PATH}/feedback")]
)
def test_jwt_1_no_endpoint_of_the_service_is_open(ehr, method, path, caplog):
    assert cause_of(ehr.send(method, path, headers={}), caplog) == "no token"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"exp": -1}, "expired"),
        ({"exp": -3600}, "expired"),
        ({"exp": 86_400}, "lives too long"),
        ({"iat": 600, "exp": 900}, "not yet valid"),
        ({"signed": (None, "none")}, "unsigned"),
        ({"signed": (SECRET, "HS256")}, "algorithm not allowed"),
        ({"signed": (STRANGER.key, "ES384")}, "bad signature"),
        ({"signed": (Signer(algorithm="RS384").key, "RS384")}, "malformed"),
        ({"aud": f"{PUBLIC_URL}/cds-services"}, "wrong audience"),
        ({"aud": f"http://127.0.0.1{HOOK_PATH}"}, "wrong audience"),
        ({"iss": "https://elsewhere.example.org"}, "unknown issuer"),
        ({"iss": None}, "unknown issuer"),
        ({"header": {"kid": "two"}}, "unknown key"),
        ({"jti": None}, "missing claim"),
        ({"exp": None}, "missing claim"),
        ({"aud": None}, "missing claim"),
        ({"jti": 7}, "malformed"),
        ({"exp": float("inf")}, "malformed"),
        ({"exp": [1]}, "malformed"),
    ],
)
def test_jwt_9_a_bad_token_gets_a_bare_401_and_the_log_names_the_cause(ehr, changes, cause, caplog):
    timed = {
        name: int(time.time()) + x if name in {"exp", "iat"} and isinstance(x, int) else x
        for name, x in changes.items()
    }
    assert cause_of(call(ehr, SIGNER.headers(HOOK_PATH, **timed)), caplog) == cause


@pytest.mark.parametrize("token", ["x", "a.b.c", "e30.e30.", "W10.W10.", "é".encode(), "a" * 20_000])
def test_what_is_no_token(ehr, token, caplog):
    authorization = b"Bearer " + (token if isinstance(token, bytes) else token.encode())
    assert cause_of(call(ehr, {"Authorization": authorization}), caplog) in {"malformed", "unsigned"}


def test_a_clock_that_is_a_little_fast_and_a_list_of_audiences(ehr):
    soon = int(time.time()) + 30
    assert cards(call(ehr, SIGNER.headers(HOOK_PATH, iat=soon, nbf=soon, aud=["urn:other", PUBLIC_URL + HOOK_PATH])))


def test_jwt_8_a_token_is_good_once_whichever_worker_gets_it(database_url, caplog):
    one, other = (FakeEhr(database_url=database_url, **SIGNER.settings()) for _ in range(2))
    forged, headers = (
        SIGNER.headers(HOOK_PATH, jti="1", signed=(STRANGER.key, "ES384")),
        SIGNER.headers(HOOK_PATH, jti="1"),
    )
    assert cause_of(call(one, forged), caplog) == "bad signature"
    assert cards(call(one, headers))
    assert [cause_of(call(worker, headers), caplog) for worker in (one, other)] == ["replayed"] * 2


def test_jwt_8_without_the_store_tokens_are_still_checked(tmp_path, caplog):
    (tmp_path / "store").write_text("This is no database, but it is long enough to be taken for a damaged one.")
    ehr = FakeEhr(signer=SIGNER, database_url=f"sqlite:///{tmp_path}/store", **SIGNER.settings())
    headers, forged = SIGNER.headers("/cds-services"), SIGNER.headers("/cds-services", signed=(STRANGER.key, "ES384"))
    assert ehr.send("GET", "/cds-services", headers=headers).status_code == 200
    causes = [cause_of(ehr.send("GET", "/cds-services", headers=each), caplog) for each in (headers, forged)]
    assert causes == ["replayed", "bad signature"]


def test_jwt_8_a_token_is_good_once_whichever_machine_gets_it(postgres, tmp_path, monkeypatch, caplog):
    site, headers = SIGNER.settings() | {"database_url": postgres.new_database()}, SIGNER.headers(HOOK_PATH)
    (one := FakeEhr(**site)).app.state.database.transact(lambda _: None)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert cards(call(one, headers))
    assert cause_of(call(FakeEhr(**site), headers), caplog) == "replayed"


def test_jwt_5_keys_are_tied_to_their_issuer_and_a_jku_is_never_fetched(caplog, httpx_mock):
    other = Signer("https://other.example.org")
    ehr = FakeEhr(issuers=[SIGNER.issuer(), other.issuer()], public_url=PUBLIC_URL, mock=httpx_mock)
    assert (
        cause_of(call(ehr, other.headers(HOOK_PATH, iss=SIGNER.iss, header={"jku": JWKS_URL})), caplog)
        == "bad signature"
    )
    assert httpx_mock.get_requests() == []


def test_jwt_7_tenants(caplog):
    ehr = signed_ehr(tenants=["north"])
    assert cards(call(ehr, SIGNER.headers(HOOK_PATH, tenant="north")))
    for tenant in ("south", None):
        assert cause_of(call(ehr, SIGNER.headers(HOOK_PATH, tenant=tenant)), caplog) == "unknown tenant"


class KeyServer:
    def __init__(self, monkeypatch, httpx_mock):
        self.ehr, self.published, self.now = signed_ehr(mock=httpx_mock, jwks_url=JWKS_URL), [SIGNER], 0
        httpx_mock.add_callback(self.answer, url=JWKS_URL, is_reusable=True)
        monkeypatch.setattr(keys, "time", self)

    def monotonic(self):
        return self.now

    def answer(self, request):
        return (
            httpx.Response(200, json={"keys": [each.jwk for each in self.published]})
            if self.published
            else httpx.Response(500)
        )

    def lets_in(self, signer, **changes):
        return call(self.ehr, signer.headers(HOOK_PATH, **changes)).status_code == 200


def test_jwt_6_keys_are_cached_and_rotate(monkeypatch, httpx_mock):
    server, newer = KeyServer(monkeypatch, httpx_mock), Signer(kid="two")
    assert [server.lets_in(SIGNER), server.lets_in(SIGNER), len(httpx_mock.get_requests())] == [True, True, 1]
    server.published = [SIGNER, newer]
    assert server.lets_in(newer)
    server.published, server.now = [newer], keys.FRESH + 1
    assert [server.lets_in(newer), server.lets_in(SIGNER)] == [True, False]


def test_a_key_withdrawn_while_glycue_was_idle_is_not_taken_even_once(monkeypatch, httpx_mock):
    server = KeyServer(monkeypatch, httpx_mock)
    assert server.lets_in(SIGNER)
    server.published, server.now = [Signer(kid="two")], 3600
    assert not server.lets_in(SIGNER)


def test_an_odd_key_does_not_spoil_the_others():
    assert cards(signed_ehr(jwks={"keys": [{"kty": "RSA", "alg": "none", "kid": "z"}, SIGNER.jwk]}).open_chart())


def test_made_up_key_ids_do_not_flood_the_key_server(monkeypatch, httpx_mock):
    server = KeyServer(monkeypatch, httpx_mock)
    assert not any(server.lets_in(SIGNER, header={"kid": str(number)}) for number in range(5))
    assert [server.lets_in(SIGNER), len(httpx_mock.get_requests())] == [True, 1]


def test_keys_outlast_a_day_of_failures_and_no_more(monkeypatch, caplog, httpx_mock):
    server = KeyServer(monkeypatch, httpx_mock)
    assert server.lets_in(SIGNER)
    server.published, server.now = [], keys.STALE - 1
    assert server.lets_in(SIGNER)
    server.now += keys.PAUSE
    assert not server.lets_in(SIGNER)
    assert "the key server answered 500" in [record.cause for record in caplog.records if hasattr(record, "cause")]


def test_a_key_file_is_relative_to_the_settings_and_is_read_again(tmp_path):
    (tmp_path / "keys.json").write_text(json.dumps({"keys": [SIGNER.jwk]}), "utf-8-sig")
    (tmp_path / "site.toml").write_text(
        f'public_url = "{PUBLIC_URL}/"\n[[issuers]]\niss = "{SIGNER.iss}"\njwks_file = "keys.json"'
    )
    settings = glycue.load_settings(tmp_path / "site.toml")
    ehr, newer = FakeEhr(issuers=settings.issuers, public_url=settings.public_url), Signer(kid="two")
    assert cards(call(ehr, SIGNER.headers(HOOK_PATH)))
    (tmp_path / "keys.json").write_text(json.dumps({"keys": [newer.jwk]}))
    assert cards(call(ehr, newer.headers(HOOK_PATH)))


@pytest.mark.parametrize(
    "jwk",
    [
        {"kty": "oct", "k": "c2VjcmV0", "kid": "one"},
        SIGNER.jwk | {"use": "enc"},
        SIGNER.jwk | {"kid": None},
        {"kid": "one"},
    ],
)
def test_keys_that_could_never_be_trusted_stop_the_start(jwk):
    with pytest.raises(glycue.SettingsError, match="no public signing key"):
        signed_ehr(jwks={"keys": [jwk]})


def test_an_issuer_may_name_only_its_own_fhir_servers(httpx_mock):
    ehr = signed_ehr(mock=httpx_mock, fhir_servers=[BASE])
    assert cards(ehr.post(ehr.request() | {"prefetch": None}))
    httpx_mock.reset()
    assert "fhir_servers" in refusal(ehr.post(ehr.request() | {"fhirServer": "https://other.example.org/fhir"}), 403)
    lists_none = signed_ehr(mock=httpx_mock)
    refusal(lists_none.post(lists_none.request() | {"prefetch": None}), 412)
    assert httpx_mock.get_requests() == []


def test_cors_2_a_preflight_needs_no_token_and_a_401_can_be_read():
    origin = {"Origin": "https://ehr.example.org"}
    ehr = FakeEhr(cors_origins=[origin["Origin"]], **SIGNER.settings())
    assert ehr.send("OPTIONS", HOOK_PATH, headers=origin | {"Access-Control-Request-Method": "POST"}).status_code == 200
    assert call(ehr, origin).headers["access-control-allow-origin"] == origin["Origin"]


@pytest.mark.parametrize(
    ("headers", "why"),
    [
        ({"X-Forwarded-For": "127.0.0.1"}, "proxy"),
        ({"Forwarded": "for=192.0.2.1"}, "proxy"),
        ({"X-Real-IP": "192.0.2.1"}, "proxy"),
        ({"Via": "1.1 gateway"}, "proxy"),
        ({"Host": "glycue.example.org"}, "Host"),
        ({"Host": "127.0.0.1.example.org:8000"}, "Host"),
        ({"Host": "127.0.0.1:80@example.org"}, "Host"),
        ({"Origin": "https://news.example.org"}, "web page"),
        ({"Origin": "null"}, "web page"),
    ],
)
@pytest.mark.parametrize("development", [False, True])
def test_with_no_issuer_a_loopback_peer_is_not_enough(headers, why, development):
    ehr = FakeEhr(development_without_authentication=development)
    for method, path in (
        ("POST", HOOK_PATH),
        ("POST", f"{HOOK_PATH}/feedback"),
        ("GET", "/cds-services"),
        ("GET", "/metrics"),
    ):
        assert why in refusal(ehr.send(method, path, headers=headers), 403)


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "[::1]:8000", "127.0.0.1"])
def test_each_name_of_this_machine_will_do(host):
    assert cards(call(FakeEhr(), {"Host": host}))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"public_url": PUBLIC_URL}, "go together"),
        ({"public_url": PUBLIC_URL, "development_without_authentication": True}, "go together"),
        ({"issuers": [SIGNER.issuer()]}, "go together"),
        (SIGNER.settings() | {"public_url": "http://glycue.example.org"}, "need https"),
        (SIGNER.settings() | {"development_without_authentication": True}, "cannot be set"),
        (SIGNER.settings() | {"fhir_servers": [BASE]}, "under the issuer"),
        (SIGNER.settings(jwks_url="http://ehr.example.org/jwks"), "need https"),
        (SIGNER.settings(jwks=None), "give its keys"),
        (SIGNER.settings(iss="https://sandbox.cds-hooks.org"), "anyone can sign"),
    ],
)
def test_settings_that_would_leave_it_open(settings, message):
    with pytest.raises(ValueError, match=message):
        glycue.Settings(**settings)
