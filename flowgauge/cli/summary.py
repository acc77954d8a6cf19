"""A run's summary, for people or as JSON."""

import json
import textwrap
from collections.abc import Iterator
from typing import Any

import click

from flowgauge.cli.intrusion_text import summary_lines
from flowgauge.feature_extractor.base.errors import printable
from flowgauge.feature_extractor.labels.sessions import format_offset
from flowgauge.feature_extractor.text.label_names import describe_words
from flowgauge.service.detector.home import PRIVATE
from flowgauge.service.state.activities import ACTIVITY_WORDS, in_words
from flowgauge.service.state.wording import counted, share, span

Summary = dict[str, Any]
Line = tuple[str, str]

_SHOWN_ACTIVITIES, _SHOWN_HOSTS, _SHOWN_KINDS = 5, 5, 12
_SHOWN_AT_LEAST = 5  # incidents; low ones only make up this number
_COLOURS = {"high": "red", "medium": "yellow"}
_SHOWN_INTRUSIONS, _INDENT = 3, 13
_MUCH_DRIFT = 0.1
_RANKING = {"lift": "lift", "AUC": "auc", "calibration error of findings": "calibration_error"}


def show(summary: Summary, as_json: bool, to_stderr: bool = False) -> None:
    """Warnings go to standard error. Intrusions and urgent incidents come first."""
    for warning in summary["warnings"]:
        click.echo(f"Warning: {printable(warning)}", err=True)
    if as_json:
        defined = {name: value for name, value in summary.items() if value is not None}
        click.echo(json.dumps(defined), err=to_stderr)
        return
    sections = _intrusions, _incidents, _reading, _scoring, _by_host, _rates
    for heading, text in (line for section in sections for line in section(summary)):
        styled = click.style(f"{heading:<{_INDENT}}", _COLOURS.get(heading.strip()), bold=True)
        click.echo(f"{styled}{printable(text)}" if text else "", err=to_stderr)


def _intrusions(summary: Summary) -> Iterator[Line]:
    how = "`flowgauge intrusions` has" if "run" in summary else "--intrusions writes"
    for intrusion in summary.get("top_intrusions", [])[:_SHOWN_INTRUSIONS]:
        yield from [*summary_lines(intrusion, _INDENT, how), ("", "")]
    if (more := summary.get("intrusions", 0) - _SHOWN_INTRUSIONS) > 0:
        yield from [("Intrusions", f"{more:,} more; {how} them all"), ("", "")]


def _incidents(summary: Summary) -> Iterator[Line]:
    if "incidents" not in summary:
        return
    counts = summary.get("incidents_by_priority", {})
    listed = ", ".join(f"{count:,} {priority}" for priority, count in counts.items() if count)
    yield "Incidents", f"{summary['incidents']:,}" + (f": {listed}" if listed else "")
    top = summary.get("top_incidents", [])
    urgent = [incident for incident in top if incident["priority"] != "low"]
    for incident in (shown := top[: max(len(urgent), _SHOWN_AT_LEAST)]):
        yield f"  {incident['priority']}", incident["summary"]
    if shown and (more := summary["incidents"] - len(shown)):
        how = "`flowgauge review incidents` lists" if "run" in summary else "--incidents writes"
        yield "", f"and {more:,} more; {how} them all"
    if hosts := [host for host in summary.get("top_hosts", []) if host["priority"] != "low"]:
        named = (f"{h.get('name', h['address'])} (risk {h['risk']})" for h in hosts[:_SHOWN_HOSTS])
        yield "Look at", ", ".join(named)
    if shown:
        yield "", ""
    if summary.get("home") and summary["connections"]:
        yield "Home", _home(summary["home"], summary["home_assumed"])


def _home(networks: list[str], is_assumed: bool) -> str:
    if not is_assumed:
        return ", ".join(networks)
    inferred = "".join(f" and {network}" for network in networks if network not in PRIVATE)
    return f"assumed to be the private ranges{inferred}; set it with --home"


