"""flowgauge from Python. The names in `__all__` are the whole public interface."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flowgauge.classifier import Classifier
    from flowgauge.feature_extractor.base.errors import InputError
    from flowgauge.functions import Scores, ScoreStream, extract, extract_events, score

__all__ = [
    "DEMO_CAPTURE",
    "DEMO_LABELS",
    "Classifier",
    "InputError",
    "ScoreStream",
    "Scores",
    "extract",
    "extract_events",
    "score",
]

# Twenty minutes of a synthetic office, and what is an attack in it.
DEMO_CAPTURE = Path(__file__).parent / "service" / "data" / "demo.pcap.xz"
DEMO_LABELS = DEMO_CAPTURE.with_name("demo-labels.csv")

_MODULES = {"Classifier": "classifier", "InputError": "feature_extractor.base.errors"}


def __getattr__(name: str) -> Any:
    """Import on first use, since every command passes through here and most need none of it."""
    if name not in __all__:
        raise AttributeError(f"module 'flowgauge' has no attribute {name!r}")
    return getattr(importlib.import_module(f"flowgauge.{_MODULES.get(name, 'functions')}"), name)


def __dir__() -> list[str]:
    return __all__
