"""Our own learner, through the very pipeline that `score` runs."""

from dataclasses import dataclass

import numpy as np

from flowgauge.eval.metrics.dataset import Dataset, Figures, Verdicts
from flowgauge.eval.models.datasets import as_records
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.classifier.training import Lesson, Recipe, train
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.state.budget import Budget


@dataclass(frozen=True)
class Ours:
    """A model, with the verbs of the other detectors."""

    model: Model
    seed: int = 0
    recipe: Recipe | None = None  # unknown for a model from a file

    @classmethod
    def fit(cls, recipe: Recipe, seed: int, data: Dataset) -> "Ours":
        """As `flowgauge train` does."""
        return cls(train([Lesson.of(data.name, [as_records(data)])], seed, recipe), seed, recipe)

    def predict(self, data: Dataset) -> Verdicts:
        """Frozen."""
        return self.score(as_records(data))[0]

    def adapt(self, data: Dataset, share: float) -> tuple[Verdicts, int]:
        """While it learns this share of the labels. Also returns how many it asked for."""
        return self.score(as_records(data), share)

    def describe(self) -> Figures:
        """For the report."""
        return self.recipe.model_dump() if self.recipe else {}

    def score(self, records: Records, share: float = 0) -> tuple[Verdicts, int]:
        """As `adapt`, for records."""
        # Only alerts get a name, so everything must alert. Learning does not depend on it.
        settings = Settings(threshold=0, budget=Budget(share), seed=self.seed)
        pipeline = Pipeline(self.model, settings)
        scored = pipeline.process(records).connections
        attacks = np.take(scored.activities, scored.scores["activity"])
        return Verdicts(scored.scores["probability"].copy(), attacks), pipeline.questions
