"""Patterns that read what the protocols said, each beside its harmless look-alike."""

import math
from dataclasses import replace

import pytest

from benchmarks.synthetic import START, Call, Lookup
from flowgauge.feature_extractor.base.records import APPLICATIONS
from flowgauge.feature_extractor.base.services import ICMP
from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.behaviour.learner import FindingLearner
from tests.behaving import CONTROLLER, DAY, HOST, RESOLVER, SERVER, every, said, traffic, verdicts

BROWSER = "Mozilla/5.0 (Test)"
POST = {"method": "POST", "path": "/in.php", "user_agent": BROWSER, "has_referrer": False}
MADE_UP = {"name": "", "subject": "CN=none", "is_self_signed": True, "fingerprint": "ab12"}
NAME = "www.little-place.net"
LOOKUP = [Lookup(START + 1999, HOST, RESOLVER, NAME, answer=SERVER)]


def one(**fields):
    return every(1, 1, **{"start": 2000} | fields)[0]


@pytest.mark.parametrize(("count", "priority"), [(1, "medium"), (4, "high")])
def test_several_signs_make_a_first_connection_suspect_and_its_return_urgent(hunt, count, priority):
    calls = every(5, count, 2000, port=8080)
    (finding,) = hunt(traffic(calls, [said(call, "http", name=SERVER, **POST) for call in calls]))
    assert (finding.activity, finding.priority) == ("suspect_channel", priority)
    assert finding.artifacts["path"] == ["/in.php"]
    assert "/in.php" not in finding.summary
    log_odds = math.log(finding.probability / (1 - finding.probability))
    assert sum(item.weight for item in finding.evidence) == pytest.approx(log_odds)


@pytest.mark.parametrize(
    ("kind", "details"),
    [
        ("http", POST | {"name": NAME, "has_referrer": True}),
        ("http", POST | {"name": NAME, "user_agent": "Updater/2.1", "path": "/check"}),
        ("tls", {"name": "", "is_self_signed": False}),
        ("tls", {"name": NAME, "is_self_signed": True}),
    ],
)
def test_no_single_sign_is_enough(hunt, kind, details):
    call = one(port=80 if kind == "http" else 443, name=NAME)
    assert hunt(traffic([call], [said(call, kind, **details)], LOOKUP)) == []


@pytest.mark.parametrize(("age_days", "is_found"), [(3, True), (900, False)])
def test_a_self_signed_certificate_counts_for_more_when_it_is_fresh(hunt, age_days, is_found):
    call = one()
    certificate = MADE_UP | {"subject": "CN=a.example", "not_before": START - age_days * DAY}
    assert bool(hunt(traffic([call], [said(call, "tls", **certificate)]))) == is_found


@pytest.mark.parametrize(("servers", "is_found"), [(14, True), (4, False)])
def test_a_nameless_client_that_works_through_a_list_of_servers(hunt, servers, is_found):
    calls = [
        one(dst=f"192.0.2.{n + 10}", port=80, start=2000 + 20 * n, name=f"www.place{n}.net")
        for n in range(servers)
    ]
    lookups = [Lookup(START + 1999, HOST, RESOLVER, call.name, answer=call.dst) for call in calls]
    requests = [said(call, "http", name=call.name, method="GET", user_agent="") for call in calls]
    findings = hunt(traffic(calls, requests, lookups))
    assert any("servers in turn" in finding.summary for finding in findings) == is_found


def test_remote_desktops_port_excuses_its_certificate_and_nothing_else(hunt):
    calls = every(5, 4, 2000, port=3389)
    (posting,) = hunt(traffic(calls, [said(call, "http", name=SERVER, **POST) for call in calls]))
    assert "post" in posting.example.inputs
    desktop = hunt(traffic(calls, [said(call, "tls", **MADE_UP) for call in calls]))
    assert not any("self_signed" in finding.example.inputs for finding in desktop)


def test_a_channel_by_name_and_by_address_is_one_finding(hunt):
    calls = every(60, 40, 2000, name=NAME)
    findings = hunt(traffic(calls, [said(call, "tls", **MADE_UP) for call in calls], LOOKUP))
    assert verdicts(findings) == [("beacon", "high")]
    assert findings[0].artifacts["certificate"] == ["ab12"]


