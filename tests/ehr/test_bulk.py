"""Bulk FHIR exports, from a server that pytest-httpx stands in for unless the test needs a socket."""

import gzip
import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from threading import Barrier

import jwt
import pyarrow.parquet as pq
import pytest

from glycue.cli import main
from glycue.ehr.bulk_download import download_export
from glycue.ehr.bulk_export import ExportAddress, is_unfinished
from glycue.ehr.bulk_session import Credentials
from glycue.errors import ExportError
from tests.cli.test_commands import GLYCUE, run, words
from tests.ehr.bulk_server import (
    CLIENT,
    KICK_OFF,
    METADATA,
    STATUS,
    TOKEN,
    BulkServer,
    Reply,
    failure,
    ndjson,
)
from tests.population.exports import screened
from tests.records import TODAY, condition, full_panel, patient
from tests.signing import Signer

FILE = "/files/Condition0"
CORE = ["Condition", "Observation", "Patient"]
on_a_socket = pytest.mark.parametrize("server", ["socket"], indirect=True)


def population(size):
    """Four files each. Whoever has an even number has diabetes."""
    files = {}
    for n in range(size):
        own = {"subject": {"reference": f"Patient/p{n}"}}
        panel = [each | own for each in full_panel()]
        files[f"/files/Patient{n}"] = [patient(id=f"p{n}")]
        files[f"/files/Condition{n}"] = [condition("J45.909" if n % 2 else "E11.9") | own]
        files[f"/files/Observation{n}a"], files[f"/files/Observation{n}b"] = panel[:3], panel[3:]
    return files


def decisions_due(size):
    return sorted((f"p{n}", "recommend" if n % 2 else "not-eligible") for n in range(size))


def decisions(out):
    return sorted((row["patient"], row["decision"]) for row in pq.read_table(out / "assessments.parquet").to_pylist())


def held(folder):
    return sorted(path.read_bytes() for path in folder.glob("*.ndjson"))


def served(server):
    return sorted(map(ndjson, (server.files | server.errors).values()))


def credentials(server):
    return Credentials(CLIENT, server.signer.key, server.signer.kid, "system/*.read")


@pytest.fixture
def server(request):
    if hasattr(request, "param"):
        with BulkServer(population(2)).on_a_socket() as listening:
            yield listening
    else:
        yield BulkServer(population(2)).mocked(request.getfixturevalue("httpx_mock"))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def command(server, tmp_path, out):
    key = tmp_path / "key.json"
    key.write_text(jwt.get_algorithm_by_name("ES384").to_jwk(server.signer.key))
    signing_in = ["--client-id", CLIENT, "--key", key, "--kid", server.signer.kid]
    return ["screen", server.base, "--out", out, "--as-of", TODAY, "--workers", 1, *signing_in]


@pytest.fixture
def run_here(monkeypatch, capsys):
    """The command in this process, where pytest-httpx sees its requests."""

    def run_here(*arguments):
        monkeypatch.setattr(sys, "argv", ["glycue", *map(str, arguments)])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)
        with pytest.raises(SystemExit) as ended:
            main()
        code, (stdout, stderr) = ended.value.code, capsys.readouterr()
        return subprocess.CompletedProcess(arguments, int(bool(code)), stdout, f"{stderr}{code or ''}")

    return run_here


