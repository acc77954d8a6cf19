"""Measures a run by host from verdicts on its incidents, where it has no labels."""

import math
from typing import Annotated

from pydantic import Field

from flowgauge.eval.metrics.hosts import NO_HOST, HostQuality, Judged, KnownAttack, host_quality
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.detector.clock import RunClock
from flowgauge.service.detector.host_days import HostDays
from flowgauge.service.detector.incidents.tables import DAY_MS
from flowgauge.service.state.codec import ByState, Packable
from flowgauge.service.state.documents.learning import JudgedIncident
from flowgauge.service.state.messages.learning import Judge

LIVE_DAYS = 7
_MOST_VERDICTS = 5000


class JudgedIncidents(Packable):
    """The latest verdicts, and the hosts that they are set against."""

    verdicts: dict[str, tuple[str, JudgedIncident]] = {}  # with its label, by id; oldest first
    host_days: Annotated[HostDays, ByState] = Field(default_factory=HostDays)

    def note(self, verdict: Judge) -> None:
        """One without a label withdraws the former."""
        self.verdicts.pop(verdict.subject, None)
        if verdict.label and verdict.incident:
            self.verdicts[verdict.subject] = verdict.label, verdict.incident
        if len(self.verdicts) > _MOST_VERDICTS:
            del self.verdicts[next(iter(self.verdicts))]

    def quality(self, clock: RunClock, is_live: bool) -> HostQuality | None:
        """Of a whole replay, or of a live run's last week. None without a verdict in that."""
        first_day = max(clock.elapsed // DAY_MS + 1 - LIVE_DAYS, 0) if is_live else 0
        exposure = self.host_days.exposure(clock.elapsed, first_day)
        since = (clock.now - exposure.days * DAY_MS) / 1000 if first_day else -math.inf
        hosts: dict[str | None, int] = {None: NO_HOST}
        attacks: dict[tuple[str, int], int] = {}
        judged = []
        for label, incident in self.verdicts.values():
            if incident.last_seen >= since:
                host, catches = hosts.setdefault(incident.host, len(hosts)), {}
                if label != NORMAL:
                    catches[attacks.setdefault((label, host), len(attacks))] = math.nan
                facts = incident.priority, incident.strength, incident.probability
                judged.append(Judged(*facts, host, catches))
        known = [KnownAttack(*attack) for attack in attacks]
        return host_quality("verdicts", known, judged, exposure) if judged else None
