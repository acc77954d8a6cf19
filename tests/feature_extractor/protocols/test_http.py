import pytest

from tests.protocols import PROGRAM, client_hello, request, response, said, server_hello, talk
from tests.traffic import Conversation, events_of, pick, records_of

CHUNKED = b"Transfer-Encoding: chunked\r\n"


def answers(packets):
    return [(e["path"], e.get("status"), e.get("response_bytes")) for e in said(packets, "http")]


def test_a_request_has_its_fields():
    headers = b"hOST:  A.Example.:8080 \r\nUser-Agent: Agent/1 \xff\r\nReferer: /x?y\r\n"
    answer = response(201, b"abc", b"Content-Type: Text/HTML; charset=x\r\nContent-Length: 3\r\n")
    assert said(talk(request(b"/a/b?c=d", b"POST", headers, b"12345"), answer)) == [
        {
            "kind": "http",
            "name": "a.example",
            "name_port": 8080,
            "method": "POST",
            "path": "/a/b",
            "user_agent": "Agent/1 ?",
            "has_referrer": True,
            "status": 201,
            "content_type": "text/html",
            "request_bytes": 5,
            "response_bytes": 3,
        }
    ]


def test_absent_headers_are_empty_and_unseen_ones_null():
    packets = talk(request(headers=b""))
    assert pick(said(packets), "name user_agent has_referrer") == [("", "", False)]
    assert said(packets, snap=75) == [{"kind": "http", "method": "GET", "path": "/"}]


def test_every_request_of_a_connection_has_its_own_response():
    turns = [
        (request(b"/head", b"HEAD"), response(200, headers=b"Content-Length: 900\r\n")),
        (
            request(b"/chunks"),
            response(200, b"2;x\r\nab\r\nA\r\n0123456789\r\n0\r\nT: 1\r\n\r\n", CHUNKED),
        ),
        (
            request(b"/wait", b"PUT", body=b"GET /inner HTTP/1.1\r\n\r\n"),
            response(100) + response(201),
        ),
        (request(b"/same"), response(304, headers=b"")),
        (request(b"/rest"), response(200, b"until the end", b"")),
        (request(b"/unanswered"), b""),
    ]
    assert answers(talk(*(turn for pair in turns for turn in pair))) == [
        ("/head", 200, 0),
        ("/chunks", 200, 12),
        ("/wait", 201, 0),
        ("/same", 304, 0),
        ("/rest", 200, 13),
        ("/unanswered", None, None),
    ]


def test_pipelined_requests_are_never_given_anothers_response():
    packets = talk(request(b"/a") + request(b"/b"), response(200) + response(404))
    assert answers(packets) == [("/a", None, None), ("/b", 404, 0)]
    assert answers(packets[:-1]) == [("/a", None, None), ("/b", None, None)]


def test_a_body_that_has_lost_its_chunks_ends_at_the_next_message():
    broken = response(200, b"2\r\nab" + bytes(50), CHUNKED)
    packets = talk(request(b"/a"), broken, request(b"/b"), response(404))
    assert answers(packets) == [("/a", 200, 55), ("/b", 404, 0)]


def test_a_response_that_never_ends_does_not_hide_its_request():
    conversation = Conversation()
    packets = [*conversation.open(), conversation.send(0, payload=request())]
    packets += [conversation.send(1, payload=response(200, b"", CHUNKED))]
    packets += [(20 * n, conversation.send(1, payload=b"1\r\nx\r\n")) for n in range(1, 9)]
    (event,) = (e for e in events_of(records_of(packets)) if e["kind"] == "http")
    assert (event["row"], event["status"]) == (0, 200)


def test_a_tunnel_is_read_on():
    connect = request(b"b.example:443", b"CONNECT", b"")
    http, tls = said(talk(connect, response(200, headers=b""), client_hello(), server_hello()))
    assert pick([http], "method name name_port status") == [("CONNECT", "b.example", 443, 200)]
    assert (tls["name"], tls["version"]) == ("a.example", "1.2")
    assert answers(talk(request(), response(101, headers=b""), b"\x81\x02hi")) == [("/", 101, 0)]


def test_other_protocols_with_the_same_verbs_are_not_http():
    assert said(talk(b"OPTIONS rtsp://a.example/x RTSP/1.0\r\nCSeq: 1\r\n\r\n")) == []


@pytest.mark.parametrize(
    ("content", "file_type"),
    [
        (PROGRAM, "executable"),
        (b"\x7fELF\2\1\1\0", "executable"),
        (b"#!/bin/sh\n", "script"),
        (b"\xef\xbb\xbf\r\nFunction Get-Thing {", "script"),
        (b"PK\3\4".ljust(30, b"\0") + b"invoice.js", "archive"),
        (b"PK\3\4".ljust(30, b"\0") + b"[Content_Types].xml", None),
        (b"function main() {", None),
        (b"MZ is how this text starts, and it goes on for well over sixty-four bytes", None),
    ],
    ids=range(8),
)
def test_a_file_is_told_by_its_first_bytes(content, file_type):
    packets = talk(
        request(b"/x/a.gif"), response(200, content), request(b"/up", b"PUT", body=content)
    )
    expected = [(file_type, name, len(content), name == "up", "http") for name in ("a.gif", "up")]
    fields = "file_type file_name file_bytes is_upload via"
    assert pick(said(packets, "file"), fields) == (expected if file_type else [])


def test_a_compressed_page_is_no_archive():
    headers = b"Content-Encoding: gzip\r\nContent-Length: 8\r\n"
    assert said(talk(request(), response(200, b"\x1f\x8b\x08" + bytes(5), headers)), "file") == []
