from dataclasses import replace

import pytest

from flowgauge.feature_extractor.base.addresses import parse_address
from flowgauge.feature_extractor.base.events import events_from
from flowgauge.feature_extractor.base.records import CLOSED, OPEN, Records
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.context.detections import RuleFiles
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.detections.detections import Detections
from flowgauge.service.detector.detections.subjects import MOST_A_HOST, MOST_A_RULE
from flowgauge.service.detector.home import Home
from flowgauge.service.detector.identities import Asset
from flowgauge.service.state.codec import pack, unpack
from tests.logs import CLIENT, SERVER, START, conn, dns, json_lines
from tests.rules import EXAMPLES, correlation, rule, translated

DAY = 86_400
TCP = rule({"proto": "tcp"})
ASSETS = [
    Asset("10.0.9.0/24", None, ("till",)),
    Asset("10.0.9.7", "Till-7", ("lobby",)),
    Asset("10.0.0.4", "files", ("server",)),
    Asset("10.0.0.1", None, ("resolver",)),
]


@pytest.fixture
def records_of(tmp_path):
    def read(conns, queries=()):
        logs = {tmp_path / "conn.log": conns, tmp_path / "dns.log": queries}
        for path, rows in logs.items():
            path.write_text(json_lines(rows))
        return Records.concat(list(Reading([path for path, rows in logs.items() if rows])))

    return read


def detections_of(*documents):
    rules, problems = translated(*documents)
    assert not problems
    return Detections(rules, ASSETS)


def findings_of(detections, *batches, learner=None):
    home, learner, findings = Home(["10.0.0.0/16"]), learner or FindingLearner(), []
    for batch in batches:
        home.observe(batch.keys)
        findings += detections.observe(batch, home, learner)
    return findings + detections.finish(learner)


def matches(records, *documents):
    findings_of(detections := detections_of(*documents), records)
    return detections.uses()[0].matches


def with_events(*rows):
    ends = dict(zip(("src_high", "src_low"), parse_address(CLIENT), strict=True))
    ends |= dict(zip(("dst_high", "dst_low"), parse_address(SERVER), strict=True))
    ends |= {"row": 0, "ts": START, "src_port": 40000, "dst_port": 80, "ip_protocol": 6}
    rows = [ends | row for row in rows]
    names = {name for row in rows for name in row}
    events = events_from({name: [row.get(name) for row in rows] for name in names})
    return replace(Records.blank(0), events=events)


def test_fields_and_modifiers_of_connections(records_of):
    records = records_of(
        [
            conn(0),
            conn(1, src="10.0.9.7", port=3389, service="rdp", orig_bytes=900),
            conn(2, src="2001:db8::1", dst="2001:db8::2", port=22, service="ssh"),
            conn(3, src="10.0.9.8", dst="224.0.0.251", port=5353, proto="udp", resp_pkts=0),
        ]
    )
    for selection, count in [
        ({"id.resp_p": [22, "443"]}, 2),
        ({"dst_port|gte": 3389}, 2),
        ({"dst_port|neq": 443}, 3),
        ({"dst_port|startswith": "33"}, 1),
        ({"id.orig_h|cidr": "10.0.9.0/24"}, 2),
        ({"id.orig_h|startswith": "10."}, 3),
        ({"src_ip": "2001:DB8:0::1"}, 1),
        ({"service": "RDP", "orig_bytes|gt": 899}, 1),
        ({"proto": "udp", "conn_state": "S0"}, 1),
        ({"direction": "outbound"}, 2),
        ({"direction": "external"}, 1),
        ({"local_orig": True, "local_resp": "F"}, 2),
        ({"src_role": "till"}, 2),
        ({"src_role|all": ["till", "lobby"]}, 1),
        ({"src_name": "till-?"}, 1),
        ({"src_name|cased": "till-7"}, 0),
        ({"src_name": None}, 3),
        ({"src_role|exists": True}, 2),
        ({"uid|re": "^C[01]$"}, 2),
    ]:
        assert matches(records, rule(selection)) == count, selection


