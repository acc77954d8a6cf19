"""The part of a report on a labelled run that counts hosts and incidents."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.report import curves
from flowgauge.eval.report.page import (
    UNDEFINED,
    Block,
    Chart,
    Panel,
    Section,
    Table,
    between,
    decimal,
)
from flowgauge.feature_extractor.base.errors import printable
from flowgauge.service.state.wording import share, span

_TEXT = (
    "A home host is compromised if it made a labelled attack, and caught if an incident above low "
    "is about one. In brackets are 95% intervals. The sections after this one count connections."
)


def by_host(hosts: Figures) -> Section:
    """From a summary's `by_host`."""
    blocks: list[Block] = [Table("Hosts and attacks", ["", "Result"], list(_totals(hosts)))]
    rows = [
        [name, share(one["true"], one["true"] + one["false"], one.get("precision_interval"))]
        for name, one in hosts["by_priority"].items()
    ]
    blocks.append(Table("Precision of incidents", ["Priority", "True"], rows))
    rows = [
        [
            printable(one["attack"]),
            share(one["caught"], one["attacks"], one["tp_interval"]),
            _delay(one),
        ]
        for one in hosts["by_attack"]
    ]
    if rows:
        blocks.append(Table("Each attack", ["Label", "Caught", "Median time to detection"], rows))
    if panels := list(_panels(hosts)):
        note = "The points of ROC and lift are finding thresholds."
        blocks.append(Chart("Hosts and findings", panels, note, columns=3))
    return Section("Error rates by host", _TEXT, blocks)


def _totals(hosts: Figures) -> Iterator[list[str]]:
    for title, part, whole, bounds in (
        ("Compromised hosts caught", "caught", "compromised", "tp_interval"),
        ("Clean hosts accused", "accused", "clean", "fp_interval"),
        ("Attacks caught", "attacks_caught", "attacks", "attack_tp_interval"),
    ):
        yield [title, share(hosts[part], hosts[whole], hosts.get(bounds))]
    yield ["Median time to detection", _delay(hosts)]
    if "false_incidents_a_day" in hosts:
        bounds = between(hosts["false_incidents_a_day_interval"], "{:,.1f}".format)
        yield ["False incidents a day", f"{hosts['false_incidents_a_day']:,.1f} ({bounds})"]
    if "false_incidents_per_1000_host_days" in hosts:
        yield ["Per 1,000 host-days", f"{hosts['false_incidents_per_1000_host_days']:,.1f}"]
    for title, name in (
        ("Lift", "lift"),
        ("ROC area", "auc"),
        ("Calibration error", "calibration_error"),
    ):
        yield [title, decimal(hosts.get(name))]


def _delay(figures: Figures) -> str:
    seconds = figures.get("median_seconds_to_detect")
    return UNDEFINED if seconds is None else span(seconds)


def _panels(hosts: Figures) -> Iterator[Panel]:
    if hosts["compromised"] and hosts["clean"]:
        caught, accused = (np.array(hosts["curve"][name]) for name in ("caught", "accused"))
        everyone, tp_rate = hosts["compromised"] + hosts["clean"], caught / hosts["compromised"]
        for title, across, shares in (
            ("ROC", "Clean hosts accused", accused / hosts["clean"]),
            ("Lift", "Hosts with an incident", (caught + accused) / everyone),
        ):
            yield Panel(title, _curve, (across, shares, tp_rate, hosts["curve"]["threshold"]))
    if hosts["calibration"]:
        yield Panel("Calibration of findings", curves.calibration, (hosts["calibration"],))


def _curve(axes: Any, across: str, shares: Any, tp_rate: Any, thresholds: list[float]) -> None:
    marks = dict(zip(zip(shares, tp_rate, strict=True), thresholds, strict=True))
    curves.marked_curve(axes, marks, across, "Compromised hosts caught")
