import pytest

from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.behaviour.learner import FindingLearner


@pytest.fixture
def hunt():
    """The last finding on each subject that reached a probability of a half."""

    def hunt(records, context=None, learner=None, **limits):
        behaviour = Behaviour(["10.0.0.0/8"], **{"max_channels": 10_000} | limits)
        learner = learner or FindingLearner()
        if context:
            behaviour.set_context(context)
        findings = behaviour.observe(records, learner).findings + behaviour.finish(learner)
        return [f for f in {f.key: f for f in findings}.values() if f.probability >= 0.5]

    return hunt