def _listed(counts: dict[str, int]) -> str:
    ranked = sorted(counts.items(), key=lambda pair: -pair[1])
    listed = ", ".join(f"{count:,} {name}" for name, count in ranked[:_SHOWN_KINDS])
    return listed + f" and {len(ranked) - _SHOWN_KINDS:,} more kinds" * (len(ranked) > _SHOWN_KINDS)


def _reasons(counts: dict[str, int]) -> str:
    return f"{sum(counts.values()):,} skipped" + (f": {_listed(counts)}" if counts else "")


def _reading(summary: Summary) -> Iterator[Line]:
    if "run" in summary:
        yield "Run", f"{summary['run']} of sensor {summary['sensor']}"
    if summary["packets"]:
        yield "Packets", f"{summary['packets']:,} read, {_reasons(summary['skipped_packets'])}"
    if (left_out := summary["left_out_files"]) or summary["files"] > 1:
        yield (
            "Files",
            f"{summary['files']:,} read" + f"; left out {_listed(left_out)}" * bool(left_out),
        )
    if summary["rows"] or summary["skipped_rows"]:
        read = f"{_listed(summary['rows'])}; " if summary["rows"] else ""
        yield "Rows", read + _reasons(summary["skipped_rows"])
    if summary["left_out_rows"]:
        yield "", f"left out {_listed(summary['left_out_rows'])}"
    connections, unlabelled = summary["connections"], summary["unlabelled_connections"]
    any_labels = summary["labels"] or unlabelled < connections
    yield (
        "Connections",
        f"{connections:,}" + (f", {unlabelled:,} without a label" if any_labels else ""),
    )
    if kinds := summary.get("shows"):
        yield "Can show", ", ".join(kinds)
    if labels := summary["labels"]:
        total, unmatched = labels["labels"], labels["unmatched_labels"]
        yield (
            "Labels",
            f"{total - unmatched:,} of {total:,} {labels['kind']} matched, {unmatched:,} unmatched",
        )
        if labels["offset_seconds"] is not None:
            offset = format_offset(labels["offset_seconds"])
            yield "Label clock", f"{offset} ({labels['offset_note'] or 'as given'})"
    if words := summary.get("label_words"):
        yield "Label words", describe_words(words)
    for event, count in summary["events"].items():
        yield "Note", f"{count:,} {event}"


def _scoring(summary: Summary) -> Iterator[Line]:
    if "model" in summary:
        names = textwrap.shorten(", ".join(summary["activities"]), 500, placeholder=" ...")
        yield "Model", f"{summary['model']}, which knows {names}"
    if "alerts" not in summary:
        return
    silenced = _silenced(summary, "suppressed")
    yield "Alerts", f"{summary['alerts']:,} at threshold {summary['threshold']:g}{silenced}"
    for name, count in list(summary["alerts_by_activity"].items())[:_SHOWN_ACTIVITIES]:
        guess = "likely " * (name != "unusual") + in_words(name)
        yield "", f"{count:>9,} {guess}" + f" ({name})" * (name in ACTIVITY_WORDS)
    if summary.get("findings") or summary.get("suppressed_findings"):
        silenced = _silenced(summary, "suppressed_findings")
        yield "Findings", f"{summary['findings']:,} of behaviour over time{silenced}"
    if summary.get("lost"):
        yield "Lost", f"{summary['lost']:,} messages were not applied; the service's log says why"
    if summary["labels_learned"]:
        refits = f"{summary['refits_adopted']} refits adopted, {summary['refits_refused']} refused"
        yield "Learning", f"{summary['labels_learned']:,} labels, {refits}"
    if (drift := summary["drift"]) is not None:
        advice = (
            "; expect errors until it has had labels"
            if drift > _MUCH_DRIFT and not summary["labels_learned"]
            else ""
        )
        yield "Drift", f"{drift:.0%} of recent connections are unlike the training data{advice}"


