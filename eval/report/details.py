"""The sections that follow the summary, for any one set of verdicts."""

from collections.abc import Iterator

import numpy as np

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.report import curves
from flowgauge.eval.report.page import (
    Block,
    Chart,
    Panel,
    Section,
    Table,
    count,
    cut_percent,
    decimal,
    percent,
    plain,
    threshold_text,
)

_MOST_ATTACKS, _MOST_FEATURES = 50, 12
_ASSUMPTIONS = {
    "ranges": ("Features stay in their training ranges", "Rows with a value outside"),
    "drift": ("Features are spread as in training", "Largest shift of a feature"),
    "familiarity": ("Traffic is like the training data", "Recent rows far from every prototype"),
    "calibration": ("Probabilities are calibrated", "Mean calibration error"),
}


def details(result: Figures) -> Iterator[Section]:
    """The sections that follow a summary."""
    if "ranking" in result:
        yield _ranking(result)
    yield _probabilities(result)
    yield _activities(result)
    yield _assumptions(result)
    if result["by_attack"]:
        yield _each_attack(result)


def _roc_and_lift(prefix: str, ranking: Figures, threshold: float) -> list[Panel]:
    return [
        Panel(f"{prefix}ROC", curves.roc, (ranking, threshold)),
        Panel(f"{prefix}Lift", curves.lift, (ranking, threshold)),
    ]


def _ranking(result: Figures) -> Section:
    ranking, marks = result["ranking"], result["ranking"]["marks"]
    averaged = "mean_roc" in result
    lines = {"mean of the folds": result["mean_roc"]} if averaged else {"model": ranking["points"]}
    columns = (marks[name] for name in ("threshold", "tp_rate", "fp_rate", "alert_share"))
    rows = [
        [threshold_text(at), *map(percent, (tp, fp, share)), decimal(tp / share if share else None)]
        for at, tp, fp, share in zip(*columns, strict=True)
    ]
    blocks: list[Block] = [
        Chart(
            "ROC curve and lift chart of all attacks",
            _roc_and_lift("", ranking, result["threshold"]),
            "Points are labelled with their thresholds; the one in use is orange.",
        ),
        Chart(
            "ROC curve where false alarms are rare",
            [Panel("", curves.log_rocs, (lines, result["normal"] / result.get("folds", 1)))],
            "The TP rates of the folds are averaged at each FP rate. The band is their interval."
            * averaged,
            columns=1,
        ),
        Table("The marked points", ["Threshold", "TP rate", "FP rate", "Alerted on", "Lift"], rows),
    ]
    return Section("ROC and lift", "What other thresholds would catch, and at what price.", blocks)


def _probabilities(result: Figures) -> Section:
    cost, threshold = result["cost"], result["threshold"]
    panels = [
        Panel("Calibration", curves.calibration, (result["calibration"],)),
        Panel("Cost", curves.cost, (cost, threshold)),
    ]
    rows = [
        ["In use", threshold_text(threshold), decimal(cost["mean"])],
        [
            "Cheapest",
            threshold_text(cost.get("cheapest_threshold")),
            decimal(cost.get("mean_at_cheapest")),
        ],
        ["Never alerting", "", decimal(cost["never_alerting"])],
    ]
    matrix = zip(cost["classes"], cost["matrix"], strict=True)
    blocks: list[Block] = [
        Chart(
            "Calibration, and cost by threshold",
            panels,
            f"Ten even bins of probability, whose mean error is {result['calibration_error']:.4f}.",
        ),
        Table(
            "Cost",
            ["", "Threshold", "Mean cost"],
            rows,
            "The cheapest threshold is priced without hindsight: each half of the connections at "
            "the threshold that is cheapest for the other half.",
            brief=True,
        ),
        Table(
            f"Cost matrix: {cost['name']}",
            ["Actual \\ predicted", *cost["classes"]],
            [[name, *map(plain, row)] for name, row in matrix],
        ),
    ]
    return Section("Calibration and cost", "", blocks)


