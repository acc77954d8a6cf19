"""Incidents as JSON lines, in our own fields or in OCSF's."""

import json
from collections.abc import Mapping
from typing import Any

from flowgauge.service.outputs.ocsf import detection_finding
from flowgauge.service.state.names import IncidentFormat


def incident_line(
    incident: Mapping[str, Any], form: IncidentFormat, is_update: bool = False
) -> str:
    """Without a line ending."""
    fields = detection_finding(incident, is_update) if form == "ocsf" else incident
    return json.dumps(fields, separators=(",", ":"))
