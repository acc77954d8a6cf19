import dataclasses

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.addresses import packed_addresses, parse_address
from flowgauge.feature_extractor.base.events import EVENTS
from flowgauge.feature_extractor.base.records import DNS_QUERIES, Records
from flowgauge.service.detector.claiming import claims_in, spelt_claims
from flowgauge.service.detector.claims import Claim
from flowgauge.service.detector.home import Home
from flowgauge.service.detector.identities import Site
from flowgauge.service.detector.intrusions.run_contacts import RunContacts
from tests.intruding import PEER, SERVER, A, B, C
from tests.storing import DAY, traffic

HOME = Home(["10.0.0.0/8"])


def row(src, dst, at=0, **fields):
    ends = parse_address(src) + parse_address(dst)
    names = "src_high", "src_low", "dst_high", "dst_low"
    return dict(zip(names, ends, strict=True)) | {"row": 0, "ts": DAY + at} | fields


def answer(resolver, name, address):
    packed = packed_addresses(*np.array([parse_address(address)]).T).tolist()
    return row(A, resolver, name=name, answers=packed, rcode=0, dst_port=53)


def test_names_users_and_roles_come_from_what_succeeded_at_home():
    events = [
        row(A, SERVER, kind="kerberos", account="ada", is_success=True),
        row(A, SERVER, 9, kind="kerberos", account="ada", is_success=True),
        row(A, SERVER, kind="kerberos", account="desk-1$", is_success=True),
        row(A, B, kind="kerberos", account="guessed", is_success=False),
        row(B, A, kind="ntlm", account="anonymous", machine="desk-2"),
        row(PEER, A, kind="ntlm", account="outsider", machine="theirs", is_success=True),
        row(A, C, kind="http", method="CONNECT", status=200),
        row(A, B, kind="http", method="CONNECT", status=405),
        row(PEER, C, kind="mail"),
    ]
    dns = [
        answer(SERVER, "www.example", PEER),
        answer(SERVER, "c.lan", C),
        answer(PEER, "x.lan", B),
    ]
    records = dataclasses.replace(
        Records.blank(0),
        events=pa.Table.from_pylist(events, EVENTS),
        dns=pa.Table.from_pylist([dns[0], *dns], DNS_QUERIES)[1:],
    )
    claims = spelt_claims(claims_in(records, HOME))
    assert {(c.address, c.kind, c.value, c.basis, c.last_seen - c.first_seen) for c in claims} == {
        (A, "user", "ada", "kerberos", 9),
        (A, "name", "desk-1", "kerberos", 0),
        (B, "name", "desk-2", "ntlm", 0),
        (C, "name", "c.lan", "dns", 0),
        (C, "role", "proxy", "http", 0),
        (C, "role", "mail_server", "smtp", 0),
        (SERVER, "role", "domain_controller", "kerberos", 9),
        (SERVER, "role", "resolver", "dns", 0),
    }
    assert Site(claims=claims).host_called("C").key == C


def test_a_name_is_of_its_time_and_joins_no_hosts():
    said = [(A, "old", 0), (A, "new", 5000), (B, "new", 6000)]
    site = Site(claims=[Claim(a, "name", name, "dhcp", DAY + at, DAY + at) for a, name, at in said])
    assert [site.name_at(A, DAY + at) for at in (-5, 4999, 5001)] == ["old", "old", "new"]
    assert site.host_called("new").addresses == (B,)


def test_a_run_knows_who_talked_to_a_peer_however_it_is_cut():
    rows = [(0, A, PEER, 443), (5, B, PEER, 80), (9, A, PEER, 443), (9, A, B, 445)]
    names = ["www.example.com", "badexample.com", None, None]
    records = traffic(*rows, names=names, queries=[(3, C, "example.com")])
    for batches in ([records], [records[:1], records[1:]]):
        contacts = RunContacts()
        for batch in batches:
            contacts.add(batch, HOME.observe(batch.keys), HOME)
        found = contacts([PEER, "example.com", "192.0.2.1"])
        assert found[PEER] == [(A, DAY, DAY + 9), (B, DAY + 5, DAY + 5)]
        assert ({c.host for c in found["example.com"]}, found["192.0.2.1"]) == ({A, C}, [])
