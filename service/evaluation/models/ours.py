"""Our own learner, through the very pipeline that `score` runs."""

from dataclasses import dataclass

import numpy as np

from eval.dataset import Dataset, Figures, Verdicts
from feature_extractor.records import Records
from service.budget import Budget
from service.evaluation.datasets import as_records
from service.learner.model import Model
from service.learner.training import Lesson, Recipe, train
from service.pipeline import Pipeline, Settings


@dataclass(frozen=True)
class Ours:
    model: Model
    seed: int = 0
    recipe: Recipe | None = None  # unknown for a model from a file

    @classmethod
    def fit(cls, recipe: Recipe, seed: int, data: Dataset) -> "Ours":
        return cls(train([Lesson.of(data.name, [as_records(data)])], seed, recipe), seed, recipe)

    def predict(self, data: Dataset) -> Verdicts:
        return self.score(as_records(data))[0]

    def adapt(self, data: Dataset, share: float) -> tuple[Verdicts, int]:
        return self.score(as_records(data), share)

    def describe(self) -> Figures:
        return self.recipe.model_dump() if self.recipe else {}

    def score(self, records: Records, share: float = 0) -> tuple[Verdicts, int]:
        # Only alerts get a name, so everything must alert. Learning does not depend on it.
        settings = Settings(threshold=0, budget=Budget(share), seed=self.seed)
        pipeline = Pipeline(self.model, settings)
        scored = pipeline.process(records).connections
        attacks = np.take(scored.activities, scored.scores["activity"])
        return Verdicts(scored.scores["probability"].copy(), attacks), pipeline.questions
