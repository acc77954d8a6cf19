"""The learner: it scores, asks, takes labels and refits, all in a repeatable order."""

import json
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from flowgauge.feature_extractor.base.columns import columns_of
from flowgauge.feature_extractor.base.compiled import Array, Floats
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.detector.classifier.activities import (
    NORMAL_ACTIVITY,
    Namer,
    number_of,
    teach_name,
)
from flowgauge.service.detector.classifier.asking import Asker, new_asker, note_answer, recount
from flowgauge.service.detector.classifier.exemptions import (
    Exemption,
    exemptions_state,
    restored_exemptions,
)
from flowgauge.service.detector.classifier.head import Head
from flowgauge.service.detector.classifier.inputs import WIDTH, aligned
from flowgauge.service.detector.classifier.leaves import leaves_of
from flowgauge.service.detector.classifier.memory import Memory, new_examples
from flowgauge.service.detector.classifier.model import Fit, Model, ModelInfo, stored_trees
from flowgauge.service.detector.classifier.prototypes import strangeness
from flowgauge.service.detector.classifier.reach import note_reaches
from flowgauge.service.detector.classifier.reasons import Explainer
from flowgauge.service.detector.classifier.refit import Refusal, refit
from flowgauge.service.detector.classifier.schedule import RefitSchedule
from flowgauge.service.detector.classifier.scoring import (
    Scorer,
    Tables,
    find_probabilities,
    score_rows,
)
from flowgauge.service.state.budget import Budget

_AWAITED = 1024  # questions remembered, so that new trees do not ask them again


@dataclass(frozen=True)
class _Refit:
    outcome: Future[Array | Refusal]
    applies_at: int  # records


