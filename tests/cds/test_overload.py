"""`glycue serve` with too many callers, and with callers who stall or leave."""

import asyncio
import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import httpx
import psutil
import pytest
from fastapi import FastAPI, Request, Response
from starlette.routing import Route

from glycue.cds import http_protocol
from glycue.cds.app import create_app
from glycue.cds.server import in_background
from glycue.fhir_mappers.record import Record
from glycue.settings import Settings
from tests.cds.test_operation import AS_OF, REQUEST, FhirServer, open_chart
from tests.fake_ehr import HOOK_PATH, cards
from tests.records import TODAY, bundle, condition
from tests.servers import free_port, listening, serving, until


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


@pytest.mark.parametrize("padding", [0, 2**20 + 200_000])
def test_a_call_is_dropped_when_its_caller_hangs_up(padding):
    fhir = FhirServer()
    fhir.fault = "slow"
    with in_background(fhir.app) as base, serving(*AS_OF, fhir_servers=base, fetch_timeout=5) as server:
        body = json.dumps(json.loads(REQUEST) | {"prefetch": None, "fhirServer": base})
        with connect(server, posted(body + " " * padding)):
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


def all_at_once(server, requests):
    """The answers to calls that all wait in the kernel when Glycue first looks."""
    with ExitStack() as stack:
        (process := psutil.Process(server.process.pid)).suspend()
        callers = [stack.enter_context(connect(server, each)) for each in requests]
        process.resume()
        return [answer(each) for each in callers]


def test_a_burst_is_answered_and_a_flood_is_refused_in_part_and_not_recorded():
    with serving(*AS_OF) as server:
        burst = all_at_once(server, [posted(REQUEST.replace("p1", f"b{n}")) for n in range(20)])
        assert [len(body["cards"]) for _, _, body in burst] == [1] * 20
        flood = all_at_once(server, [posted(REQUEST.replace("p1", f"f{n}")) for n in range(900)])
        assert {(status, retry) for status, retry, _ in flood} == {(200, None), (503, "1")}
        assert {body["issue"][0]["code"] for status, _, body in flood if status == 503} == {"transient"}
        shown = 20 + sum(status == 200 for status, _, _ in flood)
        assert server.events("overloaded")
        assert f'status="503"}} {920 - shown}.0' in server.http.get("/metrics").text
        until(lambda: f'display="shown",hook="patient-view"}} {shown}.0' in server.http.get("/metrics").text)
        assert cards(open_chart(server))


def test_large_charts_past_the_memory_for_them_are_refused_and_small_ones_are_not():
    large = REQUEST + " " * 30 * 2**20
    with serving(*AS_OF) as server:
        with ExitStack() as stack:
            unfinished = [stack.enter_context(connect(server, posted(large)[:-1])) for _ in range(4)]
            assert cards(open_chart(server))
            until(lambda: 503 in statuses(server))
            for each in unfinished:
                each.sendall(b" ")
            assert sorted(answer(each)[0] for each in unfinished) == [200, 200, 200, 503]
        assert cards(server.http.post(HOOK_PATH, content=large))


def test_calls_that_await_a_slow_fhir_server_keep_no_other_out():
    fhir = FhirServer()
    fhir.fault = "slow"
    with in_background(fhir.app) as base, serving(*AS_OF, fhir_servers=base, fetch_timeout=30) as server:
        request = json.loads(REQUEST) | {"fhirServer": base}
        del request["prefetch"]["conditions"]
        with ExitStack() as stack:
            waiting = [stack.enter_context(connect(server, posted(json.dumps(request)))) for _ in range(24)]
            assert fhir.asked.wait(30)
            assert all(cards(open_chart(server, f"q{n}")) for n in range(5))
            fhir.released.set()
            assert {answer(each)[0] for each in waiting} == {200}


def is_closed(caller):
    with suppress(ConnectionError):
        while caller.recv(2**16):
            pass
    return True


