"""The first part of a report on a run of `score`: which hosts need a look, and why."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.report import incident_charts as charts
from flowgauge.eval.report.page import Block, Chart, IncidentCard, Panel, Section, Table, count
from flowgauge.feature_extractor.base.errors import printable
from flowgauge.service.detector.hosts import Host
from flowgauge.service.state.activities import in_words
from flowgauge.service.state.priorities import PRIORITIES
from flowgauge.service.state.wording import counted, size

_MOST_HOSTS, _MOST_NAMED = 50, 3
_MOST_CARDS = 20  # incidents that are shown in full
_MOST_LISTED = 300
_FEWEST_CALLS = 6
_LEAST_PRIORITY = PRIORITIES[0]
_CALLS_CAPTION = (
    "Each call is drawn at the height of the gap before it. A program on a timer makes a level "
    "band and narrow peaks of gaps and sizes, and a person's traffic scatters."
)


def title_of(result: Figures) -> str:
    """Who is compromised, or else how many need a look."""
    taken, suspects = _who_needs_somebody(result)
    if taken:
        who = _called(taken[0]) if len(taken) == 1 else counted(len(taken), "host")
        return f"{who} probably compromised in {result['input']}"
    if suspects:
        return f"{counted(len(suspects), 'host')} worth a look in {result['input']}"
    # Without addresses, or away from home, an incident has no host to raise.
    if urgent := sum(one["priority"] != _LEAST_PRIORITY for one in result["all_incidents"]):
        return f"{counted(urgent, 'incident')} worth a look in {result['input']}"
    return f"No host stands out in {result['input']}"


def headline(result: Figures) -> str:
    """The hosts that need somebody, and how many incidents there are of each priority."""
    if not (incidents := result["all_incidents"]):
        return "There was no incident."
    sentences, headings = [], ("Probably compromised", "Worth a look")
    for heading, hosts in zip(headings, _who_needs_somebody(result), strict=True):
        if hosts:
            named = ", ".join(f"{_called(one)} at risk {one.risk}" for one in hosts[:_MOST_NAMED])
            more = f" and {len(hosts) - _MOST_NAMED:,} more" * (len(hosts) > _MOST_NAMED)
            sentences.append(f"{heading}: {named}{more}.")
    counts = Counter(incident["priority"] for incident in incidents)
    tally = ", ".join(f"{counts[name]:,} {name}" for name in reversed(PRIORITIES))
    return " ".join([*sentences, f"Incidents: {tally}."])


def _who_needs_somebody(result: Figures) -> tuple[list[Host], list[Host]]:
    """The compromised, and the others above low. To have been a target is not to be compromised."""
    sure = (one for one in result["all_intrusions"] if one.priority == "high")
    taken = {host.key for one in sure for host in one.hosts if host.state == "affected"}
    hosts = [host for host in result["all_hosts"] if host.priority != _LEAST_PRIORITY]
    return [h for h in hosts if h.key in taken], [h for h in hosts if h.key not in taken]


def _called(host: Host) -> str:
    return printable(f"{host.name} ({host.address})") if host.name else host.address


def incident_sections(result: Figures, incidents: Sequence[Figures]) -> Iterator[Section]:
    """`incidents` has the most urgent first."""
    if incidents:
        yield _hosts(result, incidents)
        yield _incidents(incidents)


def _hosts(result: Figures, incidents: Sequence[Figures]) -> Section:
    hosts: Sequence[Host] = result["all_hosts"]
    text = f"Home is {', '.join(result['home'])}."
    if result["home_assumed"]:
        text += " That was assumed from the traffic; --home sets it."
    if not hosts:
        return Section("Hosts", f"No incident concerns a home host. {text}", [])
    places = {incident["id"]: place for place, incident in enumerate(incidents, 1)}
    rows = [
        [
            _called(host),
            str(host.risk),
            host.priority or "",
            printable(host.summary),
            ", ".join(f"#{place}" for place in sorted(places[i] for i in host.incidents[:5]))
            + " and more" * (len(host.incidents) > 5),
        ]
        for host in hosts[:_MOST_HOSTS]
    ]
    note = "Risk runs from 0 to 100. It is an order, not a probability."
    header = ["Host", "Risk", "Priority", "Why", "Incidents"]
    table = Table(
        "Home hosts by risk", header, rows, note + _left_out(len(hosts), _MOST_HOSTS), prose=[3]
    )
    return Section("Hosts", text, [table])


def _incidents(incidents: Sequence[Figures]) -> Section:
    shown = [i for i in incidents[:_MOST_CARDS] if i["priority"] != _LEAST_PRIORITY]
    blocks: list[Block] = [*_timeline(shown)]
    blocks += [_card(place, incident) for place, incident in enumerate(shown, 1)]
    if rest := incidents[len(shown) :]:
        rows = [
            [f"#{place}", i["priority"], printable(i["summary"]), count(i["alerts"]), _span(i)]
            for place, i in enumerate(rest[:_MOST_LISTED], len(shown) + 1)
        ]
        header = ["", "Priority", "What", "Alerts", "Seen, UTC"]
        title = "The less urgent" if shown else "Background"
        blocks.append(Table(title, header, rows, _left_out(len(rest), _MOST_LISTED), prose=[2, 4]))
    text = (
        "High means that a home host is probably compromised, or that an attack succeeded. "
        "Medium is worth a look. Low is background."
    )
    return Section("Incidents", text, blocks)


def _timeline(incidents: Sequence[Figures]) -> Iterator[Chart]:
    timed = {
        f"#{place} {_activity(i)} from {i['src'] or 'many'}": i
        for place, i in enumerate(incidents, 1)
        if i["first_seen"] is not None
    }
    if len(timed) > 1:
        panel = Panel("", charts.incidents_in_time, (list(timed.values()), list(timed)))
        note = "A bar runs from the first connection to the last. Red is high, and amber medium."
        yield Chart("Incidents in time", [panel], note, 1, height_inches=0.8 + 0.22 * len(timed))


def _card(place: int, incident: Figures) -> IncidentCard:
    finding = incident["finding"]
    facts = {
        "From": _commonest(incident["top_sources"], "address", incident["sources"]),
        "To": _commonest(incident["top_targets"], "address", incident["targets"]),
        "Port": _commonest(incident["top_ports"], "port", incident["ports"]),
        "Protocol": incident["protocol"],
        "Names": ", ".join(incident["names"]),
        "Seen, UTC": _span(incident),
        "Probability": f"{incident['probability']:.3f}",
        "Calls": finding and finding["subject"] == "channel" and count(finding["connections"]),
        "Alerts": incident["alerts"] and count(incident["alerts"]),
        "In the log": " ".join(incident["source_ids"]),
    }
    evidence = [(printable(e["text"]), (e["weight"] or 0) < 0) for e in incident["evidence"]]
    return IncidentCard(
        title=f"#{place} {_activity(incident)}",
        priority=incident["priority"],
        summary=printable(incident["summary"]),
        facts={name: printable(value) for name, value in facts.items() if value},
        evidence=[text for text, is_harmless in evidence if not is_harmless],
        harmless=[text for text, is_harmless in evidence if is_harmless],
        charts=list(_calls(**finding["calls"])) if finding else [],
        caption=_CALLS_CAPTION,
    )


def _calls(starts: Sequence[float], sizes: Sequence[int]) -> Iterator[Chart]:
    if len(starts) < _FEWEST_CALLS:
        return
    panels = [Panel(f"Its last {len(starts):,} calls", charts.calls_over_time, (starts,))]
    for name, values, show, colour in (
        ("Gaps", np.diff(starts), charts.duration, charts.COLOURS["high"]),
        ("Sizes", np.array(sizes), size, "C0"),
    ):
        if values.any():
            low, high = map(show, np.quantile(values, [0.1, 0.9], method="nearest"))
            most = f"of {low}" if low == high else f"from {low} to {high}"
            panels.append(Panel(f"{name}: 8 in 10 {most}", charts.spread, (values, show, colour)))
    # One picture each, so that they wrap on a narrow screen.
    yield from (Chart(panel.title, [panel], columns=3, height_inches=2) for panel in panels)


def _commonest(top: Sequence[Figures], key: str, total: int) -> str:
    if total <= 1:
        return ", ".join(str(entry[key]) for entry in top)
    listed = [f"{entry[key]} ({entry['count']:,})" for entry in top]
    more = f"{total - len(top):,} {'more' if top else 'different ones'}"
    return ", ".join(listed + [more] * (total > len(top)))


def _activity(incident: Figures) -> str:
    return printable(in_words(incident["activity"]))


def _span(incident: Figures) -> str:
    if incident["first_seen"] is None:
        return ""
    first, last = (
        datetime.fromtimestamp(incident[end], UTC) for end in ("first_seen", "last_seen")
    )
    return f"{first:%F %T} to {last:{'%T' if first.date() == last.date() else '%F %T'}}"


def _left_out(total: int, most: int) -> str:
    return f" {total - most:,} more are left out; --incidents writes all." * (total > most)
