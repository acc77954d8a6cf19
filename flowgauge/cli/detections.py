"""`flowgauge detections`: the user's own Sigma rules."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from flowgauge.cli import options, remote
from flowgauge.cli.remote import Remote, columns, figure
from flowgauge.feature_extractor.base.errors import InputError, printable
from flowgauge.service.state.wording import counted, when


@click.group(short_help="Try your own Sigma rules, and see how they do.")
def detections() -> None:
    """Try Sigma rules on files, or list those that a running sensor has."""


@detections.command()
@click.argument("rules", type=options.PATH)
@options.inputs
@options.home
@click.option("--assets", type=options.PATH, help="The names and roles of home hosts.")
@click.option("--limit", type=click.IntRange(0), default=5, help="The findings to show of a rule.")
@options.as_json
def test(
    rules: Path,
    inputs: tuple[Path, ...],
    home: list[str] | None,
    assets: Path | None,
    limit: int,
    as_json: bool,
) -> None:
    """Show what the rules in the file or folder RULES would match in INPUT."""
    from flowgauge.cli.progress import progress_bar
    from flowgauge.feature_extractor.reading import Reading
    from flowgauge.rule_trial import try_rules
    from flowgauge.service.context.detections import RuleFiles
    from flowgauge.service.context.files import ContextFiles

    given = RuleFiles().read([rules], strict=True)
    if not given.rules:
        reasons = "; ".join(f'"{problem.title}": {problem.text}' for problem in given.problems)
        raise InputError(rules, f"it has no rule that can be used{reasons and ': '}{reasons}")
    known = ContextFiles().read(assets, [], strict=True).assets_at(None)
    with progress_bar("Matching") as on_progress:
        report = try_rules(given, Reading(inputs, None, on_progress), home or (), known)
    for line in [json.dumps(report)] if as_json else map(printable, _tried(report, limit)):
        click.echo(line)


@detections.command("list")
@remote.connected
def list_(service: Remote) -> None:
    """A sensor's rules: what each has matched, how often it was right, and what it lacks."""
    service.show(service.get("/detections"), _listed)


def _tried(report: dict[str, Any], limit: int) -> Iterator[str]:
    for rule in report["rules"]:
        count = counted(rule["matches"], "match", "matches")
        yield f"{rule['title']} ({rule['level']}): {count}"
        if rule["lack"]:
            yield f"  But {rule['lack']}."
        for finding in rule["findings"][:limit]:
            text = finding["summary"].removeprefix(f"{rule['title']}: ")
            yield f"  {when(finding['first_seen'])}  {text}"
        if (more := len(rule["findings"]) - limit) > 0:
            yield f"  and {more:,} more"
    yield from (f"Warning: {warning}" for warning in report["warnings"])


def _listed(answer: dict[str, Any]) -> Iterator[str]:
    rows = [
        [
            rule["activity"],
            rule["level"],
            *(f"{rule[name]:,}" for name in ("matches", "incidents", "attack", "normal")),
            figure(rule["precision"], ".0%"),
            rule["lack"] or "",
        ]
        for rule in answer["items"]
    ]
    header = ["Rule", "Level", "Matches", "Incidents", "Attack", "Normal", "Precision", "Lacks"]
    yield from columns([header, *rows], wrap=True) if rows else ["It has no rule in use."]
    yield from (f"Warning: {problem}" for problem in answer["problems"])
