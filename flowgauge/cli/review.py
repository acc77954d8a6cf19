import math
from collections.abc import Iterator
from itertools import count
from typing import Any
from urllib.parse import quote

import click

from flowgauge.cli import remote
from flowgauge.cli.remote import Remote, columns, when

_PAGE = 1000
_limit = click.option(
    "--limit", type=click.IntRange(1, _PAGE), default=20, help="The most to list."
)


@click.group(short_help="List incidents and questions, and give verdicts.")
def review() -> None:
    """Look at what a running sensor found, and teach it."""


@review.command()
@click.argument("search", nargs=-1)
@click.option("--status", type=click.Choice(["open", "attack", "normal", "suppressed"]))
@click.option("--run", metavar="ID", help="Only this run's.")
@click.option("--order", type=click.Choice(["latest", "largest"]), default="latest")
@_limit
@remote.connected
def incidents(service: Remote, search: tuple[str, ...], **choices: Any) -> None:
    """List incidents. SEARCH is any of addresses, networks, ports and activities."""
    found = service.client.get(
        "/incidents", sensor=service.sensor, search=" ".join(search), **choices
    )
    service.show(found, _incidents)


@review.command()
@click.argument("incident")
@_limit
@remote.connected
def show(service: Remote, incident: str, limit: int) -> None:
    """One incident: its reasons, its connections and a Wireshark filter."""
    service.show(service.client.get(f"/incidents/{quote(incident, '')}", limit=limit), _in_full)


@review.command()
@click.option(
    "--near-misses", is_flag=True, help="List connections just under the threshold instead."
)
@_limit
@remote.connected
def queue(service: Remote, near_misses: bool, limit: int) -> None:
    """The connections that the learner asks about. Answer them in order."""
    found = service.get("/near-misses" if near_misses else "/queue", limit=limit)
    service.show(found, lambda page: _connections(page["items"]))


@review.command()
@click.argument("subject")
@click.argument("label")
@remote.connected
def verdict(service: Remote, subject: str, label: str) -> None:
    """Say that an incident or connection is `normal`, an `attack`, or an attack by name."""
    service.show(
        service.client.change("PUT", f"/verdicts/{quote(subject, '')}", label=label), _verdict
    )


@review.command()
@click.argument("subject")
@remote.connected
def withdraw(service: Remote, subject: str) -> None:
    """Take a verdict back. The learner forgets it."""
    service.show(service.client.change("DELETE", f"/verdicts/{quote(subject, '')}"), _verdict)


@review.command()
@click.option("--run", metavar="ID", help="[default: the current one]")
@remote.connected
def labels(service: Remote, run: str | None) -> None:
    """Print the verdicts on a run's incidents as a file of rules, for --labels."""
    from flowgauge.feature_extractor.base.writers import csv_cell

    query = {"sensor": service.sensor, "run": run or service.get()["run"], "limit": _PAGE}
    click.echo("src_ip,dst_ip,dst_port,start,end,label")
    for status in ("attack", "normal"):
        for offset in count(0, _PAGE):
            page = service.client.get("/incidents", status=status, offset=offset, **query)
            for incident in page["items"]:
                if incident["src"] and incident["first_seen"]:
                    click.echo(",".join([*_conditions(incident), csv_cell(incident["verdict"])]))
            if offset + _PAGE >= page["total"]:
                break


def _conditions(incident: dict[str, Any]) -> list[str]:
    port = "any" if incident["port"] is None else str(incident["port"])
    span = math.floor(incident["first_seen"]), math.ceil(incident["last_seen"])
    return [incident["src"], incident["dst"], port, *map(when, span)]


def _end(incident: dict[str, Any], side: str, count: str) -> str:
    several = f"{incident[count]:,} in " if incident[count] > 1 else ""
    return several + (incident[side] or "")


def _incidents(page: dict[str, Any]) -> Iterator[str]:
    rows = [
        [
            i["id"],
            when(i["last_seen"]),
            i["activity"],
            _end(i, "src", "sources"),
            _end(i, "dst", "targets"),
            f"{i['ports']:,} ports" if i["port"] is None else i["port"],
            f"{i['alerts']:,}",
            f"{i['probability']:.3f}",
            i["status"],
        ]
        for i in page["items"]
    ]
    header = [
        "Incident",
        "Last seen",
        "Likely",
        "From",
        "To",
        "Port",
        "Alerts",
        "Highest",
        "Status",
    ]
    yield from columns([header, *rows]) if rows else ["No incident matches."]
    if page.get("total", 0) > len(rows):
        yield f"{len(rows):,} of {page['total']:,}"


def _in_full(incident: dict[str, Any]) -> Iterator[str]:
    yield from [*_incidents({"items": [incident]}), ""]
    yield from (f"Because of {reason['text']}" for reason in incident["reasons"])
    if incident["filter"]:
        yield f"Wireshark: {incident['filter']}"
    yield from ["", *_connections(incident["connections"])]


def _connections(connections: list[dict[str, Any]]) -> Iterator[str]:
    rows = [
        [
            c["subject"],
            when(c["ts"]),
            *(
                f"{c[f'{end}_ip']} {c[f'{end}_port']}" if c[f"{end}_ip"] else ""
                for end in ("src", "dst")
            ),
            "{service} {flag} {src_bytes}/{dst_bytes}".format_map(
                {name: "?" if value is None else value for name, value in c["features"].items()}
            ),
            f"{c['probability']:.3f}",
            c["verdict"] or "",
        ]
        for c in connections
    ]
    header = [
        "Connection",
        "Began",
        "From",
        "To",
        "Service, state, bytes",
        "Probability",
        "Verdict",
    ]
    yield from columns([header, *rows]) if rows else ["There is none."]


def _verdict(verdict: dict[str, Any]) -> Iterator[str]:
    said = f"is {verdict['label']}" if verdict["label"] else "has no verdict any more"
    yield f"{verdict['id']} {said}."
    if not verdict["learned"]:
        yield "The model did not change: it is frozen, or a later run has begun."
