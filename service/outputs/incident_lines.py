"""Incidents as JSON lines, in our own fields or in OCSF's."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from flowgauge.service.outputs.ocsf import detection_finding
from flowgauge.service.state.documents.incidents import Incident
from flowgauge.service.state.names import IncidentFormat

_MOST_REMEMBERED = 100_000  # incidents
_HOUR_S = 3600


def incident_line(
    incident: Mapping[str, Any], form: IncidentFormat, is_update: bool = False
) -> str:
    """Without a line ending."""
    fields = detection_finding(incident, is_update) if form == "ocsf" else incident
    return json.dumps(fields, separators=(",", ":"))


class IncidentLines:
    """Incidents change with every batch. One gets a line only when it says something new."""

    def __init__(self, form: IncidentFormat) -> None:
        self._form: IncidentFormat = form
        self._written: dict[str, int] = {}  # a hash of what each last said, the latest last

    def lines(self, incidents: Iterable[Incident]) -> list[str]:
        """Call `note` once they are committed."""
        return [
            incident_line(one.model_dump(), self._form, one.id in self._written)
            for one in incidents
            if self._written.get(one.id) != _gist(one)
        ]

    def note(self, incidents: Iterable[Incident]) -> None:
        for incident in incidents:
            self._written.pop(incident.id, None)
            self._written[incident.id] = _gist(incident)
        if len(self._written) > _MOST_REMEMBERED:
            self._written = dict(list(self._written.items())[-_MOST_REMEMBERED // 2 :])


def _gist(incident: Incident) -> int:
    """It changes with the substance, when the count doubles, and once an hour of traffic."""
    count = max(incident.alerts, incident.finding.connections if incident.finding else 0)
    substance = (
        incident.priority,
        incident.activity,
        *sorted(incident.hosts),
        repr(incident.artifacts),
    )
    return hash((*substance, count.bit_length(), (incident.last_seen or 0) // _HOUR_S))
