"""Gives a finding its probability: the fitted weights, moved by the verdicts that stand."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Self

from flowgauge.service.detector.behaviour.finding import Evidence, Example
from flowgauge.service.detector.behaviour.weights import Weights, shipped_weights

MOST_VERDICTS = 5000
_OF_ITS_KIND = ("most of its kind are harmless", "few of its kind are harmless")
HIGH_LOG_ODDS = math.log(0.9 / 0.1)
ANY = "*"  # in place of a host or a pattern
_HOSTS_FOR_A_PEER = 2  # with normal verdicts, before they count for any host with that peer
_HOSTS_FOR_A_PATTERN = 3  # and before they move the pattern's weights
_NORMAL, _ATTACK = -4.0, 3.0  # the log odds that a verdict gives its own example
_LEAST_SHIFT, _MOST_SHIFT = -1.0, 3.0  # by learned weights, so that verdicts cannot blind it
_LEARNING_RATE, _PASSES, _MOST_LESSONS = 0.15, 3, 200
# Ways to see a channel's calls. The vague ones would take over as soon as another is excused.
_VAGUE = ("polling", "suspect_channel")
_CALLING = ("beacon", "long_session", "dead_server", *_VAGUE)

_Verdict = tuple[Example, bool]  # and whether it is an attack


def probability_of(log_odds: float) -> float:
    """The logistic function."""
    return 1 / (1 + math.exp(-log_odds))


class FindingLearner:
    """A verdict of attack counts for every host at once. One of normal begins as narrow as its
    example, and widens as other hosts get the same verdict."""

    def __init__(self, weights: Weights | None = None) -> None:
        self.weights = weights or shipped_weights()
        self._verdicts: dict[str, _Verdict] = {}
        self._by_pattern: dict[str, dict[str, _Verdict]] = defaultdict(dict)
        self._by_peer: dict[str, dict[str, _Verdict]] = defaultdict(dict)
        self._changes: dict[str, dict[str, float]] = {}  # to a pattern's weights, once worked out

    def teach(self, subject: str, example: Example, is_attack: bool) -> None:
        """Add a verdict, in place of any on the same subject."""
        self.withdraw(subject)
        for verdicts in (
            self._verdicts,
            self._by_pattern[example.pattern],
            self._by_peer[example.peer],
        ):
            verdicts[subject] = example, is_attack
        self._changes.pop(example.pattern, None)
        if len(self._verdicts) > MOST_VERDICTS:
            self.withdraw(next(iter(self._verdicts)))

    def withdraw(self, subject: str) -> None:
        """As if this subject had never had a verdict."""
        if verdict := self._verdicts.pop(subject, None):
            example = verdict[0]
            del self._by_pattern[example.pattern][subject], self._by_peer[example.peer][subject]
            self._changes.pop(example.pattern, None)

    def probability(self, example: Example) -> float:
        """That it is an attack."""
        return probability_of(self.log_odds(example))

    def log_odds(self, example: Example) -> float:
        """From the pattern's weights, and from verdicts on this host or peer."""
        return self._general(example) + self.verdict_shift(example)

    def evidence(self, example: Example, texts: Mapping[str, str]) -> list[Evidence]:
        """The terms that add up to `log_odds`: the signals, weightiest first, and the rest."""
        weights, fitted = self.weights.signals, self._fitted(example)
        signals = [
            Evidence(name, texts[name], weights.get(name, 0.0) * value)
            for name, value in example.inputs.items()
        ]
        signals.sort(key=lambda item: -abs(item.weight))
        rest = (
            ("verdict", "an analyst judged the same before", self.verdict_shift(example)),
            ("learned", "verdicts on others of its kind", self._moved(example, fitted) - fitted),
            ("pattern", _OF_ITS_KIND[(base := self._base(example)) > 0], base),
        )
        return [item for item in signals if item.weight] + [
            Evidence(*one) for one in rest if one[2]
        ]

    def verdict_shift(self, example: Example) -> float:
        """What verdicts on this very host or peer add. The narrowest decides."""
        if not (verdicts := self._by_peer.get(example.peer)):
            return 0.0
        alike = [verdict for verdict in verdicts.values() if _bears_on(verdict, example.pattern)]
        if own := [verdict for verdict in alike if verdict[0].host == example.host]:
            return self._shift(*own[-1], example)
        normal = [judged for judged, is_attack in alike if not is_attack]
        hosts = {judged.host for judged in normal}
        if ANY in hosts or (example.peer and len(hosts) >= _HOSTS_FOR_A_PEER):
            return self._shift(normal[-1], False, example)
        return (
            _ATTACK
            if example.peer and any(is_attack for _, is_attack in verdicts.values())
            else 0.0
        )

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

    def _base(self, example: Example) -> float:
        return self.weights.patterns.get(example.pattern, 0.0)

    def _fitted(self, example: Example) -> float:
        return self._base(example) + _sum(self.weights.signals, example)

    def _general(self, example: Example) -> float:
        return self._moved(example, self._fitted(example))

    def _moved(self, example: Example, fitted: float) -> float:
        """Verdicts on other subjects never take a finding from `high`."""
        if not self._by_pattern.get(example.pattern):
            return fitted
        if example.pattern not in self._changes:
            self._changes[example.pattern] = self._learned(example.pattern)
        changes = self._changes[example.pattern]
        shift = min(
            max(changes.get("pattern", 0.0) + _sum(changes, example), _LEAST_SHIFT), _MOST_SHIFT
        )
        return (
            max(fitted + shift, HIGH_LOG_ODDS + 1e-9) if fitted >= HIGH_LOG_ODDS else fitted + shift
        )

    def _shift(self, judged: Example, is_attack: bool, example: Example) -> float:
        """A verdict that was written by hand has no signals of its own to outweigh."""
        log_odds = self._general(judged if judged.inputs else example)
        return max(_ATTACK - log_odds, 0) if is_attack else min(_NORMAL - log_odds, 0)

    def _learned(self, pattern: str) -> dict[str, float]:
        """From the fitted weights every time, so that a withdrawn verdict leaves no trace."""
        if not (lessons := _lessons(list(self._by_pattern[pattern].values()))):
            return {}
        from river import linear_model, optim  # slow to import, and needed only now

        model = linear_model.LogisticRegression(optim.SGD(_LEARNING_RATE), intercept_lr=0)
        # The model learns what to add to the fitted log odds, which stand in as its intercept.
        for example, is_attack in lessons * _PASSES:
            model.intercept = self._fitted(example)
            model.learn_one({"pattern": 1.0, **example.inputs}, is_attack)
        return dict(model.weights)


def _bears_on(verdict: _Verdict, pattern: str) -> bool:
    judged, is_attack = verdict
    if judged.pattern == pattern:
        return True
    excused = _CALLING if judged.host == ANY else _VAGUE
    return not is_attack and judged.pattern in _CALLING and pattern in excused


def _sum(weights: Mapping[str, float], example: Example) -> float:
    return sum([weights.get(name, 0.0) * value for name, value in example.inputs.items()])


def _lessons(verdicts: list[_Verdict]) -> list[_Verdict]:
    """The latest of one pattern's verdicts that may move its weights."""
    normal = [example for example, is_attack in verdicts if not is_attack]
    hosts, peers = {e.host for e in normal}, {e.peer or e.host for e in normal}
    is_widespread = min(len(hosts), len(peers)) >= _HOSTS_FOR_A_PATTERN
    return [verdict for verdict in verdicts if verdict[1] or is_widespread][-_MOST_LESSONS:]
