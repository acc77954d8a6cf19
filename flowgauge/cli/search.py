"""`flowgauge search`: look back through the hourly summaries."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from flowgauge.cli import options, remote
from flowgauge.cli.remote import Remote, columns
from flowgauge.service.state.wording import size, when


@click.command(short_help="Look back: who talked to an address, name or port.")
@click.argument("terms", nargs=-1)
@click.option(
    "--since",
    metavar="TIME",
    help="A date and time, in UTC unless it names a zone; or 24h, for so long ago.",
)
@click.option("--until", metavar="TIME")
@click.option(
    "--order",
    type=click.Choice(["latest", "earliest", "largest"]),
    help="[default: latest; earliest with -o]",
)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    help="Export every match: as JSON with --json or to a .json file, or else as CSV.",
)
@remote.limit
@remote.connected
def search(
    service: Remote,
    terms: tuple[str, ...],
    output: Path | None,
    limit: int,
    **choices: str | None,
) -> None:
    """List the channels of all sensors that match every term, whether they alerted or not.

    A term is an address, a network, a port, a domain with its subdomains, or part of a name.
    """
    query = {"search": " ".join(terms), "sensor": service.named, **choices}
    if not output:
        service.show(service.client.get("/channels", limit=limit, **query), _found)
        return
    from flowgauge.feature_extractor.base.writers import replacing

    layout = "json" if service.as_json or output.suffix.lower() == ".json" else "csv"
    with replacing(output) as file:
        service.client.download("/channels/export", file, format=layout, **query)


def channel_lines(channels: list[dict[str, Any]]) -> Iterator[str]:
    """A table. It names the sensors only if there are several."""
    header = ["Sensor", "From", "To", "Port", "Name", "Count", "Sent", "Received", "First", "Last"]
    rows = [
        [
            c["sensor"],
            c["src"],
            c["dst"],
            _port(c),
            c["name"] or "",
            _count(c),
            *(carried(c, f"{end}_bytes") if c["connections"] else "" for end in ("src", "dst")),
            when(c["first_seen"]),
            when(c["last_seen"]),
        ]
        for c in channels
    ]
    first = 0 if len({c["sensor"] for c in channels}) > 1 else 1
    yield from columns([row[first:] for row in [header, *rows]])


def carried(figures: dict[str, Any], direction: str) -> str:
    """The bytes of one direction, unless it was not captured."""
    return size(figures[direction]) if figures[direction] or not figures["one_sided"] else "unseen"


def _port(channel: dict[str, Any]) -> str:
    protocol = (channel["protocol"] or "").lower()
    has_port = channel["port"] is not None and "icmp" not in protocol
    return f"{channel['port']}/{protocol}".rstrip("/") if has_port else protocol


def _count(channel: dict[str, Any]) -> str:
    if channel["queries"]:
        return f"{channel['queries']:,} asked"
    return f"{channel['connections']:,}" if channel["connections"] else "open"


def _found(page: dict[str, Any]) -> Iterator[str]:
    yield from channel_lines(page["items"]) if page["items"] else ["No channel matches."]
    if page["total"] > len(page["items"]):
        yield f"{len(page['items']):,} of {page['total']:,}"
    yield from _coverage(page["coverage"])
    if page["omitted"]:
        yield f"{page['omitted']:,} connections and queries were past the caps, and left out."


def _coverage(coverage: dict[str, Any]) -> Iterator[str]:
    sensors = ", ".join(coverage["sensors"]) or "any sensor"
    if coverage["since"] is None:
        yield f"No traffic of that period is kept from {sensors}."
    else:
        yield f"Searched {sensors} from {when(coverage['since'])} to {when(coverage['until'])}."
    if evicted := coverage["evicted_until"]:
        yield f"Traffic up to {when(evicted)} was evicted for want of space, and may have matched."
    if coverage["too_wide"]:
        yield "Too much matches to search the whole period. Narrow it, or export it with -o."
