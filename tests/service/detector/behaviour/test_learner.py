from dataclasses import replace

import pytest

from flowgauge.service.detector.behaviour.finding import Example
from flowgauge.service.detector.behaviour.learner import ANY, FindingLearner
from flowgauge.service.state.codec import pack, unpack


def beacon(host, peer, **inputs):
    return Example(f"10.0.0.{host}", peer, "beacon", inputs or {"regular": 1, "like_sized": 1})


PRIOR = FindingLearner().probability(beacon(1, "a.com"))


def test_a_normal_verdict_is_as_narrow_as_its_example_until_other_hosts_agree():
    learner = FindingLearner()
    learner.teach("one", beacon(1, "a.com"), False)
    assert learner.probability(beacon(1, "a.com")) < 0.05
    assert (
        learner.probability(beacon(2, "a.com")) == learner.probability(beacon(1, "b.com")) == PRIOR
    )
    learner.teach("two", beacon(2, "a.com"), False)
    assert learner.probability(beacon(3, "a.com")) < 0.05
    assert learner.probability(beacon(3, "b.com")) == PRIOR


@pytest.mark.parametrize(
    ("host", "excused"),
    [
        ("10.0.0.1", {"polling", "suspect_channel"}),
        (ANY, {"polling", "suspect_channel", "long_session"}),
    ],
)
def test_an_excused_channel_does_not_come_back_under_another_name(host, excused):
    learner, judged = FindingLearner(), beacon(1, "a.com")
    learner.teach("one", replace(judged, host=host), False)
    others = ("polling", "suspect_channel", "long_session", "upload", "signature", "indicator")
    assert {p for p in others if learner.verdict_shift(replace(judged, pattern=p))} == excused


def test_a_verdict_without_signals_quiets_even_a_strong_finding():
    learner, strong = FindingLearner(), beacon(1, "a.com", regular=1, nameless=1, odd_port=1)
    learner.teach("by-hand", replace(strong, inputs={}), False)
    assert learner.probability(strong) < 0.05


def test_many_normal_verdicts_lower_a_pattern_but_cannot_blind_it():
    learner = FindingLearner()
    for number in range(100):
        learner.teach(str(number), beacon(number, f"{number}.com"), False)
    assert learner.probability(beacon(200, "new.com")) < PRIOR - 0.1
    plain_attack = beacon(200, "new.com", regular=1, like_sized=1, nameless=1, odd_port=1)
    assert learner.probability(plain_attack) > 0.9


def test_an_attack_verdict_counts_for_other_hosts_and_peers_at_once():
    learner = FindingLearner()
    learner.teach("one", beacon(1, "a.com"), True)
    assert learner.probability(beacon(2, "a.com")) > 0.95
    assert PRIOR < learner.probability(beacon(2, "b.com")) < 0.9


@pytest.mark.parametrize("is_attack", [False, True])
def test_withdrawing_undoes_exactly_through_a_restart(is_attack):
    learner = FindingLearner()
    learner.teach("one", beacon(1, "a.com"), is_attack)
    taught = learner.probability(beacon(1, "a.com"))
    learner = FindingLearner.restored(unpack(pack(learner.state())))
    assert learner.probability(beacon(1, "a.com")) == taught != PRIOR
    learner.withdraw("one")
    assert learner.probability(beacon(1, "a.com")) == PRIOR


def test_verdicts_on_other_subjects_never_take_a_finding_from_high():
    learner = FindingLearner()
    nameless = beacon(200, "192.0.2.4", regular=1, like_sized=1, nameless=1)
    assert 0.9 < learner.probability(nameless) < 0.96
    for number in range(20):
        learner.teach(str(number), beacon(number, f"{number}.com"), False)
    assert learner.probability(nameless) >= 0.9


@pytest.mark.parametrize("is_attack", [False, True])
def test_the_evidence_adds_up_after_verdicts(is_attack):
    learner = FindingLearner()
    for number in range(5):
        learner.teach(str(number), beacon(number, f"{number}.com"), is_attack)
    for example in (beacon(1, "1.com"), beacon(9, "1.com"), beacon(9, "new.com")):
        evidence = learner.evidence(example, dict.fromkeys(example.inputs, "text"))
        assert {"learned", "pattern"} <= {item.name for item in evidence}
        assert sum(item.weight for item in evidence) == pytest.approx(learner.log_odds(example))


def test_a_verdict_on_every_host_covers_that_peer_and_pattern():
    learner = FindingLearner()
    learner.teach("all", replace(beacon(1, "a.com"), host="*"), False)
    assert learner.probability(beacon(7, "a.com")) < 0.05
    assert learner.probability(beacon(7, "b.com")) == PRIOR