def test_fields_of_queries(records_of):
    queries = [dns(0, "a.Example.com", ["192.0.2.1", "198.51.100.9"]), dns(1, "b.test", rcode=3)]
    records = records_of([conn(2)], queries)
    for selection, count in [
        ({"query|endswith": ".EXAMPLE.com"}, 1),
        ({"query|contains": "a?example"}, 1),
        ({"query|contains": "a.e.ample"}, 0),
        ({"parent_domain": "example.com"}, 1),
        ({"record_type": "A"}, 2),
        ({"rcode_name": "NXDOMAIN"}, 1),
        ({"answer|cidr": "198.51.100.0/24"}, 1),
        ({"answers|exists": False}, 1),
        ({"dst_role": "resolver"}, 2),
    ]:
        assert matches(records, rule(selection, {"category": "dns"})) == count, selection


def test_fields_of_events():
    records = with_events(
        {"kind": "http", "name": "a.example", "method": "GET", "path": "/x.exe", "user_agent": ""},
        {"kind": "http", "name": "b.example", "path": "/", "user_agent": "curl/8", "status": 404},
        {"kind": "tls", "subject": "CN=localhost", "is_self_signed": True},
        {"kind": "tls", "name": "c.example"},
        {"kind": "smb", "operation": "pipe", "file_name": "svcctl"},
        {"kind": "smb", "operation": "write", "share": "ADMIN$", "file_name": "a.exe"},
        {"kind": "rpc", "interface": "svcctl", "operation": "CreateServiceW"},
        {"kind": "kerberos", "operation": "TGS", "cipher": "rc4-hmac", "is_success": False},
    )
    proxy = {"category": "proxy"}
    for source, selection in [
        (proxy, {"c-uri-extension": "exe", "cs-method": "get", "c-useragent": ""}),
        (proxy, {"c-uri|contains": "a.example/x"}),
        (proxy, {"c-uri": "/x.exe"}),
        ("http", {"user_agent|startswith": "curl", "status_code": 404, "host": "b.example"}),
        ("x509", {"certificate.subject|contains": "localhost", "self_signed": True}),
        ("x509", {"direction": "outbound"}),
        ("ssl", {"server_name": "*"}),
        ("smb_files", {"path": r"\\\\*\\IPC$", "name": "svcctl"}),
        ("smb_files", {"path|endswith": "ADMIN$", "action": "SMB::FILE_WRITE"}),
        ("dce_rpc", {"endpoint": "svcctl", "operation|startswith": "CreateService"}),
        ("kerberos", {"request_type": "TGS", "cipher": "rc4-hmac", "success": "F"}),
    ]:
        assert matches(records, rule(selection, source)) == 1, selection


def test_the_manuals_examples(records_of):
    rdp = {"dst": "10.0.0.4", "port": 3389, "resp_bytes": 90_000}
    records = records_of(
        [
            conn(0, dst="10.0.0.4", port=3389, orig_bytes=0, resp_bytes=0, conn_state="REJ"),
            *(conn(at, **rdp) for at in (10, 20)),
            conn(30, **rdp | {"dst": "10.0.0.77"}),
            *(conn(at, src="10.0.9.7") for at in (40, 41, 42)),
            conn(50, src="10.0.9.7", dst="10.0.0.4"),
            *(conn(60, src, src, port=53) for src in ("10.0.0.1", "10.0.3.3")),
        ]
    )
    given = RuleFiles().read([EXAMPLES], strict=True)
    detections = Detections(given.rules, ASSETS)
    latest = {f.key: f for f in findings_of(detections, records)}.values()
    assert [(f.activity, f.src, f.connections, f.priority, f.technique) for f in latest] == [
        ("rule_first_rdp", CLIENT, 1, "medium", "T1021.001"),
        ("rule_till_to_internet", "10.0.9.7", 3, "high", "T1071"),
        ("rule_dns_bypass", "10.0.3.3", 1, "medium", "T1071.004"),
    ]
    assert not given.problems + detections.warnings


def test_what_is_new_and_what_is_shared(records_of):
    rows = [conn(0), conn(1), conn(2, port=22), conn(3, src="10.0.0.6"), conn(4, src="10.0.0.7")]
    records = records_of([*rows, conn(5, dst="192.0.2.8"), conn(45 * DAY)])
    for selection, count in [
        ({"new_channel": True}, 6),
        ({"new_pair": True}, 5),
        ({"new_peer": True}, 3),
        ({"peer_hosts|gte": 2}, 2),
        ({"peer_hosts": 3}, 1),
        ({"new_peer": True, "days_watched|gte": 7}, 1),
    ]:
        assert matches(records, rule(selection)) == count, selection


