"""A report's first section: the figures, and what to hold them against."""

from collections.abc import Iterator

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.report.page import (
    SCORES,
    Section,
    Table,
    between,
    count,
    decimal,
    percent,
    threshold_text,
)

BASELINES = {
    "alert_on_everything": "Alert on everything",
    "repeat_label": "Repeat the previous label",
}


def summary(result: Figures) -> Section:
    """A result's headline figures."""
    text = (
        f"Alerts start at a probability of {threshold_text(result['threshold'])}. F1, the rates "
        "and precision count any alert on any attack as right. Accuracy over activities, which "
        'Abouzakhar and Manson call "total precision", also needs the right name.'
    )
    return Section("Summary", text, [_figures(result), _baselines(result), _context(result)])


def fold_means(result: Figures) -> Figures:
    """Not of macro F1: a fold lacks the rarest activities, and so flatters it."""
    return {name: mean for name, mean in result.get("means", {}).items() if name != "macro_f1"}


def averaged(result: Figures) -> Figures:
    """The result, with the folds' means in place of its own figures."""
    return result | {name: mean["mean"] for name, mean in fold_means(result).items()}


def _figures(result: Figures) -> Table:
    bounds = {
        "tp_rate": result.get("tp_interval"),
        "fp_rate": result.get("fp_interval"),
        "accuracy": result["accuracy_interval"],
    } | {name: mean["interval"] for name, mean in fold_means(result).items()}
    remarks = {
        "tp_rate": f"{result['tp']:,} of {result['attacks']:,} attacks",
        "fp_rate": f"{result['fp']:,} of {result['normal']:,} normal connections",
        "precision": f"lift {result['lift']:.2f} of at most {result['lift_ceiling']:.2f}"
        if "lift" in result
        else "",
        "accuracy": f"{sum(one['actual'] > 0 for one in result['activities'].values())} activities",
        "weighted_f1": "each activity counts by its size",
        "macro_f1": "each activity counts alike",
        "informational_loss": f"bits; the attack share alone gives "
        f"{decimal(result['prior_informational_loss'])}",
        "mean_cost": f"by {result['cost']['name']}",
    }
    values = averaged(result)
    rows = [
        [title, style(values.get(name)), between(bounds.get(name), style), remarks.get(name, "")]
        for name, (title, style) in SCORES.items()
    ]
    note = (
        "Means over the folds, but for macro F1. Intervals allow for their shared training rows."
        if "means" in result
        else "Intervals are Wilson's, which take connections as independent."
    )
    title = f"Results of {result['model']}" if result.get("others") else "Results"
    return Table(title, ["Figure", "Value", "95% interval", ""], rows, note, brief=True)


def _baselines(result: Figures) -> Table:
    names = ("f1", "tp_rate", "fp_rate", "binary_accuracy")
    detectors = {"The model": result} | {t: result["baselines"][n] for n, t in BASELINES.items()}
    return Table(
        "Trivial baselines",
        ["Detector", "F1", "TP rate", "FP rate", "Attack or not, right"],
        [[title, *(percent(one.get(name)) for name in names)] for title, one in detectors.items()],
        "The previous label is that of the row before in the input. Where repeating it does well, "
        "labels come in runs, and neighbouring rows give each other away.",
        brief=True,
    )


def _context(result: Figures) -> Table:
    return Table("What the figures hide", ["Check", "Value", ""], list(_checks(result)), brief=True)


def _checks(result: Figures) -> Iterator[list[str]]:
    overlap, episodes, real = result.get("overlap", {}), result["episodes"], result["realistic"]
    if "unseen" in overlap:
        remark = (
            f"F1 on the other {count(overlap['unseen'])} is {percent(overlap.get('unseen_f1'))}"
        )
    else:
        remark = "estimated from a sample" if overlap else "unknown without --trained-on"
    yield ["Test rows that also occur in training", percent(overlap.get("share")), remark]
    yield [
        "Attack episodes caught",
        f"{episodes['caught']:,} of {episodes['total']:,}",
        f"one alert catches an episode; told apart by {episodes['by']}",
    ]
    yield [
        f"Precision if {100 * real['attack_rate']:g}% of connections were attacks",
        percent(real.get("precision")),
        f"95% interval {between(real['interval'])}" if "interval" in real else "",
    ]
