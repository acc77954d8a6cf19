"""All that is known of one open incident."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.addresses import parse_address
from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.incidents.alerts import DIRECTIONS
from flowgauge.service.detector.incidents.backoff import IN_FULL, Backoff
from flowgauge.service.detector.incidents.tally import MOST_LISTED, PORTS, SOURCES, TARGETS, Tally
from flowgauge.service.detector.incidents.urgency import BACKGROUND, RANKS, STRAY
from flowgauge.service.state.priorities import PRIORITIES, Direction, Priority

MOST_SHOWN = 5  # of its sources, targets, ports, hosts, names and source ids


@dataclass
class OpenIncident:
    """An open incident: the figures of its alerts, and its latest finding."""

    number: int
    direction: Direction = "unknown"
    follows: int | None = None  # the closed incident whose subject this is
    is_fold: bool = False
    reason: int = STRAY  # the strongest reason for its alerts' priority; see `urgency`
    first_seen: float = np.nan
    last_seen: float = np.nan
    alerts: int = 0
    answered: int = 0
    replies: int = 0
    one_sided: int = 0
    probability: float = 0
    ip_protocol: int = 0  # NONE if there are several
    activities: Counter[str] = field(default_factory=Counter)
    names: list[str] = field(default_factory=list)
    source_ids: list[str] = field(default_factory=list)
    finding: Finding | None = None
    findings: int = 0
    finding_activities: list[str] = field(default_factory=list)
    named_addresses: list[str] = field(default_factory=list)  # by its findings
    named_ports: list[int] = field(default_factory=list)
    tallies: list[Tally] = field(default_factory=lambda: [*map(Tally, (SOURCES, TARGETS, PORTS))])
    announced: list[int] = field(default_factory=lambda: [0] * 5)  # of each list of participants
    backoff: Backoff = field(default_factory=Backoff)

    @property
    def priority(self) -> Priority:
        """The higher of its alerts' and its finding's."""
        by_finding = PRIORITIES.index(self.finding.priority) if self.finding else 0
        return PRIORITIES[max(RANKS[self.reason], by_finding)]

    @property
    def subject(self) -> str:
        """What it would have in common with a later incident of the same thing."""
        if self.finding:
            return self.finding.key
        return str([tally.listed[:1].tolist() for tally in self.tallies[:PORTS]])

    def add_alerts(self, alerts: Array, activities: tuple[str, ...]) -> None:
        """Count its next alerts, and mark those that are news."""
        protocols = alerts["ip_protocol"]
        if not self.alerts:
            self.ip_protocol = int(protocols[0])
            if not self.finding:
                self.direction = DIRECTIONS[alerts["direction"][0]]
        if (protocols != self.ip_protocol).any():
            self.ip_protocol = NONE
        self.alerts, self.reason = self.alerts + len(alerts), int(alerts["reason"][-1])
        self.is_fold |= bool((alerts["reason"] == BACKGROUND).any())
        self.answered += int(np.count_nonzero(alerts["is_answered"]))
        self.replies += int(np.count_nonzero(alerts["is_reply"]))
        self.one_sided += int(np.count_nonzero(alerts["is_one_sided"]))
        self.probability = max(self.probability, float(alerts["probability"].max()))
        self._span(alerts["ts"].min(), alerts["ts"].max())
        for tally in self.tallies:
            tally.add(alerts)
        self._count_activities(alerts, activities)

    def add_finding(self, finding: Finding) -> None:
        """It replaces the one before."""
        self.finding, self.direction = replace(finding, row=0), finding.direction
        self.findings += 1
        _extend(self.finding_activities, [finding.activity], MOST_SHOWN)
        self._span(finding.last_seen if self.is_fold else finding.first_seen, finding.last_seen)
        _extend(self.named_addresses, [finding.src, finding.dst, *finding.hosts], MOST_LISTED)
        _extend(self.named_ports, [finding.port], MOST_LISTED)

    def add_context(self, name: str | None, source_id: str | None) -> None:
        """Of an alert. The first few are kept."""
        _extend(self.names, [name], MOST_SHOWN)
        _extend(self.source_ids, [source_id], MOST_SHOWN)

    def newcomers(self) -> tuple[list[list[int]], list[int]]:
        """The addresses, as halves, and the ports that have joined since the last call."""
        lists: list[Any] = [tally.listed for tally in self.tallies]
        lists += [self.named_addresses, self.named_ports]
        sources, targets, ports, named, named_ports = (
            values[count:] for values, count in zip(lists, self.announced, strict=True)
        )
        self.announced = [len(values) for values in lists]
        addresses = [*sources.tolist(), *targets.tolist(), *map(list, map(parse_address, named))]
        return addresses, [*ports[:, 1].tolist(), *named_ports]

    def _span(self, first: float, last: float) -> None:
        self.first_seen = float(np.fmin(self.first_seen, first))
        self.last_seen = float(np.fmax(self.last_seen, last))

    def _count_activities(self, alerts: Array, names: tuple[str, ...]) -> None:
        codes = alerts["activity"]
        counts = np.bincount(codes)
        present = np.flatnonzero(counts).tolist()
        new = [int((codes == c).argmax()) for c in present if names[c] not in self.activities]
        room = max(IN_FULL + 1 - len(self.activities), 0)
        alerts["is_news"][sorted(new)[:room]] = True
        for code in present:
            self.activities[names[code]] += int(counts[code])


def _extend(known: list[Any], values: list[Any], most: int) -> None:
    """An outbreak's finding comes often, and each time with all its hosts."""
    if len(known) < most:
        passed_over = {*known, None, ""}
        new = dict.fromkeys([value for value in values if value not in passed_over])
        known += list(new)[: most - len(known)]