def _silenced(summary: Summary, name: str) -> str:
    return f"; {summary[name]:,} more were suppressed" if summary.get(name) else ""


def _rates(summary: Summary) -> Iterator[Line]:
    if "alerts" not in summary:
        return
    if "tp" not in summary:
        yield "Error rates", "unknown without labels"
        return
    columns = [summary] + [summary["window"]] * (_labelled(summary["window"]) < _labelled(summary))
    titles = ["by connection, whole run", f"last {_labelled(summary['window']):,}"]
    yield "", ""
    yield "", "".join(f"{title:<40}" for title in titles[: len(columns)]).rstrip()
    for rows in zip(*map(_figures, columns), strict=True):
        yield rows[0][0], "".join(f"{text:<40}" for _, text in rows).rstrip()


def _by_host(summary: Summary) -> Iterator[Line]:
    if not (hosts := summary.get("by_host")):
        return
    yield "", ""
    yield "By host", f"from {hosts['basis']}, counting incidents above low; intervals are 95%"
    seconds = hosts.get("median_seconds_to_detect")
    caught = share(hosts["caught"], hosts["compromised"], hosts.get("tp_interval"))
    delay = "" if seconds is None else f", after a median of {span(seconds)}"
    yield "  TP rate", f"{caught}{delay}"
    yield "  FP rate", share(hosts["accused"], hosts["clean"], hosts.get("fp_interval"))
    attacks = hosts["attacks_caught"], hosts["attacks"], hosts.get("attack_tp_interval")
    labelled = summary.get("by_incident", {})
    at_all = f"; {labelled['attacks']['caught']:,} at any priority" if labelled else ""
    yield "  Attacks", f"caught {share(*attacks)}{at_all}"
    true = (
        f"{name} {share(one['true'], judged)}"
        for name, one in hosts["by_priority"].items()
        if (judged := one["true"] + one["false"])
    )
    yield "  Precision", "; ".join(true) or "unknown"
    yield "  False", ", ".join(_false_incidents(hosts))
    known = (f"{name} {hosts[key]:.2f}" for name, key in _RANKING.items() if key in hosts)
    if ranking := ", ".join(known):
        yield "  Ranking", ranking
    if not labelled.get("is_whole", True):
        yield "", "of the first part only: there were too many attacks, pairs or incidents to track"


def _false_incidents(hosts: Summary) -> Iterator[str]:
    yield counted(hosts["false_incidents"], "incident")
    if "false_incidents_a_day" in hosts:
        low, high = hosts["false_incidents_a_day_interval"]
        yield f"{hosts['false_incidents_a_day']:,.1f} a day ({low:,.1f} to {high:,.1f})"
    if "false_incidents_per_1000_host_days" in hosts:
        yield f"{hosts['false_incidents_per_1000_host_days']:,.0f} per 1,000 host-days"


def _labelled(figures: Summary) -> int:
    return int(figures["attacks"] + figures["normal"])


def _figures(figures: Summary) -> Iterator[Line]:
    def shown(name: str, style: str) -> str:
        return format(figures[name], style) if name in figures else "unknown"

    yield (
        "TP rate",
        f"{shown('tp_rate', '.2%'):<8}{figures['tp']:,} of {figures['attacks']:,} attacks",
    )
    yield (
        "FP rate",
        f"{shown('fp_rate', '.2%'):<8}{figures['fp']:,} of {figures['normal']:,} normal",
    )
    yield "Precision", shown("precision", ".2%")
    yield "F1", shown("f1", ".4f")
    yield "AUC", shown("auc", ".4f")
    ceiling = f"of at most {figures['lift_ceiling']:.2f}" if "lift" in figures else ""
    yield "Lift", f"{shown('lift', '.2f'):<8}{ceiling}"
    yield "Calibration", f"{shown('calibration_error', '.4f'):<8}mean error"
