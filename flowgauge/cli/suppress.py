"""`flowgauge suppress`: a running sensor's suppression rules."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import click

from flowgauge.cli import remote
from flowgauge.cli.remote import Remote, columns
from flowgauge.service.state.wording import when


@click.group(short_help="Silence alerts and findings without teaching the model.")
def suppress() -> None:
    """Manage a running sensor's suppression rules."""


@suppress.command()
@click.option("--network", help="An address, or a network like 10.0.0.0/8.")
@click.option(
    "--side", type=click.Choice(["either", "src", "dst"]), default="either", help="Its end."
)
@click.option("--peer", help="An address or a network at the other end from --network.")
@click.option("--domain", help="A peer's name, or one that is asked about; with its subdomains.")
@click.option("--port", type=click.IntRange(0, 65535), help="The responder's port.")
@click.option("--activity", help="As an incident has it, such as beacon or portsweep.")
@click.option("--yes", is_flag=True, help="Even if it hides an incident that was judged an attack.")
@remote.lasting
@remote.reason
@remote.connected
def add(service: Remote, seconds: float | None, reason: str, yes: bool, **rule: Any) -> None:
    """Silence alerts and findings, and close open incidents, that meet all the conditions."""
    body = {"rule": rule, "for_seconds": seconds, "reason": reason, "confirmed": yes or None}
    service.show(service.change("POST", "/suppressions", **body), _rules)


@suppress.command("list")
@remote.connected
def list_(service: Remote) -> None:
    """The rules in force, and how many alerts each has silenced."""
    service.show(service.get(), _rules)


@suppress.command()
@click.argument("rule")
@remote.connected
def remove(service: Remote, rule: str) -> None:
    """End a rule, and reopen the incidents that it closed."""
    service.show(service.change("DELETE", f"/suppressions/{quote(rule, '')}"), _rules)


def _rules(status: dict[str, Any]) -> Iterator[str]:
    rows = [
        [
            r["id"],
            r["description"],
            f"{r['silenced']:,}",
            when(r["expires"]) or "never",
            r["who"],
            r["reason"],
        ]
        for r in status["suppressions"]
    ]
    header = ["Rule", "Silences", "Alerts", "Expires", "Who", "Why"]
    yield from (
        columns([header, *rows]) if rows else [f"{status['sensor']} has no suppression rule."]
    )