def test_a_beacon_shows_inside_a_connection_that_is_kept_alive(hunt):
    call = one(port=80, duration=3000, name=NAME)
    requests = [said(call, "http", 60 * n, name=NAME, method="GET") for n in range(50)]
    assert verdicts(hunt(traffic([call], requests, LOOKUP))) == [("beacon", "medium")]


@pytest.mark.parametrize(
    ("sizes", "is_found"), [([-20, 900, -30, 4000, -15, 300], True), ([-20, 20] * 3, False)]
)
def test_a_shell_shows_by_its_turns(hunt, sizes, is_found):
    call, times = one(port=4444, duration=60), [0, 9, 9.1, 25, 25.2, 31, 31.1]
    turns = said(call, "exchange", turns=7, turn_times=times, turn_bytes=[200, *sizes])
    assert bool(hunt(traffic([call], [turns]))) == is_found


@pytest.mark.parametrize(
    ("application", "activity"), [("shell", "reverse_shell"), ("stratum", "mining")]
)
def test_some_protocols_say_it_all(hunt, application, activity):
    records = traffic([one(port=4444)], background=False)
    records.keys["application"] = APPLICATIONS.index(application)
    assert verdicts(hunt(records)) == [(activity, "high")]


@pytest.mark.parametrize("seen_late", [False, True])
def test_a_download_raises_the_channel_that_follows_whichever_is_seen_first(hunt, seen_late):
    download, calls = one(dst="192.0.2.9", port=80, start=1900), every(100, 2, 2000)
    channel = [said(call, "tls", **MADE_UP | {"subject": "CN=a.example"}) for call in calls]
    assert hunt(traffic(calls, channel)) == []
    program = said(download, "file", file_type="executable", via="http", is_upload=False)
    records = traffic(calls, [program, *channel])
    if seen_late:
        events = records.events.take([1, 2, 0])
        rows = events["row"].combine_chunks().take([0, 1, 1])
        records = replace(records, events=events.set_column(0, "row", rows))
    (finding,) = [finding for finding in hunt(records) if finding.dst == SERVER]
    assert "after the host downloaded a program" in finding.summary


@pytest.mark.parametrize("asks_first", [False, True])
def test_mail_is_theft_after_the_host_asks_for_its_address(hunt, asks_first):
    check, mail = one(dst="192.0.2.9", start=1990), one(port=587, sent=9000, name=NAME)
    events = [said(check, "tls", name="icanhazip.com")] * asks_first
    found = verdicts(hunt(traffic([mail], events, LOOKUP)))
    assert found == [("exfiltration", "medium")] * asks_first


def test_tunnels_in_pings_and_in_encrypted_dns(hunt):
    pings = every(1, 70, protocol=ICMP, port=0)
    assert verdicts(hunt(traffic(pings, [said(p, "icmp") for p in pings]))) == [
        ("icmp_tunnel", "high")
    ]
    call = one(dst="1.1.1.1", name="dns.resolver.net", sent=4e7, received=4e7, duration=900)
    findings = hunt(traffic([call], [said(call, "tls", name=call.name)]))
    assert [finding.activity for finding in findings] == ["doh_tunnel"]


@pytest.mark.parametrize(("visitors", "is_found"), [(1, True), (6, False)])
def test_a_web_shell_is_a_script_that_one_visitor_posts_to(hunt, visitors, is_found):
    calls = [
        Call(START + n**2 + v / 10, f"192.0.2.{v + 1}", HOST, 80, received=300 * n + 100)
        for n in range(11)
        for v in range(visitors)
    ]
    events = [said(call, "http", response_bytes=int(call.received), **POST) for call in calls]
    assert [f.activity for f in hunt(traffic(calls, events))] == ["web_shell"] * is_found


@pytest.mark.parametrize(("size", "is_found"), [(9e6, True), (2e4, False)])
def test_a_remote_desktop_from_outside(hunt, size, is_found):
    call = one(src=SERVER, dst=HOST, port=3389, received=size)
    assert [f.activity for f in hunt(traffic([call]))] == ["remote_desktop"] * is_found


