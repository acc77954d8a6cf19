"""The lines that the last step gave for the alert file, or for the incident file."""

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.state.documents.base import Document


class AlertPlan(Document):
    """There is one for each file. It belongs to no sensor."""

    kind = "alert_plan"

    sensor: str = ""
    id: str = "last"
    offset: int  # in the file, in bytes
    lines: Array  # of bytes
