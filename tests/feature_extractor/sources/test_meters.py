"""Flow meters that leave things out, or stand at a NAT. All flows are synthetic."""

import pytest

from tests.logs import iso, json_lines
from tests.traffic import pick, read

INSIDE, OTHER, PUBLIC, FAR = "10.0.0.5", "10.0.0.6", "198.51.100.2", "192.0.2.7"
SHOWN = "src_ip src_port dst_ip dst_port flag src_bytes dst_bytes src_packets dst_packets"


def flow(at, src, dst, flags="APSF", packets=10, size=5520, **fields):
    ends = {"src4_addr": src[0], "src_port": src[1], "dst4_addr": dst[0], "dst_port": dst[1]}
    counts = {"tcp_flags": flags, "in_packets": packets, "in_bytes": size}
    return {"first": iso(at), "last": iso(at + 1), "proto": 6, **ends, **counts, **fields}


def call(at, client, answered_to=None, flags=("APSF", "APSF"), **fields):
    answer = flow(at + 0.05, (FAR, 443), answered_to or client, flags[1], **fields)
    return [flow(at, client, (FAR, 443), flags[0], size=1520), answer]


@pytest.fixture
def shown(write):
    return lambda flows: pick(read(write(json_lines(flows)))[0], SHOWN)


@pytest.mark.parametrize("ports", [(40000, 40001), (50001, 50000)], ids=["kept", "changed"])
def test_answers_to_a_nats_address_are_paired(ports, shown):
    clients = (INSIDE, 40000), (OTHER, 40001)
    behind = [call(at, clients[at], (PUBLIC, ports[at]), size=5520 + at) for at in (0, 1)]
    plain = [call(at, clients[at], size=5520 + at) for at in (0, 1)]
    assert shown([*behind[0], *behind[1]]) == shown([*plain[0], *plain[1]])


def test_the_exporters_own_translation_is_used(shown):
    translated = {"dst4_xlt_ip": INSIDE, "dst_xlt_port": 99}
    assert shown(call(0, (INSIDE, 99), (PUBLIC, 98), **translated)) == shown(call(0, (INSIDE, 99)))


def test_flows_far_apart_in_time_are_not_paired(shown):
    early, late = (call(at, (INSIDE, 40000), (PUBLIC, 40000)) for at in (0, 30))
    assert len(shown([early[0], late[1]])) == 2


def test_counts_are_trusted_over_the_first_packets_flags(shown):
    assert shown(call(0, (INSIDE, 40000), flags=("S", "SA"))) == shown(call(0, (INSIDE, 40000)))


@pytest.mark.parametrize(("packets", "size"), [(1, 940), (3, 180), (500, 20000)])
def test_syns_alone_stay_unanswered(packets, size, shown):
    assert shown([flow(0, (FAR, 40000), (INSIDE, 80), "S", packets, size)])[0][4] == "S0"


@pytest.mark.parametrize(
    ("flags", "caller"), [("SA", FAR), ("RA", FAR), ("APSF", FAR), ("S", INSIDE), ("A", INSIDE)]
)
def test_a_servers_answer_is_not_its_call(flags, caller, shown):
    assert shown([flow(0, (INSIDE, 443), (FAR, 40000), flags, 3, 132)])[0][0] == caller


@pytest.mark.parametrize(
    ("flags", "ports", "caller"),
    [("", (443, 40000), FAR), ("SA", (8443, 2000), FAR), ("SA", (8443, 443), INSIDE)],
)
def test_an_answer_is_known_without_flags_or_from_a_high_port(flags, ports, caller, shown):
    assert shown([flow(0, (INSIDE, ports[0]), (FAR, ports[1]), flags, 3, 132)])[0][0] == caller


def test_a_firewalls_bytes_without_packets(shown):
    def event(name, port, sent=0, received=0):
        ends = (INSIDE, port), (FAR, 443)
        return flow(0, *ends, "", 0, sent, out_packets=0, out_bytes=received, event=name)

    events = [event("CREATE", 2000), event("DELETE", 2000, 9000, 40), event("CREATE", 2001)]
    assert shown([*events, event("DENIED", 2002)]) == [
        (INSIDE, 2000, FAR, 443, "SF", 9000, 40, None, None),
        (INSIDE, 2002, FAR, 443, "S0", 0, 0, None, 0),
    ]


def test_argus_totals_are_divided_only_where_one_side_sent(write):
    rows = [
        ("tcp", "->", "FSPA_FSPA"),
        ("tcp", "->", "S_"),
        ("udp", "<->", "CON"),
        ("udp", "->", "INT"),
    ]
    table = "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes\n"
    for at, (protocol, arrow, state) in enumerate(rows):
        size = 148 if state == "S_" else 884
        table += (
            f"170000000{at},1,{protocol},{INSIDE},{2000 + at},{arrow},{FAR},99,{state},2,{size}\n"
        )
    assert pick(read(write(table))[0], "flag src_bytes dst_bytes") == [
        ("SF", None, None),
        ("S0", 0, 0),
        ("SF", None, None),
        ("SF", 800, 0),
    ]
