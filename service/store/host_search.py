"""Finds ranked hosts by what they are, and by what their unresolved incidents say."""

from flowgauge.service.detector.hosts import UNRESOLVED, Host
from flowgauge.service.store.incidents import hosts_with
from flowgauge.service.store.store import Store
from flowgauge.service.store.terms import Terms, address_bytes


def hosts_matching(store: Store, hosts: list[Host], terms: Terms) -> list[Host]:
    """In the same order."""
    found = hosts
    for term in terms.each():
        own = {(host.sensor, host.key) for host in hosts if _is_own(host, term)}
        # A network that has hosts means those, and not also all who called them.
        is_home = own and any(first != last for first, last in term.ranges)
        involved = set() if is_home or term.hardware else hosts_with(store, term, UNRESOLVED)
        found = [
            host
            for host in found
            if (host.sensor, host.key) in own
            or any((host.sensor, address) in involved for address in host.addresses)
        ]
    return found


def _is_own(host: Host, term: Terms) -> bool:
    if term.ranges:
        ((first, last),) = term.ranges
        return any(first <= address_bytes(address) <= last for address in host.addresses)
    said = [host.key, host.name, host.basis, host.summary, *host.roles]
    said += [claim.value for claim in (*host.known_as, *host.users, *host.serves)]
    text = " ".join(filter(None, said)).lower()
    return any(word in text for word in (*term.words, *term.hardware))
