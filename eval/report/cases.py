"""The report on a table of cases."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.report import curves
from flowgauge.eval.report.page import UNDEFINED, Chart, Page, Panel, Section, Table, count
from flowgauge.feature_extractor.base.errors import printable
from flowgauge.service.state.wording import share

_RULE = (
    "An intrusion is found if an incident of medium or high priority has a compromised host at one "
    "end, and one of its peers at the other. Each input was scored alone, with no labels."
)
_COUNTS = {
    "compromised": "Intrusions",
    "found": "Found",
    "found_high": "At high",
    "clean": "Clean inputs",
    "clean_with_incident": "With an incident",
    "clean_with_high": "With a high",
}


def cases(result: Figures) -> Page:
    """Totals first, and then ever more detail."""
    lead = (
        f"Found {result['found']:,} of {result['compromised']:,} intrusions, "
        f"{result['found_high']:,} of them at high. Of {result['clean']:,} clean inputs, "
        f"{result['clean_with_incident']:,} had an incident above low, "
        f"and {result['clean_with_high']:,} a high."
    )
    if result["left_out"]:
        lead += " Each publisher's cases were scored by weights fitted on the other publishers'."
    sections = [
        Section("Totals", _RULE, [*_totals(result)]),
        Section("By finding threshold", "", [*_curves(result)]),
        Section("Calibration", "", [*_calibration(result["calibration"])]),
        Section("By publisher and length", "", [*_breakdowns(result)]),
        Section("Cases", "", [*_rows(result)]),
    ]
    return Page(f"Cases of {result['input']}", lead, result["warnings"], sections)


def _totals(result: Figures) -> Iterator[Table]:
    note = "In brackets is the 95% interval."
    yield Table("All cases", ["", "flowgauge"], _side_by_side(result), note, brief=True)
    if both := result.get("comparison"):
        note = (
            f"Found by both: {both['found_by_both']:,}. Only by flowgauge: "
            f"{both['found_only_by_us']:,}. Only by {both['name']}: "
            f"{both['found_only_by_them']:,}. Severity 1 counts as high and 2 as medium, and each "
            "signature on each pair of hosts as one incident."
        )
        rows = _side_by_side(both["ours"], both["theirs"])
        yield Table("Cases that both judged", ["", "flowgauge", both["name"]], rows, note, True)
    if refused := [[_name(r), printable(r["refusal"])] for r in result["cases"] if "refusal" in r]:
        note = "A refused intrusion counts as missed."
        yield Table("Refused", ["Input", "Why"], refused, note, brief=True, prose=[1])


def _side_by_side(*sides: Figures) -> list[list[str]]:
    shares = {
        "Intrusions found": ("found", "compromised", "tp_interval"),
        "Intrusions at high": ("found_high", "compromised", "high_interval"),
        "Rows of the table found": ("rows_found", "rows", ""),
        "Clean inputs with an incident above low": ("clean_with_incident", "clean", "fp_interval"),
        "Clean inputs with a high": ("clean_with_high", "clean", ""),
    }
    return [
        *(
            [title, *(share(side[part], side[whole], side.get(bounds)) for side in sides)]
            for title, (part, whole, bounds) in shares.items()
        ),
        *(
            [f"False {name} incidents", *(count(side[f"false_{name}"]) for side in sides)]
            for name in ("high", "medium")
        ),
    ]


def _curves(result: Figures) -> Iterator[Table | Chart]:
    if ranking := result.get("ranking"):
        threshold = result["finding_threshold"]
        panels = [
            Panel("ROC", _roc, (ranking, threshold)),
            Panel("Lift", _lift, (ranking, threshold)),
        ]
        note = (
            "Each input is one example. The last straight stretch of a curve is the inputs in "
            "which nothing was raised, taken in no order."
        )
        yield Chart("ROC and lift", panels, note)
    rows = [
        [f"{at['threshold']:g}", count(at["found"]), count(at["clean_with_incident"])]
        for at in result["by_threshold"]
    ]
    header = ["Finding threshold", "Found", "Clean inputs with an incident"]
    title = "What a higher threshold would leave"
    title += f"; the ROC area is {ranking['auc']:.3f}" if ranking else ""
    yield Table(title, header, rows, "Estimated from this one run.", brief=True)


def _roc(axes: Any, ranking: Figures, threshold: float) -> None:
    curves.roc(axes, ranking, threshold)
    axes.set(xlabel="Clean inputs with an incident", ylabel="Intrusions found")


def _lift(axes: Any, ranking: Figures, threshold: float) -> None:
    curves.lift(axes, ranking, threshold)
    axes.set(xlabel="Inputs with an incident", ylabel="Intrusions found")


def _calibration(bands: Sequence[Figures]) -> Iterator[Table | Chart]:
    note = (
        "Each input counts once, by its most probable finding: a true one, if it is compromised. "
        "The shares depend on how many of the table's inputs are clean."
    )
    rows = [
        [
            f"{band['from']:g} to {band['to']:g}",
            f"{band['probability']:.2f}",
            share(round(band["attack_share"] * band["inputs"]), band["inputs"], band["interval"]),
        ]
        for band in bands
    ]
    yield Table("By probability", ["Probability", "Mean", "Compromised inputs"], rows, note)
    if bands:
        yield Chart("Calibration", [Panel("", curves.calibration, (bands,))], "")


def _breakdowns(result: Figures) -> Iterator[Table]:
    for by in ("publisher", "length"):
        groups: Mapping[str, Figures] = result[f"by_{by}"]
        rows = [[printable(name), *(count(g[n]) for n in _COUNTS)] for name, g in groups.items()]
        yield Table(f"By {by}", [by.title(), *_COUNTS.values()], rows, brief=len(rows) > 1)


def _rows(result: Figures) -> Iterator[Table]:
    both = result.get("comparison", {})
    theirs = {row["input"]: row.get("priority", "none") for row in both.get("cases", ())}
    bad = [row for row in result["cases"] if row["compromised"]]
    clean = [row for row in result["cases"] if not row["compromised"]]
    loud = [row for row in clean if row.get("priority", "low") != "low"]
    quiet = [row for row in clean if row.get("priority", "low") == "low"]
    for title, rows, brief in (
        ("Intrusions", bad, True),
        ("Clean inputs with an incident above low", loud, True),
        ("The other clean inputs", quiet, False),
    ):
        header = ["Input", "Minutes", "Priority", *[both.get("name", "")] * bool(both)]
        header += ["High / medium / low", "The most urgent" + " true one" * (rows is bad)]
        cells = [
            [
                _name(row),
                f"{row['minutes']:,.1f}",
                "refused" if "refusal" in row else row.get("priority", "none"),
                *[theirs.get(row["input"], UNDEFINED)] * bool(both),
                " / ".join(map(count, row["incidents"].values())),
                printable(row.get("summary", "")),
            ]
            for row in rows
        ]
        if rows:
            yield Table(title, header, cells, brief=brief, prose=[len(header) - 1])


def _name(row: Figures) -> str:
    """A file that is called `eve.json` or `conn.log` is known by its folder."""
    path = PurePath(row["input"])
    is_plain = path.name.partition(".")[0] in ("eve", "conn")
    return printable(str(PurePath(*path.parts[-1 - is_plain :])))