@pytest.mark.parametrize(
    ("title", "priority"), [("ET MALWARE Test Check-in", "high"), ("ET POLICY Test Tool", "medium")]
)
def test_a_signature_counts_by_its_kind(hunt, title, priority):
    calls = every(60, 40, 2000, name=NAME)
    alert = said(calls[3], "signature", signature=title, category="A Network Trojan was detected")
    (finding,) = hunt(traffic(calls, [alert], LOOKUP))
    assert (finding.activity, finding.priority) == ("beacon", priority)
    assert title in finding.summary


def test_a_signature_counts_without_its_flow(hunt):
    alert = said(one(), "signature", signature="ET MALWARE Test Check-in")
    assert [finding.activity for finding in hunt(traffic([], [alert]))] == ["signature"]


def rpc(*operations, start=2000, src=HOST):
    call = one(src=src, dst=CONTROLLER, port=445, start=start)
    return [said(call, "rpc", n / 10, operation=name) for n, name in enumerate(operations)]


@pytest.mark.parametrize(
    ("operations", "found"),
    [
        (["CreateServiceW", "StartServiceW"], [("remote_execution", "high")]),
        (["SchRpcRegisterTask"], [("remote_execution", "medium")]),
        (["DRSGetNCChanges"], [("credential_theft", "high")]),
        (["NetrServerAuthenticate3"] * 40, [("credential_theft", "high")]),
        (["NetrSessionEnum", "SamrEnumerateUsersInDomain"], [("directory_recon", "medium")]),
        (["DRSBind", "DRSCrackNames", "NetrServerAuthenticate3", "OpenSCManagerW"], []),
    ],
)
def test_calls_in_a_windows_domain(hunt, operations, found):
    findings = hunt(traffic([], rpc(*operations)))
    assert verdicts(findings) == found
    assert all(finding.hosts == [HOST, CONTROLLER] for finding in findings)


@pytest.mark.parametrize(("pipe", "is_found"), [("agent_4f2a", True), ("srvsvc", False)])
def test_an_unusual_pipe_counts_beside_an_administrative_share(hunt, pipe, is_found):
    call = one(dst=CONTROLLER, port=445)
    events = [
        said(call, "smb", operation="connect", share="ADMIN$"),
        said(call, "smb", 1, operation="pipe", file_name=pipe),
    ]
    assert [f.activity for f in hunt(traffic([], events))] == ["remote_execution"] * is_found


def test_a_controller_may_replicate(hunt):
    logon = one(src="10.0.0.9", dst=HOST, port=88, start=0)
    assert hunt(traffic([logon], rpc("DRSGetNCChanges"))) == []


def test_an_administrators_routine_fades_and_a_newcomer_stands_out():
    events = [e for day in range(7) for e in rpc("CreateServiceW", start=day * DAY)]
    events += rpc("CreateServiceW", start=6 * DAY + 60, src="10.0.0.8")
    findings = Behaviour(max_channels=1000).observe(traffic([], events), FindingLearner()).findings
    latest = {
        finding.src: finding.probability for finding in findings if finding.time > START + 5 * DAY
    }
    assert latest.get(HOST, 0) < 0.5 < latest["10.0.0.8"]


def logons(count, start=0, **details):
    call = one(dst=CONTROLLER, port=88)
    return [
        said(call, "kerberos", start + 5 * n, account=f"user{start + n}", **details)
        for n in range(count)
    ]


@pytest.mark.parametrize(
    ("error", "successes", "found"),
    [
        ("KDC_ERR_PREAUTH_FAILED", 1, [("password_spray", "high")]),
        ("KDC_ERR_PREAUTH_FAILED", 50, []),
        ("KDC_ERR_PREAUTH_REQUIRED", 1, []),
    ],
)
def test_a_spray_is_failures_for_many_accounts(hunt, error, successes, found):
    events = logons(successes, operation="AS", is_success=True)
    events += logons(20, 1000, operation="AS", is_success=False, error=error)
    assert verdicts(hunt(traffic([], events))) == found


@pytest.mark.parametrize(("cipher", "found"), [("rc4-hmac", ["ticket_harvest"]), ("aes256", [])])
def test_harvested_tickets_are_weakly_encrypted(hunt, cipher, found):
    events = [
        event | {"service": f"sql/{event['account']}"}
        for event in logons(15, operation="TGS", cipher=cipher)
    ]
    assert [finding.activity for finding in hunt(traffic([], events))] == found
