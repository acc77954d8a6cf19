"""What a change of verdicts would have done to recent alerts and findings."""

from collections import Counter
from itertools import compress

import numpy as np

from flowgauge.feature_extractor.base.addresses import format_addresses
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour.finding import Example
from flowgauge.service.detector.detections.findings import probability_of
from flowgauge.service.detector.pipeline import Settings
from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.state.documents.learning import Effect, HostEffect, Reach, Verdict
from flowgauge.service.state.wording import counted

_LISTED_HOSTS, _NAMED_HOSTS = 10, 3
_FEWEST_TO_ESTIMATE = 3  # sampled records of one host


class Trial:
    """Made before a verdict is put in force, and asked for its `effect` afterwards.

    It tries the sample of recent records, and the open incidents' findings that it can reach.
    """

    def __init__(self, sensor: Sensor, verdict: Verdict) -> None:
        self._sensor, (self._records, weights) = sensor, sensor.recent.sample()
        self._findings = _findings_in_reach(sensor, verdict)
        self._weights = np.append(weights, np.ones(len(self._findings)))
        self._before = self._raised()

    def effect(self, scope: Reach, covers: str) -> Effect:
        """The difference that the verdict makes."""
        changes = (self._raised().astype(int) - self._before) * self._weights
        alerts, findings = np.split(changes, [len(self._records)])
        hosts = self._by_host(changes)
        effect = Effect(
            text="",
            scope=scope,
            covers=covers,
            removed=round(-alerts.clip(max=0).sum()),
            added=round(alerts.clip(min=0).sum()),
            of=round((self._before * self._weights)[: len(alerts)].sum()),
            findings_removed=(findings < 0).sum(),
            findings_added=(findings > 0).sum(),
            estimated=bool((np.abs(alerts) > 1).any()),
            hosts=hosts[:_LISTED_HOSTS],
        )
        effect.text = _sentence(effect)
        return effect

    def _raised(self) -> Array:
        """Whether each record, and then each finding, reaches its threshold."""
        sensor = self._sensor
        threshold = sensor.thresholds.in_force("findings").threshold
        learner = sensor.findings
        findings = np.array([probability_of(each, learner) for each in self._findings])
        return np.append(self._alerting(), findings >= threshold)

    def _alerting(self) -> Array:
        sensor, scores = self._sensor, self._sensor.verdicts.sample_scores()
        found = scores.of(self._records, sensor.taught(), lambda: sensor.new_pipeline(Settings()))
        return found >= sensor.thresholds.current.threshold

    def _by_host(self, changes: Array) -> list[HostEffect]:
        of_records, of_findings = np.split(changes != 0, [len(self._records)])
        keys = self._records.keys[of_records]
        hosts = format_addresses(keys["src_high"], keys["src_low"]).to_pylist()
        hosts += [finding.host for finding in compress(self._findings, of_findings)]
        removed, added, sampled = Counter[str](), Counter[str](), Counter(hosts)
        for host, change in zip(hosts, changes[changes != 0].tolist(), strict=True):
            # One sampled record of a flood stands for many sources, not for many of its own.
            if abs(change) == 1 or sampled[host] >= _FEWEST_TO_ESTIMATE:
                (added if change > 0 else removed)[host] += abs(change)
        return [
            HostEffect(address=host, removed=round(removed[host]), added=round(added[host]))
            for host, _ in (removed + added).most_common()
            if host
        ]


def _findings_in_reach(sensor: Sensor, verdict: Verdict) -> list[Example]:
    """A verdict moves only the findings of its pattern or its peer, as did the one it replaces."""
    own = {verdict.id: Example(**verdict.example.model_dump())} if verdict.example else {}
    former = sensor.verdicts.lesson(verdict.id)
    judged = [*own.values(), *([former.example] if former and former.example else [])]
    patterns, peers = {one.pattern for one in judged}, {one.peer for one in judged}
    examples = sensor.run.incidents.open_examples() if sensor.run and judged else {}
    return [
        one for one in (examples | own).values() if one.pattern in patterns or one.peer in peers
    ]


def _sentence(effect: Effect) -> str:
    about = "about " if effect.estimated else ""
    removed = [
        (effect.removed, f"{about}{effect.removed:,} of {counted(effect.of, 'recent alert')}"),
        (effect.findings_removed, counted(effect.findings_removed, "finding")),
    ]
    added = [
        (effect.added, about + counted(effect.added, "alert")),
        (effect.findings_added, counted(effect.findings_added, "finding")),
    ]
    changes = ", and ".join(
        f"{verb} {what}"
        for verb, phrases in (("removed", removed), ("added", added))
        if (what := " and ".join(phrase for count, phrase in phrases if count))
    )
    if not changes:
        return "It would have changed no recent alert."
    hosts = ", ".join(host.address for host in effect.hosts[:_NAMED_HOSTS])
    hosts += " and others" if len(effect.hosts) > _NAMED_HOSTS else ""
    return f"It would have {changes}, from {hosts}." if hosts else f"It would have {changes}."
