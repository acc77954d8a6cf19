"""A tracker goes on from its stored state as if it had never stopped."""

from pathlib import Path

import numpy as np
import pytest
from scapy.layers.dns import DNS, DNSQR
from scapy.layers.inet import ICMP, IP, UDP, fragment
from scapy.layers.l2 import Dot1Q

from flowgauge.feature_extractor.base.columns import columns_of
from flowgauge.feature_extractor.base.records import CLOSED, OPEN, WHOLE, Records
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.feature_extractor.flows.extractor import Extractor
from flowgauge.feature_extractor.flows.flow import Flow
from flowgauge.feature_extractor.flows.stored import named_rows
from flowgauge.service.state.codec import pack, unpack
from tests.traffic import ETHERNET, Conversation, contents, datagram, frames, ip, syn


def busy_link():
    """At 80 s there are flows of every age, half a datagram and a segment that waits."""
    ftp, web = Conversation(port=21), Conversation(client_port=40001)
    tagged = ETHERNET / Dot1Q(vlan=7) / datagram(dport=5000)[IP]
    query = ETHERNET / ip() / UDP(sport=40002) / DNS(qd=DNSQR(qname="a.example"))
    first, second = fragment(ETHERNET / ip(id=7) / UDP(sport=40003) / (b"hunter2 " * 20), 96)
    opening, user = ftp.open(), [ftp.send(0, payload=t) for t in (b"USER ", b"guest\r\n")]
    request = [*web.open(), *(web.send(0, payload=t) for t in (b"GET / a\nHost: b.ex", b"ample\n"))]
    scan = [syn(f"10.0.1.{n % 5}", sport=1024 + n % 7, dport=n % 40) for n in range(130)]
    pings = [ETHERNET / ip(id=n) / ICMP(seq=n) for n in range(9)]
    packets = [(0.7 * n, packet) for n, packet in enumerate(scan)]
    packets += [(10.5 * n + 5, packet) for n, packet in enumerate(pings)]
    packets += zip((1, 1.1, 1.2, 79.9, 80.1), [*opening, *reversed(user)], strict=True)
    packets += zip((78, 78.1, 78.2, 79, 81), request, strict=True)
    packets += [(70, tagged), (85, tagged), (79.5, query), (79.98, first), (80.01, second)]
    packets += [(82, ftp.send(1, payload=b"230 in\r\n"))]
    return frames(sorted(packets, key=lambda pair: pair[0]))


LINK = busy_link()
CUT = int(np.searchsorted(LINK.index["time"] - LINK.index["time"][0], 80 * 10**9))


def run(cuts=(), between=lambda extractor: extractor, **options):
    extractor, batches = Extractor(**options), []
    for start, end in zip([0, *cuts], [*cuts, len(LINK)], strict=True):
        batches += [*extractor.feed(LINK[start:end]), *extractor.flush()]
        extractor = between(extractor)
    return Records.concat([*batches, *extractor.finish()]), extractor


def through_storage(extractor):
    return Extractor.restored(unpack(pack(extractor.state())))


def stopped():
    extractor = Extractor()
    return Records.concat([*extractor.feed(LINK[:CUT]), *extractor.flush()]), extractor


@pytest.mark.parametrize("max_flows", [1000, 8])
def test_no_record_depends_on_cuts_or_restarts(max_flows):
    whole, unstopped = run(max_flows=max_flows)
    cut, _ = run(range(1, len(LINK)), max_flows=max_flows, batch_rows=3)
    restarted, last = run([20, 90, CUT, CUT + 1], through_storage, max_flows=max_flows)
    assert contents(whole) == contents(cut) == contents(restarted)
    assert (last.events, last.packets) == (unstopped.events, len(LINK))


def test_a_copy_is_known_after_a_restart():
    extractor = Extractor()
    list(extractor.feed(frames([datagram()])))
    extractor = through_storage(extractor)
    list(extractor.feed(frames([(0.03, datagram())])))
    assert extractor.skipped == {"duplicate": 1}


def test_version_1_goes_on_where_it_stopped():
    """The file is the state that version 1 had after `LINK[:CUT]`."""
    stored = unpack((Path(__file__).parent / "version1.state").read_bytes())
    extractor = Extractor.restored(Extractor.from_version2(Extractor.from_version1(stored)))
    rest = Records.concat([*extractor.feed(LINK[CUT:]), *extractor.finish()])
    expected = run()[0][len(stopped()[0]) :]
    for records in (rest, expected):
        for new_field in ("src_mac", "dst_mac", "application"):
            records.keys[new_field] = 0
    assert contents(rest)[:2] == contents(expected)[:2]
    assert extractor.packets == len(LINK)


def test_flows_keep_their_meaning_when_fields_are_swapped_or_added():
    stored = unpack(pack(stopped()[1].state()))["components"]["flows"]["rows"]
    swap = {"start_ns": "deadline_ns", "deadline_ns": "start_ns"}
    fields = [(swap.get(name, name), Flow.dtype[name]) for name in Flow.dtype.names]
    later = columns_of(named_rows(stored, np.dtype([("new", "<i4"), *fields], align=True)))
    assert not later.pop("new").any()
    assert (later["start_ns"] < later["deadline_ns"]).all()
    today = columns_of(named_rows(stored, Flow.dtype))
    assert all(np.array_equal(later[name], today[name]) for name in today)


def test_what_a_later_version_stored_is_refused_rather_than_misread():
    state = stopped()[1].state()
    state["components"]["flows"]["rows"]["future"] = np.zeros(1)
    with pytest.raises(ValueError, match="no field fits the stored column 'future'"):
        Extractor.restored(state)
    state["components"]["flows"]["version"] += 1
    with pytest.raises(ValueError, match="later version"):
        Extractor.restored(state)


def test_payload_is_stored_only_while_it_waits_for_the_rest():
    assert "hunter2" in str(stopped()[1].state()["components"]["fragments"])
    extractor = Extractor()
    list(extractor.feed(LINK))
    assert "hunter2" not in str(extractor.state()["components"]["fragments"])
    assert len(pack(extractor.state())) < 20_000


def test_a_quiet_source_shows_its_open_connections_and_changes_no_record():
    before, extractor = stopped()
    shown = Records.concat(list(extractor.feed(Frames.quiet())))
    rest = Records.concat([*extractor.feed(LINK[CUT:]), *extractor.finish()])
    assert set(shown.keys["stage"]) == {OPEN}
    assert len(before.finished()) + len(shown) == shown.keys["id"].max() + 1
    ends = {key["id"]: key for key in rest.finished().keys}
    for key in shown.keys:
        assert ends[key["id"]][["ts", "src_port", "stage"]].item() == (
            key["ts"],
            key["src_port"],
            CLOSED,
        )
    stalled, steady = Records.concat([before, rest]), run()[0]
    for records in (stalled, steady):
        records.keys["stage"][records.keys["stage"] == CLOSED] = WHOLE
    assert contents(stalled) == contents(steady)
