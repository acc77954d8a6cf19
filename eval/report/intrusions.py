"""The opening of a report on a run of `score`: each intrusion, as a story."""

from collections.abc import Iterator, Sequence

from flowgauge.eval.report import incident_charts as charts
from flowgauge.eval.report.page import Block, Chart, Panel, Section, Table
from flowgauge.feature_extractor.base.errors import printable
from flowgauge.service.detector.intrusions.intrusion import (
    IntrusionInFull,
    IntrusionStep,
    Observable,
)
from flowgauge.service.state.wording import when

_MOST_INTRUSIONS, _MOST_ROWS = 10, 50


def intrusion_sections(intrusions: Sequence[IntrusionInFull]) -> Iterator[Section]:
    """`intrusions` has the most urgent first."""
    for intrusion in intrusions[:_MOST_INTRUSIONS]:
        title = f"Intrusion on {printable(intrusion.hosts[0].called)}"
        yield Section(title, printable(intrusion.story), list(_blocks(intrusion)))
    if rest := intrusions[_MOST_INTRUSIONS:]:
        rows = [[one.priority, one.summary] for one in rest]
        yield Section(
            "More intrusions", "", [_table("The less urgent", ["Priority", "What"], rows)]
        )


def _blocks(intrusion: IntrusionInFull) -> Iterator[Block]:
    picture, first, last = intrusion.picture, intrusion.first_seen, intrusion.last_seen
    if first and last:
        panel = Panel("", charts.hosts_and_peers, (picture, first, last))
        note = (
            "An arrow is a step, from whoever connected. Its bar shows how long it lasted. "
            "Steps that are close in time are moved apart."
        )
        height = 0.8 + 0.35 * len(picture.lanes)
        yield Chart("Hosts and peers over time", [panel], note, 1, height_inches=height)
    steps = [_step(number, step) for number, step in enumerate(intrusion.steps, 1)]
    yield _table("Steps", ["", "Began", "What", "ATT&CK", "Evidence"], steps)
    header = ["Kind", "Value", "Who else talked to it"]
    for title, found in (
        ("To block and to look for", intrusion.observables),
        ("Left out, since others use it", intrusion.left_out),
    ):
        if found:
            yield _table(title, header, list(map(_observable, found)))


def _step(number: int, step: IntrusionStep) -> list[str]:
    technique = f"{step.technique} {step.technique_name}" if step.technique else ""
    return [str(number), when(step.first_seen), step.summary, technique, "; ".join(step.evidence)]


def _observable(one: Observable) -> list[str]:
    return [one.kind, one.value, one.who_else]


def _table(title: str, header: list[str], rows: list[list[str]]) -> Table:
    more = len(rows) - _MOST_ROWS
    note = f"{more:,} more are left out; --intrusions writes all." * (more > 0)
    cells = [list(map(printable, row)) for row in rows[:_MOST_ROWS]]
    return Table(title, header, cells, note, prose=range(len(header)))
