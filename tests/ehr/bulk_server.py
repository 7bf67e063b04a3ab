"""What a Bulk FHIR server answers, through pytest-httpx or on a socket. It authorises as SMART requires."""

import json
import re
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from typing import NamedTuple
from urllib.parse import parse_qsl
from uuid import uuid4

import httpx
import jwt

from tests.signing import Signer

CLIENT = "screening-client"
KICK_OFF, STATUS, TOKEN = "/fhir/Patient/$export", "/status/1", "/token"
CONFIGURATION, METADATA = "/fhir/.well-known/smart-configuration", "/fhir/metadata"


class Reply(NamedTuple):
    status: int = 200
    body: bytes | dict = b""
    headers: dict | None = None
    half: str = ""
    """On a socket, after half of the body, "cut" drops the connection and "hang" holds it."""

    @property
    def content(self):
        return self.body if isinstance(self.body, bytes) else json.dumps(self.body).encode()


class Seen(NamedTuple):
    method: str
    path: str
    query: dict
    authorization: str | None


def failure(status, text, code="exception"):
    issue = {"severity": "error", "code": code, "diagnostics": text}
    return Reply(status, {"resourceType": "OperationOutcome", "issue": [issue]})


def ndjson(resources):
    return "".join(f"{json.dumps(each)}\n" for each in resources).encode()


class BulkServer:
    """`files` and `errors` are lists of resources, by address. `script` has, by path, replies that come first."""

    def __init__(self, files=None, algorithm="ES384", origin="https://ehr.example.org"):
        self.files, self.errors, self.script, self.origin = files or {}, {}, defaultdict(list), origin
        self.signer, self.requires_token, self.token_lasts = Signer(algorithm=algorithm), True, 300
        self.seen, self.tokens, self.jtis, self.exports = [], [], set(), 0
        self.valid_token, self.hanging, self.closing = None, Event(), Event()
        self.configuration, self.scopes_asked, self.scopes_known = {}, [], None

    @property
    def base(self):
        return f"{self.origin}/fhir"

    def mocked(self, httpx_mock):
        def respond(request):
            form = dict(parse_qsl(request.content.decode()))
            reply = self.reply(request.method, request.url.raw_path.decode(), request.headers, form)
            return httpx.Response(reply.status, headers=reply.headers, stream=httpx.ByteStream(reply.content))

        httpx_mock.add_callback(
            respond, url=re.compile(f"{re.escape(self.origin)}/"), is_reusable=True, is_optional=True
        )
        return self

    @contextmanager
    def on_a_socket(self):
        with _Server(("127.0.0.1", 0), _Handler) as http:
            http.bulk, self.origin = self, f"http://127.0.0.1:{http.server_port}"
            Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield self
            finally:
                self.closing.set()
                http.shutdown()

    @property
    def deletions(self):
        return [each.path for each in self.seen if each.method == "DELETE"]

    def requests(self, path, method="GET"):
        return [each for each in self.seen if (each.method, each.path) == (method, path)]

    def manifest(self, **fields):
        def listed(files):
            return [
                {"type": held[0]["resourceType"], "url": self.origin + path, "count": len(held)}
                for path, held in files.items()
            ]

        usual = {"transactionTime": "2024-06-01T00:00:00Z", "requiresAccessToken": self.requires_token}
        return usual | {"output": listed(self.files), "error": listed(self.errors)} | fields

    def reply(self, method, target, headers, form):
        path, _, query = target.partition("?")
        self.seen.append(seen := Seen(method, path, dict(parse_qsl(query)), headers.get("Authorization")))
        if method != "DELETE" and self.script[path]:
            scripted = self.script[path].pop(0)
            if reply := scripted(seen) if callable(scripted) else scripted:
                return reply
        if path == CONFIGURATION:
            return Reply(body={"token_endpoint": self.origin + TOKEN} | self.configuration)
        if (method, path) == ("POST", TOKEN):
            return self._grant(form)
        files = self.files | self.errors
        held = files.get(target, files.get(path))
        if (self.requires_token or not held) and seen.authorization != f"Bearer {self.valid_token}":
            return failure(401, f"{seen.authorization} is not valid", "login")
        if held:
            return Reply(body=ndjson(held))
        if path == KICK_OFF and (headers["Accept"], headers["Prefer"]) == ("application/fhir+json", "respond-async"):
            self.exports += 1
            return Reply(202, headers={"Content-Location": f"{self.origin}/status/{self.exports}"})
        if path.startswith("/status/"):
            return Reply(202) if method == "DELETE" else Reply(body=self.manifest())
        return failure(404, "No such thing", "not-found")

    def _grant(self, form):
        """Each token revokes the last."""
        try:
            self._verify(form)
        except (jwt.PyJWTError, KeyError) as error:
            return Reply(400, {"error": "invalid_client", "error_description": str(error)})
        self.scopes_asked = form["scope"].split()
        if self.scopes_known and not set(self.scopes_asked) <= set(self.scopes_known):
            return Reply(400, {"error": "invalid_scope"})
        self.valid_token = f"secret-{uuid4().hex}"
        self.tokens.append(self.valid_token)
        return Reply(body={"access_token": self.valid_token, "token_type": "bearer", "expires_in": self.token_lasts})

    def _verify(self, form):
        key, algorithm, assertion = self.signer.key.public_key(), self.signer.algorithm, form["client_assertion"]
        claims = jwt.decode(assertion, jwt.Key.load(key, algorithm), audience=self.origin + TOKEN, issuer=CLIENT)
        rules = {
            "header": jwt.get_unverified_header(assertion) == {"alg": algorithm, "kid": self.signer.kid, "typ": "JWT"},
            "sub": claims["sub"] == CLIENT,
            "exp": claims["exp"] <= time.time() + 300,
            "jti": claims["jti"] not in self.jtis,
            "grant": form["grant_type"] == "client_credentials",
            "type": form["client_assertion_type"] == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "scope": all(scope.startswith("system/") for scope in form["scope"].split()),
        }
        self.jtis.add(claims["jti"])
        if broken := [name for name, holds in rules.items() if not holds]:
            raise jwt.InvalidTokenError(f"wrong {broken}")


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        bulk, form = self.server.bulk, self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        reply = bulk.reply(self.command, self.path, self.headers, dict(parse_qsl(form)))
        body = reply.content
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(body), **(reply.headers or {})}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if reply.half else body)
        if reply.half == "hang":
            bulk.hanging.set()
            bulk.closing.wait()

    do_GET = do_POST = do_DELETE = respond  # noqa: N815

    def log_message(self, *_):
        pass
