"""What a change of verdicts would have done to recent alerts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from flowgauge.feature_extractor.base.addresses import format_addresses
from flowgauge.service.detector.behaviour.finding import Example
from flowgauge.service.detector.pipeline import Settings
from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.state.documents.learning import Effect, HostEffect, Verdict

_LISTED_HOSTS, _NAMED_HOSTS = 10, 3


@dataclass(frozen=True)
class Trial:
    """Recent traffic, scored with the verdicts that are in force at one moment."""

    hosts: list[str | None]
    weights: list[float]  # how many alerts each stands for
    alerts: list[bool]

    @classmethod
    def of(cls, sensor: Sensor, findings: Sequence[Example]) -> "Trial":
        """Of the sensor as it is now. Each finding counts as one alert."""
        (records, weights), pipeline = sensor.recent.sample(), sensor.new_pipeline(Settings())
        alerts = np.asarray(pipeline.probabilities(records) >= pipeline.threshold)
        sources = format_addresses(records.keys["src_high"], records.keys["src_low"])
        threshold = sensor.thresholds.in_force("findings").threshold
        return cls(
            sources.to_pylist() + [finding.host for finding in findings],
            weights.tolist() + [1] * len(findings),
            alerts.tolist() + [sensor.findings.probability(f) >= threshold for f in findings],
        )


def recent_findings(sensor: Sensor, verdict: Verdict) -> list[Example]:
    """Those of the current run's open incidents, and the verdict's own."""
    incidents = sensor.run.incidents.open_ones(sensor.now) if sensor.run else ()
    examples = {i.id: i.finding.example for i in incidents if i.finding}
    examples |= {verdict.id: verdict.example} if verdict.example else {}
    return [Example(**example.model_dump()) for example in examples.values()]


def effect_of(before: Trial, after: Trial, scope: Literal["source", "everyone"]) -> Effect:
    """The difference between two trials on the same traffic."""
    removed, added = Counter[str | None](), Counter[str | None]()
    changed = np.flatnonzero(np.not_equal(before.alerts, after.alerts)).tolist()
    for row in changed:
        (added if after.alerts[row] else removed).update({before.hosts[row]: before.weights[row]})
    hosts = [
        HostEffect(address=host, removed=round(removed[host]), added=round(added[host]))
        for host, _ in (removed + added).most_common()
        if host
    ]
    effect = Effect(
        text="",
        scope=scope,
        removed=round(removed.total()),
        added=round(added.total()),
        of=round(float(np.dot(before.weights, before.alerts))),
        estimated=any(before.weights[row] > 1 for row in changed),
        hosts=hosts[:_LISTED_HOSTS],
    )
    effect.text = _sentence(effect, has_more_hosts=len(hosts) > _NAMED_HOSTS)
    return effect


def _sentence(effect: Effect, has_more_hosts: bool) -> str:
    if not (effect.removed or effect.added):
        return "It would have changed no recent alert."
    about = "about " if effect.estimated else ""
    changes = [f"removed {about}{effect.removed:,} of {effect.of:,}"] if effect.removed else []
    changes += [f"added {about}{effect.added:,} to the {effect.of:,}"] if effect.added else []
    hosts = ", ".join(host.address for host in effect.hosts[:_NAMED_HOSTS])
    where = f", from {hosts}{' and others' * has_more_hosts}" if hosts else ""
    alerts = "alert" if effect.of == 1 else "alerts"
    return f"It would have {' and '.join(changes)} recent {alerts}{where}."
