from pathlib import Path

from flowgauge.eval.cases.fitting import Lesson, fitted, fitted_without_each
from flowgauge.eval.cases.table import Case
from flowgauge.eval.cases.truth import Compromise
from flowgauge.service.detector.behaviour.finding import Example
from flowgauge.service.detector.behaviour.weights import Weights

PRIORS = Weights.priors()


def lesson(publisher, is_attack, **inputs):
    case = Case("case", Path(), (), (Compromise(()),) * is_attack, publisher)
    return Lesson(case, [[Example("10.0.0.1", "a.net", "suspect_channel", inputs)]])


def test_weights_move_with_the_cases_but_keep_their_signs_and_their_traps():
    lessons = [lesson("a", True, post=1, long=1)] * 50
    lessons += [lesson("b", False, no_agent=1, nameless=1, odd_port=1, stage=1)] * 500
    weights = fitted(lessons).signals
    assert weights["post"] > PRIORS.signals["post"] + 0.5
    assert weights["no_agent"] == 0
    assert weights["long"] == PRIORS.signals["long"]
    assert weights["upgrade"] == PRIORS.signals["upgrade"]


def test_a_publisher_with_many_cases_weighs_no_more_than_one_with_few():
    lessons = [lesson("a", True, post=1)] * 30 + [lesson("b", True, upgrade=1)]
    weights = fitted(lessons).signals
    assert abs(weights["post"] - weights["upgrade"]) < 0.01


def test_a_left_out_publisher_has_no_say():
    without = fitted_without_each([lesson("a", True, post=1), lesson("b", True, upgrade=1)])
    assert without["a"].signals["post"] == PRIORS.signals["post"] < without["b"].signals["post"]
