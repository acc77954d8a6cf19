"""A candidate that scores the same records as the model in use, and raises no alert."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from flowgauge.eval.metrics.confusion import Confusion
from flowgauge.eval.metrics.rates import Sample, rates_of
from flowgauge.eval.metrics.sweep import (
    ATTACKS,
    CONNECTIONS,
    GRID,
    NORMAL,
    SHAPE,
    Prices,
    Sweep,
    from_step_up,
    step_of,
)
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.classifier.river_model import RiverSource
from flowgauge.service.detector.classifier.verdicts import Taught
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.detector.scored import Output
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.codec import ByState, Packable
from flowgauge.service.state.documents.learning import Comparison, Contender
from flowgauge.service.state.messages.learning import Judge

_NO_ALERTS = 2  # a threshold
_FLATTERED = "the candidate learned from this same traffic, so it looks better than it is"


class Shadow(Packable):
    """A version is frozen. A River classifier learns as the model in use does."""

    version: int  # 0 for a River classifier
    pipeline: Annotated[Pipeline, ByState]
    # By the candidate's score: first where the model in use was quiet, then where it alerted.
    counts: Array = Field(default_factory=lambda: np.zeros((2, *SHAPE), np.int64))
    probabilities: dict[str, float] = {}  # the candidate's, for verdicts given since it began

    @classmethod
    def of_version(cls, version: int, taught: Taught) -> "Shadow":
        """`taught` is the version as it would be once promoted."""
        settings = Settings(threshold=_NO_ALERTS, budget=Budget(0))
        return cls(version=version, pipeline=Pipeline.of(taught, settings))

    @classmethod
    def of_river(cls, river: RiverSource, taught: Taught, settings: Settings) -> "Shadow":
        """It has the run's verdicts, and its budget of labels."""
        settings = replace(settings, threshold=_NO_ALERTS, explains=False)
        return cls(version=0, pipeline=Pipeline.of(taught, settings, river))

    def add(self, records: Records, output: Output) -> None:
        """`output` is what the model in use made of the records."""
        ours = self.pipeline.process(records).connections
        steps, labelled = step_of(ours.scores["probability"]), ours.records.is_labelled
        alerted = output.connections.scores["alert"].astype(int)
        np.add.at(self.counts[:, CONNECTIONS], (alerted, steps), 1)
        truth = NORMAL + ours.records.is_attack
        np.add.at(self.counts, (alerted[labelled], truth[labelled], steps[labelled]), 1)

    def note(self, verdict: Judge) -> None:
        """A verdict on a question that was drawn at random."""
        probabilities = self.pipeline.probabilities(verdict.records)
        self.probabilities[verdict.subject] = float(probabilities.max(initial=0))

    def compare(
        self, threshold: float, drawn: dict[str, tuple[float, bool, bool, float]]
    ) -> Comparison:
        """At equal numbers of alerts."""
        quiet, alerted = self.counts.sum(axis=2).tolist()
        connections, volume = quiet[CONNECTIONS] + alerted[CONNECTIONS], alerted[CONNECTIONS]
        self.probabilities = {key: p for key, p in self.probabilities.items() if key in drawn}
        sample = Sample.of([(p, *drawn[key][1:]) for key, p in self.probabilities.items()])
        sweep = Sweep.of(self.counts.sum(axis=0), 0, sample)
        step = min(int((from_step_up(sweep.counts[CONNECTIONS]) > volume).sum()), len(GRID) - 1)
        candidate = sweep.at(GRID[step], Prices())
        if sweep.evidence.basis == "labels":
            confusion = Confusion(alerted[ATTACKS], alerted[NORMAL], quiet[ATTACKS], quiet[NORMAL])
        else:
            confusion = sample.confusion(connections, volume)
        return Comparison(
            version=self.version,
            name=river.source.name if (river := self.pipeline.river) else None,
            warning=_FLATTERED if self.pipeline.has_learned_this_input_before else None,
            connections=connections,
            shared_alerts=int(self.counts[1, CONNECTIONS, step:].sum()),
            current=Contender(
                threshold=threshold, alerts=volume, rates=rates_of(confusion, sweep.evidence)
            ),
            candidate=Contender(
                threshold=candidate.threshold, alerts=candidate.alerts, rates=candidate.rates
            ),
        )
