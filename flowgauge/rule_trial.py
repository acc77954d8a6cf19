"""Runs Sigma rules alone over an input, to show what they would match."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.context.detections import RuleSet
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.detections.detections import Detections
from flowgauge.service.detector.home import Home
from flowgauge.service.detector.identities import Asset

_SHOWN = (
    *("summary", "priority", "src", "dst", "port", "name", "first_seen", "last_seen"),
    *("connections", "technique", "artifacts"),
)


def try_rules(
    given: RuleSet, reading: Reading, networks: Sequence[str], assets: Sequence[Asset]
) -> dict[str, Any]:
    """For each rule its matches and its subjects' last findings, as plain values."""
    detections, home, learner = Detections(given.rules, assets), Home(networks), FindingLearner()
    latest: dict[str, Finding] = {}
    for records in reading.read_ahead():
        home.observe(records.keys)
        latest |= {finding.key: finding for finding in detections.observe(records, home, learner)}
    latest |= {finding.key: finding for finding in detections.finish(learner)}
    findings = defaultdict(list)
    for finding in latest.values():
        findings[finding.activity].append({name: getattr(finding, name) for name in _SHOWN})
    rules = [use.model_dump() | {"findings": findings[use.activity]} for use in detections.uses()]
    return {
        "rules": rules,
        "problems": [problem.model_dump() for problem in given.problems],
        "warnings": [*map(str, given.problems), *reading.summary.warnings, *home.warnings],
    }
