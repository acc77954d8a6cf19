"""The starter's recipe, frozen, on each source in turn with that source left out of training."""

import numpy as np

from benchmarks.report import print_table
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.files.models import load_model
from flowgauge.service.state.budget import Budget
from scripts.build_starter import starter_without
from scripts.public_data import EVALUATED_SOURCES, UNSEEN_SOURCES

_MOST_NAMED = 6  # attacks of one source; more are pooled


def _row(name: str, model: Model, recordings: list[Records]) -> list[str]:
    runs = [Pipeline(model, Settings(budget=Budget(0))).process(r).connections for r in recordings]
    labels = np.concatenate([run.records.labels for run in runs])
    alerts = np.concatenate([run.scores["alert"] for run in runs])

    def share(label: str) -> str:
        return f"{alerts[labels == label].mean():.1%} of {(labels == label).sum():,}"

    attacks = sorted(set(labels) - {"", "normal"})
    if len(attacks) > _MOST_NAMED:
        labels[np.isin(labels, attacks)], attacks = "all", ["all"]
    caught = "; ".join(f"{label} {share(label)}" for label in attacks)
    return [name, caught, share("normal") if "normal" in labels else ""]


def main() -> None:
    header = ["Source", "Attacks caught", "False alarms"]
    left_out = (
        _row(name, load_model(starter_without(name)), load())
        for name, load in EVALUATED_SOURCES.items()
    )
    print_table(header, left_out)
    print_table(header, (_row(name, load_model(), load()) for name, load in UNSEEN_SOURCES.items()))


if __name__ == "__main__":
    main()
