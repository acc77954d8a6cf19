"""Reads an incident of version 1, which knew no home network and listed no participants."""

from ipaddress import ip_network
from typing import Any

# Taken for its home network.
_PRIVATE = [*map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"))]
_DIRECTIONS = {  # by whether the source and the target are at home
    (True, True): "internal",
    (True, False): "outbound",
    (False, True): "inbound",
}


def upgraded_incident(old: dict[str, Any]) -> dict[str, Any]:
    """The fields of version 2, as far as they follow from those of version 1."""
    alerts = old["alerts"]
    counts = {"src": old["sources"], "dst": old["targets"], "port": old["ports"]}
    only = {end: [old[end]] if count == 1 else [] for end, count in counts.items()}
    ends = f" from {_some(old['src'], counts['src'])} to {_some(old['dst'], counts['dst'])}"
    connections = f"{alerts:,} connection{'s' * (alerts != 1)}{ends if old['src'] else ''}"
    at_home = {end: _is_private(old[end]) for end in ("src", "dst")}
    return old | {
        "direction": _DIRECTIONS.get((at_home["src"], at_home["dst"]), "unknown"),
        "hosts": [address for end in at_home if at_home[end] for address in only[end]],
        "version": 2,
        "priority": "low" if old["family"] == "probe" else "medium",
        "summary": f"{connections} looked like {old['activity']}",
        "top_sources": [{"address": address, "count": alerts} for address in only["src"]],
        "top_targets": [{"address": address, "count": alerts} for address in only["dst"]],
        "top_ports": [{"port": port, "count": alerts} for port in only["port"] if port is not None],
        "unlisted": [end for end, count in counts.items() if count > 1],
    }


def _is_private(text: str | None) -> bool:
    if not text:
        return False
    network = ip_network(text, strict=False)
    return any(network[0] in private and network[-1] in private for private in _PRIVATE)


def _some(network: str | None, count: int) -> str:
    return f"{count:,} hosts" if count > 1 else network or "an unknown host"
