"""The starter's recipe, frozen, on each source in turn with that source left out of training."""

import sys
from collections import Counter
from collections.abc import Sequence

import numpy as np

from benchmarks.report import print_table
from flowgauge.eval.cases.running import unlabelled
from flowgauge.eval.cases.table import Case, read_cases
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import Records
from flowgauge.file_run import FileRun
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.files.models import load_model
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.priorities import PRIORITIES
from scripts.build_starter import starter_without
from scripts.data_folder import data_folder
from scripts.public_data import (
    CLEAN_CASES,
    EVALUATED_SOURCES,
    UNSEEN_SOURCES,
    clean_cases,
    left_out_with,
)

SEEDS = range(3)  # of training, which alone can move a faint attack's row by tens of points
_MOST_NAMED = 6  # attacks of one source; more are pooled


def spread(values: Sequence[float], style: str) -> str:
    """The mean, with the least and the greatest if they differ."""
    mean, low, high = (format(of(values), style) for of in (np.mean, np.min, np.max))
    return mean if low == high else f"{mean} ({low} to {high})"


def _alerts(model: Model, recordings: list[Records]) -> Array:
    runs = [Pipeline(model, Settings(budget=Budget(0))).process(r).connections for r in recordings]
    return np.concatenate([run.scores["alert"] for run in runs])


def _row(name: str, models: list[Model], recordings: list[Records]) -> list[str]:
    labels = np.concatenate([records.finished().labels for records in recordings])
    alerts = np.array([_alerts(model, recordings) for model in models])

    def share(label: str) -> str:
        rates = alerts[:, labels == label].mean(axis=1)
        return f"{spread(rates, '.1%')} of {(labels == label).sum():,}"

    attacks = sorted(set(labels) - {"", "normal"})
    if len(attacks) > _MOST_NAMED:
        labels[np.isin(labels, attacks)], attacks = "all", ["all"]
    caught = "; ".join(f"{label} {share(label)}" for label in attacks)
    return [name, caught, share("normal") if "normal" in labels else ""]


def _without(source: str, seeds: range) -> list[Model]:
    return [load_model(starter_without(*left_out_with(source), seed=seed)) for seed in seeds]


def _own_incidents(source: str, cases: list[Case]) -> Counter[str]:
    """Those that have no finding, by priority, from a model without the source."""
    counts = Counter[str]()
    for case in cases:
        (model,), reading = _without(source, range(1)), unlabelled(case)
        run = FileRun(Pipeline(model, Settings()), case.home)
        for records in reading:
            run.take(records)
        run.finish()
        counts.update(i["priority"] for i in run.result(reading).incidents if not i["finding"])
    return counts


def _print_incidents() -> None:
    each = (_own_incidents(name, clean_cases(of)) for name, of in CLEAN_CASES.items())
    hunts = read_cases(data_folder() / "hunts/truth.tsv", data_folder())
    clean = [case for case in hunts if not case.compromises]
    counts = {
        "Clean cases": sum(each, Counter[str]()),
        "Clean hunts": _own_incidents("Clean cases: Stratosphere", clean),
    }
    rows = ([name, *(own[priority] for priority in PRIORITIES)] for name, own in counts.items())
    print_table(["Inputs", *PRIORITIES], rows)


def main(seeds: range = SEEDS) -> None:
    header = ["Source", "Attacks caught", "False alarms"]
    left_out = (
        _row(name, _without(name, seeds), load()) for name, load in EVALUATED_SOURCES.items()
    )
    print_table(header, left_out)
    shipped = [load_model()]
    print_table(header, (_row(name, shipped, load()) for name, load in UNSEEN_SOURCES.items()))
    _print_incidents()


if __name__ == "__main__":
    main(range(int(sys.argv[1])) if sys.argv[1:] else SEEDS)
