"""The figures that an incident shows are those of its input."""

import json
import re

import pytest

from tests.logs import START, beside, conn, json_lines
from tests.serving import run


@pytest.fixture
def incidents_of(tmp_path):
    def incidents_of(**logs):
        for name, rows in logs.items():
            (tmp_path / f"{name}.log").write_text(json_lines(rows))
        run("score", *tmp_path.glob("*.log"), "--incidents", found := tmp_path / "found.jsonl")
        return [json.loads(line) for line in found.read_text().splitlines()]

    return incidents_of


@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
def test_a_beacon_has_one_count_and_says_whose_it_is(incidents_of, names):
    calls = [conn(300 * n, port=8443) for n in range(99)]
    hellos = [
        beside(call, server_name=f"{names[n % len(names)]}.made-up-name.xyz", established=True)
        for n, call in enumerate(calls)
    ]
    (card,) = incidents_of(conn=calls, ssl=hellos)
    said = " ".join([card["summary"], *(one["text"] for one in card["evidence"])])
    assert set(re.findall(r"(\d+) (?:times|calls)", said)) == {"99"}
    assert card["finding"]["connections"] == 99
    assert "every 300 s for 8 hours" in card["summary"]
    assert ("and other names" in card["summary"]) == (len(names) > 1)
    assert (card["first_seen"], round(card["last_seen"])) == (START, START + 98 * 300)


def test_a_second_port_scan_does_not_take_the_first_ones_times(incidents_of):
    refused = {"conn_state": "REJ", "history": "Sr", "orig_bytes": 0, "resp_bytes": 0}
    refused |= {"orig_pkts": 1, "resp_pkts": 1, "service": None, "duration": 0}
    began = {"10.0.0.11": 0, "10.0.0.12": 840}
    probes = [
        conn(at + port / 65, src="203.0.113.5", dst=dst, port=port, **refused)
        for dst, at in began.items()
        for port in range(1, 391)
    ]
    cards = [one for one in incidents_of(conn=probes) if one["activity"] == "scan"]
    assert {one["dst"]: round(one["first_seen"] - START) for one in cards} == began
    assert all(one["summary"].endswith(f"{one['dst']} in 6 seconds") for one in cards)
