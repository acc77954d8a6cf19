"""`flowgauge review`: incidents, their triage, and the learner's questions."""

import math
import sys
from collections.abc import Iterable, Iterator
from itertools import count, product
from typing import Any
from urllib.parse import quote

import click

from flowgauge.cli import remote, verdicts
from flowgauge.cli.remote import Remote, columns
from flowgauge.service.state.priorities import PRIORITIES
from flowgauge.service.state.wording import counted, when

_PAGE = 1000
_STATUSES = ["open", "acknowledged", "closed", "attack", "normal", "suppressed", "explained"]
_TRIAGE = {
    "acknowledge": "Say that someone is looking into these incidents.",
    "close": "Close incidents that are dealt with. The model learns nothing from it.",
    "reopen": "Take back an acknowledgement or a closing.",
    "note": "Add a note to incidents.",
}


@click.group(
    commands=[verdicts.verdict, verdicts.withdraw, verdicts.verdicts],
    short_help="List, triage and judge incidents; answer questions.",
)
def review() -> None:
    """Look at what a running sensor found, and teach it."""


@review.command()
@click.argument("search", nargs=-1)
@click.option("--status", type=click.Choice(_STATUSES), multiple=True)
@click.option("--priority", type=click.Choice(PRIORITIES[::-1]), multiple=True)
@click.option("--run", metavar="ID", help="Only this run's.")
@click.option("--order", type=click.Choice(["latest", "largest", "urgent"]), default="latest")
@remote.limit
@remote.connected
def incidents(service: Remote, search: tuple[str, ...], **choices: Any) -> None:
    """List incidents. SEARCH is any of addresses, networks, ports, names and activities."""
    found = service.client.get(
        "/incidents", sensor=service.named, search=" ".join(search), **choices
    )
    service.show(found, _incidents)


@review.command()
@click.argument("incident")
@remote.limit
@remote.connected
def show(service: Remote, incident: str, limit: int) -> None:
    """One incident: its evidence, its triage, its connections and a Wireshark filter."""
    service.show(service.client.get(f"/incidents/{quote(incident, '')}", limit=limit), _in_full)


def _add_triage_command(action: str, description: str) -> None:
    @review.command(action, help=f"{description} With `-`, their ids are read from standard input.")
    @click.argument("incidents", metavar="INCIDENT...", nargs=-1, required=True)
    @click.option("-m", "--note", default="", help="Kept with who and when.")
    @remote.connected
    def triage(service: Remote, incidents: tuple[str, ...], note: str) -> None:
        ids = sys.stdin.read().split() if incidents == ("-",) else list(incidents)
        done: dict[str, list[Any]] = {"items": [], "changed": []}
        for start in range(0, len(ids), _PAGE):
            body = {"incidents": ids[start : start + _PAGE], "action": action, "note": note}
            answer = service.client.change("POST", "/triage", **body)
            done = {key: so_far + answer[key] for key, so_far in done.items()}
        service.show(done, lambda page: _triaged(page, action))


def _triaged(page: dict[str, Any], action: str) -> Iterator[str]:
    yield from _incidents(page)
    if left := len(page["items"]) - len(page["changed"]):
        why = "not acknowledged or closed" if action == "reopen" else "already closed"
        yield f"Left {counted(left, 'incident')} alone: {why}."


for _name, _description in _TRIAGE.items():
    _add_triage_command(_name, _description)


@review.command()
@click.option(
    "--near-misses", is_flag=True, help="List connections just under the threshold instead."
)
@remote.limit
@remote.connected
def queue(service: Remote, near_misses: bool, limit: int) -> None:
    """The connections that the learner asks about. Answer them in order."""
    found = service.get("/near-misses" if near_misses else "/queue", limit=limit)
    service.show(found, lambda page: _connections(page["items"]))


@review.command()
@click.option("--run", metavar="ID", help="[default: the current one]")
@remote.connected
def labels(service: Remote, run: str | None) -> None:
    """Print the verdicts on a run's incidents as a file of rules, for --labels."""
    from flowgauge.feature_extractor.base.writers import csv_cell
    from flowgauge.feature_extractor.text.label_names import written_label

    query = {"sensor": service.sensor, "run": run or service.get()["run"], "limit": _PAGE}
    click.echo("src_ip,dst_ip,dst_port,start,end,label")
    for status in ("attack", "closed", "normal"):
        for offset in count(0, _PAGE):
            page = service.client.get("/incidents", status=status, offset=offset, **query)
            for incident in page["items"]:
                for conditions in _rules(incident) if incident["verdict"] else ():
                    click.echo(f"{conditions},{csv_cell(written_label(incident['verdict']))}")
            if offset + _PAGE >= page["total"]:
                break


