"""All the patterns, with their marks and priors. Each file in `patterns` takes part by itself."""

import importlib
import pkgutil

from flowgauge.service.detector.behaviour import patterns
from flowgauge.service.detector.behaviour.marks import Mark
from flowgauge.service.detector.behaviour.pattern import Pattern
from flowgauge.service.detector.behaviour.signals import calls, company, exchanges, peer, protocols

_MODULES = (
    f"{patterns.__name__}.{found.name}" for found in pkgutil.iter_modules(patterns.__path__)
)
PATTERNS: dict[str, Pattern] = {
    module.PATTERN.name: module.PATTERN for module in map(importlib.import_module, _MODULES)
}

_OWN_MARKS = (mark for pattern in PATTERNS.values() for mark in pattern.marks)
MARKS: dict[str, Mark] = {
    mark.name: mark for mark in (*protocols.MARKS, *exchanges.MARKS, *_OWN_MARKS)
}

PRIORS: dict[str, float] = {
    name: prior
    for priors in (
        *(module.PRIORS for module in (calls, company, exchanges, peer, protocols)),
        *(pattern.priors for pattern in PATTERNS.values()),
    )
    for name, prior in priors.items()
}

# Evidence that harmless software seldom gives. See `Pattern.is_ordinary`.
SIGNS = {*company.SIGNS, *exchanges.SIGNS, *peer.SIGNS, *protocols.SIGNS}
