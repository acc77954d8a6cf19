"""Reads an incident of version 1, which knew no home network and listed no participants."""

from typing import Any


def upgraded_incident(old: dict[str, Any]) -> dict[str, Any]:
    """The fields of version 2, as far as they follow from those of version 1."""
    alerts = old["alerts"]
    counts = {"src": old["sources"], "dst": old["targets"], "port": old["ports"]}
    only = {end: [old[end]] if count == 1 else [] for end, count in counts.items()}
    ends = f" from {_some(old['src'], counts['src'])} to {_some(old['dst'], counts['dst'])}"
    connections = f"{alerts:,} connection{'s' * (alerts != 1)}{ends if old['src'] else ''}"
    return old | {
        "version": 2,
        "priority": "low" if old["family"] == "probe" else "medium",
        "summary": f"{connections} looked like {old['activity']}",
        "top_sources": [{"address": address, "count": alerts} for address in only["src"]],
        "top_targets": [{"address": address, "count": alerts} for address in only["dst"]],
        "top_ports": [{"port": port, "count": alerts} for port in only["port"] if port is not None],
        "unlisted": [end for end, count in counts.items() if count > 1],
    }


def _some(network: str | None, count: int) -> str:
    return f"{count:,} hosts" if count > 1 else network or "an unknown host"