@contextmanager
def started(command):
    with subprocess.Popen([*GLYCUE, *map(str, command)], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(time, "sleep", (seconds := []).append)
    return seconds


@pytest.fixture
def said():
    return []


@pytest.fixture
def download(server, out, waits, said):
    def download(source=server, **changes):
        signing_in = replace(credentials(source), **changes)
        download_export(ExportAddress.of(source.base), {"Patient", "Condition"}, signing_in, out, said.append)
        return held(out)

    return download


@pytest.fixture
def interrupted(server, download):
    """At the last file, with all the others saved."""
    server.script[list(server.files)[-1]] = [Reply(503)] * 10
    with pytest.raises(ExportError, match="503"):
        download()


def test_200_files_with_a_429_and_a_502_lose_and_double_nobody(server, command, out, run_here):
    server.files = population(50)
    server.script["/files/Condition10"] = [Reply(429, headers={"Retry-After": "1"})]
    server.script["/files/Patient11"] = [Reply(502, b"<html>Bad gateway</html>")]
    done = run_here(*command)
    assert done.returncode == 0, done.stderr
    assert decisions(out) == decisions_due(50)
    assert held(out / "export") == served(server)
    assert sorted(len(server.requests(path)) for path in server.files) == [1] * 198 + [2, 2]
    assert all(f"answered {status}. Waiting 1 s." in done.stderr for status in (429, 502))
    assert len(server.requests(STATUS, "DELETE")) == 1
    written = [out, *out.rglob("*")]
    assert {path.stat().st_mode & 0o077 for path in written} == {0}
    everything = (done.stdout + done.stderr).encode() + b"".join(p.read_bytes() for p in written if p.is_file())
    assert [token.encode() in everything for token in server.tokens] == [False]


@on_a_socket
def test_a_killed_export_is_refused_as_a_source_and_resumes(server, command, out, tmp_path):
    server.files = population(10)
    stalled = list(server.files)[21::5]
    for path in stalled:
        server.script[path] = [Reply(body=ndjson(server.files[path]), half="hang")]
    with started(command):
        assert server.hanging.wait(60)
    finished = [path for path, resources in server.files.items() if ndjson(resources) in held(out / "export")]
    assert 18 <= len(finished) == len(held(out / "export")) < 40
    refused = run("screen", out / "export", "--out", tmp_path / "other")
    assert refused.returncode != 0
    assert "was interrupted" in words(refused.stderr)
    server.script.clear()
    done = run(*command)
    assert done.returncode == 0, done.stderr
    assert len(server.requests(KICK_OFF)) == 1
    assert {len(server.requests(path)) for path in finished} == {1}
    assert (decisions(out), held(out / "export")) == (decisions_due(10), served(server))
    assert not list(out.rglob("*.part"))


@on_a_socket
def test_ctrl_c_ends_a_wait_of_hours(server, command, request):
    # Under a shell's background job, the command would inherit an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    server.script[FILE] = [Reply(429, headers={"Retry-After": "7200"})]
    with started(command) as process:
        assert any("Waiting 2 h 0 min" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


def test_the_servers_errors_stop_the_screening_until_they_are_accepted(server, command, out, run_here):
    server.errors["/files/errors"] = [failure(500, "The disk was full").body]
    refused = run_here(*command)
    assert refused.returncode != 0
    assert "The disk was full" in words(refused.stderr)
    assert not (out / "worklist.csv").exists()
    assert "INCOMPLETE" in run_here(*command, "--accept-errors").stdout
    assert "The disk was full" not in (out / "summary.html").read_text()


def test_error_files_under_their_newer_name(server, download):
    server.errors["/files/errors"] = [failure(500, "The disk was full").body]
    server.script[STATUS] = [Reply(body=server.manifest(error=None, outcome=server.manifest()["error"]))]
    assert download() == served(server)


@pytest.mark.parametrize(("path", "status"), [(KICK_OFF, 429), (STATUS, 202), (STATUS, 429), (FILE, 503), (TOKEN, 429)])
def test_retry_after_in_seconds(server, download, waits, said, path, status):
    server.script[path] = [Reply(status, headers={"Retry-After": "45"})]
    assert (download(), waits) == (served(server), [45])
    assert any(line.endswith("Waiting 45 s.") for line in said)


def test_retry_after_as_a_date(server, download, waits, said):
    then = format_datetime(datetime.now(UTC) + timedelta(hours=3, seconds=50), usegmt=True)
    server.script[STATUS] = [Reply(202, headers={"Retry-After": then, "X-Progress": "40%"})]
    download()
    assert waits == [pytest.approx(3 * 3600, abs=50)]
    assert "The export is running (40%). Waiting 3 h 0 min." in said


@pytest.mark.parametrize("header", ["soon", "-5", "0", "Sat, 01 Jan 2000 00:00:00 GMT"])
def test_a_senseless_retry_after_still_waits(server, download, waits, header):
    server.script[FILE] = [Reply(429, headers={"Retry-After": header})]
    assert (download(), waits) == (served(server), [1])


def test_polling_backs_off_and_gets_over_a_transient_failure(server, download, waits):
    server.script[STATUS] = [*[Reply(202)] * 12, failure(400, "Busy", "transient")]
    assert (download(), waits) == (served(server), [1, 2, 4, 8, 16, 32, *[60] * 6, 1])


@pytest.mark.parametrize("path", [STATUS, FILE])
def test_an_outage_is_given_up_on_and_costs_no_export(server, download, waits, path):
    server.script[path] = [failure(503, "Down for repairs")] * 20
    for _ in range(2):
        with pytest.raises(ExportError, match=r"503 \(Down for repairs\), 10 times over. Run the same command"):
            download()
    assert waits == [1, 2, 4, 8, 16, 32, 60, 60, 60] * 2
    assert (download(), server.exports) == (served(server), 1)


def test_an_rsa_key(download, httpx_mock):
    other = BulkServer(population(1), "RS384", "https://other.example.org").mocked(httpx_mock)
    assert download(other) == served(other)


def test_a_key_that_is_not_registered(download):
    with pytest.raises(ExportError, match=r"refused to give a token: 400 .*invalid_client"):
        download(key=Signer().key)


def test_a_token_is_renewed_before_it_expires(server, download, monkeypatch):
    now, passed = time.time, []
    monkeypatch.setattr(time, "sleep", passed.append)
    monkeypatch.setattr(time, "time", lambda: now() + sum(passed))
    server.script[STATUS] = [Reply(202, headers={"Retry-After": "290"})]
    assert download() == served(server)
    assert [each.authorization for each in server.requests(STATUS)] == [f"Bearer {each}" for each in server.tokens]


def test_downloads_that_all_get_a_401_share_one_new_token(server, download):
    together = Barrier(4, timeout=60)

    def revoke(_):
        together.wait()
        return Reply(401)

    server.script.update({path: [revoke] for path in list(server.files)[:4]})
    assert (download(), len(server.tokens)) == (served(server), 2)


def test_a_token_that_the_server_quotes_is_not_shown(server, download):
    server.script[FILE] = [lambda seen: failure(401, f"{seen.authorization} is not valid")] * 2
    with pytest.raises(ExportError, match=r"file 2 of 8: 401 \(Bearer \[token\] is not valid\)"):
        download()


def test_the_token_is_dropped_on_a_redirect_to_another_origin(server, download, httpx_mock):
    storage = "https://storage.example.org/file"
    httpx_mock.add_response(url=storage, content=ndjson(server.files[FILE]))
    server.script[FILE] = [Reply(307, headers={"Location": storage})]
    assert download() == served(server)
    assert [each.authorization for each in server.requests(FILE)] == [f"Bearer {server.valid_token}"]
    assert [each.headers.get("Authorization") for each in httpx_mock.get_requests(url=storage)] == [None]


def test_no_token_goes_with_files_that_need_none(server, download):
    server.requires_token = False
    assert download() == served(server)
    assert {each.authorization for each in server.seen if each.path in server.files} == {None}


@on_a_socket
def test_a_connection_cut_in_the_middle_of_a_file(server, download, waits):
    server.script[FILE] = [Reply(body=ndjson(server.files[FILE]), half="cut")]
    assert (download(), waits) == (served(server), [1])


@on_a_socket
def test_gzip_content_encoding(server, download):
    zipped = Reply(body=gzip.compress(ndjson(server.files[FILE])), headers={"Content-Encoding": "gzip"})
    server.script[FILE] = [zipped._replace(half="cut"), zipped]
    assert (download(), len(server.requests(FILE))) == (served(server), 2)


@pytest.mark.parametrize(
    ("path", "replies", "message"),
    [
        (FILE, [Reply(404)], "file 2 of 8: 404"),
        (FILE, [failure(410, "Expired")], r"file 2 of 8: 410 \(Expired\)"),
        (STATUS, [Reply(404)], "to finish the export: 404"),
        (STATUS, [failure(400, "Cancelled")], "Cancelled"),
        (STATUS, [failure(500, "The job failed")] * 10, "The job failed"),
    ],
)
def test_an_export_that_is_lost_for_good_is_replaced_on_the_next_run(server, download, out, path, replies, message):
    server.script[path] = replies * 2
    with pytest.raises(ExportError, match=f"{message}.* Run the same command again"):
        download()
    assert is_unfinished([each.name for each in out.iterdir()])
    server.files = population(1)
    assert (download(), server.exports) == (served(server), 2)
    assert server.deletions == ["/status/2"]


@pytest.mark.parametrize(
    ("path", "replies", "message"),
    [
        (STATUS, [Reply(body=b"<html>")], "manifest cannot be read"),
        (STATUS, [Reply(body={"output": [{"type": "Patient"}]})], "manifest cannot be read"),
        (STATUS, [Reply(body=failure(200, "Odd").body)], "manifest cannot be read"),
        (STATUS, [failure(403, "Not from this network", "forbidden")], "403"),
        (STATUS, [Reply(400, b"<html>Bad request</html>")], "400"),
        (STATUS, [Reply(500, b"<html>Proxy error</html>")] * 10, "500"),
        (STATUS, [failure(500, "Try again", "transient")] * 10, "Try again"),
        (FILE, [Reply(403, b"<Error>Request has expired</Error>")], "file 2 of 8: 403"),
        (FILE, [failure(400, "Not now")], "file 2 of 8: 400"),
        (FILE, [Reply(body=b"\n<html>Sign in</html>")], "file 2 of 8"),
        (FILE, [Reply(body=b"")], "file 2 of 8"),
    ],
)
def test_an_export_that_we_could_not_read_is_neither_deleted_nor_replaced(server, download, path, replies, message):
    server.script[path] = replies * 2
    for _ in range(2):
        with pytest.raises(ExportError, match=f"{message}.* Run the same command"):
            download()
    assert server.deletions == []
    assert (download(), server.exports) == (served(server), 1)


@pytest.mark.usefixtures("interrupted")
def test_where_epic_refuses_a_second_export_that_day_the_first_can_still_be_finished(server, download):
    server.script[STATUS], server.script[KICK_OFF] = [Reply(404)], [failure(400, "One request a day")] * 2
    with pytest.raises(ExportError, match="One request a day"):
        download()
    assert server.deletions == []
    assert (download(), server.exports) == (served(server), 1)


@pytest.mark.parametrize(("written", "meant"), [("true", True), ("True", True), ("false", False)])
def test_epic_s_sandbox_and_oracle_soarian_write_requires_access_token_as_text(server, download, written, meant):
    server.requires_token = meant
    server.script[STATUS] = [Reply(body=server.manifest(requiresAccessToken=written))]
    assert download() == served(server)
    assert {bool(each.authorization) for each in server.seen if each.path in server.files} == {meant}


def test_a_manifest_with_nulls_and_numbers_in_the_wrong_form(server, download, out):
    files = [file | {"count": str(file["count"]), "type": None} for file in server.manifest()["output"]]
    server.script[STATUS] = [Reply(body=server.manifest(output=files, request=None, transactionTime=1717200000))]
    assert download() == served(server)
    assert json.loads((out / "manifest.json").read_text())["output"][0]["count"] == 1


def scopes(types):
    return [f"system/{kind}.read" for kind in sorted(types)]


def capabilities(types):
    return Reply(
        body={"resourceType": "CapabilityStatement", "rest": [{"resource": [{"type": each} for each in types]}]}
    )


def types_asked(server):
    return [each.query["_type"].split(",") for each in server.requests(KICK_OFF)]


def test_the_reference_server_refuses_a_scope_for_a_type_that_it_lacks(server, command, out, run_here):
    """Its scopes follow its data, and its CapabilityStatement does not."""
    server.scopes_known = scopes([*CORE, "*", "Group", "Immunization", "ServiceRequest"])
    server.configuration = {"scopes_supported": [*server.scopes_known, "system/*.rs", "system/Patient.rs"]}
    server.script[METADATA] = [capabilities([*CORE, "Procedure"])]
    done = run_here(*command)
    assert done.returncode == 0, done.stderr
    assert decisions(out) == decisions_due(2)
    assert server.scopes_asked == scopes([*CORE, "Group", "ServiceRequest"])
    assert types_asked(server) == [[*CORE, "ServiceRequest"]]
    assert "does not offer Encounter, FamilyMemberHistory," in done.stderr


@pytest.mark.parametrize("listed", [None, ["openid", "launch"], ["system/*.read", "system/Patient.read"], "odd", [1]])
def test_where_the_scopes_name_no_types_as_at_epic_the_capability_statement_does(server, command, run_here, listed):
    server.configuration, server.script[METADATA] = {"scopes_supported": listed}, [capabilities([*CORE, "Procedure"])]
    assert run_here(*command).returncode == 0
    assert (server.scopes_asked, types_asked(server)) == (scopes([*CORE, "Procedure"]), [[*CORE, "Procedure"]])


@pytest.mark.parametrize("reply", [Reply(503), Reply(body={"rest": 1}), capabilities(["Group", "Patient"])])
def test_a_server_that_does_not_say_what_it_has_is_asked_for_everything(server, command, run_here, waits, reply):
    server.script[METADATA] = [reply] * 3
    assert run_here(*command).returncode == 0
    (asked,) = types_asked(server)
    assert (len(asked), server.scopes_asked) == (10, scopes([*asked, "Group"]))


def test_types_of_one_s_own_decide_the_scopes(server, command, run_here):
    server.script[METADATA] = [capabilities(CORE)]
    command[1] += "/Patient/$export?_type=patient,Condition&_type=Observation%2CProcedure"
    assert run_here(*command).returncode == 0
    assert server.scopes_asked == scopes([*CORE, "Procedure"])


def test_a_refused_scope_names_the_remedy(server, download):
    server.scopes_known = scopes(CORE)
    with pytest.raises(ExportError, match=r"invalid_scope.*--scope"):
        download()


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        (
            "Observation?code=http://loinc.org|1,Encounter?a=5%",
            "Observation%3Fcode%3Dhttp%3A%2F%2Floinc.org%7C1,Encounter%3Fa%3D5%25",
        ),
        ("Observation%3Fcode%3D1%2C2%26status=final", "Observation%3Fcode%3D1%2C2%26status%3Dfinal"),
    ],
)
def test_our_query_is_encoded_once_and_the_server_s_addresses_not_at_all(server, out, httpx_mock, given, sent):
    status, file = f"{server.origin}/status/a//b?job=http://x|1", "/files//a?key=http://x|%2f"
    server.files = {file: [patient()]}
    server.script[KICK_OFF] = [Reply(202, headers={"Content-Location": status})]
    download_export(
        ExportAddress.of(f"{server.base}?_typeFilter={given}"), {"Patient"}, credentials(server), out, print
    )
    assert [str(each.url) for each in httpx_mock.get_requests()[-4:]] == [
        f"{server.origin}{KICK_OFF}?_typeFilter={sent}&_type=Patient",
        status,
        server.origin + file,
        status,
    ]


