from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.synthetic import START, Attacks, Call, merged, records_of
from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.state.codec import pack, unpack
from tests.behaving import said, with_events


def _mixed():
    attacks = Attacks("203.0.113.7")  # public, so that home has to be inferred
    attacks.beacon(60, way="moving")
    attacks.dns_tunnel(20)
    attacks.dead_server(90)
    attacks.guessed_login(10)
    others = [Call(START + 9 * n, attacks.host, f"198.{n}.0.1") for n in range(200)]
    records = merged(attacks.records(), records_of(others))
    posts = [said(call, "http", name=call.dst, method="POST", path="/in") for call in others[50:90]]
    return with_events(records, posts)


MIXED = _mixed()


def _findings(cuts):
    behaviour, learner, found = Behaviour(max_channels=64), FindingLearner(), []
    for start, end in pairwise([0, *sorted(cuts), len(MIXED)]):
        findings = behaviour.observe(MIXED[start:end], learner).findings
        found += [replace(finding, row=finding.row + start) for finding in findings]
        behaviour = Behaviour.restored(unpack(pack(behaviour.state())))
    return found + behaviour.finish(learner), pack(behaviour.state())


@given(st.sets(st.integers(1, len(MIXED) - 1), max_size=4))
def test_neither_cuts_nor_restarts_change_anything(cuts):
    findings, state = _findings(cuts)
    assert {"dns_tunnel", "beacon", "suspect_channel"} <= {finding.activity for finding in findings}
    assert (findings, state) == _findings([])


def test_one_off_probes_do_not_flush_an_established_channel(hunt):
    attacks = Attacks()
    attacks.beacon(3600, calls=14)
    probes = [
        Call(START + 3 * 3600 + n, "10.0.0.8", f"198.{n % 250}.{n // 250}.1", 23, 0, 0, flag="S0")
        for n in range(20_000)
    ]
    findings = hunt(merged(attacks.records(), records_of(probes)), max_channels=100)
    assert sorted(finding.activity for finding in findings) == ["beacon", "scan"]


def test_expired_rows_are_used_again():
    behaviour = Behaviour(max_channels=10_000)
    calls = [Call(START + 600 * n, "10.0.0.7", f"198.{n % 250}.{n // 250}.1") for n in range(5000)]
    behaviour.observe(records_of(calls), FindingLearner())
    assert behaviour.sizes["channels"] < 300
    assert behaviour.events == {}


@pytest.mark.parametrize(("second_starts", "connections"), [(0, 20), (1200, 40)])
def test_a_later_input_adds_to_the_last_and_the_same_one_starts_afresh(second_starts, connections):
    behaviour, learner = Behaviour(), FindingLearner()
    for start in (0, second_starts):
        attacks, behaviour = Attacks(start=START + start), behaviour.continued([])
        attacks.beacon(60, calls=20)
        behaviour.observe(attacks.records(), learner)
    assert [finding.connections for finding in behaviour.finish(learner)] == [connections]


def test_adding_a_network_to_home_keeps_the_channels():
    behaviour = Behaviour(["10.0.0.0/16"], max_channels=1000)
    behaviour.observe(records_of([Call(START, "10.0.0.7", "192.0.2.4")]), FindingLearner())
    wider = behaviour.continued(["10.0.0.0/8", "fd00::/8"])
    assert (wider.sizes["channels"], "fd00::1" in wider.home) == (1, True)
    assert behaviour.continued(["10.1.0.0/16"]).sizes["channels"] == 0