def test_counts_slide_and_keep_groups_apart(records_of):
    times = [0, 30, 59, 200, 240, 280, 320]
    records = records_of([conn(at) for at in times] + [conn(321, src="10.0.0.6")])
    counting = correlation(rule({"dst_port": 443}), "event_count", ["src_ip"], gte=3)
    assert matches(records, *counting) == 1
    ports = [(0, 1), (10, 2), (20, 2), (30, 2), (65, 3), (80, 4), (200, 5)]
    records = records_of([conn(at, port=port) for at, port in ports])
    counting = correlation(TCP, "value_count", ["src_ip"], gt=2, field="dst_port")
    (finding,) = findings_of(detections_of(*counting), records)
    assert finding.first_seen == START + 80
    assert finding.summary.endswith("3 values of dst_port within 60 seconds")


def test_subjects_are_limited_and_no_match_is_lost(records_of):
    rows = [conn(n / 100, dst=f"192.0.2.{n}") for n in range(100)]
    rows += [conn(2 + n / 100, src=f"10.0.{1 + n // 250}.{n % 250}") for n in range(600)]
    findings = findings_of(detections_of(rule({"dst_port": 443})), records_of(rows))
    latest = {finding.key: finding for finding in findings}.values()
    assert sum(finding.src == CLIENT for finding in latest) == MOST_A_HOST + 1
    assert len(latest) == MOST_A_RULE + 1
    assert sum(finding.connections for finding in latest) == len(rows)


def test_an_open_connection_matches_at_once_and_counts_once(records_of):
    records = records_of([conn(0), conn(1, "again")])
    records.keys[1] = records.keys[0]
    records.keys["stage"] = OPEN, CLOSED
    assert [f.row for f in findings_of(detections_of(rule({"new_pair": True})), records)] == [0]
    assert matches(records, rule({"new_pair": True})) == 1
    assert [f.row for f in findings_of(detections_of(rule({"duration|lt": 9})), records)] == [1]


def test_cuts_and_snapshots_change_nothing(records_of):
    rows = [conn(n * 200, src=f"10.0.0.{n % 3 + 5}", port=n % 7) for n in range(90)]
    records = records_of(rows, [dns(n * 300 + 1, f"{n}.a{n % 4}.com") for n in range(50)])
    documents = [
        rule({"new_channel": True}, title="New"),
        rule({"peer_hosts|lt": 3, "query": "*.com"}, "dns", "Rare"),
        *correlation(TCP, "value_count", ["src_ip"], "1h", gt=3, field="dst_port"),
    ]
    whole = findings_of(detections_of(*documents), records)
    detections, home, cut = detections_of(*documents), Home(["10.0.0.0/16"]), []
    for start in range(0, len(records), 7):
        found = detections.observe(records[start : start + 7], home, FindingLearner())
        cut += [replace(finding, row=finding.row + start) for finding in found]
        detections = Detections.restored(unpack(pack(detections.state())))
    assert cut + detections.finish(FindingLearner()) == whole
    assert len({finding.activity for finding in whole}) == 3


def test_a_verdict_quiets_its_own_subject_even_of_a_critical_rule(records_of):
    records = records_of([conn(0), conn(1, src="10.0.0.6")])
    critical = TCP | {"level": "critical"}
    first, _ = findings_of(detections_of(critical), records)
    (learner := FindingLearner()).teach("a-1", first.example, False)
    after = findings_of(detections_of(critical), records, learner=learner)
    assert [finding.probability > 0.5 for finding in after] == [False, True]


def test_a_rule_that_the_feed_or_the_assets_cannot_serve_is_named(records_of):
    detections = detections_of(
        rule({"method": "PUT"}, "http", "No log"),
        rule({"dst_name": "a"}, title="No field"),
        rule({"src_role": "printer"}, title="No role"),
        rule({"dst_port": 1}, title="Only quiet"),
    )
    findings_of(detections, records_of([conn(0)]))
    assert detections.warnings == [
        'the feed has shown no `http` rows, for "No log"',
        'the feed has shown no `dst_name`, for "No field"',
        'no asset has the role that `src_role` asks for, for "No role"',
    ]


def test_an_expression_that_would_backtrack_for_ever_does_not():
    records = with_events({"kind": "http", "path": "/" + "a" * 200 + "!"})
    assert matches(records, rule({"uri|re": "^/(a+)+$"}, "http")) == 0
