"""The verdicts that stand. They belong to the sensor, and its learners are a function of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.classifier.verdicts import (
    Judged,
    Taught,
    taught,
    verdict_number,
    without_verdicts,
)
from flowgauge.service.detector.origins import row_hashes
from flowgauge.service.sensor.lessons import Lesson
from flowgauge.service.sensor.models import opened
from flowgauge.service.sensor.sample_scores import SampleScores
from flowgauge.service.state.codec import Packable, pack, unpack_as
from flowgauge.service.state.documents.learning import Verdict
from flowgauge.service.state.outbox import Outbox

MOST_VERDICTS = 10_000
_MOST_SUBJECTS = 10 * MOST_VERDICTS


class Verdicts(Packable):
    """Each is kept as its packed document, by subject, so that a snapshot only copies bytes."""

    standing: dict[str, bytes] = {}  # oldest first
    judged: list[int] = []  # the numbers of all subjects that have had a verdict or withdrawal
    frozen: tuple[dict[str, bytes], list[int]] | None = None  # those two, as they were then
    _opened: dict[bytes, Lesson] = {}
    _latest: tuple[tuple[bytes, int], Taught] | None = None
    _is_current: bool = False  # whether `_latest` has the verdicts in force
    _finding_learner: FindingLearner | None = None
    _sample_scores: SampleScores | None = None

    def find(self, subject: str) -> Verdict | None:
        """The one that stands on this subject."""
        return lesson.verdict if (lesson := self.lesson(subject)) else None

    def lesson(self, subject: str) -> Lesson | None:
        """Of the one that stands on this subject."""
        return self._open(packed) if (packed := self.standing.get(subject)) else None

    def knows(self, subject: str) -> bool:
        """Not if its only verdict is of format version 1, which only the store has."""
        return subject in self.standing or verdict_number(subject) in self.judged

    def put(self, verdict: Verdict) -> None:
        """In place of any on its subject. One without a label only withdraws."""
        if not self.knows(verdict.id):
            self.judged = [*self.judged[1 - _MOST_SUBJECTS :], verdict_number(verdict.id)]
        self.standing.pop(verdict.id, None)
        if verdict.label:
            self.standing[verdict.id] = pack(verdict)
        if self.frozen:
            return
        self._is_current = False
        if learner := self._finding_learner:
            learner.withdraw(verdict.id)
            _teach(learner, self.lesson(verdict.id))

    def put_all(self, verdicts: Sequence[Verdict]) -> None:
        """Each takes its place by the time at which it was given."""
        self._note_change()
        for verdict in verdicts:
            self.put(verdict)
        by_time = sorted(self.standing.items(), key=lambda pair: self._open(pair[1]).verdict.given)
        self.standing = dict(by_time)

    def duplicate(self) -> "Verdicts":
        """One that can be changed alone, and need not work out again what this has."""
        copy = Verdicts.model_construct(standing=dict(self.standing), judged=self.judged)
        copy._opened, copy._latest = dict(self._opened), self._latest
        return copy

    def become(self, stored: dict[str, bytes | None]) -> None:
        """Take the place of a sensor's, from the packed verdicts by subject. None was withdrawn."""
        standing = {subject: packed for subject, packed in stored.items() if packed}
        if standing != self.standing or len(stored) != len(self.judged):
            self.standing, self.judged = standing, list(map(verdict_number, stored))
            self.put_all([])

    def note_effect(self, verdict: Verdict) -> None:
        """Of one that was just put, and whose effect has been measured since."""
        if before := self.standing.get(verdict.id):
            self.standing[verdict.id] = packed = pack(verdict)
            self._opened[packed] = replace(self._open(before), verdict=verdict)

    def excess(self) -> Verdict | None:
        """If too many stand, the one to go: the oldest on a single connection, if there is any."""
        if len(self.standing) <= MOST_VERDICTS:
            return None
        return self.find(min(self.standing, key=lambda subject: "." not in subject))

    def freeze(self) -> None:
        """Later changes wait for `thaw`."""
        self.frozen = self.frozen or (dict(self.standing), self.judged)

    def thaw(self, now: float, out: Outbox) -> None:
        """Those given meanwhile come into force."""
        waiting = [s for s in self.standing if self.standing[s] != self._in_force().get(s)]
        self.frozen = None
        self._note_change()
        out.put(*(self._restated(subject, now) for subject in waiting))

    @contextmanager
    def as_if_thawed(self) -> Iterator[None]:
        """Meanwhile all that stand are in force, so that the effect of one more can be measured."""
        frozen, self.frozen = self.frozen, None
        self._note_change()
        try:
            yield
        finally:
            self.frozen = frozen
            self._note_change()

    def restate(self, now: float, out: Outbox) -> None:
        """Publish them again, so that they outlive retention."""
        out.put(*(self._restated(subject, now) for subject in self.standing))

    def teach(self, model: Model) -> Taught:
        """Any model, with these verdicts in place of what it already holds of them."""
        return taught(without_verdicts(model, self._numbers_judged()), self._judged())

    def untaught(self, content: bytes) -> Model:
        """The model in this file, less what it holds of these verdicts."""
        return without_verdicts(opened(content), self._numbers_judged())

    def taught_to(self, content: bytes) -> Taught:
        """As `teach`, for the file of the model in use, with which it seldom starts afresh."""
        if self._latest and self._is_current and self._latest[0][0] == content:
            return self._latest[1]
        model, self._is_current = self.untaught(content), True
        key = content, len(model.fit.examples)
        former = self._latest[1] if self._latest and self._latest[0] == key else None
        self._latest = key, taught(model, self._judged(), former)
        return self._latest[1]

    def sample_scores(self) -> SampleScores:
        """For trying one verdict after another."""
        self._sample_scores = self._sample_scores or SampleScores()
        return self._sample_scores

    def finding_learner(self) -> FindingLearner:
        """With the verdicts in force on findings."""
        if not self._finding_learner:
            self._finding_learner = FindingLearner()
            for lesson in self._all_in_force():
                _teach(self._finding_learner, lesson)
        return self._finding_learner

    def are_about(self, records: Records) -> bool:
        """Whether a verdict in force was given on one of these very connections."""
        hashes = [each.hashes for each in self._all_in_force()]
        return bool(hashes and np.isin(np.concatenate(hashes), row_hashes(records)).any())

    def _note_change(self) -> None:
        self._finding_learner, self._sample_scores, self._is_current = None, None, False

    def _in_force(self) -> dict[str, bytes]:
        return self.frozen[0] if self.frozen else self.standing

    def _numbers_judged(self) -> list[int]:
        return self.frozen[1] if self.frozen else self.judged

    def _all_in_force(self) -> list[Lesson]:
        known, standing = self._opened, self._in_force().values()
        self._opened = {packed: known.get(packed) or self._open(packed) for packed in standing}
        return list(self._opened.values())

    def _judged(self) -> list[Judged]:
        return [each.judged for each in self._all_in_force() if len(each.judged.inputs)]

    def _open(self, packed: bytes) -> Lesson:
        if known := self._opened.get(packed):
            return known
        self._opened[packed] = Lesson.of(unpack_as(Verdict, packed))
        return self._opened[packed]

    def _restated(self, subject: str, now: float) -> Verdict:
        packed = self.standing[subject]
        learned = self._in_force().get(subject) == packed
        return self._open(packed).verdict.model_copy(update={"time": now, "learned": learned})


def _teach(learner: FindingLearner, lesson: Lesson | None) -> None:
    if lesson and lesson.example:
        learner.teach(lesson.verdict.id, lesson.example, lesson.verdict.label != NORMAL)
