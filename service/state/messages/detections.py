"""The command that gives a sensor the user's Sigma rules."""

from typing import Literal

from flowgauge.service.state.documents.context import PackedContext
from flowgauge.service.state.messages.base import BaseMessage


class SetDetections(BaseMessage):
    """It carries the rules and the assets that they read, so that recovery needs no file."""

    kind: Literal["set_detections"] = "set_detections"
    detections: PackedContext  # the arguments of `Detections.use_stored`
