"""Charts of a detector's verdicts. Each function draws on Matplotlib's axes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from flowgauge.eval.metrics.dataset import Figures

_GUIDE = {"color": "#888888", "linewidth": 0.9, "linestyle": "--"}
_IDEAL = {"color": "#009e73", "linewidth": 0.9, "linestyle": ":"}
_LEADER = {"arrowstyle": "-", "color": "#bbbbbb", "linewidth": 0.5, "relpos": (0, 0.5)}
_LINE = 0.085  # the height of a label, on axes from 0 to 1
_UNIT = (-0.02, 1.02)


def _as_percent(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")


def _unit_square(axes: Any, across: str, up: str) -> None:
    axes.set(xlim=_UNIT, ylim=_UNIT, xlabel=across, ylabel=up)
    _as_percent(axes.xaxis, axes.yaxis)


def _thresholds(axes: Any, marks: Figures, across: str, threshold: float) -> None:
    """Good detectors crowd their points into one corner, so the labels stand apart."""
    places = list(zip(marks[across], marks["tp_rate"], marks["threshold"], strict=True))[::-1]
    height = 1.0
    for rank, (x, y, at) in enumerate(places):
        room_for_the_rest = _LINE * (len(places) - rank - 0.5)
        height = min(height - _LINE, max(y - _LINE / 2, room_for_the_rest))
        colour, spot = "C1" if at == threshold else "C0", (min(x + 0.1, 0.86), height)
        axes.plot(x, y, "o", color=colour, zorder=3 + (at == threshold))
        axes.annotate(f"{at:.3g}", (x, y), spot, color=colour, va="center", arrowprops=_LEADER)


def roc(axes: Any, ranking: Figures, threshold: float) -> None:
    """The ROC curve, beside the ideal."""
    points = ranking["points"]
    axes.plot(points["fp_rate"], points["tp_rate"], label=f"area {ranking['auc']:.4f}")
    axes.plot([0, 0, 1], [0, 1, 1], **_IDEAL, label="ideal 1")
    axes.plot([0, 1], [0, 1], **_GUIDE, label="random 0.5")
    _thresholds(axes, ranking["marks"], "fp_rate", threshold)
    _unit_square(axes, "FP rate", "TP rate")
    axes.legend(loc="lower right", labelspacing=0.2)


def lift(axes: Any, ranking: Figures, threshold: float) -> None:
    """Attacks caught by the share of connections that alert."""
    points, ideal = ranking["points"], f"ideal {ranking['ideal_lift_area']:.4f}"
    axes.plot(points["alert_share"], points["tp_rate"], label=f"area {ranking['lift_area']:.4f}")
    axes.plot([0, ranking["attack_share"], 1], [0, 1, 1], **_IDEAL, label=ideal)
    axes.plot([0, 1], [0, 1], **_GUIDE, label="random 0.5")
    _thresholds(axes, ranking["marks"], "alert_share", threshold)
    _unit_square(axes, "Connections alerted on", "Attacks caught")
    axes.legend(loc="lower right", labelspacing=0.2)


def marked_curve(
    axes: Any, marks: Mapping[tuple[float, float], float], across: str, up: str
) -> None:
    """A curve of few points, each with its threshold. The dotted rest is taken in no order."""
    spots = sorted({(0, 0), *marks})
    axes.plot(*zip(*spots, strict=True), "o-", clip_on=False)
    axes.plot(*zip(spots[-1], (1, 1), strict=True), ":", color="C0")
    axes.plot([0, 1], [0, 1], **_GUIDE)
    height = -1.0
    for x, y in spots[1:]:
        if y > height + _LINE:
            axes.annotate(f"{marks[x, y]:.3g}", (x, y), (7, -9), textcoords="offset points")
            height = y
    _unit_square(axes, across, up)


def log_rocs(axes: Any, curves: Mapping[str, Figures], normal: float) -> None:
    """From one false alarm among so many normal connections up. A band shows any interval."""
    least = np.clip(1 / normal, 1e-5, 0.1)
    for name, points in curves.items():
        fp_rate = np.clip(points["fp_rate"], least / 2, 1)
        (line,) = axes.plot(fp_rate, points["tp_rate"], label=name)
        if "interval" in points:
            low, high = np.transpose(points["interval"])
            axes.fill_between(fp_rate, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    chance = np.geomspace(least, 1)
    axes.plot(chance, chance, **_GUIDE, label="random")
    axes.set(
        xscale="log", xlim=(least, 1), ylim=_UNIT, xlabel="FP rate, log scale", ylabel="TP rate"
    )
    axes.minorticks_off()
    _as_percent(axes.xaxis, axes.yaxis)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def calibration(axes: Any, bins: Sequence[Figures]) -> None:
    """The share of attacks at each probability."""
    given, found, bounds = (
        np.array([one[name] for one in bins])
        for name in ("probability", "attack_share", "interval")
    )
    axes.errorbar(given, found, np.abs(bounds.T - found), fmt="o-", elinewidth=0.8, label="found")
    axes.plot([0, 1], [0, 1], **_GUIDE, label="ideal")
    _unit_square(axes, "Probability given", "Share that were attacks")
    axes.legend(loc="best")


def cost(axes: Any, costs: Figures, threshold: float) -> None:
    """The mean cost at each threshold."""
    axes.plot(costs["curve"]["threshold"], costs["curve"]["mean"], label="cost")
    axes.plot(threshold, costs["mean"], "o", color="C1", label=f"in use, {threshold:.3g}")
    if (cheapest := costs.get("cheapest_threshold")) is not None:
        axes.axvline(cheapest, **_GUIDE, label=f"cheapest, {cheapest:.3g}")
    # The ends, where all or nothing alerts, would flatten the rest.
    top = 1.5 * max(*costs["curve"]["mean"][3:-3], costs["mean"])
    axes.set(xlim=_UNIT, ylim=(0, top or 1), xlabel="Threshold", ylabel="Mean cost of a connection")
    axes.legend(loc="best")


def timeline(axes: Any, periods: Sequence[Figures], rate: str) -> None:
    """One rate, period by period."""
    sizes = np.array([period["attacks"] + period["normal"] for period in periods])
    middles = sizes.cumsum() - sizes / 2
    axes.plot(middles, [period.get(rate, np.nan) for period in periods], "o-", markersize=2.5)
    axes.set(xlabel="Connections tested, in order", xlim=(0, sizes.sum()))
    highest = max(period.get(rate, 0) for period in periods) or 0.01
    axes.set(ylim=(-0.02 * highest, 1.05 * highest))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    _as_percent(axes.yaxis)


def histogram(axes: Any, counts: Sequence[int], threshold: float) -> None:
    """Connections by probability."""
    axes.stairs(counts, np.linspace(0, 1, len(counts) + 1), fill=True)
    axes.axvline(threshold, **_GUIDE, label="threshold")
    axes.set_yscale("symlog", linthresh=1)
    axes.set(xlabel="Probability", ylabel="Connections, log scale", ylim=(0, 2 * max(counts) + 1))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.legend(loc="best")


def bars(axes: Any, values: Mapping[str, float], meaning: str) -> None:
    """Signed values, by name."""
    colours = ["C1" if value > 0 else "C0" for value in values.values()]
    axes.barh(range(len(values)), list(values.values()), color=colours, tick_label=list(values))
    axes.invert_yaxis()
    axes.set(xlabel=meaning)


def intervals(axes: Any, means: Mapping[str, Figures], meaning: str) -> None:
    """Means with their intervals, by name."""
    for row, figures in enumerate(means.values()):
        axes.plot(figures["interval"], [row, row], color="C0")
        axes.plot(figures["mean"], row, "o", color="C0")
    axes.set_yticks(range(len(means)), list(means))
    axes.set(xlabel=meaning, ylim=(len(means) - 0.5, -0.5))
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.locator_params(axis="x", nbins=5)


def against_guessing(axes: Any, shares: Mapping[str, Figures]) -> None:
    """Shares of right answers, beside the half that guessing gets."""
    intervals(axes, shares, "Right answers; guessing gets half")
    axes.axvline(0.5, **_GUIDE)
    axes.set(xlim=_UNIT)
    _as_percent(axes.xaxis)


def label_curves(axes: Any, curves: Mapping[str, Sequence[Figures]], colours: list[str]) -> None:
    """`colours` lists every name in the chart, so that each keeps one colour in all panels."""
    for name, points in curves.items():
        spent, f1 = ([point.get(key, np.nan) for point in points] for key in ("labels", "f1"))
        axes.plot(spent, f1, "o-", label=name, color=f"C{colours.index(name)}")
    axes.axhline(0.5, **_GUIDE)
    axes.set_xscale("symlog", linthresh=10, linscale=0.5)
    axes.set(xlabel="Labels spent, log scale", ylabel="F1", ylim=_UNIT)
    axes.set_xlim(left=-0.5)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    _as_percent(axes.yaxis)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2, fontsize=7.5)


def sweep(axes: Any, swept: Figures, threshold: float) -> None:
    """The probability as one input changes."""
    values, probabilities = swept["values"], swept["probabilities"]
    if swept["kind"] in ("category", "parameter") or len(values) <= 5:
        places = list(range(len(values)))
        axes.plot(places, probabilities, "o" if swept["kind"] == "category" else "o-")
        slant = 45 if swept["kind"] == "category" else 0
        axes.set_xticks(
            places, list(map(str, values)), rotation=slant, ha="right", rotation_mode="anchor"
        )
    else:
        places = values
        axes.plot(places, probabilities)
        if max(values) > 20:
            axes.set_xscale("symlog", linthresh=1, linscale=0.5)
            axes.xaxis.set_major_formatter(_short)
            axes.set_xlim(left=-0.2)
    if "actual" in swept:
        at = values.index(swept["actual"])
        axes.plot(places[at], probabilities[at], "o", color="C1", markersize=6)
    axes.axhline(threshold, **_GUIDE)
    axes.set(ylim=_UNIT, ylabel="Probability")


def _short(value: float, _: int) -> str:
    scale, suffix = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e3 else (1, "")
    return f"{value / scale:g}{suffix}"
