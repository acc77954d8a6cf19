"""The weights that findings start from, as log odds."""

from flowgauge.service.detector.behaviour.patterns import PATTERNS as _DECLARED
from flowgauge.service.detector.behaviour.signals import calls, peer

PATTERNS = {name: pattern.prior for name, pattern in _DECLARED.items()}
SIGNALS = {"same_peer": 1.2, "same_host": 0.4, "listed": 3.0, "role": -8.0, "proxy": -1.0}
SIGNALS |= calls.PRIORS | peer.PRIORS
SIGNALS |= {name: prior for p in _DECLARED.values() for name, prior in p.priors.items()}
