"""Fits the behaviour detector's weights on cases, pulled towards the priors.

A case says that some finding on a true pair is right, and not which. So an intrusion counts by its
most probable true candidate, and a clean input by each of its subjects at its most probable.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from flowgauge.eval.cases.running import unlabelled, without_signatures
from flowgauge.eval.cases.table import Case
from flowgauge.eval.cases.truth import Ends
from flowgauge.feature_extractor.base.compiled import Floats
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.behaviour.finding import Example, Finding
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.behaviour.weights import Weights

_DEVIATION = 0.5  # of a weight about its prior, in log odds
_COST_OF_A_MISS = 4  # in false incidents
_PLAUSIBLE = 0.05  # by the priors. A subject that is less probable teaches nothing.
_SHARPNESS = 4  # of the soft maximum over a subject's candidates
# Most cases are minutes long, have no background, and put the attacker at a private address.
# These patterns and signals would learn that, or need more traffic than a case has.
_KEPT_AT_PRIOR = frozenset(
    """beacon polling long_session dead_server upload dns_commands lateral_movement regular
    like_sized persistent long above_usual nameless rare_peer shared_peer new_peer new_client
    new_habit internal home_peer same_peer site_habit host_habit outbreak""".split()  # noqa: SIM905
)


class Lesson(NamedTuple):
    """What one case teaches: groups of candidates, each of which counts by its strongest."""

    case: Case
    groups: list[list[Example]]


def lesson_of(case: Case) -> Lesson:
    """Judged by the priors and without signatures, so that no fitted weight has shaped it."""
    behaviour, learner = Behaviour(case.home), FindingLearner(Weights.priors())
    candidates: list[Finding] = []
    behaviour.on_candidate = candidates.append
    try:
        for records in unlabelled(case):
            behaviour.observe(without_signatures(records), learner)
    except (InputError, OSError):
        return Lesson(case, [])
    behaviour.finish(learner)
    groups = defaultdict(list)
    for finding in candidates:
        if finding.priority == "low":
            continue  # background, whatever its probability
        if case.is_true(Ends.of_finding(finding)):
            groups[""].append(finding.example)
        elif not case.compromises and finding.probability >= _PLAUSIBLE:
            groups[finding.key].append(finding.example)
    return Lesson(case, list(groups.values()))


def fitted(lessons: Sequence[Lesson]) -> Weights:
    """Each publisher weighs the same. No signal may change its sign."""
    priors, lessons = Weights.priors(), [one for one in lessons if one.groups]
    if not lessons:
        return priors
    start = np.array([*priors.patterns.values(), *priors.signals.values()])
    bounds = [_kept(name, prior) or (None, None) for name, prior in priors.patterns.items()]
    for name, prior in priors.signals.items():
        bounds.append(_kept(name, prior) or ((0, None) if prior > 0 else (None, 0)))
    best = minimize(_Loss(lessons, priors, start), start, jac=True, bounds=bounds).x.tolist()
    count = len(priors.patterns)
    return Weights(
        dict(zip(priors.patterns, best[:count], strict=True)),
        dict(zip(priors.signals, best[count:], strict=True)),
    )


def _kept(name: str, prior: float) -> tuple[float | None, float | None] | None:
    return (prior, prior) if name in _KEPT_AT_PRIOR else None


def fitted_without_each(lessons: Sequence[Lesson]) -> dict[str, Weights]:
    """By the publisher that is left out."""
    publishers = dict.fromkeys(one.case.publisher for one in lessons)
    return {
        name: fitted([one for one in lessons if one.case.publisher != name]) for name in publishers
    }


class _Loss:
    """Logistic loss over the groups, and a Gaussian pull towards the priors."""

    def __init__(self, lessons: Sequence[Lesson], priors: Weights, start: Floats) -> None:
        groups = [group for one in lessons for group in one.groups]
        sizes, shares = [len(one.groups) for one in lessons], _shares(lessons)
        self._inputs = _matrix([example for group in groups for example in group], priors)
        self._group = np.repeat(np.arange(len(groups)), list(map(len, groups)))
        self._first = np.flatnonzero(np.diff(self._group, prepend=-1))
        self._is_attack = np.repeat([bool(one.case.compromises) for one in lessons], sizes)
        # One noisy program makes many subjects, which are not as many separate lessons.
        self._shares, self._start = np.repeat(shares / np.sqrt(sizes), sizes), start

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        log_odds = self._inputs @ weights
        best = np.maximum.reduceat(log_odds, self._first)
        pull = np.exp(_SHARPNESS * (log_odds - best[self._group]))
        pull /= np.add.reduceat(pull, self._first)[self._group]
        of_group = np.add.reduceat(pull * log_odds, self._first)
        slope = pull * (1 + _SHARPNESS * (log_odds - of_group[self._group]))
        losses = np.logaddexp(0, np.where(self._is_attack, -of_group, of_group))
        errors = self._shares * (expit(of_group) - self._is_attack)
        moved = (weights - self._start) / _DEVIATION
        gradient = self._inputs.T @ (errors[self._group] * slope) + moved / _DEVIATION
        return float(self._shares @ losses + moved @ moved / 2), gradient


def _shares(lessons: Sequence[Lesson]) -> Floats:
    """Publishers share each side's total equally. That of intrusions is raised by a miss's cost."""
    sides = [(bool(one.case.compromises), one.case.publisher) for one in lessons]
    cases, totals = Counter(sides), Counter(is_attack for is_attack, _ in sides)
    publishers = Counter(is_attack for is_attack, _ in cases)
    totals[True] *= _COST_OF_A_MISS
    return np.array([totals[side[0]] / publishers[side[0]] / cases[side] for side in sides])


def _matrix(examples: Sequence[Example], priors: Weights) -> csr_array:
    patterns = {name: at for at, name in enumerate(priors.patterns)}
    signals = {name: at for at, name in enumerate(priors.signals, len(patterns))}
    cells = [(row, patterns[example.pattern], 1.0) for row, example in enumerate(examples)]
    for row, example in enumerate(examples):
        cells += [(row, signals[name], value) for name, value in example.inputs.items()]
    rows, columns, values = zip(*cells, strict=True)
    return csr_array((values, (rows, columns)), shape=(len(examples), len(patterns) + len(signals)))
