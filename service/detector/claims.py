"""What the traffic says of home hosts: their names, their users and what they serve.

Anybody can send a name. So a claim is only shown: it joins no hosts and excuses no finding.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

ClaimKind = Literal["name", "user", "role"]

_RECENT_S = 86400  # a logon counts for so long, as a Kerberos ticket roughly does
_SHOWN = 5  # claims of a kind
_MOST_DNS_NAMES = 4  # an address with more is a web server or a block page, and none is its own
_BASES = ("dhcp", "kerberos", "ntlm", "netbios", "mdns", "dns")  # the most trusted first


@dataclass(frozen=True)
class Claim:
    """One thing that was said of an address, by one protocol, over a span of time."""

    address: str
    kind: ClaimKind
    value: str  # text from the network; or domain_controller, resolver, mail_server or proxy
    basis: str
    first_seen: float
    last_seen: float


class Profile(NamedTuple):
    """What is known of a host around some time."""

    name: str | None  # the asset file's, or else the first of `names`
    names: list[Claim]  # the likeliest first
    users: list[Claim]  # the latest first
    serves: list[Claim]


class Claims:
    """Those of one site."""

    def __init__(self, claims: Iterable[Claim] = ()) -> None:
        self._by_address: dict[str, list[Claim]] = defaultdict(list)
        for claim in claims:
            self._by_address[claim.address].append(claim)

    def about(self, address: str) -> Sequence[Claim]:
        return self._by_address.get(address, ())

    def latest_called(self, word: str) -> Claim | None:
        """`nashua` is also `nashua.corp.example`."""
        named = (
            claim
            for claims in self._by_address.values()
            for claim in claims
            if claim.kind == "name" and word in (claim.value, claim.value.partition(".")[0])
        )
        return max(named, key=lambda claim: (claim.basis != "dns", claim.last_seen), default=None)


def profile_of(claims: Sequence[Claim], since: float | None, until: float | None) -> Profile:
    """From a host's claims. Without a period, it is as the host was last seen."""
    if not claims:
        return Profile(None, [], [], [])
    until = until or max(claim.last_seen for claim in claims)
    since = since or until
    by_kind = {kind: [c for c in claims if c.kind == kind] for kind in ("name", "user", "role")}
    names = _ranked_names(by_kind["name"], since, until)
    recent = (c for c in by_kind["user"] if c.last_seen >= since - _RECENT_S)
    users = sorted((c for c in recent if c.first_seen <= until), key=lambda c: -c.last_seen)
    serves = sorted(by_kind["role"], key=lambda claim: claim.value)
    name = names[0].value.partition(".")[0] if names else None  # DNS gives it with its domain
    return Profile(name, names[:_SHOWN], _once(users), _once(serves))


def _ranked_names(names: list[Claim], since: float, until: float) -> list[Claim]:
    """An address may have changed hands, so the name nearest in time wins, earlier ones first."""
    if sum(claim.basis == "dns" for claim in names) > _MOST_DNS_NAMES:
        names = [claim for claim in names if claim.basis != "dns"]

    def rank(claim: Claim) -> tuple[bool, float, float, int, str]:
        after, before = max(claim.first_seen - until, 0), max(since - claim.last_seen, 0)
        return claim.basis == "dns", after, before, _BASES.index(claim.basis), claim.value

    return sorted(names, key=rank)


def _once(claims: Iterable[Claim]) -> list[Claim]:
    """The first for each value."""
    first: dict[str, Claim] = {}
    for claim in claims:
        first.setdefault(claim.value, claim)
    return list(first.values())[:_SHOWN]
