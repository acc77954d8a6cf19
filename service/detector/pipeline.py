"""One sensor, from records to scores, alerts and error rates.

It is pure: the same records give the same output, however they are cut into batches."""

from collections import Counter, deque
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from flowgauge.eval.metrics.rolling import RollingEvaluator
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import OPEN, Records
from flowgauge.service.detector.classifier.activities import UNNAMED_ATTACK
from flowgauge.service.detector.classifier.inputs import encode
from flowgauge.service.detector.classifier.learner import Learner
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.classifier.scoring import Score
from flowgauge.service.detector.input_mark import InputMark
from flowgauge.service.detector.open_connections import OpenConnections
from flowgauge.service.detector.scored import Output, Scored
from flowgauge.service.state.budget import Budget

_NEVER = 2**62
_REMEMBERED_INPUTS = 100


@dataclass(frozen=True)
class Settings:
    threshold: float = 0.5
    budget: Budget = field(default_factory=Budget)
    label_delay: int = 100  # records scored between a question and its answer
    seed: int = 0
    explains: bool = False  # whether alerts come with their reasons
    answers: bool = True  # whether a record's own label answers a question about it

    def learner(self, model: Model) -> Learner:
        return Learner(model, self.budget, self.seed, self.explains)


@dataclass(frozen=True)
class _Answer:
    due: int
    verdict: int
    inputs: Array
    label: str


class Pipeline:
    """The evaluator sees every label. The learner sees those it asks for, and sees them late."""

    def __init__(self, model: Model | Learner, settings: Settings) -> None:
        self.threshold = settings.threshold
        self.learner = model if isinstance(model, Learner) else settings.learner(model)
        self.evaluator = RollingEvaluator()
        self.alerts: Counter[str] = Counter()  # by activity
        self.questions = self.answers = 0
        self.frozen = False
        self.settings = settings
        self._awaited: deque[_Answer] = deque()
        self._open, self._mark = OpenConnections(), InputMark()

    @property
    def has_learned_this_input_before(self) -> bool:
        return self._mark.checksum in self.learner.model().info.learned_from

    def model(self) -> Model:
        """The learner's, which notes this input if it learned from it."""
        model = self.learner.model()
        if self.answers and not self.has_learned_this_input_before:
            marks = [*model.info.learned_from, self._mark.checksum]
            model.info.learned_from = marks[-_REMEMBERED_INPUTS:]
        return model

    def process(self, records: Records) -> Output:
        if self.settings.budget.per_day and np.isnan(records.keys["ts"]).any():
            raise InputError("--label-budget", "verdicts a day need an input with times")
        inputs, scores = encode(records), Score.zeros(len(records))
        self._mark.add(records.keys["ts"], inputs)
        raises = np.zeros(len(records), bool)
        at = 0
        while at < len(records):
            at += self._score_some(records, slice(at, None), inputs, scores, raises)
        judged = records.is_labelled & (records.keys["stage"] != OPEN)
        self.evaluator.add(
            scores["probability"][judged], scores["alert"][judged], records.is_attack[judged]
        )
        activities = tuple(self.learner.activities)
        for number, count in enumerate(np.bincount(scores["activity"][raises]).tolist()):
            self.alerts += Counter({activities[number]: count})
        return Output(Scored(records, scores, activities), raises)

    def finish(self) -> None:
        """The input has ended: the answers still awaited arrive."""
        self._answer(_NEVER)

    def teach(self, verdict: int, inputs: Array, label: str) -> None:
        if not self.frozen:
            self.answers += 1
            self.learner.teach(verdict, inputs, label)

    def switch_to(self, model: Model) -> None:
        former, self.learner = self.learner.activities, self.settings.learner(model)
        numbers = {name: number for number, name in enumerate(self.learner.activities)}
        self._open.rename_activities([numbers.get(name, UNNAMED_ATTACK) for name in former])
        self._awaited.clear()

    def state(self) -> dict[str, Any]:
        return {
            "settings": asdict(self.settings),
            "learner": self.learner.state(),
            "evaluator": self.evaluator.state(),
            "alerts": dict(self.alerts),
            "progress": [self.threshold, self.frozen, self.questions, self.answers],
            "awaited": [vars(answer) for answer in self._awaited],
            "open": self._open.state(),
            "mark": asdict(self._mark),
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        learner, budget = Learner.restored(state["learner"]), Budget(**state["settings"]["budget"])
        pipeline = cls(learner, Settings(**state["settings"] | {"budget": budget}))
        pipeline.evaluator.restore(state["evaluator"])
        pipeline.alerts.update(state["alerts"])
        progress = state["progress"]
        pipeline.threshold, pipeline.frozen, pipeline.questions, pipeline.answers = progress
        pipeline._awaited.extend(_Answer(**answer) for answer in state["awaited"])
        pipeline._open, pipeline._mark = OpenConnections(state["open"]), InputMark(**state["mark"])
        return pipeline

    def _score_some(
        self, records: Records, rows: slice, inputs: Array, scores: Array, raises: Array
    ) -> int:
        """Score until the next answer is due. Returns the number of rows."""
        keys, inputs, scores, delay = (
            records.keys[rows],
            inputs[rows],
            scores[rows],
            self.settings.label_delay,
        )
        before = self.learner.records
        self._answer(before)
        until = self._awaited[0].due if self._awaited else _NEVER
        count = self.learner.score(keys, inputs, scores, self.threshold, until, delay)
        keys, scores = keys[:count], scores[:count]
        glimpses = self._open.merge(keys, inputs, scores, raises[rows][:count])
        for row in np.flatnonzero(scores["asked"]).tolist():
            self.questions += 1
            if (label := records.label_names[keys["label"][row]]) and self.settings.answers:
                position = before + int((keys["stage"][: row + 1] != OPEN).sum())
                examples = np.stack(
                    [inputs[row], glimpses[row]] if row in glimpses else [inputs[row]]
                )
                self._awaited.append(_Answer(position + delay, position, examples, label))
        return count

    def _answer(self, now: int) -> None:
        while self._awaited and self._awaited[0].due <= now:
            answer = self._awaited.popleft()
            self.teach(answer.verdict, answer.inputs, answer.label)