def _rules(incident: dict[str, Any]) -> Iterator[str]:
    """Without their label. An incident without addresses or times has none."""
    if any(incident[name] is None for name in ("src", "dst", "first_seen")):
        return
    port = "any" if incident["port"] is None else str(incident["port"])
    span = math.floor(incident["first_seen"]), math.ceil(incident["last_seen"])
    ends = _addresses(incident, "src", "sources"), _addresses(incident, "dst", "targets")
    for src, dst in product(*ends):
        yield ",".join([src, dst, port, *map(when, span)])


def _addresses(incident: dict[str, Any], side: str, total: str) -> list[str]:
    """The network around them also holds bystanders, so it stands only for a scan or a flood."""
    listed = [top["address"] for top in incident[f"top_{total}"]]
    is_wide = incident["basis"] == "connections" or incident["activity"] in ("scan", "flood")
    return [incident[side]] if not listed or (is_wide and len(listed) < incident[total]) else listed


def _end(incident: dict[str, Any], side: str, count: str) -> str:
    several = f"{incident[count]:,} in " if incident[count] > 1 else ""
    return several + (incident[side] or "")


def status_text(incident: dict[str, Any]) -> str:
    """With a closed one's verdict, and a word if a closed subject has acted again."""
    verdict = incident["status"] == "closed" and incident["verdict"] and "attack"
    again = "acts again" if incident["acts_again"] else incident["follows"] and "again"
    return ", ".join(filter(None, [verdict, incident["status"], again]))


def _table(incidents: list[dict[str, Any]]) -> Iterable[str]:
    header = ["Sensor", "Incident", "Last seen", "Priority", "Status", "Alerts", "What"]
    rows = [
        [
            *(i["sensor"], i["id"], when(i["last_seen"]), i["priority"]),
            *(status_text(i), f"{i['alerts']:,}", i["summary"] or i["activity"]),
        ]
        for i in incidents
    ]
    first = 0 if len({i["sensor"] for i in incidents}) > 1 else 1
    return columns([row[first:] for row in [header, *rows]], wrap=True)


def _incidents(page: dict[str, Any]) -> Iterator[str]:
    items = page["items"]
    yield from _table(items) if items else ["No incident matches."]
    if page.get("total", 0) > len(items):
        yield f"{len(items):,} of {page['total']:,}"
    if page.get("possible"):
        yield from ["", f"{page['possible_total']:,} had too many participants to be ruled out:"]
        yield from _table(page["possible"])


def _in_full(incident: dict[str, Any]) -> Iterator[str]:
    port = counted(incident["ports"], "port") if incident["port"] is None else incident["port"]
    talkers = {
        "Sources": [(t["address"], t["count"]) for t in incident["top_sources"]],
        "Targets": [(t["address"], t["count"]) for t in incident["top_targets"]],
        "Ports": [(t["port"], t["count"]) for t in incident["top_ports"]],
    }
    facts = [
        ("Incident", f"{incident['id']} at {incident['sensor']}, {status_text(incident)}"),
        ("What", incident["summary"]),
        (
            "Priority",
            f"{incident['priority']}: {incident['activity']}, {incident['probability']:.3f}",
        ),
        ("Seen", f"{when(incident['first_seen'])} to {when(incident['last_seen'])}"),
        ("From", _end(incident, "src", "sources")),
        ("To", f"{_end(incident, 'dst', 'targets')}, {port} {incident['protocol'] or ''}"),
        *(
            (name, ", ".join(f"{v} ({n:,})" for v, n in top))
            for name, top in talkers.items()
            if top[1:]
        ),
        ("Names", ", ".join(incident["names"])),
        *(
            ("Against" if (e["weight"] or 0) < 0 else "Because", e["text"])
            for e in incident["evidence"]
        ),
        *(("Because", reason["text"]) for reason in incident["reasons"]),
        ("Follows", incident["follows"]),
        ("Acts again in", incident["acts_again"]),
        ("Verdict", incident["verdict"] and f"{incident['verdict']}, by {incident['verdict_by']}"),
        *(("Triage", _action(action)) for action in incident["actions"]),
        ("In the log", " ".join(incident["source_ids"])),
    ]
    yield from columns([fact for fact in facts if fact[1]], wrap=True)
    if incident["filter"]:
        yield f"Wireshark: {incident['filter']}"
    if incident["connections"]:
        yield from ["", *_connections(incident["connections"])]


def _action(action: dict[str, Any]) -> str:
    note = f": {action['note']}" if action["note"] else ""
    return f"{when(action['time'])} {action['action']}, by {action['who']}{note}"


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
