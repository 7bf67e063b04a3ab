"""The command, against Glycue and against servers that misbehave, on real sockets."""

import gzip
import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from xml.etree import ElementTree

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from typer.testing import CliRunner

from glycue.cds.app import create_app
from glycue.cds.server import in_background
from glycue.cli import app
from glycue.conformance.catalogue import CHECKS
from glycue.errors import InputError
from glycue.settings import Settings
from tests.conformance.reference import BASE, ORIGIN, SIGNER, Reference
from tests.servers import free_port

OK = b"HTTP/1.1 200 OK\r\n"


def run(*arguments):
    return CliRunner().invoke(app, ["conformance", *map(str, arguments)], catch_exceptions=False)


def words(text):
    return " ".join(text.split())


def outcomes(path):
    cases = ElementTree.parse(path).iter("testcase")
    return {case.get("name").split()[0]: "".join(child.tag for child in case) for case in cases}


def pem(key):
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "key.pem").write_bytes(pem(SIGNER.key))


@pytest.fixture
def network(httpx_mock):
    def lead_to(handler):
        httpx_mock.add_callback(handler, is_reusable=True, is_optional=True)

    return lead_to


@contextmanager
def serving(first, repeated=b"", pause=0):
    """Answers one connection with these bytes."""

    def answer():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(first)
            while repeated:
                connection.sendall(repeated)
                time.sleep(pause)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(10)
        thread = threading.Thread(target=answer)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.join()


def test_glycue_conforms(tmp_path, pytestconfig):
    with in_background(create_app(Settings(cors_origins=[ORIGIN]))) as address:
        command = [sys.executable, "-m", "glycue", "conformance", address, "--origin", ORIGIN]
        command += ["--junit", tmp_path / "out.xml"]
        done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert "0 failed, 0 with warnings" in done.stdout
    found = outcomes("out.xml")
    assert [found[name] for name in ("REQ-5", "PRE-7", "CARD-1", "CARD-8.fhir", "CORS-2.answers")] == [""] * 5


def test_glycue_conforms_strictly_with_authentication_and_feedback():
    run("--new-key", "key.json")
    port, issuers = free_port(), [{"iss": "urn:tester", "jwks_file": "key.public.json"}]
    public_url = f"http://127.0.0.1:{port}"
    with in_background(create_app(Settings(issuers=issuers, public_url=public_url, cors_origins=[ORIGIN])), port):
        signing = ("--key", "key.json", "--issuer", "urn:tester")
        done = run(public_url, *signing, "--origin", ORIGIN, "--strict", "--junit", "out.xml")
    assert done.exit_code == 0, done.output
    assert {found for name, found in outcomes("out.xml").items() if name.startswith(("JWT", "FB"))} == {""}


@pytest.mark.parametrize(
    ("answer", "note"),
    [
        ((b"",), "gave no answer"),
        ((b"SSH-2.0\r\n\r\n",), "gave no answer"),
        ((OK + b"X-Slow: ", b"a", 0.02), "no whole answer within 0.5 s"),
        ((OK + b"\r\n", b" ", 0.02), "no whole answer within 0.5 s"),
        ((OK + b"\r\n", b" " * 2**20), "more than 4 MB"),
        ((OK + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b"{}"),), "compressed"),
        ((OK + b"\r\n<html>",), "not a JSON object"),
        ((OK + b'\r\n{"services": ["\xff"]}',), "not a JSON object"),
        ((OK + b'\r\n{"services": ' + b"[" * 100_000,), "not a JSON object"),
        ((b"HTTP/1.1 307 Moved\r\nLocation: /elsewhere\r\n\r\n",), "a redirect, which is not followed"),
    ],
)
def test_a_bad_answer_is_one_failed_check(answer, note):
    with serving(*answer) as address:
        done = run(address, "--timeout", 0.5, "--junit", "out.xml")
    assert done.exit_code == 1
    assert note in words(done.output)
    assert outcomes("out.xml") == dict.fromkeys(CHECKS, "skipped") | {"JSON-1": "", "DISC-1": "failure"}


def test_the_command_lists_every_check():
    printed = CliRunner().invoke(app, ["conformance", "--list"])
    assert printed.exit_code == 0
    assert " ".join(f"{name} {check.level} {check.meaning}" for name, check in CHECKS.items()) in words(printed.output)


