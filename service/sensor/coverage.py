"""Says whom a verdict holds for."""

from dataclasses import replace

from flowgauge.feature_extractor.base.addresses import format_addresses
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.classifier.verdicts import Taught
from flowgauge.service.sensor.lessons import ANY_HOST, Lesson
from flowgauge.service.state.documents.learning import Reach

_NAMED = 3


def coverage(lesson: Lesson, taught: Taught, learner: FindingLearner) -> tuple[Reach, str]:
    """Of a verdict that is in force: how far it reaches, and that in words."""
    if lesson.verdict.label != NORMAL:
        return "everyone", "It holds for every host."
    example, table = lesson.example, lesson.judged.exemptions
    if any(judged is lesson.judged for judged, _ in taught.lessons):
        return "everyone", "It holds for traffic like it from every host."
    if example and example.peer and learner.verdict_shift(replace(example, host=ANY_HOST)) < 0:
        return "everyone", f"It holds for every host that does this with {example.peer}."
    hosts = list(dict.fromkeys(format_addresses(table["high"], table["low"]).to_pylist()))
    if table["is_target"].any():
        return "target", f"It holds for traffic like it to {_listed(hosts)}, from any source."
    if len(hosts) > 1:
        return "source", f"It holds only for the sources that it kept: {_listed(hosts)}."
    return "source", "It holds for this host only, until other hosts have the same verdict."


def _listed(hosts: list[str]) -> str:
    more = f" and {len(hosts) - _NAMED} more" if len(hosts) > _NAMED else ""
    return ", ".join(hosts[:_NAMED]) + more
