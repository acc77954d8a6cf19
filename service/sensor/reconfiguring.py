"""Carries the behaviour detector's baselines over a change of settings, where they still hold."""

import logging
from collections.abc import Sequence

from flowgauge.feature_extractor.base.addresses import parse_network
from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.home import Home

logger = logging.getLogger(__name__)


def with_home(behaviour: Behaviour, home: Sequence[str], sensor: str) -> Behaviour:
    """It starts afresh only if some network is no longer at home."""
    if list(home) == behaviour.home.given:
        return behaviour
    old, new = behaviour.home, Home(home)
    if all(_is_within(network, new.networks) for network in old.given or old.networks):
        return Behaviour.restored(behaviour.state() | {"home": new.state()})
    logger.warning("`home` has shrunk, so behaviour is learned afresh", extra={"sensor": sensor})
    return behaviour.continued(home)


def with_room_for(behaviour: Behaviour, **limits: int) -> Behaviour:
    """Its tables grow to these limits, and never shrink."""
    state = behaviour.state()
    larger = {name: max(limit, limits[name]) for name, limit in state["limits"].items()}
    return Behaviour.restored(state | {"limits": larger})


def _is_within(network: str, others: Sequence[str]) -> bool:
    first, mask = parse_network(network)
    return any(
        mask >= wider and first & wider == start for start, wider in map(parse_network, others)
    )