@pytest.mark.parametrize("manifest", [{"output": []}, {"transactionTime": "2024-06-01T00:00:00Z"}])
def test_an_empty_export_is_called_empty(server, command, run_here, manifest):
    server.script[STATUS] = [Reply(body=manifest)]
    assert "The export is empty" in run_here(*command).stderr


def test_a_deleted_list_on_any_page_is_reported(server, command, out, run_here):
    deleted, link = [{"url": f"{server.origin}/gone?signature=1"}], [{"relation": "next", "url": f"{server.origin}/2"}]
    server.script[STATUS] = [Reply(body=server.manifest(link=link))]
    server.script["/2"] = [Reply(body=server.manifest(output=[], deleted=deleted))]
    done = run_here(*command)
    assert "lists deleted resources" in words(done.stdout)
    assert decisions(out) == decisions_due(2)
    assert "signature" not in (out / "export" / "manifest.json").read_text()


def test_the_way_to_screen_again_without_another_export_is_given(download, said, out):
    download()
    assert f"give {out} as SOURCE" in said[-1]


@pytest.mark.usefixtures("interrupted")
def test_a_resumed_manifest_with_new_signatures_and_another_order(server, download, out):
    signed = [file | {"url": f"{file['url']}?signature=new"} for file in reversed(server.manifest()["output"])]
    server.script[STATUS] = [Reply(body=server.manifest(output=signed))]
    assert download() == served(server)
    assert [each.path for each in server.seen if "signature" in each.query] == [list(server.files)[-1]]
    assert "signature" not in (out / "manifest.json").read_text()


