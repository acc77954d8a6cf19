"""No secret of the traffic is stored or sent on, and a harmless path only passes through."""

import contextlib
import re
from base64 import b64encode

import pyarrow.parquet
import pytest

from flowgauge.cli.following import following
from flowgauge.feature_extractor.text.source import zstd
from flowgauge.service import worker
from flowgauge.service.config import Config
from flowgauge.service.log.kafka.topics import topic_settings
from tests.logs import beside, conn, event, flow_event, json_lines
from tests.serving import eventually, run, serving
from tests.traffic import Conversation, pcap

SECRET, HARMLESS = "hunter2hunter2", "/harmless/page"
URL = f"/gate.php;session={SECRET}?token={SECRET}"
ALERT = {"signature_id": 1, "signature": "C2", "severity": 1, "category": "A Network Trojan"}
_ZSTD = re.compile(re.escape(b"\x28\xb5\x2f\xfd"))


def logged():
    call, other = conn(0, port=80), conn(9, dst="192.0.2.99", port=80)
    zeek = {
        "http": {"method": "POST", "host": f"a:{SECRET}@192.0.2.7", "uri": URL, "referrer": URL,
                 "password": SECRET, "cookie_vars": [SECRET]},
        "ftp": {"command": "PASS", "arg": SECRET, "password": SECRET},
        "ldap": {"opcode": "bind simple", "object": "ann", "argument": SECRET},
        "ldap_search": {"scope": "tree", "filter": f"(&(objectClass=user)(userPassword={SECRET}))"},
        "kerberos": {"request_type": "TGS", "auth_ticket": SECRET, "new_ticket": SECRET},
        "files": {"source": "HTTP", "mime_type": "application/zip", "filename": f"a?{SECRET}"},
        "notice": {"note": "Intel::Notice", "msg": URL, "sub": URL},
    }  # fmt: skip
    http = {"http_method": "GET", "url": URL, "http_refer": URL, "cookie": SECRET}
    return json_lines(
        [
            *(beside(call, _path=stream, **fields) for stream, fields in zeek.items()),
            beside(other, _path="http", method="GET", host="a.example", uri=HARMLESS),
            event(1, "http", http=http),
            event(1, "alert", alert=ALERT, http=http, payload_printable=SECRET),
            event(1, "fileinfo", app_proto="http", fileinfo={"filename": URL, "magic": "PE32"}),
            event(1, "ftp", ftp={"command": "PASS", "command_data": SECRET}),
            call, other, flow_event(0),
        ]
    )  # fmt: skip


def captured():
    def talk(port, *turns):
        call = Conversation(port)
        packets = call.open()
        packets += [call.send(side, payload=text.encode()) for side, text in turns]
        return packets + call.close()

    request = (
        f"POST {URL} HTTP/1.1\r\nHost: 192.0.2.7\r\nCookie: id={SECRET}\r\nReferer: {URL}\r\n"
        f"Authorization: Negotiate {SECRET}\r\nContent-Length: {len(SECRET)}\r\n\r\n{SECRET}"
    )
    response = f"HTTP/1.1 200 OK\r\nSet-Cookie: id={SECRET}\r\nContent-Length: 0\r\n\r\n"
    login = (1, "220 a\r\n"), (0, "USER ann\r\n"), (1, "331 a\r\n"), (0, f"PASS {SECRET}\r\n")
    return pcap(talk(80, (0, request), (1, response)) + talk(21, *login, (0, "STOR a.zip\r\n")))


def unpacked(content):
    """The bytes, and all that is compressed within them."""
    yield content
    for frame in _ZSTD.finditer(content):
        with contextlib.suppress(zstd.ZstdError):
            yield from unpacked(zstd.ZstdDecompressor().decompress(content[frame.start() :]))


def holds(contents, text):
    forms = text.encode(), b64encode(text.encode())[:-4]
    return any(form in part for content in contents for part in unpacked(content) for form in forms)


def files_in(folder):
    for path in filter(lambda path: path.is_file(), list(folder.rglob("*"))):
        with contextlib.suppress(FileNotFoundError):
            is_table = path.suffix == ".parquet"
            yield (
                str(pyarrow.parquet.read_table(path).to_pylist()).encode()
                if is_table
                else path.read_bytes()
            )


@pytest.fixture
def inputs(write):
    return write(logged(), "all.log"), write(captured(), "capture.pcap")


def test_score_and_extract_write_no_secret(inputs, tmp_path):
    (out := tmp_path / "out").mkdir()
    run("score", *inputs, "--alerts", out / "eve.json", "--incidents", out / "incidents.jsonl")
    run("extract", *inputs, "-o", out / "records.csv", "--events", out / "events.csv")
    assert (out / "events.csv").read_text().count("/gate.php,") == 3
    assert not holds(files_in(out), SECRET)


def test_the_state_folder_holds_no_secret_and_soon_no_harmless_path(inputs, tmp_path, monkeypatch):
    state = tmp_path / "state"
    with serving(state, following(Config.load(follow=inputs[:1]), state / "follower")) as api:
        eventually(lambda: api.metric("connections_total", "live") == 3)
        assert holds(files_in(state), HARMLESS)  # in the journal
        api.command("replay", *inputs)
        assert api.get("/incidents")["items"]
        assert not holds(files_in(state), SECRET)
        monkeypatch.setattr(worker, "_LONGEST_UNSAVED_SECONDS", 0.3)
        eventually(lambda: not holds(files_in(state), HARMLESS), 30)


def test_no_topic_holds_a_secret_and_only_traffic_a_harmless_path(inputs, topics, tmp_path):
    with serving(tmp_path / "state", kafka=topics.settings) as api:
        api.command("replay", *inputs)
    values = {name: [r.value or b"" for r in topics.read(name)] for name in topic_settings(1, 1)}
    assert [name for name in values if holds(values[name], SECRET)] == []
    assert [name for name in values if holds(values[name], HARMLESS)] == ["traffic"]