def _activities(result: Figures) -> Section:
    rows = [
        [
            name,
            *(count(one[key]) for key in ("actual", "predicted", "correct")),
            *(cut_percent(one.get(key)) for key in ("precision", "recall", "f1")),
        ]
        for name, one in result["activities"].items()
    ]
    header = ["Activity", "Actual", "Predicted", "Correct", "Precision", "Recall", "F1"]
    text = (
        f"{percent(result['accuracy'])} of the connections got the right name. Abouzakhar and "
        'Manson say "reliability" for precision, and "precision" for recall.'
    )
    table = Table(
        "Each activity", header, rows, "Their Table 2. As there, percentages are cut off."
    )
    return Section("Confusion matrix", text, [table, *_matrices(result["confusion"])])


def _matrices(confusion: Figures) -> Iterator[Table]:
    names, counts = confusion["activities"], np.array(confusion["counts"])
    precision, recall = (counts / counts.sum(axis, keepdims=True).clip(1) for axis in (0, 1))

    def shares(values: list[float]) -> list[str]:
        texts = ("<0.1" if value < 1e-3 else cut_percent(value, 1) for value in values)
        return [
            t.removesuffix("%").removesuffix(".0") * (v > 0)
            for t, v in zip(texts, values, strict=True)
        ]

    occurrences = [[f"{n}" if n else "" for n in row] for row in counts.tolist()]
    views = [
        ("Occurrences", occurrences, recall, "Connections. An empty cell has none."),
        ("Precision", map(shares, precision.tolist()), precision, "Percent of each column."),
        ("Recall", map(shares, recall.tolist()), recall, "Percent of each row."),
    ]
    for title, cells, shades, note in views:
        rows = [[name, *row] for name, row in zip(names, cells, strict=True)]
        yield Table(title, ["Actual \\ predicted", *names], rows, note, shades=shades.tolist())


def _assumptions(result: Figures) -> Section:
    rows = [
        [*_ASSUMPTIONS[name], percent(one["value"]), percent(one["limit"]), _outcome(one)]
        for name, one in result["assumptions"].items()
    ]
    header = ["Assumption", "Measure", "Value", "Limit", "Outcome"]
    blocks: list[Block] = [Table("Assumptions", header, rows, brief=True)]
    if features := result.get("features", [])[:_MOST_FEATURES]:
        blocks.append(
            Table(
                "Features that shifted most",
                ["Feature", "Shift", "Outside the training range"],
                [[one["name"], percent(one["shift"]), percent(one["outside"])] for one in features],
                "A shift is Kolmogorov and Smirnov's statistic, or the largest change in one "
                "category's share." + " From the first fold." * ("folds" in result),
            )
        )
    rates = [("TP rate", "tp_rate"), ("FP rate", "fp_rate")]
    panels = [Panel(title, curves.timeline, (result["timeline"], rate)) for title, rate in rates]
    note = f"In periods of equal size, by {result['episodes']['by']}. A gap had none of that class."
    blocks.append(Chart("Error rates over the test", panels, note))
    text = "Multistage validation: what the model takes for granted, tested on this data."
    return Section("Assumptions", text, blocks)


def _outcome(assumption: Figures) -> str:
    return "holds" if assumption["holds"] else "fails"


def _each_attack(result: Figures) -> Section:
    attacks = sorted(result["by_attack"].items(), key=lambda pair: -pair[1]["connections"])
    rows = [
        [
            name,
            count(one["connections"]),
            percent(one["tp_rate"]),
            "{caught:,} of {total:,}".format(**one["episodes"]),
            *(decimal(one.get("ranking", {}).get(area)) for area in ("auc", "lift_area")),
        ]
        for name, one in attacks
    ]
    header = ["Attack", "Connections", "Caught", "Episodes caught", "ROC area", "Lift area"]
    blocks: list[Block] = [Table("Detection of each attack", header, rows)]
    ranked = [(name, one["ranking"]) for name, one in attacks[:_MOST_ATTACKS] if "ranking" in one]
    for first in range(0, len(ranked), 8):  # so many fit a printed page
        some = ranked[first : first + 8]
        panels = [p for n, r in some for p in _roc_and_lift(f"{n[:20]}: ", r, result["threshold"])]
        title = f"ROC curves and lift charts: {', '.join(name for name, _ in some)}"
        blocks.append(Chart(title, panels, columns=4))
    text = "Each attack is set against the normal connections, whatever name its alerts were given."
    return Section("Each attack", text, blocks)
