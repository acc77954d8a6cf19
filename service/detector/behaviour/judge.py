"""Turns a subject's matches into a finding, in the light of what else its host has done."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from flowgauge.service.detector.behaviour.context_index import ContextIndex
from flowgauge.service.detector.behaviour.finding import Evidence, Example, Finding, Priority
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.behaviour.pattern import Match as _Match
from flowgauge.service.detector.behaviour.pattern import Signal
from flowgauge.service.detector.behaviour.patterns import PATTERNS
from flowgauge.service.detector.behaviour.priors import SIGNALS
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import DAY_S

LEAST_PROBABILITY, MEDIUM_PROBABILITY, HIGH_PROBABILITY = 0.1, 0.5, 0.9
_CORROBORATES_PEER, _CORROBORATES_HOST = -1.0, 2.0  # log odds, without corroboration
_MARGIN = 0.3  # log odds by which an earlier match must be the stronger, to be kept
_MOST_HOSTS, _MOST_A_HOST = 10_000, 16
_LEAST_WEIGHT = 0.05  # of evidence that is worth showing

_SIGNS = ("nameless", "not_looked_up", "odd_port", "unrecognised", "same_peer", "listed")
_CONCLUSIVE_INSIDE = {"guessed_login", "lateral_movement"}
# The signals that a summary mentions, each above this value.
_IN_SUMMARY = {"listed": 0, "nameless": 0.3, "not_looked_up": 0.3, "rare_peer": 0, "shared_peer": 0}


class Match(NamedTuple):
    pattern: str
    sentence: str
    signals: list[Signal]


class _Earlier(NamedTuple):
    """A subject's strongest recent match."""

    peer: str
    time: float
    log_odds: float
    match: Match


class Judge:
    """Makes findings. It remembers each host's recent matches, which corroborate each other."""

    def __init__(self) -> None:
        self._earlier: dict[str, dict[str, _Earlier]] = {}  # by host, then by key; oldest first

    def finding(
        self,
        subject: Subject,
        matches: dict[str, _Match],
        learner: FindingLearner,
        index: ContextIndex,
        **when: Any,
    ) -> Finding | None:
        """For its strongest match, unless that is improbable. `when` is its row and time."""
        match = self._strongest(subject, [Match(n, *m) for n, m in matches.items()], learner, index)
        signals = [*_signals(subject, match, index), *self._corroboration(subject, match)]
        example = _example(subject, match, signals)
        probability = learner.probability(example)
        if probability < LEAST_PROBABILITY:
            return None
        evidence = [Evidence(name, text, SIGNALS[name] * value) for name, value, text in signals]
        if shift := learner.verdict_shift(example):
            evidence.append(Evidence("verdict", "an analyst judged the same before", shift))
        evidence = [item for item in evidence if abs(item.weight) >= _LEAST_WEIGHT]
        evidence.sort(key=lambda item: -abs(item.weight))
        is_internal = subject.direction == "internal" and subject.dst
        return Finding(
            key=subject.key,
            subject=subject.kind,
            activity=match.pattern,
            probability=probability,
            priority=_priority(subject, example, probability),
            summary=_summary(match, signals),
            evidence=evidence,
            example=example,
            first_seen=subject.first_seen,
            last_seen=subject.last_seen,
            quiet_s=DAY_S,
            direction=subject.direction,
            hosts=[subject.host, *([str(subject.dst)] if is_internal else [])],
            src=subject.src,
            dst=subject.dst,
            port=subject.port,
            protocol=subject.protocol,
            name=subject.name,
            connections=subject.connections,
            targets=subject.targets,
            has_other_addresses=subject.has_other_addresses,
            calls=subject.calls,
            technique=PATTERNS[match.pattern].technique,
            **when,
        )

    def state(self) -> list[dict[str, Any]]:
        """As plain values and arrays, for a snapshot."""
        return [
            {"host": host, "key": key, **earlier._asdict(), "match": earlier.match._asdict()}
            for host, by_key in self._earlier.items()
            for key, earlier in by_key.items()
        ]

    def restore(self, state: list[dict[str, Any]]) -> None:
        """Take back what `state` gave."""
        for stored in state:
            signals = [Signal(*signal) for signal in stored["match"]["signals"]]
            match = Match(**stored["match"] | {"signals": signals})
            earlier = _Earlier(stored["peer"], stored["time"], stored["log_odds"], match)
            self._earlier.setdefault(stored["host"], {})[stored["key"]] = earlier

    def _recent(self, subject: Subject) -> dict[str, _Earlier]:
        by_key = self._earlier.get(subject.host, {}).items()
        return {key: one for key, one in by_key if abs(subject.last_seen - one.time) < DAY_S}

    def _strongest(
        self, subject: Subject, found: list[Match], learner: FindingLearner, index: ContextIndex
    ) -> Match:
        """A subject that was caught at something today is not cleared by a quiet spell."""

        def weighed(match: Match, time: float) -> _Earlier:
            example = _example(subject, match, _signals(subject, match, index))
            return _Earlier(subject.peer, time, learner.log_odds(example), match)

        # A listed peer is evidence for any other pattern, which says more.
        matches = [m for m in found if m.pattern != "indicator"]
        options = [weighed(match, subject.last_seen) for match in found]
        best = max(options, key=lambda one: one.log_odds + _MARGIN * (one.match in matches))
        recent = self._recent(subject)
        if earlier := recent.pop(subject.key, None):
            earlier = weighed(earlier.match, earlier.time)
            best = earlier if earlier.log_odds > best.log_odds + _MARGIN else best
        if best.log_odds >= _CORROBORATES_PEER and not _is_background(subject, best.match.pattern):
            recent[subject.key] = best
        self._remember(subject.host, recent)
        return best.match

    def _remember(self, host: str, recent: dict[str, _Earlier]) -> None:
        self._earlier.pop(host, None)
        if len(recent) > _MOST_A_HOST:
            del recent[min(recent, key=lambda key: recent[key].log_odds)]
        if recent:
            self._earlier[host] = recent
        if len(self._earlier) > _MOST_HOSTS:
            del self._earlier[next(iter(self._earlier))]

    def _corroboration(self, subject: Subject, match: Match) -> Iterator[Signal]:
        """Findings of another kind on the same host, each as it stood on its own."""
        others = [
            one
            for key, one in self._recent(subject).items()
            if key != subject.key and one.match.pattern != match.pattern
        ]
        # Only by address: one vendor's domain has many services.
        with_peer = [one for one in others if one.peer == subject.peer]
        if with_peer and subject.peer in (subject.src, subject.dst):
            other = max(with_peer, key=lambda one: one.log_odds)
            value = min(2 / (1 + math.exp(-other.log_odds)), 1)
            yield Signal("same_peer", value, f"also, {other.match.sentence}")
        elif strong := [one for one in others if one.log_odds >= _CORROBORATES_HOST]:
            activity = strong[-1].match.pattern.replace("_", " ")
            yield Signal("same_host", 1, f"the host also has a strong finding of {activity}")


