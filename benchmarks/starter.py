"""The starter's recipe, frozen, on each source in turn with that source left out of training."""

from collections.abc import Iterator

import numpy as np

from benchmarks.report import print_table
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.files.models import load_model
from flowgauge.service.state.budget import Budget
from scripts.build_starter import Recordings, train_starter
from scripts.data_folder import data_folder
from scripts.public_data import SOURCES, read


def _row(name: str, model: Model, recordings: list[Records]) -> list[str]:
    runs = [Pipeline(model, Settings(budget=Budget(0))).process(r).connections for r in recordings]
    labels = np.concatenate([run.records.labels for run in runs])
    alerts = np.concatenate([run.scores["alert"] for run in runs])

    def share(label: str) -> str:
        return f"{alerts[labels == label].mean():.1%} of {(labels == label).sum():,}"

    attacks = sorted(set(labels) - {"", "normal"})
    if len(attacks) > 3:
        labels[np.isin(labels, attacks)], attacks = "all", ["all"]
    caught = "; ".join(f"{label} {share(label)}" for label in attacks)
    return [name, caught, share("normal") if "normal" in labels else ""]


def _left_out(recordings: Recordings) -> Iterator[list[str]]:
    for name in list(recordings)[1:]:
        rest = {other: each for other, each in recordings.items() if other != name}
        yield _row(name, train_starter(rest), recordings[name])


def _never_used() -> Iterator[list[str]]:
    darpa = data_folder() / "captures/labelled/darpa1998-sample"
    yield _row(
        "DARPA 1998 sample",
        load_model(),
        [read(darpa / "sample_data01.tcpdump", darpa / "tcpdump.list")],
    )
    yield _row("NSL-KDD KDDTest+", load_model(), [read("records/nsl-kdd/KDDTest+.txt.gz")])


def main() -> None:
    header = ["Source", "Attacks caught (target 95%)", "False alarms (target under 1%)"]
    print_table(header, _left_out({name: load() for name, load in SOURCES.items()}))
    print_table(header, _never_used())


if __name__ == "__main__":
    main()
