"""Gives a finding its probability: prior weights, moved by the verdicts that stand."""

import math
from collections import defaultdict
from dataclasses import asdict
from typing import Any, Self

from flowgauge.service.detector.behaviour.finding import Example
from flowgauge.service.detector.behaviour.priors import PATTERNS, SIGNALS

MOST_VERDICTS = 5000
_HOSTS_FOR_A_PEER = 2  # with normal verdicts, before they count for any host with that peer
_HOSTS_FOR_A_PATTERN = 3  # and before they move the pattern's weights
_NORMAL, _ATTACK = -4.0, 3.0  # the log odds that a verdict gives its own example
_LEAST_SHIFT, _MOST_SHIFT = -1.0, 3.0  # by learned weights, so that verdicts cannot blind it
_LEARNING_RATE, _PASSES = 0.15, 3

_Scope = tuple[str, str, str]  # a host, a peer and a pattern; "*" stands for any


class FindingLearner:
    """A verdict of attack counts for every host at once. One of normal begins as narrow as its
    example, and widens as other hosts get the same verdict."""

    def __init__(self) -> None:
        self._verdicts: dict[str, tuple[Example, bool]] = {}
        self._weights: dict[str, dict[str, float]] = {}  # by pattern, where verdicts moved them
        self._shifts: dict[_Scope, float] = {}
        self._is_fitted = True

    def teach(self, subject: str, example: Example, is_attack: bool) -> None:
        """Add a verdict, in place of any on the same subject."""
        self._verdicts.pop(subject, None)
        self._verdicts[subject] = example, is_attack
        if len(self._verdicts) > MOST_VERDICTS:
            del self._verdicts[next(iter(self._verdicts))]
        self._is_fitted = False

    def withdraw(self, subject: str) -> None:
        """As if this subject had never had a verdict."""
        self._verdicts.pop(subject, None)
        self._is_fitted = False

    def probability(self, example: Example) -> float:
        """That it is an attack."""
        return 1 / (1 + math.exp(-self.log_odds(example)))

    def log_odds(self, example: Example) -> float:
        """From the pattern's weights, and from verdicts on this host or peer."""
        return self._general_log_odds(example) + self.verdict_shift(example)

    def verdict_shift(self, example: Example) -> float:
        """What verdicts on this very host or peer add. The narrowest decides."""
        self._fit()
        host, peer, pattern = example.host, example.peer, example.pattern
        scopes = (host, peer, pattern), ("*", peer, pattern), ("*", peer, "*")
        return next((self._shifts[scope] for scope in scopes if scope in self._shifts), 0.0)

    def state(self) -> dict[str, Any]:
        """As plain values and arrays, for a snapshot."""
        verdicts = self._verdicts.items()
        return {
            "verdicts": [
                {"subject": subject, "example": asdict(example), "is_attack": is_attack}
                for subject, (example, is_attack) in verdicts
            ]
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """The reverse of `state`."""
        learner = cls()
        for verdict in state["verdicts"]:
            learner.teach(verdict["subject"], Example(**verdict["example"]), verdict["is_attack"])
        return learner

    def _general_log_odds(self, example: Example) -> float:
        self._fit()
        prior = _sum(_prior_weights(example.pattern), example)
        if example.pattern not in self._weights:
            return prior
        learned = _sum(self._weights[example.pattern], example)
        return prior + min(max(learned - prior, _LEAST_SHIFT), _MOST_SHIFT)

    def _fit(self) -> None:
        """From the priors every time, so that a withdrawn verdict leaves no trace."""
        if self._is_fitted:
            return
        self._is_fitted, self._shifts = True, {}
        by_pattern = defaultdict(list)
        for example, is_attack in self._verdicts.values():
            by_pattern[example.pattern].append((example, is_attack))
        lessons = {pattern: _general(verdicts) for pattern, verdicts in by_pattern.items()}
        self._weights = {
            pattern: _fitted(pattern, some) for pattern, some in lessons.items() if some
        }
        normal_on = defaultdict(set)
        for example, is_attack in self._verdicts.values():
            host, peer, pattern = example.host, example.peer, example.pattern
            log_odds = self._general_log_odds(example)
            shift = max(_ATTACK - log_odds, 0) if is_attack else min(_NORMAL - log_odds, 0)
            self._shifts[host, peer, pattern] = shift
            if peer and is_attack:
                self._shifts["*", peer, "*"] = _ATTACK
            elif peer:
                normal_on[peer, pattern].add(host)
                if len(normal_on[peer, pattern]) >= _HOSTS_FOR_A_PEER:
                    self._shifts["*", peer, pattern] = shift


def _prior_weights(pattern: str) -> dict[str, float]:
    return {"pattern": PATTERNS.get(pattern, 0.0), **SIGNALS}


def _sum(weights: dict[str, float], example: Example) -> float:
    inputs = example.inputs.items()
    return weights["pattern"] + sum(weights.get(name, 0.0) * value for name, value in inputs)


def _general(verdicts: list[tuple[Example, bool]]) -> list[tuple[Example, bool]]:
    """Those of one pattern's verdicts that may move its weights."""
    normal = [example for example, is_attack in verdicts if not is_attack]
    hosts, peers = {e.host for e in normal}, {e.peer or e.host for e in normal}
    is_widefanout = min(len(hosts), len(peers)) >= _HOSTS_FOR_A_PATTERN
    return [verdict for verdict in verdicts if verdict[1] or is_widefanout]


def _fitted(pattern: str, verdicts: list[tuple[Example, bool]]) -> dict[str, float]:
    from river import linear_model, optim  # slow to import, and needed only now

    model = linear_model.LogisticRegression(optim.SGD(_LEARNING_RATE), intercept_lr=0)
    # The model learns what to add to the prior, whose log odds stand in as its intercept.
    priors = _prior_weights(pattern)
    for example, is_attack in verdicts * _PASSES:
        model.intercept = _sum(priors, example)
        model.learn_one({"pattern": 1.0, **example.inputs}, is_attack)
    changes = model.weights
    return {name: prior + changes.get(name, 0.0) for name, prior in priors.items()}
