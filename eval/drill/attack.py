"""An attack that is ready to be laid on any host, at any time."""

import ipaddress
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from flowgauge.eval.cases.truth import Compromise
from flowgauge.eval.drill.overlay import Layer


@dataclass(frozen=True)
class Attack:
    """Synthetic, or a recorded intrusion."""

    kind: str
    level: str  # loud, moderate or faint; or recorded
    description: str
    seconds: float = 0
    # From a host and a start: its traffic, and who is compromised in it.
    lay: Callable[[str, float], tuple[Layer, Sequence[Compromise]]] | None = None
    activities: tuple[str, ...] = ()  # of incidents that catch it although they name no peer
    lacks: str | None = None  # what the feed would have to show
    shows: frozenset[str] = frozenset()  # the kinds of event in a recording
    obstacle: str | None = None  # why it cannot be planted

    @property
    def label(self) -> str:
        """Of its connections, in a labelled replay."""
        return "drill_" + re.sub(r"[^a-z0-9]+", "_", self.kind.lower())[:40]


class Placement(NamedTuple):
    """Where and when an attack is laid. Each round is a run of the detector."""

    attack: Attack
    round: int
    host: str
    start: float
    stand_in: str | None = None  # the address of one that bears it in place of the host

    @property
    def address(self) -> str:
        """That the attack's traffic has."""
        return self.stand_in or self.host


def compromise_of(host: str, peers: Sequence[str], domains: Sequence[str]) -> Compromise:
    """From addresses as text."""
    networks = tuple(map(ipaddress.ip_network, dict.fromkeys(peers)))
    return Compromise((ipaddress.ip_network(host),), networks, tuple(domains))