def test_idle_and_half_sent_connections_are_closed_but_not_a_slow_upload_or_a_slow_answer(monkeypatch):
    monkeypatch.setattr(http_protocol, "_PATIENCE", 1)
    app = FastAPI()

    @app.post("/")
    async def slowly(request: Request):
        size = len(await request.body())
        await asyncio.sleep(1.2)
        return size

    with in_background(app) as base, ExitStack() as stack:

        def sent(text):
            caller = stack.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(base).port), timeout=10))
            caller.sendall(text)
            return caller

        stalled = [sent(b""), sent(b"POST / HTTP/1.1\r\nHo"), sent(posted("half", "/", 8))]
        slow = sent(posted("", "/", 15 * 2**14))
        for _ in range(15):
            slow.sendall(b" " * 2**14)
            time.sleep(0.1)
        assert answer(slow)[::2] == (200, 15 * 2**14)
        assert all(map(is_closed, stalled))


def test_a_slow_download_goes_on_and_one_that_is_not_read_is_closed(monkeypatch):
    monkeypatch.setattr(http_protocol, "_PATIENCE", 0.5)
    app, size = FastAPI(), 2**25
    app.add_route("/", lambda _: Response(bytes(size)), ["POST"])
    with in_background(app) as base, socket.socket() as slow, socket.socket() as deaf:
        for caller in (slow, deaf):
            caller.connect(("127.0.0.1", httpx.URL(base).port))
            caller.sendall(posted("", "/"))
        (response := HTTPResponse(slow)).begin()
        with response:
            for _ in range(32):
                assert len(response.read(size // 32)) == size // 32
                time.sleep(0.06)
        assert len(deaf.recv(size, socket.MSG_WAITALL)) < size


def test_a_refusal_reaches_a_caller_who_sends_all_first_and_asks_for_the_connection_to_close():
    request = posted(" " * 2**25, "/none").replace(b"Host:", b"Connection: close\r\nHost:")
    with in_background(FastAPI()) as base, socket.create_connection(("127.0.0.1", httpx.URL(base).port), 4) as caller:
        caller.sendall(request)
        assert (answer(caller)[0], is_closed(caller)) == (404, True)


def test_more_stalled_posts_than_the_process_has_files_do_not_stop_the_hook(tmp_path):
    command = ["sh", "-c", 'ulimit -n 256; exec "$@"', "sh", *serve(port := free_port())]
    with listening(port, *command, cwd=tmp_path) as base, ExitStack() as stack:
        for _ in range(300):
            caller = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            caller.sendall(posted("age=", "/calculator", 100))
        assert cards(httpx.post(base + HOOK_PATH, content=REQUEST, trust_env=False, timeout=8))


def serve(port):
    return [sys.executable, "-m", "glycue", "serve", *map(str, ("--port", port, *AS_OF))]


def test_it_answers_while_nothing_reads_its_log_and_then_says_how_much_was_dropped():
    port, asked = free_port(), 12_000
    with subprocess.Popen(serve(port), stderr=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stderr if "running on" in line)
            with socket.create_connection(("127.0.0.1", port), timeout=10) as caller:
                for _ in range(asked):
                    caller.sendall(b"GET /none HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
                    answer(caller)
                caller.sendall(posted(REQUEST))
                assert answer(caller)[2]["cards"]
            lines = [process.stderr.readline() for _ in range(10_000)]
            process.terminate()
            events = [json.loads(line) for line in (*lines, *process.stderr)]
        finally:
            process.kill()
    dropped = sum(each["count"] for each in events if each["event"] == "log lines dropped")
    assert (dropped > 0, dropped + sum(each["event"] == "request" for each in events)) == (True, asked + 1)
    assert events[-1]["event"].startswith("Finished server process")


def test_a_huge_fetched_page_is_decoded_beside_the_event_loop(monkeypatch):
    fhir, threads, add = FhirServer(), [], Record.add
    fhir.app.router.routes.insert(
        0, Route("/Condition", lambda _: Response(json.dumps(bundle(condition("44054006"))) + " " * 2**20))
    )

    def watched(record, json, **options):
        if len(json) > 2**20:
            threads.append(threading.current_thread().name)
        return add(record, json, **options)

    monkeypatch.setattr(Record, "add", watched)
    with in_background(fhir.app) as base, in_background(create_app(Settings(fhir_servers=[base], as_of=TODAY))) as own:
        request = json.loads(REQUEST) | {"fhirServer": base}
        del request["prefetch"]["conditions"]
        # The page holds a diagnosis of diabetes, without which there is a card.
        assert cards(httpx.post(own + HOOK_PATH, json=request, trust_env=False)) == []
    assert [name.partition("_")[0] for name in threads] == ["large-charts"]