def _signals(subject: Subject, match: Match, index: ContextIndex) -> list[Signal]:
    signals = list(match.signals)
    far_end = subject.src if subject.direction == "inbound" else subject.dst
    source = index.list_with_name(subject.name) or index.list_with_address(far_end)
    if source:
        signals = [signal for signal in signals if signal.name not in ("rare_peer", "shared_peer")]
        signals.append(Signal("listed", 1, f"the peer is listed in {source}"))
    roles = index.roles_of(subject.src) | (index.roles_of(subject.dst) & {"backup"})
    for role in sorted(roles):
        if role in PATTERNS[match.pattern].excused:
            signals.append(Signal("role", 1, f"this is the work of a {role} host"))
        elif role == "proxy":
            signals.append(Signal("proxy", 1, "it is a proxy, and calls on behalf of others"))
    return signals


def _example(subject: Subject, match: Match, signals: list[Signal]) -> Example:
    inputs = {name: float(value) for name, value, _ in signals if value}
    return Example(subject.host, subject.peer, match.pattern, inputs)


def _is_background(subject: Subject, pattern: str) -> bool:
    """Every address on the Internet is scanned, so it says nothing about this one."""
    return pattern == "scan" and subject.direction == "inbound"


def _priority(subject: Subject, example: Example, probability: float) -> Priority:
    pattern, inputs = example.pattern, example.inputs
    if probability < MEDIUM_PROBABILITY or _is_background(subject, pattern):
        return "low"
    needs_a_sign = PATTERNS[pattern].is_ordinary or (
        subject.direction != "outbound" and pattern not in _CONCLUSIVE_INSIDE
    )
    has_a_sign = any(inputs.get(name, 0) > 0.5 for name in _SIGNS)
    is_high = probability >= HIGH_PROBABILITY and (has_a_sign or not needs_a_sign)
    return "high" if is_high else "medium"


def _summary(match: Match, signals: list[Signal]) -> str:
    texts = {name: text for name, value, text in signals if value > _IN_SUMMARY.get(name, math.inf)}
    return "; ".join([match.sentence, *(texts[name] for name in _IN_SUMMARY if name in texts)])