def test_a_port_where_nothing_listens():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = run(f"http://127.0.0.1:{closed.getsockname()[1]}", "--timeout", 1)
    assert done.exit_code == 1
    assert "discovery: gave no" in words(done.output)


def test_proxy_variables_are_not_used(monkeypatch):
    with socket.socket() as proxy, serving(OK + b'\r\n{"services": []}') as address:
        proxy.bind(("127.0.0.1", 0))
        for name in ("http_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert run(address).exit_code == 0


def test_a_new_key_signs_for_a_service_that_has_its_public_half(network, tmp_path):
    assert "test.public.json" in run("--new-key", "test.json").output
    assert sys.platform == "win32" or (tmp_path / "test.json").stat().st_mode & 0o777 == 0o600
    [public] = json.loads((tmp_path / "test.public.json").read_text())["keys"]
    assert "d" not in public
    service = Reference()
    service.key, service.kid = jwt.PyJWK(public).key, public["kid"]
    network(service.serve)
    done = run(BASE, "--key", "test.json", "--issuer", SIGNER.issuer, "--origin", ORIGIN, "--strict")
    assert done.exit_code == 0
    assert f"{len(CHECKS)} passed" in done.output


def test_a_warning_fails_the_run_only_when_strict(network):
    network(Reference("ignores exp").serve)
    signing = ("--key", "key.pem", "--kid", SIGNER.kid, "--issuer", SIGNER.issuer)
    assert run(BASE, *signing, "--junit", "out.xml").exit_code == 0
    assert outcomes("out.xml")["JWT-7.expiry"] == "system-out"
    assert run(BASE, *signing, "--strict").exit_code == 1


def test_the_services_text_stays_text_and_shows_no_token(network, tmp_path):
    service = Reference("open")

    async def serve(request):
        token = request.headers.get("Authorization", "")
        service.edits = {"cards.0.indicator": f"[/red]\x1b[2J\x00\uffff</failure> {token}"}
        return await service.serve(request)

    network(serve)
    done = run(BASE, "--key", "key.pem", "--kid", "1", "--issuer", "urn:me", "--junit", "out.xml")
    for text in (done.output, ElementTree.parse(tmp_path / "out.xml").find(".//failure").text):
        assert '"[/red] [2J </failure> Bearer (token)"' in words(text)
        assert "eyJ" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "either the URL"),
        (f"{BASE} --new-key new.json", "either the URL"),
        ("--new-key key.pem", "exists already"),
        ("localhost:8000", "Give an address"),
        ("https://user:secret@cds.example.org", "Give an address"),
        ("http://[::1", "Give an address"),
        (f"{BASE}?a=1", "Give an address"),
        (f"{BASE} --origin {ORIGIN}/app", "An origin is"),
        (f"{BASE} --issuer urn:me", "need --key"),
        (f"{BASE} --key key.pem", "Give --issuer"),
        (f"{BASE} --key key.pem --issuer urn:me", "Give --kid"),
        (f"{BASE} --key key.pem --issuer urn:me --kid 1 --junit key.pem", "also an input"),
        (f"{BASE} --request key.pem", "not a CDS Hooks request"),
        (f"{BASE} --junit missing/out.xml", "no folder"),
    ],
)
def test_a_mistake_is_refused_before_any_call(arguments, message, network):
    network(lambda _: pytest.fail("a call was made"))
    with pytest.raises(InputError, match=message):
        run(*arguments.split())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a private"),
        (b'{"keys": []}', "not a private"),
        (b'{"kty": "oct", "k": "c2VjcmV0"}', "not a private"),
        (b'{"kty": "EC", "crv": "P-384", "x": 1, "y": 2}', "not a private"),
        (jwt.algorithms.ECAlgorithm.to_jwk(SIGNER.key.public_key()).encode(), "not a private"),
        (pem(ed25519.Ed25519PrivateKey.generate()), "not a private"),
        (pem(ec.generate_private_key(ec.SECP256R1())), "P-384"),
    ],
    ids=["empty", "a set", "symmetric", "broken", "public", "Ed25519", "P-256"],
)
def test_a_key_that_cannot_sign(content, message, network, tmp_path):
    network(lambda _: pytest.fail("a call was made"))
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(InputError, match=message):
        run(BASE, "--key", "bad", "--issuer", "urn:me", "--kid", "1")
