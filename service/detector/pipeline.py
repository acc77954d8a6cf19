"""One run of the classifier, from records to scores, alerts and error rates.

It is pure: the same records give the same output, however they are cut into batches."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from flowgauge.eval.metrics.rolling import RollingEvaluator
from flowgauge.feature_extractor.base.compiled import NONE, Floats
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import OPEN, Records
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.service.detector.answers import NEVER, Answer, Answers
from flowgauge.service.detector.classifier import version1
from flowgauge.service.detector.classifier.activities import UNNAMED_ATTACK
from flowgauge.service.detector.classifier.inputs import encode
from flowgauge.service.detector.classifier.learner import Learner
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.classifier.reasons import Explainer
from flowgauge.service.detector.classifier.refit import BLIND_REFIT
from flowgauge.service.detector.classifier.river_model import (
    Features,
    RiverModel,
    RiverSource,
    features_of,
)
from flowgauge.service.detector.classifier.scoring import Score
from flowgauge.service.detector.classifier.verdicts import Taught
from flowgauge.service.detector.input_mark import InputMark
from flowgauge.service.detector.open_connections import OpenConnections
from flowgauge.service.detector.scored import Output, Scored
from flowgauge.service.state.budget import Budget

_REMEMBERED_INPUTS = 100
_PROGRESS = ("threshold", "frozen", "questions", "answers")


@dataclass(frozen=True)
class Settings:
    """Of one run."""

    threshold: float = 0.5
    budget: Budget = field(default_factory=Budget)
    label_delay: int = 100  # records scored between a question and its answer
    seed: int = 0
    explains: bool = False  # whether alerts can give their reasons
    answers: bool = True  # whether a record's own label answers a question about it


class _Batch:
    """A batch while it is scored, which takes a step for each label that is learned meanwhile."""

    def __init__(self, records: Records, for_river: bool) -> None:
        self.records, self.inputs = records, encode(records)
        self.features = features_of(records) if for_river else []
        self.scores, self.raises = Score.zeros(len(records)), np.zeros(len(records), bool)
        self.scores["reasons"] = NONE
        self.has_labels = bool(records.is_labelled.any())
        self.scored = self.explained = 0  # rows
        self.explainer: Explainer | None = None  # of the rows between those two

    def explain(self) -> None:
        """Find the reasons of the rows scored so far, so that their weights need not be kept."""
        rows = slice(self.explained, self.scored)
        if self.explainer and (alerts := self.scores["alert"][rows]).any():
            self.scores["reasons"][rows][alerts] = self.explainer.reasons(self.inputs[rows][alerts])
        self.explained = self.scored


class Pipeline(Stored):
    """The evaluator sees every label. The learner sees those it asks for, and sees them late."""

    threshold: float
    frozen: bool
    questions: int
    answers: int
    alerts: Counter[str]
    _mark: InputMark
    _inputs_learned: list[int]
    _river_labels: list[Any]

    def __init__(
        self, model: Model | Learner, settings: Settings, river: RiverSource | None = None
    ) -> None:
        self.settings, self.threshold, self.frozen = settings, settings.threshold, False
        self.learner = (
            model if isinstance(model, Learner) else Learner(model, settings.budget, settings.seed)
        )
        self.river = RiverModel(river) if river else None
        self.evaluator = RollingEvaluator()
        self.alerts = Counter()  # by activity
        self.questions = self.answers = 0
        self._awaited, self._open, self._mark = Answers(), OpenConnections(), InputMark()
        self._inputs_learned = self.learner.info.learned_from  # the marks of earlier runs
        self._river_labels = []  # as restored, until `use_river`

    @classmethod
    def of(cls, taught: Taught, settings: Settings, river: RiverSource | None = None) -> Self:
        """One that starts from a model with verdicts."""
        pipeline = cls(taught.model, settings, river)
        pipeline._take_verdicts(taught)
        return pipeline

    def process(self, records: Records) -> Output:
        """Score the next batch."""
        if self.settings.budget.per_day and np.isnan(records.keys["ts"]).any():
            raise InputError("--label-budget", "verdicts a day need an input with times")
        batch = _Batch(records, bool(self.river))
        self._mark.add(records.keys["ts"], batch.inputs)
        while batch.scored < len(records):
            self._score_some(batch)
        if batch.explained:
            batch.explain()
            batch.explainer = None
        scores, activities = batch.scores, tuple(self.learner.activities)
        if (
            batch.has_labels
            and (judged := records.is_labelled & (records.keys["stage"] != OPEN)).any()
        ):
            truth = records.is_attack[judged]
            self.evaluator.add(scores["probability"][judged], scores["alert"][judged], truth)
        counts = np.bincount(scores["activity"][batch.raises]).tolist()
        self.alerts += Counter(dict(zip(activities, counts, strict=False)))
        return Output(Scored(records, scores, activities, batch.explainer), batch.raises)

    def finish(self) -> None:
        """The input has ended: the answers still awaited arrive."""
        self._answer(NEVER)

    def probabilities(self, records: Records) -> Floats:
        """What these records would score now. It changes nothing."""
        given = self.river.probabilities(features_of(records)) if self.river else None
        return self.learner.probabilities(records.keys, encode(records), given)

    def start_from(self, taught: Taught) -> None:
        """Score with this from now on, in place of all that the run has learned."""
        former = self.learner.activities
        self.learner.start_from(taught.model)
        if not self.answers:  # or else the model may be this very run's
            self._inputs_learned = taught.model.info.learned_from
        numbers = {name: number for number, name in enumerate(self.learner.activities)}
        self._open.rename_activities([numbers.get(name, UNNAMED_ATTACK) for name in former])
        self._take_verdicts(taught)

    def use_river(self, source: RiverSource | None, taught: Callable[[], Taught]) -> None:
        """Give a restored pipeline its River classifier back, or another, or none."""
        labels = self.river.labels if self.river else self._river_labels
        self.river, self._river_labels = RiverModel(source, labels) if source else None, []
        if source and not self.learner.has_own_labels:
            self._take_verdicts(taught())

    @property
    def warnings(self) -> list[str]:
        """What the operator should know about its learning."""
        return [BLIND_REFIT] if self.learner.refits["blind"] else []

    @property
    def has_learned_this_input_before(self) -> bool:
        """Whether an earlier run of the same input taught its model."""
        return self._mark.checksum in self._inputs_learned

    def model(self) -> Model:
        """The learner's, which notes this input if it learned from it."""
        model = self.learner.model()
        if not self.answers or self._mark.checksum in model.info.learned_from:
            return model
        marks = [*model.info.learned_from, self._mark.checksum]
        return model.with_info(learned_from=marks[-_REMEMBERED_INPUTS:])

    def state(self) -> Any:
        """As plain values and arrays, for a snapshot."""
        return super().state() | {
            "settings": asdict(self.settings),
            "learner": self.learner.state(),
            "river_labels": self.river.labels if self.river else self._river_labels,
            "evaluator": self.evaluator.state(),
            "awaited": self._awaited.state(),
            "open": self._open.state(),
        }

    @classmethod
    def restored(cls, state: Any) -> Self:
        """From a `state`. A River classifier comes back with `use_river`."""
        learner, budget = Learner.restored(state["learner"]), Budget(**state["settings"]["budget"])
        pipeline = cls(learner, Settings(**state["settings"] | {"budget": budget}))
        pipeline.restore(state)
        pipeline.evaluator.restore(state["evaluator"])
        input_names = state["learner"]["model"]["info"]["inputs"]
        pipeline._awaited.restore(state["awaited"], input_names)
        pipeline._open = OpenConnections.restored(state["open"], input_names)
        return pipeline

    @classmethod
    def from_version1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """A `state`, from one of format version 1."""
        awaited = [
            {name: a[name] for name in ("due", "inputs", "label")} for a in stored["awaited"]
        ]
        progress = dict(zip(_PROGRESS, stored["progress"], strict=True))
        # What a live run had learned now belongs to its sensor.
        has_own_labels = bool(progress["answers"] and stored["settings"]["answers"])
        learner = version1.learner_state(stored["learner"], has_own_labels)
        width = len(learner["model"]["info"]["inputs"])
        new = {
            "open": OpenConnections.from_version1(stored["open"], width),
            "river_labels": [],
            "inputs_learned": learner["model"]["info"].get("learned_from", []),
        }
        return stored | progress | new | {"learner": learner, "awaited": awaited}

    def _take_verdicts(self, taught: Taught) -> None:
        self.learner.exemptions = taught.exemptions
        if self.river:
            labels = [
                (features, verdict.label != NORMAL)
                for verdict, rows in taught.lessons
                for features in features_of(verdict.records[rows])
            ]
            self.river = RiverModel(self.river.source, labels)

    def _score_some(self, batch: _Batch) -> None:
        """Score until the next answer is due."""
        before, delay = self.learner.records, self.settings.label_delay
        self._answer(before)
        until, rows = self._awaited.next_due, slice(batch.scored, None)
        if self.river:  # it predicts ahead, so only rows that come before any answer can
            rows = slice(batch.scored, batch.scored + min(delay + 1, until - before))
            batch.scores["probability"][rows] = self.river.probabilities(batch.features[rows])
        arrays = batch.records.keys[rows], batch.inputs[rows], batch.scores[rows]
        gets_answers = batch.has_labels and self.settings.answers
        count = self.learner.score(
            *arrays, self.threshold, until, delay if gets_answers else NEVER, bool(self.river)
        )
        if self.settings.explains and not self.river:
            if self.learner.explainer is not batch.explainer:
                batch.explain()
            batch.explainer = self.learner.explainer
        keys, inputs, scores = (array[:count] for array in arrays)
        peaks = self._open.merge(keys, inputs, scores, batch.raises[rows][:count])
        self.questions += len(asked := np.flatnonzero(scores["asked"]).tolist())
        for row in asked if gets_answers else ():
            if label := batch.records.label_names[keys["label"][row]]:
                due = before + int((keys["stage"][: row + 1] != OPEN).sum()) + delay
                examples = np.stack([inputs[row], peaks[row]] if row in peaks else [inputs[row]])
                features: Features | None = (
                    batch.features[batch.scored + row] if self.river else None
                )
                self._awaited.append(Answer(due, examples, label, features))
        batch.scored += count

    def _answer(self, now: int) -> None:
        while self._awaited and self._awaited.next_due <= now:
            answer = self._awaited.popleft()
            if not self.frozen:
                self.answers += 1
                self.learner.teach(answer.inputs, answer.label)
                if self.river and answer.features is not None:
                    self.river.learn(answer.features, answer.label != NORMAL)
