"""`glycue serve` with too many callers, and with callers who stall or leave."""

import json
import socket
from http.client import HTTPResponse

import psutil

from glycue.cds.server import in_background
from tests.cds.test_operation import AS_OF, REQUEST, FhirServer, open_chart
from tests.fake_ehr import HOOK_PATH, cards
from tests.servers import serving, until


def posted(body, path=HOOK_PATH, length=None):
    return f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {length or len(body)}\r\n\r\n{body}".encode()


def connect(server, sent=b""):
    caller = socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=30)
    caller.sendall(sent)
    return caller


def answer(caller):
    (response := HTTPResponse(caller)).begin()
    return response.status, response.getheader("Retry-After"), json.loads(response.read())


def statuses(server):
    return [line["status"] for line in server.events("request")]


def test_a_call_is_dropped_when_its_caller_hangs_up():
    fhir = FhirServer()
    fhir.fault = "slow"
    with in_background(fhir.app) as base, serving(*AS_OF, fhir_servers=base, fetch_timeout=5) as server:
        with connect(server, posted(json.dumps(json.loads(REQUEST) | {"prefetch": None, "fhirServer": base}))):
            assert fhir.asked.wait(30)
        until(lambda: statuses(server))
        fhir.released.set()
        # This caller is gone before Glycue has read its call.
        (process := psutil.Process(server.process.pid)).suspend()
        connect(server, posted(REQUEST)).close()
        process.resume()
        until(lambda: len(statuses(server)) == 2)
        assert (statuses(server), '"error"' in server.log) == ([499, 499], False)
        assert cards(open_chart(server))
