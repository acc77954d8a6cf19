"""Runs the pipeline over files."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.threads import ahead, behind
from flowgauge.feature_extractor.base.writers import replacing, table_writer, write_lines
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.detector.classifier.scoring import Score
from flowgauge.service.detector.origins import Provenance, overlap_warning
from flowgauge.service.detector.pipeline import Pipeline
from flowgauge.service.detector.scored import Output, Scored
from flowgauge.service.outputs.eve import eve_alerts
from flowgauge.service.outputs.scores import scores_table

NOTHING_SCORED = Scored(Records.blank(0), Score.zeros(0), ())


@contextmanager
def scored_files(
    reading: Reading,
    pipeline: Pipeline,
    scores: Path | None = None,
    alerts: Path | None = None,
    model: Path | None = None,
    on_scored: Callable[[Scored], None] | None = None,
) -> Iterator[dict[str, Any]]:
    """Yields the run's summary. Outputs appear only if the run and the caller's block succeed."""
    provenance = Provenance()
    with ExitStack() as outputs:
        empty = scores_table(NOTHING_SCORED)
        write_scores = scores and outputs.enter_context(table_writer(scores, empty))
        alert_file = alerts and outputs.enter_context(replacing(alerts))
        model_file = model and outputs.enter_context(replacing(model))

        def write(output: Output) -> None:
            if write_scores:
                write_scores(scores_table(output.connections))
            if alert_file:
                write_lines(alert_file, eve_alerts(output.alerts, pipeline.threshold))

        with behind(write) as write_later:
            for records in ahead(provenance.watching(reading)):
                write_later(output := pipeline.process(records))
                if on_scored:
                    on_scored(output.connections)
        pipeline.finish()
        if model_file:
            pipeline.model().save(model_file)
        yield _with_overlap(score_summary(reading, pipeline), pipeline, provenance)


def _with_overlap(
    summary: dict[str, Any], pipeline: Pipeline, provenance: Provenance
) -> dict[str, Any]:
    if pipeline.evaluator.run.confusion.total:
        if warning := overlap_warning(provenance.shares(), pipeline):
            summary["warnings"].append(warning)
        if (share := provenance.share_in(pipeline.model().info.trained_on)) is not None:
            summary["overlap"] = {"share": share, "estimated": True}
    return summary


def score_summary(reading: Reading, pipeline: Pipeline) -> dict[str, Any]:
    learner, evaluator = pipeline.learner, pipeline.evaluator
    summary = asdict(reading.summary) | {
        "threshold": pipeline.threshold,
        "alerts": pipeline.alerts.total(),
        "alerts_by_activity": dict(pipeline.alerts.most_common()),
        "labels_asked": pipeline.questions,
        "labels_learned": pipeline.answers,
        "refits_adopted": learner.refits_adopted,
        "refits_refused": learner.refits_refused,
        "drift": learner.drift(),
    }
    if evaluator.run.confusion.total:
        summary |= evaluator.run.figures() | {"window": evaluator.window.figures()}
    return summary
