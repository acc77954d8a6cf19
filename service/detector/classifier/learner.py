"""One sensor's learner: it scores, asks, takes verdicts and refits, all in a repeatable order."""

import json
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.detector.classifier.activities import (
    MAX_ACTIVITIES,
    UNNAMED_ATTACK,
    Namer,
    teach_name,
)
from flowgauge.service.detector.classifier.asking import new_asker, note_answer, recount
from flowgauge.service.detector.classifier.head import Head
from flowgauge.service.detector.classifier.inputs import WIDTH
from flowgauge.service.detector.classifier.leaves import leaves_of
from flowgauge.service.detector.classifier.memory import LASTING_VERDICT, NO_VERDICT, Memory
from flowgauge.service.detector.classifier.model import Model, ModelInfo
from flowgauge.service.detector.classifier.prototypes import strangeness
from flowgauge.service.detector.classifier.reasons import Explainer
from flowgauge.service.detector.classifier.refit import refit
from flowgauge.service.detector.classifier.schedule import RefitSchedule
from flowgauge.service.detector.classifier.scoring import Scorer, score_rows
from flowgauge.service.state.budget import Budget

EXAMPLES_A_VERDICT = 8  # they share the weight of one label
_AWAITED = 1024  # questions remembered, so that new trees do not ask them again


@dataclass(frozen=True)
class _Refit:
    trees: Future[Array | None]
    applies_at: int


