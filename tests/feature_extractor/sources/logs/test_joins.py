"""What the other logs add to a connection."""

import numpy as np
import pytest

from flowgauge.feature_extractor.base.records import (
    APPLICATIONS,
    BOTH_SEEN,
    CLOSED,
    LOGIN_FAILED,
    LOGIN_SUCCEEDED,
    NO_LOGIN,
    OPEN,
    ORIGINATOR_UNSEEN,
    RESPONDER_UNSEEN,
    WHOLE,
)
from flowgauge.feature_extractor.flows.extractor import ONE_SIDED
from tests.logs import (
    CLIENT,
    RESOLVER,
    SERVER,
    START,
    beside,
    conn,
    dns,
    event,
    flow_event,
    json_lines,
    read_whole,
    tsv,
)
from tests.traffic import pick


@pytest.fixture
def folder(write, tmp_path):
    def read(form=tsv, names=True, **logs):
        for stream, rows in logs.items():
            write(tsv(rows, stream) if form is tsv else form(rows), f"{stream}.log")
        return read_whole(tmp_path, names=names)

    return read


def test_a_connections_own_name_comes_before_the_resolved_one(folder):
    rows = [conn(at) for at in range(10, 15)]
    logs = {
        "conn": rows,
        "dns": [dns(0, "Resolved.Example.", ["cdn.example", SERVER])],
        "ssl": [beside(rows[0], server_name="TLS.example")],
        "quic": [beside(rows[1], server_name="quic.example")],
        "http": [beside(rows[2], host="web.example:8080"), beside(rows[3], host=f"{SERVER}:80")],
    }
    own = ["tls.example", "quic.example", "web.example"]
    assert pick(folder(**logs)[0], "name") == [*own, "resolved.example", "resolved.example"]
    private, queries, _ = folder(names=False, **logs)
    assert (set(pick(private, "name")), queries) == ({None}, [])


def test_every_query_counts_in_its_place_but_not_those_of_the_local_link(folder):
    asked = [dns(at, f"{at}.example", rcode=3 if at else None) for at in (0, 7, 8, 30)]
    _, queries, _ = folder(conn=[conn(0), conn(10)], dns=[*asked, dns(1, "PRINTER", port=137)])
    assert pick(queries, "row name rcode") == [
        (0, "0.example", -1), (1, "7.example", 3), (1, "8.example", 3), (2, "30.example", 3),
    ]  # fmt: skip


@pytest.mark.parametrize("form", [tsv, json_lines])
def test_logins_leases_and_services(form, folder):
    rows = [conn(1, service="ssh"), conn(2, service=None), conn(3, service="http,ssl"), conn(900)]
    logins = [beside(r, auth_success=r is rows[0], auth_attempts=1) for r in rows[:2]]
    leases = [
        {
            "ts": START + at,
            "mac": f"00:00:00:00:00:{mac}",
            "assigned_addr": CLIENT,
            "msg_types": "ACK",
        }
        for at, mac in [(0, "0a"), (600, "0b")]
    ]
    read = folder(form, conn=rows, ssh=logins, dhcp=leases)[0]
    assert pick(read, "login") == [LOGIN_SUCCEEDED, LOGIN_FAILED, NO_LOGIN, NO_LOGIN]
    assert pick(read, "src_mac dst_mac") == [(10, 0)] * 3 + [(11, 0)]
    applications = [APPLICATIONS[code] for code in pick(read, "application")]
    assert applications == ["ssh", "unrecognised", "tls", "tls"]


def test_zeeks_silence_on_a_protocol_counts_only_if_it_saw_the_beginning(folder):
    histories = ["ShADadFf", "ShAdDaFf", "hADadFf", "ShadADfF", "ShAgDadFf"]
    rows = [conn(n, f"C{n}") | {"history": one, "service": None} for n, one in enumerate(histories)]
    codes = pick(folder(tsv, conn=rows)[0], "application")
    assert [APPLICATIONS[code] == "unrecognised" for code in codes] == [True] * 2 + [False] * 3


@pytest.mark.parametrize("form", [tsv, json_lines])
def test_a_long_connection_is_shown_while_open_and_counts_once(form, folder):
    def long(uid, hours):
        return conn(0, uid, duration=3600.0 * hours, port=22 if uid == "Cends" else 23)

    rows, _, summary = folder(
        form,
        conn=[conn(1), long("Cends", 2.5)],
        open_conn=[long("Cends", 1), long("Cends", 2), long("Cstays", 1), long("Cends", 3)],
        conn_long=[long("Cends", 1)],
    )
    assert pick(rows, "source_id id stage dst_conn_count") == [
        ("C1", 2, WHOLE, 3),
        ("Cends", 0, OPEN, 1),
        ("Cstays", 1, OPEN, 2),
        ("Cends", 0, OPEN, 1),
        ("Cends", 0, CLOSED, 1),
    ]
    assert summary.connections == 2


