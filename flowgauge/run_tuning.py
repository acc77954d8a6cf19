"""A tuning file, for runs over files."""

from collections.abc import Sequence

from flowgauge.feature_extractor.reading import Reading
from flowgauge.file_run import FileRun, Result
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.pipeline import Pipeline
from flowgauge.service.state.documents.thresholds import Scope
from flowgauge.service.state.tuning import Tuning
from flowgauge.service.tuning.tuned import Tuned


class RunTuning:
    """Teaches the model once, however many runs there are."""

    def __init__(self, tuning: Tuning, model: Model) -> None:
        self.tuned = Tuned.of(tuning)
        self.taught = self.tuned.verdicts.teach(model)
        self.warnings = [
            f"only a sensor follows a policy, so the threshold for {scope} stays where it was"
            for scope, entry in tuning.threshold.items()
            if entry.policy
        ]

    def threshold(self, scope: Scope, otherwise: float, was_given: bool = False) -> float:
        """One that the user gave goes before the file's."""
        return otherwise if was_given else self.tuned.thresholds.get(scope, otherwise)

    def run(
        self,
        pipeline: Pipeline,
        home: Sequence[str],
        finding_threshold: float,
        every_alert: bool = False,
    ) -> FileRun:
        """As `FileRun` makes one, with the file's verdicts and suppression rules."""
        pipeline.start_from(self.taught)
        return _TunedRun(pipeline, home, finding_threshold, every_alert).under(self)


class _TunedRun(FileRun):
    def under(self, tuning: RunTuning) -> FileRun:
        self._tuning, self.learner = tuning, tuning.tuned.verdicts.finding_learner()
        self._alerting = self._alerting._replace(rules=tuning.tuned.silencer())
        return self

    def result(self, reading: Reading) -> Result:
        result = super().result(reading)
        result.summary["warnings"] += self._tuning.warnings
        return result
