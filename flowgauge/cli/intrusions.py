"""`flowgauge intrusions`: what happened, to which hosts, and what to block."""

import sys
from collections.abc import Iterator
from typing import get_args
from urllib.parse import quote

import click

from flowgauge.cli import remote
from flowgauge.cli.intrusion_text import Fields, called, picture_lines, wrapped
from flowgauge.cli.remote import Remote, columns
from flowgauge.service.state.names import ExportFormat
from flowgauge.service.state.wording import when

_STEP_INDENT = 4
_DONE = {"acknowledge": "acknowledged it", "close": "closed it", "reopen": "reopened it"}


@click.command(short_help="List intrusions, or tell, export or triage one.")
@click.argument("intrusion", metavar="[ID]", required=False)
@click.option(
    "--format",
    "form",
    type=click.Choice(get_args(ExportFormat)),
    help="Print it for a ticket, a firewall or another program. Without an ID, all of the list.",
)
@click.option("--closed", is_flag=True, help="List the closed ones.")
@click.option("--acknowledge", "action", flag_value="acknowledge", help="Somebody is on it.")
@click.option("--close", "action", flag_value="close", help="It has been dealt with.")
@click.option("--reopen", "action", flag_value="reopen", help="Take either of those back.")
@click.option("--note", default="", help="Add a note.")
@remote.limit
@remote.connected
def intrusions(
    service: Remote,
    intrusion: str | None,
    form: str | None,
    closed: bool,
    action: str | None,
    note: str,
    limit: int,
) -> None:
    """List the intrusions of all sensors, the most urgent first.

    With an ID, or that of any of its incidents, show its story, its steps and what to block.
    """
    if (action or note) and (form or not intrusion):
        raise click.UsageError("Triage needs an ID, and takes no --format.")
    if closed and (form or intrusion):
        raise click.UsageError("--closed is for the list.")
    path = f"/intrusions/{quote(intrusion, '')}" if intrusion else "/intrusions"
    if form:
        out = sys.stdout.buffer
        service.client.download(f"{path}/export", out, format=form, sensor=service.named)
    elif action or note:
        done = service.client.change("POST", f"{path}/triage", action=action or "note", note=note)
        service.show(done, lambda one: [f"{_heading(one)}; {len(one['incidents']):,} incidents"])
    elif intrusion:
        service.show(service.client.get(path), _in_full)
    else:
        found = service.client.get(path, sensor=service.named, closed=closed, limit=limit)
        service.show(found, lambda page: _list(page, "closed" if closed else "unresolved"))


def _list(page: Fields, which: str) -> Iterator[str]:
    if not (items := page["items"]):
        yield f"There is no {which} intrusion."
        return
    rows = [
        [
            one["id"],
            one["priority"],
            one["status"],
            one["sensor"],
            when(one["first_seen"]),
            one["summary"],
        ]
        for one in items
    ]
    yield from columns(
        [["Intrusion", "Priority", "Status", "Sensor", "Began", "What"], *rows], wrap=True
    )
    if page["total"] > len(items):
        yield f"{len(items):,} of {page['total']:,}"


def _heading(one: Fields) -> str:
    return f"Intrusion {one['id']} at {one['sensor']}: {one['priority']}, {one['status']}"


def _in_full(one: Fields) -> Iterator[str]:
    yield from [_heading(one), "", *wrapped(one["story"]), "", *picture_lines(one["picture"])]
    names = {host["key"]: called(host) for host in one["hosts"]}
    hosts = [
        [
            called(host),
            host["state"],
            when(host["since"]),
            names.get(host["reached_from"], ""),
            ", ".join(f"{user['value']} ({user['basis']})" for user in host["users"]),
        ]
        for host in one["hosts"]
    ]
    yield from _section(["Host", "State", "Since", "Reached from", "Users"], hosts)
    for number, step in enumerate(one["steps"], 1):
        yield from ["", *_step(number, step)]
    for title, key in (("To block and look for", "observables"), ("Left out", "left_out")):
        rows = [[found["value"], found["kind"], found["who_else"]] for found in one[key]]
        yield from _section([title, "Kind", "Who else talked to it"], rows)
    related = [[step["incident"], step["summary"]] for step in one["related"]]
    yield from _section(["Also on these hosts", "What"], related)
    actions = [
        [when(done["time"]), done["who"], _DONE.get(done["action"], "noted"), done["note"]]
        for done in one["actions"]
    ]
    yield from _section(["When", "Who", "Did", "Note"], actions)


def _step(number: int, step: Fields) -> Iterator[str]:
    technique = step["technique"] and f"{step['technique']} {step['technique_name']}"
    facts = [when(step["first_seen"]), step["priority"], step["incident"], technique]
    yield f"{f'{number}.':<{_STEP_INDENT}}{'  '.join(filter(None, facts))}"
    artifacts = (f"{kind}: {', '.join(values)}" for kind, values in step["artifacts"].items())
    for text in [step["summary"], *(f"- {text}" for text in [*step["evidence"], *artifacts])]:
        yield from (" " * _STEP_INDENT + line for line in wrapped(text, _STEP_INDENT))


def _section(header: list[str], rows: list[list[str]]) -> Iterator[str]:
    if rows:
        yield from ["", *columns([header, *rows], wrap=True)]