class Learner:
    """A model at work. Its labels change its own copy, which `model` returns."""

    def __init__(self, model: Model, budget: Budget, seed: int = 0) -> None:
        self.exemptions = Exemption.zeros(0)
        self.refits: Counter[str] = Counter()  # by outcome: "adopted", or a `Refusal`
        self._seed, self._random = seed, np.random.default_rng(seed)
        self._scorer, self._asker = Scorer.zeros(1), new_asker(budget, seed)
        self._namer = Namer.zeros(1)
        self._awaited: dict[bytes, None] = {}  # the inputs of unanswered questions, oldest first
        self._explainer: Explainer | None = None
        self.start_from(model)

    def start_from(self, model: Model) -> None:
        """Forget its labels for this model's. What it has seen and asked stays."""
        self.activities, self._model = list(model.info.activities), model
        self._labels_learned, self.has_own_labels = model.info.labels_learned, False
        self._refit: _Refit | None = None
        head = model.fit.head()
        self._base = model.base.shared_head if model.base else head
        self._schedule = RefitSchedule(len(head.memory.label_rows()))
        self._use(head)

    @property
    def records(self) -> int:
        """Finished records scored so far: the learner's clock."""
        return int(self._scorer["records"][0])

    @property
    def info(self) -> ModelInfo:
        """Of the model that it started from."""
        return self._model.info

    @property
    def refits_adopted(self) -> int:
        """How many refits brought new trees."""
        return self.refits["adopted"]

    @property
    def refits_refused(self) -> int:
        """How many left the trees as they were."""
        return self.refits.total() - self.refits_adopted

    @property
    def explainer(self) -> Explainer:
        """The same object for as long as the weights stay the same."""
        head = self._head
        self._explainer = self._explainer or Explainer(head.index, head.trees, head.weights.copy())
        return self._explainer

    def score(
        self,
        keys: Array,
        inputs: Array,
        scores: Array,
        threshold: float,
        until: int,
        delay: int,
        is_given: bool = False,
    ) -> int:
        """Score some rows from the first on, all with the same weights, and return how many.

        Stops once `until` records are finished, and `delay` records after a question. If
        `is_given`, the scores already hold probabilities, which stand in for its own.
        """
        if self._refit and self.records >= self._refit.applies_at:
            self._finish_refit(self._refit.outcome.result())
        until = min(until, self._refit.applies_at) if self._refit else until
        self._scorer["threshold"], self._scorer["is_given"] = threshold, is_given
        state = self._scorer, self._asker, self._namer
        count = score_rows(keys, inputs, scores, until, delay, state, self._tables())
        for question in inputs[:count][scores["asked"][:count]]:
            self._awaited[question.tobytes()] = None
            if len(self._awaited) > _AWAITED:
                del self._awaited[next(iter(self._awaited))]
        return count

    def probabilities(self, keys: Array, inputs: Array, given: Floats | None = None) -> Floats:
        """What `score` would give these rows now. It changes nothing."""
        found = np.empty(len(keys)) if given is None else given.copy()
        self._scorer["is_given"] = given is not None
        find_probabilities(keys, inputs, found, self._scorer, self._tables())
        return found

    def teach(self, inputs: Array, label: str) -> None:
        """Learn one label. If it is for several rows, they share its weight."""
        if self._base is self._head:
            self._model = replace(self._model, base=self._model.fit)
            self._base = self._model.fit.shared_head
        self._model, self.has_own_labels = replace(self._model, before_verdicts=None), True
        self._labels_learned += 1
        head, is_attack = self._head, label != NORMAL
        activity = number_of(label, self.activities)
        examples = new_examples(len(inputs), is_attack, activity, self._labels_learned)
        for example, row_inputs in zip(examples, inputs, strict=True):
            row = head.memory.row_for(is_attack, self._random)
            head.forget(row)
            head.memory.examples[row], head.memory.inputs[row] = example, row_inputs
            logit = head.learn(row, self._random)
            note_reaches(self._scorer["reaches"], self._base, head, np.array([row]))
            teach_name(self._namer, head.leaves[row], activity)
            self.note_answer(row_inputs, head.leaves[row])
        self._note_new_weights()
        if self._schedule.note_label(was_wrong=(logit >= 0) != is_attack) and not self._refit:
            self._begin_refit()

    def note_answer(self, inputs: Array, leaves: Array | None = None) -> None:
        """A question about this row is no longer awaited, so that its like may be asked again."""
        leaves = leaves_of(self._head.index, inputs[None])[0] if leaves is None else leaves
        note_answer(self._asker, leaves)
        self._awaited.pop(inputs.tobytes(), None)

    def drift(self) -> float | None:
        """The share of recent records that are unlike the training data. At home it is 1%."""
        if not self.records:
            return None
        memory = self._head.memory
        distances = strangeness(self._traffic(), memory.inputs[memory.examples["arrival"] == 0])
        return float((distances > self._model.info.familiar_distance).mean())

    def model(self) -> Model:
        """All that has been learned so far."""
        return replace(self._model, fit=Fit.of(self._head)).with_info(
            activities=list(self.activities), labels_learned=self._labels_learned
        )

    def state(self) -> dict[str, Any]:
        """More than the model: all it takes to go on as if never stopped. Waits for a refit."""
        asker = {name: self._asker[name][0] for name in Asker.dtype.names or ()}
        return {
            "model": self.model().state(),  # its info names the inputs of the arrays below
            "weights": self._head.weights,
            "has_own_labels": self.has_own_labels,
            "records": self.records,
            "traffic": self._scorer["sample"][0],
            "asker": asker | {"seen": asker["seen"].T},
            "names": self._namer["taught"][0],
            "awaited": self._awaited_inputs(),
            "exemptions": exemptions_state(self.exemptions),
            "seed": self._seed,
            "random": json.dumps(self._random.bit_generator.state),
            "schedule": self._schedule.state(),
            "refit": self._refit and _refit_state(self._refit),
            "refits": dict(self.refits),
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """From a `state`, perhaps written when the features were others."""
        names = state["model"]["info"]["inputs"]
        learner = cls(Model.restored(state["model"]), Budget(), state["seed"])
        learner._head.weights[:], learner._namer["taught"] = state["weights"], state["names"]
        learner._namer["taught_count"] = np.count_nonzero(state["names"])
        learner._scorer["records"], learner.has_own_labels = (
            state["records"],
            state["has_own_labels"],
        )
        learner._scorer["sample"] = aligned(state["traffic"], names)
        for name, value in state["asker"].items():
            if name == "seen":
                learner._asker[name] = aligned(value, names, absent=0).T
            else:
                learner._asker[name] = aligned(value, names) if name == "alerts" else value
        learner._awaited = dict.fromkeys(row.tobytes() for row in aligned(state["awaited"], names))
        if state["exemptions"]:
            learner.exemptions = restored_exemptions(state["exemptions"], names)
        learner._random.bit_generator.state = json.loads(state["random"])
        learner._schedule.restore(state["schedule"])
        if stored := state["refit"]:
            learner._refit = _Refit(Future(), stored["applies_at"])
            outcome = stored.get("refusal") or stored_trees(stored, "trees.", names)
            learner._refit.outcome.set_result(outcome)
        learner.refits.update(state["refits"])
        return learner

    def _tables(self) -> Tables:
        head, base = self._head, self._base
        floor = base.index, base.weights, head.memory.inputs
        return head.index, head.weights, self._model.forest, self.exemptions, floor

    def _traffic(self) -> Array:
        return np.array(self._scorer["sample"][0, : self.records])

    def _awaited_inputs(self) -> Array:
        return np.frombuffer(bytearray().join(self._awaited), np.int16).reshape(-1, WIDTH)

    def _use(self, head: Head) -> None:
        """Score with this head from now on, and rebuild all that is kept by leaf or by row."""
        self._head, rows = head, head.memory.label_rows()
        recount(self._asker, head.leaves[rows], leaves_of(head.index, self._awaited_inputs()))
        self._namer["taught"] = self._scorer["search"] = self._scorer["reaches"] = 0
        note_reaches(self._scorer["reaches"], self._base, head, rows)
        activities = head.memory.examples["activity"]
        for row in rows[activities[rows] != NORMAL_ACTIVITY]:
            teach_name(self._namer, head.leaves[row], activities[row])
        self._note_new_weights()

    def _note_new_weights(self) -> None:
        self._scorer["generation"] += 1
        self._scorer["has_labels"] = self._base is not self._head
        self._explainer = None

    def _begin_refit(self) -> None:
        self._schedule.note_refit()
        head, random = self._head, np.random.default_rng([self._seed, self._labels_learned])
        memory = Memory(head.memory.examples, head.memory.inputs)
        worker = ThreadPoolExecutor(1, "refit")
        outcome = worker.submit(refit, head.trees, memory, self._base, self._traffic(), random)
        worker.shutdown(wait=False)
        self._refit = _Refit(outcome, self.records + self._schedule.lead(self.records))

    def _finish_refit(self, outcome: Array | Refusal) -> None:
        self._refit = None
        if isinstance(outcome, str):
            self.refits[outcome] += 1
            return
        self.refits["adopted"] += 1
        head = Head(outcome, self._head.memory)
        head.rehearse_all(np.arange(len(head.memory)), self._random)
        self._use(head)


def _refit_state(pending: _Refit) -> dict[str, Any]:
    outcome = pending.outcome.result()
    result = {"refusal": outcome} if isinstance(outcome, str) else columns_of(outcome, "trees.")
    return {"applies_at": pending.applies_at, **result}
