"""Labels must not make it worse: every labelled source, with a starter that never saw it."""

from collections.abc import Iterator

from benchmarks.report import print_table
from flowgauge.eval.metrics.confusion import Confusion
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.files.models import load_model
from flowgauge.service.state.budget import Budget
from scripts.build_starter import starter_without
from scripts.public_data import CLEAN_CASES, EVALUATED_SOURCES, UNSEEN_SOURCES

BUDGETS = (0, 0.001, 0.01, 1)
TOLERANCE = 0.01  # of F1
MOST_RECORDS = 25_000  # of one recording


def _confusion(model: Model, recordings: list[Records], budget: float) -> Confusion:
    """Each recording is a run of its own."""
    counts = []
    for records in recordings:
        pipeline = Pipeline(model, Settings(budget=Budget(budget)))
        pipeline.process(records[:MOST_RECORDS])
        each = pipeline.evaluator.run.confusion
        counts.append((each.tp, each.fp, each.fn, each.tn))
    return Confusion(*map(sum, zip(*counts, strict=True)))


def _row(name: str, model: Model, recordings: list[Records]) -> list[str]:
    results = [_confusion(model, recordings, budget) for budget in BUDGETS]
    frozen = results[0]
    if not frozen.attacks:
        is_kept = all(result.fp <= frozen.fp for result in results)
        return [name, *(f"{result.fp} false" for result in results), "no" if is_kept else "**yes**"]
    is_kept = all((result.f1 or 0) >= (frozen.f1 or 0) - TOLERANCE for result in results)
    cells = [f"{result.f1 or 0:.3f} ({result.tp:,})" for result in results]
    return [name, *cells, "no" if is_kept else "**yes**"]


def _rows() -> Iterator[list[str]]:
    for name, load in UNSEEN_SOURCES.items():
        yield _row(name, load_model(), load())
    for name, load in EVALUATED_SOURCES.items():
        if name not in CLEAN_CASES:
            yield _row(name, load_model(starter_without(name)), load())


def main() -> None:
    budgets = [f"{100 * budget:g}%" for budget in BUDGETS]
    print_table(["Source: F1 (attacks caught)", *budgets, "Worse than frozen"], _rows())


if __name__ == "__main__":
    main()
