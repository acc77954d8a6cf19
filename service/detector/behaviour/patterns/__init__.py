"""One file for each pattern. Any module here that has a `PATTERN` takes part."""

import importlib
import pkgutil

from flowgauge.service.detector.behaviour.pattern import Pattern

_MODULES = (
    importlib.import_module(f"{__name__}.{module.name}")
    for module in pkgutil.iter_modules(__path__)
)
PATTERNS: dict[str, Pattern] = {module.PATTERN.name: module.PATTERN for module in _MODULES}