@pytest.mark.usefixtures("interrupted")
def test_a_resumed_manifest_with_wholly_new_addresses(server, download):
    server.files = {f"/signed/{n}": resources for n, resources in enumerate(reversed(server.files.values()))}
    assert (download(), server.exports) == (served(server), 1)


def test_resuming_with_files_that_differ_only_in_their_query(server, download):
    server.files = {f"/file?n={n}": [patient(id=f"p{n}")] for n in range(8)}
    server.script["/file"] = [lambda seen: Reply(503) if seen.query["n"] == "7" else None] * 17
    with pytest.raises(ExportError, match="503"):
        download()
    server.files = dict(reversed(server.files.items()))
    assert (download(), server.exports) == (served(server), 1)


def test_a_manifest_in_pages_that_overlap(server, download, out):
    server.errors["/files/errors"] = [failure(500, "The disk was full").body]
    files, link = server.manifest()["output"], [{"relation": "next", "url": f"{server.origin}/page2"}]
    server.script[STATUS] = [Reply(body=server.manifest(output=files[:3], error=[], link=link))]
    server.script["/page2"] = [Reply(body=server.manifest(output=files[2:]))]
    assert download() == served(server)
    kept = json.loads((out / "manifest.json").read_text())
    assert (len(kept["output"]), len(kept["error"])) == (8, 1)


