"""Many hosts that take up one rare peer or one habit at once are one finding."""

from dataclasses import dataclass, field, replace

from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.service.detector.behaviour.leads import Lead
from flowgauge.service.detector.behaviour.pattern import Signal, between
from flowgauge.service.detector.behaviour.tracking.rows import DAY_S

_HOSTS_WITH_A_PEER, _HOSTS_WITH_A_HABIT = 3, 10
_SPREADS_WITHIN_S = 6 * 3600
_MOST_WATCHED, _MOST_HOSTS = 2000, 2000


@dataclass
class _Group:
    first_seen: float
    last_seen: float
    hosts: dict[str, tuple[str, float]] = field(default_factory=dict)  # by machine: address, time
    is_outbreak: bool = False


class Outbreaks(Stored):
    """Watches which machines have a probable lead with the same peer, or of the same habit."""

    is_bare = True
    _groups: dict[str, _Group]

    def __init__(self) -> None:
        self._groups = {}

    def join(self, lead: Lead, machine: str, address: str) -> Lead | None:
        """The outbreak that the lead is part of, told by this latest example."""
        has_peer = bool(lead.peer) and lead.direction == "outbound"
        if not (shared := lead.peer if has_peer else lead.habit) or lead.direction == "inbound":
            return None
        group = self._group(shared, lead)
        if len(group.hosts) < _MOST_HOSTS:
            group.hosts[machine] = address, lead.time
        group.is_outbreak |= len(group.hosts) >= (
            _HOSTS_WITH_A_PEER if has_peer else _HOSTS_WITH_A_HABIT
        )
        return _told(group, shared, lead) if group.is_outbreak else None

    def _group(self, shared: str, lead: Lead) -> _Group:
        group = self._groups.pop(shared, None)
        if not group or abs(lead.time - group.last_seen) > DAY_S:
            group = _Group(lead.first_seen, lead.time)
        if not group.is_outbreak:
            hosts = group.hosts.items()
            group.hosts = {m: seen for m, seen in hosts if lead.time - seen[1] < _SPREADS_WITHIN_S}
        group.first_seen = min(group.first_seen, lead.first_seen)
        group.last_seen = max(group.last_seen, lead.time)
        self._groups[shared] = group
        if len(self._groups) > _MOST_WATCHED:
            del self._groups[next(iter(self._groups))]
        return group


def _told(group: _Group, shared: str, example: Lead) -> Lead:
    hosts = [address for address, _ in group.hosts.values()]
    count = f"{'over ' * (len(hosts) == _MOST_HOSTS)}{len(hosts):,} hosts"
    what = f"calling {shared}" if shared == example.peer else "the same thing"
    spread = Signal("outbreak", 0.5 + between(len(hosts), 3, 30) / 2, f"{count} began within hours")
    facts = {"hosts": hosts, "first_seen": group.first_seen, "last_seen": group.last_seen}
    return replace(
        example,
        key=f"outbreak {shared}",
        sentence=f"{count} have taken up {what}; for one, {example.sentence}",
        signals=[*example.signals, spread],
        peer=shared,
        facts=example.facts | facts | {"src": hosts[0], "subject": "host"},
    )
