"""A followed log in which some rows have the wrong time."""

import itertools
from collections import defaultdict

import pytest

from flowgauge.feature_extractor.sources.logs.parser import LogParser
from flowgauge.service.state.messages.traffic import Live
from flowgauge.service.state.messages.triage import Triage
from tests.logs import conn, dns, json_lines

HOST, SERVER, DAY = "10.0.0.7", "192.0.2.9", 86400


@pytest.fixture
def follow(bench):
    sequences = defaultdict(itertools.count)

    def send(rows, sender="a"):
        chunk = LogParser("conn.log").feed(json_lines(rows).encode())
        bench.apply(
            Live, run=sender, sequence=next(sequences[sender]), rows=chunk, is_caught_up=True
        )

    return send


def beacons(bench):
    return [i for i in bench.all("incident") if i.src == HOST and i.finding]


@pytest.mark.parametrize("wrong_by", [365 * DAY, 5 * 3600, -365 * DAY])
@pytest.mark.parametrize("wrong_rows", [1, 4])
def test_a_closed_beacon_comes_back_after_a_wrong_clock(bench, follow, wrong_by, wrong_rows):
    def calls(first, count, offset=0):
        times = range(30 * first, 30 * (first + count), 30)
        others = [
            conn(t + offset + n, src="10.0.0.8", dst=f"198.51.100.{t % 199}")
            for t in times
            for n in (1, 2, 9, 11, 23)
        ]
        follow([conn(t + offset, src=HOST, dst=SERVER, port=8443) for t in times] + others)

    calls(0, 100)
    calls(100, wrong_rows, wrong_by)
    calls(104, 20)
    closed = [incident.id for incident in beacons(bench)]
    assert closed
    bench.apply(Triage, incidents=closed, action="close")
    for first in range(124, 724, 200):
        calls(first, 200)
    (again,) = (incident for incident in beacons(bench) if incident.id not in closed)
    assert again.follows in closed
    assert abs(again.last_seen - conn(30 * 724)["ts"]) < DAY
    # Late are only those beside the wrong rows, once the right time has caught up with these.
    assert bench.status.totals.counts.late_rows <= 6 * (wrong_rows + 2)


def test_the_earlier_of_two_feeds_keeps_its_names_and_its_findings(bench, follow):
    follow([dns(0, "c2.example.net", [SERVER], src=HOST)])
    for first in range(30, 6000, 600):
        times = range(first, first + 600, 30)
        ahead = [conn(3 * DAY + t, src="10.0.1.8", dst=f"198.51.100.{t % 199}") for t in times]
        follow([dns(3 * DAY + first, "a.example.org", ["198.51.100.1"]), *ahead], "b")
        follow([conn(t, src=HOST, dst=SERVER, port=8443) for t in times])
    assert [incident.names for incident in beacons(bench)] == [["c2.example.net"]]