def test_the_bytes_that_only_a_resets_number_implies_are_missing(folder):
    histories = ["ShDgrR", "ShFgf", "ShADadr"]
    rows = [conn(at, history=history, resp_bytes=10**9) for at, history in enumerate(histories)]
    assert pick(folder(conn=rows)[0], "dst_bytes") == [None, 10**9, 10**9]


def one_sided(at, history, **changes):
    silent = "resp" if history.isupper() else "orig"
    nothing = {f"{silent}_{count}": 0 for count in ("bytes", "pkts", "ip_bytes")}
    return conn(at, history=history, service=None, **nothing, **changes)


def test_one_side_of_a_conversation_is_judged_by_what_it_shows(folder):
    rows, _, summary = folder(
        conn=[
            one_sided(0, "D", proto="udp", conn_state="S0"),
            one_sided(100, "^hadf", conn_state="SHR"),
            one_sided(200, "SADF", conn_state="SH"),
            one_sided(300, "SADR", conn_state="RSTOS0"),
            one_sided(400, "S", conn_state="S0"),
            one_sided(500, "^h", conn_state="OTH"),
            one_sided(600, "D", proto="udp", conn_state="S0"),
        ]
    )
    assert pick(rows, "unseen flag src_bytes dst_packets src_failure_rate") == [
        (BOTH_SEEN, "SF", 300, 0, 1),
        (ORIGINATOR_UNSEEN, "SF", None, 5, 0),
        (RESPONDER_UNSEEN, "SF", 300, None, 0),
        (RESPONDER_UNSEEN, "RSTO", 300, None, 0),
        (BOTH_SEEN, "S0", 300, 0, 1),
        (BOTH_SEEN, "OTH", 0, 5, 0),
        (RESPONDER_UNSEEN, "SF", 300, None, 0),
    ]
    assert summary.events == {ONE_SIDED: 4}


def test_suricatas_events_join_their_flows(write):
    def alert(at, severity):
        return event(
            at, "alert", 1, alert={"signature": f"Rule \x1b{severity}", "severity": severity}
        )

    events = [
        alert(1.1, 3), alert(1.2, 1), alert(1.3, 2),
        event(1.1, "tls", 1, tls={"sni": "tls.example"}),
        event(2.1, "http", 2, http={"hostname": "web.example", "url": "/secret"}),
        flow_event(1, 1, app_proto="tls", ether={"src_macs": ["00:00:00:00:01:00"]}),
        flow_event(2, 2**60 + 1, app_proto="failed"),
        flow_event(3, 3, packets=(6, 0), flags=("1b", "00")),
        flow_event(2.05, 2),
    ]  # fmt: skip
    rows, _, _ = read_whole(write(json_lines(events)))
    assert pick(rows, "source_id name signature src_mac unseen flag") == [
        ("1", "tls.example", "Rule \\u001b1", 256, BOTH_SEEN, "SF"),
        (str(2**60 + 1), None, None, 0, BOTH_SEEN, "SF"),
        ("2", "web.example", None, 0, BOTH_SEEN, "SF"),
        ("3", None, None, 0, RESPONDER_UNSEEN, "SF"),
    ]


@pytest.mark.parametrize("version", [2, 3])
def test_suricatas_query_and_response_are_one_query(version, write):
    def message(at, number, name, answer=None):
        question, ends = {"rrname": name, "rrtype": "A"}, {"dest_ip": RESOLVER, "dest_port": 53}
        kinds = ("query", "answer") if version == 2 else ("request", "response")
        body = {"type": kinds[bool(answer)], "id": number}
        body |= question if version == 2 else {"queries": [question], "rcode": "NOERROR"}
        if answer:
            records = [question | {"rdata": "cdn.example"}, question | {"rdata": answer}]
            body |= {"rcode": "NOERROR", "answers": records}
        if answer and version == 3:
            ends = {"src_ip": RESOLVER, "src_port": 53, "dest_ip": CLIENT, "dest_port": 40000}
        return event(at, "dns", 9, dns=body, **ends)

    events = [message(0, 1, "a.example"), message(0.1, 2, "lost.example")]
    events += [message(0.2, 1, "a.example", SERVER), flow_event(1)]
    rows, queries, _ = read_whole(write(json_lines(events)))
    assert pick(queries, "name type rcode dst_port") == [
        ("a.example", 1, 0, 53),
        ("lost.example", 1, -1, 53),
    ]
    assert len(np.unique(pick(queries, "src_low"))) == 1
    assert pick(rows, "name") == ["a.example"]
