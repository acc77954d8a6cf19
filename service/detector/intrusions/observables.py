"""What to block and to look for, less what the rest of the network uses."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath

from flowgauge.service.detector.behaviour.reputation import is_cdn
from flowgauge.service.detector.identities import Site
from flowgauge.service.detector.intrusions.acts import Act, IncidentFields
from flowgauge.service.detector.intrusions.contacts import (
    LookBack,
    bystanders,
    is_common,
    is_public,
)
from flowgauge.service.detector.intrusions.intrusion import Bystander, Observable, ObservableKind
from flowgauge.service.state.wording import when

_KINDS: tuple[ObservableKind, ...] = ("address", "domain", "certificate", "file", "path")
_AT_A_VICTIM = ("reconnaissance", "discovery", "credential_access", "lateral_movement", "impact")
_STANDARD_PATHS = ("/favicon.ico", "/robots.txt", "/index.html", "/wsman")  # every network has them
_LISTED_OTHERS, _NAMED_OTHERS = 20, 2

_Key = tuple[ObservableKind, str]


def peers_in(steps: Sequence[Act]) -> list[str]:
    """The addresses and domains that `observables_of` looks back for."""
    return list(dict.fromkeys(value for act in steps for _, value in _peers(act)))


def observables_of(
    steps: Sequence[Act], whole: Mapping[str, IncidentFields], site: Site, look_back: LookBack
) -> tuple[list[Observable], list[Observable]]:
    """Those to use, and the peers that were left out. Each list is by kind, then by time."""
    peers: dict[_Key, list[Act]] = defaultdict(list)
    for act in steps:
        for key in _peers(act):
            peers[key].append(act)
    contacts = look_back(peers_in(steps))
    suspects = {address for act in steps for address in act.host.addresses}
    others = {key: bystanders(contacts.get(key[1], []), suspects) for key in peers}
    common = {
        key
        for key, acts in peers.items()
        if is_common(len(others[key]), len({a.host for a in acts}))
    }
    # An address or a certificate that stands behind a common name serves everybody, too.
    for key, acts in peers.items():
        is_fronted = key[0] == "address" and is_cdn(key[1])
        if is_fronted or all(("domain", act.name) in common or is_public(act) for act in acts):
            common.add(key)
    found = defaultdict(list, peers)
    for act in steps:
        is_shared = bool(own := _peers(act)) and common.issuperset(own)
        for kind in _KINDS[3 if is_shared else 2 :]:
            for value in artifacts_of(whole[act.id], kind):
                found[kind, value].append(act)

    def observable(key: _Key) -> Observable:
        acts, talkers = found[key], others.get(key, [])
        listed = [
            Bystander(c.host, site.name_at(c.host, c.last_seen), c.first_seen, c.last_seen)
            for c in talkers[:_LISTED_OTHERS]
        ]
        first, last = acts[0].began or None, max(act.ended for act in acts) or None
        ids, words = (
            list(dict.fromkeys(act.id for act in acts)),
            _who_else(listed, len(talkers)) * (key in others),
        )
        return Observable(*key, ids, first, last, listed, len(talkers), words)

    keys = sorted(found, key=lambda key: _KINDS.index(key[0]))
    return (
        [observable(key) for key in keys if key not in common],
        [observable(key) for key in keys if key in common],
    )


def artifacts_of(incident: IncidentFields, kind: str) -> list[str]:
    """Files without their folders, and paths without a closing slash."""
    values = incident["artifacts"].get(kind, [])
    if kind == "file":
        values = [PureWindowsPath(value).name for value in values]
    trimmed = dict.fromkeys(value.rstrip("/") for value in values)
    return [value for value in trimmed if value and value not in _STANDARD_PATHS]


def _who_else(listed: list[Bystander], total: int) -> str:
    named = [
        f"{f'{one.name} ({one.address})' if one.name else one.address} since {when(one.first_seen)}"
        for one in listed[:_NAMED_OTHERS]
    ]
    more = f" and {total - len(named):,} more" * (total > len(named))
    return ", ".join(named) + more or "nobody"


def _peers(act: Act) -> list[_Key]:
    """One that a home host attacked is a victim, and blocking it helps nobody."""
    is_attack = not act.is_inbound and act.stage in _AT_A_VICTIM
    if act.is_mailing or (is_attack and act.incident["activity"] != "mining"):
        return []
    named: list[tuple[ObservableKind, str | None]] = [
        ("address", act.address),
        ("domain", act.name),
    ]
    return [(kind, value) for kind, value in named if value]
