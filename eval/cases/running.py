"""Scores each case alone, with no labels, as `flowgauge score` would."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from flowgauge.eval.cases.table import Case
from flowgauge.eval.cases.truth import Ends
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.labels.labeller import Replacing
from flowgauge.feature_extractor.reading import Reading
from flowgauge.file_run import FileRun
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.behaviour.weights import Weights
from flowgauge.service.detector.detector import Step
from flowgauge.service.detector.incidents.description import Description
from flowgauge.service.detector.incidents.escalations import Escalation, escalations
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.files.models import load_model
from flowgauge.service.state.priorities import Priority

NewRun = Callable[[Sequence[str]], FileRun]  # from the home networks

Done = TypeVar("Done")

_MOST_THREADS = 4  # more only wait for the GIL


class Report(NamedTuple):
    """An incident, or another detector's alert, as far as the truth bears on it."""

    ends: Ends
    priority: Priority
    summary: str
    activity: str = ""
    strength: float = 1  # the highest finding threshold at which it is still above low
    raised_at: float = math.inf  # when it first was


@dataclass
class Outcome:
    """What a detector said of one case."""

    case: Case
    reports: list[Report] = field(default_factory=list)  # the most urgent first
    findings: list[Finding] = field(default_factory=list)  # the latest of each key, raised or not
    seconds: float = 0  # from its first connection to its last
    busy_seconds: float = 0  # see `Watch`
    has_packets: bool = False
    refusal: str | None = None
    warnings: list[str] = field(default_factory=list)


def default_run(home: Sequence[str]) -> FileRun:
    """The starter model, and default settings."""
    return FileRun(Pipeline(load_model(), Settings()), home)


def unlabelled(case: Case, names: bool = True) -> Reading:
    """Without a log's own label columns, from which the classifier would learn."""
    return Reading([case.path], Replacing(), names=names)


def without_signatures(records: Records) -> Records:
    """Another detector's alerts would give the case away."""
    if not records.events:
        return records
    is_signature = np.asarray(records.events["kind"]) == "signature"
    return replace(records, events=records.events.filter(~is_signature))


def run_case(
    case: Case,
    new_run: NewRun = default_run,
    names: bool = True,
    signatures: bool = True,
    weights: Weights | None = None,
) -> Outcome:
    """An input that cannot be read gives an outcome with a `refusal` and no reports."""
    run, watch = new_run(case.home), Watch()
    run.learner.weights = weights or run.learner.weights
    try:
        reading = unlabelled(case, names)
        for records in reading:
            watch.add(run.take(records if signatures else without_signatures(records)))
    except (InputError, OSError) as error:
        return Outcome(case, refusal=str(error))
    watch.add(run.finish())
    result = run.result(reading)
    return Outcome(
        case,
        reports=list(map(watch.report, result.incidents)),
        findings=list(watch.findings.values()),
        seconds=max(watch.last - watch.first, 0),
        busy_seconds=watch.busy_seconds,
        has_packets=bool(reading.summary.packets),
        warnings=result.summary["warnings"],
    )


def on_each(work: Callable[[Case], Done], cases: Iterable[Case]) -> Iterator[Done]:
    """Several at a time, and in order."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS), "case")
    try:
        yield from pool.map(work, cases)
    finally:
        pool.shutdown(cancel_futures=True)


class Watch:
    """Keeps what a run's incidents do not say. Add each of its steps."""

    def __init__(self) -> None:
        self.findings: dict[str, Finding] = {}
        self.first, self.last = math.inf, -math.inf
        self.busy_seconds = 0.0  # on the run's clock, which skips long silences and wrong dates
        self._escalations: dict[str, Escalation] = defaultdict(Escalation)  # by incident

    def add(self, step: Step) -> None:
        """The next one."""
        keys = step.records.keys
        self.first = float(np.fmin.reduce(keys["ts"], initial=self.first))
        self.last = float(np.fmax.reduce(keys["completed"], initial=self.last))
        self.busy_seconds = max(self.busy_seconds, step.times.elapsed.max(initial=0) / 1000)
        self.findings |= {finding.key: finding for finding in step.findings}
        for number, escalation in escalations(step.incidents, keys["completed"]):
            self._escalations[str(number)] = self._escalations[str(number)].joined(escalation)

    def report(self, incident: Description) -> Report:
        """Of one of the run's incidents."""
        said = {name: incident[name] for name in ("priority", "summary", "activity")}
        strength, time = self._escalations[incident["id"]]
        return Report(Ends.of_incident(incident), strength=strength, raised_at=time, **said)
