import json
from collections import Counter

import pytest

from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.behaviour.catalogue import MARKS, PATTERNS, PRIORS, SIGNS
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.behaviour.tracking.rows import MOST_MARKS
from flowgauge.service.detector.behaviour.weights import Weights, shipped_weights
from flowgauge.service.detector.techniques import technique_called
from tests.behaving import SERVER, every, said, traffic


def test_each_name_is_declared_once_and_fits_the_tables():
    own = Counter(name for pattern in PATTERNS.values() for name in pattern.priors)
    assert max(own.values()) == 1
    assert max(len(MARKS), len(PATTERNS)) <= MOST_MARKS
    assert PRIORS.keys() >= SIGNS
    assert all(technique_called(p.technique).tactic for p in PATTERNS.values() if p.technique)


def test_no_fitted_weight_has_changed_its_sign():
    weights = shipped_weights()
    assert (weights.patterns.keys(), weights.signals.keys()) == (PATTERNS.keys(), PRIORS.keys())
    assert all(weights.signals[name] * prior >= 0 for name, prior in PRIORS.items())


def test_a_weights_file_may_lack_a_signal_but_not_be_from_a_later_version():
    stored = {"version": 1, "patterns": {"beacon": -9}, "signals": {}}
    weights = Weights.parse(json.dumps(stored))
    assert (weights.patterns["beacon"], weights.signals) == (-9, PRIORS)
    with pytest.raises(ValueError, match="upgrade flowgauge"):
        Weights.parse(json.dumps(stored | {"version": 2}))


def test_stored_marks_are_found_by_their_names():
    behaviour, (call,) = Behaviour(max_channels=100), every(1, 1, port=80)
    behaviour.observe(traffic([call], [said(call, "http", name=SERVER)]), FindingLearner())
    state = behaviour.state()
    rows = state["tables"]["channels"]["rows"] = state["tables"]["channels"]["rows"].copy()
    before, count = rows["marks"].copy(), len(MARKS)
    assert before.any()
    state["tables"]["marks"].reverse()
    rows["marks"][:, :count] = before[:, :count][:, ::-1]
    after = Behaviour.restored(state).state()["tables"]["channels"]["rows"]["marks"]
    assert (after == before).all()