class Learner:
    def __init__(self, model: Model, budget: Budget, seed: int = 0, explains: bool = False) -> None:
        self.activities = list(model.info.activities)
        self.labels_learned = model.info.labels_learned
        self.refits_adopted = self.refits_refused = 0
        self._model, self._seed = model, seed
        self._random = np.random.default_rng(seed)
        self._memory = Memory(model.examples, model.inputs)
        verdicts = self._memory.examples["verdict"]
        verdicts[verdicts < LASTING_VERDICT] = NO_VERDICT
        self._asker, self._namer = new_asker(budget, seed), Namer.zeros(1)
        self._explainer = Explainer.zeros(1)
        self._state = Scorer.zeros(1), self._asker, self._namer, self._explainer
        self._scorer = Scorer.within(self._state[0])
        self._scorer.explains = explains
        self._awaited: dict[bytes, None] = {}  # the inputs of unanswered questions, oldest first
        self._schedule = RefitSchedule(len(self._memory.label_rows()))
        self._refit: _Refit | None = None
        self._use(Head(model.trees, self._memory))

    @property
    def records(self) -> int:
        """Finished records scored so far: the learner's clock."""
        return int(self._scorer.records)

    def score(
        self, keys: Array, inputs: Array, scores: Array, threshold: float, until: int, delay: int
    ) -> int:
        """Score some rows from the first on, and return how many.

        Stops once `until` records are finished, and `delay` records after a question.
        """
        if self._refit and self.records >= self._refit.applies_at:
            self._finish_refit(self._refit)
        until = min(until, self._refit.applies_at) if self._refit else until
        self._scorer.threshold = threshold
        model = self._head.index, self._head.trees, self._head.weights, self._model.forest
        count = score_rows(keys, inputs, scores, until, delay, self._state, model)
        for question in inputs[:count][scores["asked"][:count]]:
            self._awaited[question.tobytes()] = None
            if len(self._awaited) > _AWAITED:
                del self._awaited[next(iter(self._awaited))]
        return count

    def teach(self, verdict: int, inputs: Array, label: str) -> None:
        """Learn a label for one or many records, in place of any that this verdict gave before."""
        self.withdraw(verdict)
        activity, is_attack = self._activity(label), label != NORMAL
        if len(inputs) > EXAMPLES_A_VERDICT:
            inputs = self._random.choice(inputs, EXAMPLES_A_VERDICT, replace=False)
        self.labels_learned += 1
        weight = 1 / len(inputs)
        for example in inputs:
            row = self._memory.row_for(is_attack, self._random)
            self._head.forget(row)
            self._memory.examples[row] = (
                0,
                verdict,
                self.labels_learned,
                is_attack,
                weight,
                0,
                activity,
            )
            self._memory.inputs[row] = example
            logit = self._head.learn(row, self._random)
            teach_name(self._namer, self._head.leaves[row], activity)
            note_answer(self._asker, self._head.leaves[row])
            self._awaited.pop(example.tobytes(), None)
        self._explainer["is_current"] = False
        if self._schedule.note_label(was_wrong=(logit >= 0) != is_attack) and not self._refit:
            self._begin_refit()

    def withdraw(self, verdict: int) -> None:
        rows = self._memory.rows_of(verdict)
        for row in rows:
            self._head.forget(row)
            self._memory.examples["verdict"][row] = NO_VERDICT
        if len(rows):
            self._head.rehearse_all(np.arange(len(self._memory)), self._random)
            self._use(self._head)

    def drift(self) -> float | None:
        """The share of recent records that are unlike the training data. At home it is 1%."""
        if not self.records:
            return None
        prototypes = self._memory.inputs[self._memory.examples["arrival"] == 0]
        distances = strangeness(self._traffic(), prototypes)
        return float((distances > self._model.info.familiar_distance).mean())

    def model(self) -> Model:
        """All that has been learned so far."""
        changes: dict[str, Any] = {
            "activities": list(self.activities),
            "labels_learned": self.labels_learned,
        }
        info, memory = self._model.info.model_copy(update=changes), self._memory
        return Model(
            info, self._head.trees, self._model.forest, memory.examples.copy(), memory.inputs.copy()
        )

    def state(self) -> dict[str, Any]:
        """More than the model: all it takes to go on as if never stopped. Waits for a refit."""
        model = self.model()
        return {
            "model": vars(model) | {"info": model.info.model_dump()},
            "weights": self._head.weights,
            "tables": [self._state[0], self._asker, self._namer],
            "seed": self._seed,
            "random": json.dumps(self._random.bit_generator.state),
            "awaited": list(self._awaited),
            "schedule": self._schedule.state(),
            "refit": self._refit and [self._refit.trees.result(), self._refit.applies_at],
            "refits": [self.refits_adopted, self.refits_refused],
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        model = Model(**state["model"] | {"info": ModelInfo(**state["model"]["info"])})
        learner = cls(model, Budget(), state["seed"])
        learner._memory.examples[:], learner._head.weights[:] = model.examples, state["weights"]
        for table, stored in zip(learner._state, state["tables"], strict=False):
            table[:] = stored
        learner._random.bit_generator.state = json.loads(state["random"])
        learner._awaited = dict.fromkeys(state["awaited"])
        learner._schedule.restore(state["schedule"])
        if state["refit"]:
            learner._refit = _Refit(Future(), state["refit"][1])
            learner._refit.trees.set_result(state["refit"][0])
        learner.refits_adopted, learner.refits_refused = state["refits"]
        return learner

    def _traffic(self) -> Array:
        return np.array(self._scorer.sample[: self.records])

    def _activity(self, label: str) -> int:
        if label not in self.activities:
            if len(self.activities) == MAX_ACTIVITIES:
                return UNNAMED_ATTACK
            self.activities.append(label)
        return self.activities.index(label)

    def _use(self, head: Head) -> None:
        """Score with this head from now on, and rebuild all that is kept by leaf."""
        self._head = head
        rows = self._memory.label_rows()
        awaited = np.frombuffer(bytearray().join(self._awaited), np.int16).reshape(-1, WIDTH)
        recount(self._asker, head.leaves[rows], leaves_of(head.index, awaited))
        self._namer["taught"], self._explainer["is_current"] = 0, False
        for row in rows:
            teach_name(self._namer, head.leaves[row], self._memory.examples["activity"][row])

    def _begin_refit(self) -> None:
        self._schedule.note_refit()
        memory = Memory(self._memory.examples, self._memory.inputs)
        random = np.random.default_rng([self._seed, self.labels_learned])
        worker = ThreadPoolExecutor(1, "refit")
        trees = worker.submit(refit, self._head.trees, memory, self._traffic(), random)
        worker.shutdown(wait=False)
        self._refit = _Refit(trees, self.records + self._schedule.lead(self.records))

    def _finish_refit(self, pending: _Refit) -> None:
        self._refit = None
        if (trees := pending.trees.result()) is None:
            self.refits_refused += 1
            return
        self.refits_adopted += 1
        head = Head(trees, self._memory)
        head.rehearse_all(np.arange(len(self._memory)), self._random)
        self._use(head)
