"""What a sensor has been told from the user's asset file and indicator lists."""

import json
import zlib
from typing import Any, Self

from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.base import Document

DETECTIONS = "/detections"  # no sensor's name


class PackedContext(Packable):
    """The fields of the behaviour detector's `Context`. They can be many, and seldom change."""

    compressed: bytes = b""  # JSON

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        if not any(fields.values()):
            return cls()
        return cls(compressed=zlib.compress(json.dumps(fields, sort_keys=True).encode()))

    def fields(self) -> dict[str, Any]:
        return dict(json.loads(zlib.decompress(self.compressed))) if self.compressed else {}


class ContextInUse(Document):
    """Its id is its sensor's name, or `DETECTIONS` if it holds the Sigma rules."""

    kind = "context"

    context: PackedContext
