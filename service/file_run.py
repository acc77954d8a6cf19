"""Runs the pipeline over files."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from feature_extractor.reading import Reading
from feature_extractor.records import Records
from feature_extractor.threads import ahead
from feature_extractor.writers import replacing, table_writer, write_lines
from service.learner.scoring import Score
from service.outputs import eve_alerts, scores_table
from service.pipeline import Pipeline, Scored

NOTHING_SCORED = Scored(Records.blank(0), Score.zeros(0), ())


def score_files(
    reading: Reading,
    pipeline: Pipeline,
    scores: Path | None = None,
    alerts: Path | None = None,
    model: Path | None = None,
) -> None:
    """Outputs appear only if the whole run succeeds."""
    with ExitStack() as outputs:
        empty = scores_table(NOTHING_SCORED)
        write_scores = scores and outputs.enter_context(table_writer(scores, empty))
        alert_file = alerts and outputs.enter_context(replacing(alerts))
        model_file = model and outputs.enter_context(replacing(model))
        for records in ahead(reading):
            output = pipeline.process(records)
            if write_scores:
                write_scores(scores_table(output.connections))
            if alert_file:
                write_lines(alert_file, eve_alerts(output.alerts, pipeline.threshold))
        pipeline.finish()
        if model_file:
            pipeline.learner.model().save(model_file)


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
