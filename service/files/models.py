"""Model files."""

from pathlib import Path

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.detector.classifier.archive import LARGEST_FILE
from flowgauge.service.detector.classifier.model import Model

STARTER = Path(__file__).parents[1] / "data" / "starter.model"


def load_model(path: Path | None = None) -> Model:
    """The model in this file, or else the starter."""
    path = path or STARTER
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE)
    except OSError as error:
        raise InputError(path, (error.strerror or "cannot be read").lower()) from error
    return Model.from_bytes(content, path)
