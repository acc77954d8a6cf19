"""A run's incidents as the service publishes them: documents, and lines of EVE."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from flowgauge.service.detector.behaviour.finding import Example
from flowgauge.service.detector.incidents.changes import Changes, Counts
from flowgauge.service.detector.incidents.description import describe
from flowgauge.service.detector.incidents.incidents import Incidents
from flowgauge.service.detector.incidents.open_incident import OpenIncident
from flowgauge.service.outputs.eve import Origin, eve_lines
from flowgauge.service.state.codec import ByState, Packable
from flowgauge.service.state.documents.incidents import Incident, Participants, incident_id
from flowgauge.service.state.outbox import Outbox

# Numbers skip so many at an upgrade. The earlier release may have published more than it stored.
UPGRADE_GAP = 10**7


class RunIncidents(Packable):
    """Knows incidents by their ids, where the detector has numbers."""

    sensor: str
    run: str
    detector: Annotated[Incidents, ByState] = Field(default_factory=Incidents)
    announcements: int = 0  # documents of participants

    @classmethod
    def after_version1(cls, run: dict[str, Any], raised: dict[str, int]) -> "RunIncidents":
        """Its incidents stay as they were published, and whatever still acts opens a new one.

        `raised` counts its alerts by activity, with those that were suppressed.
        """
        opened, heard = run["incidents"]["grouping"]["opened"], Counter[str]()
        for activity, count in Counter(raised).most_common():  # it did not note which it silenced
            heard[activity] = min(count, run["alerts"] - heard.total())
        counts = Counts(+heard, suppressed_alerts=sum(raised.values()) - run["alerts"])
        counts.incidents["unranked"] = opened
        detector = Incidents.continuing(counts, opened + UPGRADE_GAP)
        return cls(sensor=run["sensor"], run=run["id"], detector=detector)

    def forget_open_ones(self) -> None:
        """With the lines that they hold back. Whatever still acts opens a new one."""
        last_number = self.detector.last_number + UPGRADE_GAP
        self.detector = Incidents.continuing(self.detector.counts, last_number)

    def publish(self, changes: Changes, now: float, out: Outbox) -> None:
        """The incidents that changed, who has joined them, and the lines."""
        out.put(*(self._document(incident, now) for incident in changes.changed.values()))
        self._announce(changes, now, out)
        if out.wants_alerts and len(changes.lines):
            out.alerts.append(
                (self.sensor, eve_lines(changes.lines, Origin(self.sensor, self.run)))
            )

    def close(self, incident: str) -> None:
        """Further alerts or findings will open a new one."""
        run, _, number = incident.rpartition("-")
        if run == self.run and number.isdecimal():
            self.detector.close(int(number))

    def open_ones(self, now: float) -> Iterator[Incident]:
        """As they would be published now."""
        return (self._document(incident, now) for incident in self.detector.open_ones())

    def open_examples(self) -> dict[str, Example]:
        """Of their findings, by the incident's id."""
        found = self.detector.open_ones()
        return {
            incident_id(self.run, one.number): one.finding.example for one in found if one.finding
        }

    def _document(self, incident: OpenIncident, now: float) -> Incident:
        return Incident(
            sensor=self.sensor, run=self.run, time=now, **describe(incident, f"{self.run}-")
        )

    def _announce(self, changes: Changes, now: float, out: Outbox) -> None:
        addresses, ports = [], []
        for number, incident in changes.changed.items():
            new_addresses, new_ports = incident.newcomers()
            addresses += [value for halves in new_addresses for value in (number, *halves)]
            ports += [value for port in new_ports for value in (number, port)]
        if addresses or ports:
            self.announcements += 1
            participants = Participants(
                sensor=self.sensor,
                id=f"{self.run}-{self.announcements}",
                time=now,
                run=self.run,
                addresses=np.array(addresses, np.int64).reshape(-1, 3),
                ports=np.array(ports, np.int64).reshape(-1, 2),
            )
            out.put(participants)
