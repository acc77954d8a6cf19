"""`flowgauge hosts`: which hosts need attention, and one host's story."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import click

from flowgauge.cli import remote
from flowgauge.cli.intrusion_text import called
from flowgauge.cli.remote import Remote, columns
from flowgauge.cli.review import status_text
from flowgauge.cli.search import carried, channel_lines
from flowgauge.service.state.wording import when


@click.command(short_help="Rank home hosts by risk, or tell one host's story.")
@click.argument("address", required=False)
@remote.limit
@remote.connected
def hosts(service: Remote, address: str | None, limit: int) -> None:
    """List the home hosts of all sensors, the riskiest first.

    With an ADDRESS or a name, show that host's incidents, peers, channels and names.
    With a network, list only the hosts in it.
    """
    if address and "/" not in address:
        story = service.client.get(f"/hosts/{quote(address, '')}", sensor=service.named)
        service.show(story, lambda host: _story(host, limit))
    else:
        found = service.client.get("/hosts", sensor=service.named, search=address, limit=limit)
        service.show(found, _ranking)


def _ranking(page: dict[str, Any]) -> Iterator[str]:
    if not (items := page["items"]):
        yield "No home host has an unresolved incident."
        return
    rows = [[h["risk"], h["priority"], called(h), h["sensor"], h["summary"]] for h in items]
    yield from columns([["Risk", "Priority", "Host", "Sensor", "Why"], *rows], wrap=True)
    if page["total"] > len(items):
        yield f"{len(items):,} of {page['total']:,}"


def _story(host: dict[str, Any], limit: int) -> Iterator[str]:
    roles = "".join(f", {role}" for role in host["roles"])
    risk = f"risk {host['risk']}" if host["is_home"] else "not a home host, so it has no risk"
    yield f"{called(host)} at {host['sensor']}{roles}: {risk}"
    yield f"Seen from {when(host['first_seen'])} to {when(host['last_seen'])}"
    for heading, key in (("Known as", "known_as"), ("Users", "users"), ("Serves as", "serves")):
        if claims := host[key]:
            yield f"{heading}: {', '.join(map(_claim, claims))}"
    if host["basis"]:
        yield f"It has had {', '.join(host['addresses'])}, by {host['basis']}"
    if host["also_at"]:
        yield f"Another host has this address at {', '.join(host['also_at'])}; use --sensor"
    yield from _incidents(host["story"], limit, "What")
    yield from _incidents(host["peer_in"], limit, "What it took part in")
    if not (host["story"] or host["peer_in"]):
        yield from ["", "It has no incident."]
    peers = [
        [
            p["address"],
            p["name"] or "",
            carried(p, "sent_bytes"),
            carried(p, "received_bytes"),
            _others(p),
        ]
        for p in host["peers"][: limit // 2 or 1]
    ]
    yield from _section(["Peer", "Name", "Sent", "Received", "Who else talks to it"], peers)
    if channels := host["channels"][:limit]:
        yield from ["", *channel_lines(channels)]
    if host["channels_total"] > len(channels):
        sums = {
            n: sum(h[n] for h in host["hours"]) for n in ("src_bytes", "dst_bytes", "one_sided")
        }
        yield (
            f"{len(channels):,} of {host['channels_total']:,} channels. In all, sent: "
            f"{carried(sums, 'src_bytes')}; received: {carried(sums, 'dst_bytes')}. "
            f"See flowgauge search {host['address']}"
        )
    names = [
        [
            n["name"],
            *(f"{n[k]:,}" for k in ("names", "queries", "connections")),
            when(n["first_seen"]),
        ]
        for n in host["names"][: limit // 2 or 1]
    ]
    yield from _section(["Newest domains", "Names", "Queries", "Connections", "First seen"], names)


def _claim(claim: dict[str, Any]) -> str:
    value = claim["value"].replace("_", " ") if claim["kind"] == "role" else claim["value"]
    return f"{value} (by {claim['basis']}, {when(claim['last_seen'])})"


def _incidents(story: list[dict[str, Any]], limit: int, heading: str) -> Iterator[str]:
    """In order of time. Where there are too many, the background goes first."""
    ranks = {"high": 0, "medium": 1, "low": 2}
    shown = sorted(story, key=lambda i: (ranks[i["priority"]], -(i["last_seen"] or 0)))[:limit]
    rows = [
        [when(i["first_seen"]), i["priority"], status_text(i), i["id"], i["summary"]]
        for i in story
        if i in shown
    ]
    yield from _section(["Began", "Priority", "Status", "Incident", heading], rows)
    if len(story) > len(rows):
        yield f"The {len(rows):,} most urgent; --limit shows more"


def _others(peer: dict[str, Any]) -> str:
    named, more = ", ".join(peer["others"][:3]), peer["others_total"] - 3
    return f"{named} and {more:,} more" if more > 0 else named or "nobody"


def _section(header: list[str], rows: list[list[Any]]) -> Iterator[str]:
    if rows:
        yield from ["", *columns([header, *rows], wrap=True)]