def test_pages_that_never_end(server, download):
    server.script[STATUS] = [Reply(body=server.manifest(link=[{"relation": "next", "url": server.origin + STATUS}]))]
    with pytest.raises(ExportError, match="circle"):
        download()
    assert (download(), server.exports) == (served(server), 1)


def test_a_server_that_refuses_the_list_of_types(server, download):
    server.script[KICK_OFF] = [failure(400, "_type is not supported")]
    assert download() == served(server)
    assert [each.query for each in server.requests(KICK_OFF)] == [{"_type": "Condition,Patient"}, {}]


def test_the_last_export_stands_until_a_new_one_has_arrived(server, download, out, tmp_path):
    last, server.files = download(), population(3)
    server.script[list(server.files)[-1]] = [Reply(body=b"<html>")]
    with pytest.raises(ExportError, match="web page"):
        download()
    assert held(out) == last
    assert len(screened(out, tmp_path / "results").patients) == 2
    server.script.clear()
    assert download() == served(server) != last
    assert len(screened(out, tmp_path / "results").patients) == 3
    assert (len(server.requests(KICK_OFF)), [path for path in out.iterdir() if path.is_dir()]) == (2, [])


def test_an_empty_folder_is_made_private(download, out):
    out.mkdir()
    out.chmod(0o755)
    download()
    assert out.stat().st_mode & 0o777 == 0o700


def test_a_folder_of_other_files_is_left_alone(server, download, out):
    out.mkdir()
    (out / "mine.ndjson").write_text("mine")
    with pytest.raises(ExportError, match="did not download"):
        download()
    assert (held(out), server.seen) == ([b"mine"], [])


@pytest.mark.parametrize(
    ("given", "kick_off"),
    [("/", "/Patient/$export"), ("/Group/7", "/Group/7/$export"), ("/%24export?_type=A", "/$export?_type=A")],
)
def test_addresses(given, kick_off):
    base = "https://ehr.example.org/fhir"
    assert ExportAddress.of(base + given) == (base, base + kick_off)


@pytest.mark.parametrize("query", ["_since=2024-01-01", "%5Fsince=2024-01-01", "_typeFilter=condition%3Fcode=1"])
def test_an_export_of_changes_only_is_refused(query):
    with pytest.raises(ExportError, match="miss old diagnoses"):
        ExportAddress.of(f"https://ehr.example.org/fhir/$export?{query}")
