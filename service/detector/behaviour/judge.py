"""Turns a subject's matches into findings, in the light of what its host and its site have done."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.service.detector.behaviour.catalogue import PATTERNS, SIGNS
from flowgauge.service.detector.behaviour.context_index import ContextIndex
from flowgauge.service.detector.behaviour.finding import Calls, Example, Finding
from flowgauge.service.detector.behaviour.habits import Habits
from flowgauge.service.detector.behaviour.leads import Lead, Leads
from flowgauge.service.detector.behaviour.learner import (
    ANY,
    HIGH_LOG_ODDS,
    FindingLearner,
    probability_of,
)
from flowgauge.service.detector.behaviour.outbreaks import Outbreaks
from flowgauge.service.detector.behaviour.pattern import Match
from flowgauge.service.detector.behaviour.signals.company import (
    context_signals,
    corroboration,
    may_corroborate,
)
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import DAY_S
from flowgauge.service.state.priorities import Priority

LEAST_PROBABILITY = 0.1
_CONFIRMATIONS = (
    "listed", "command_signature", "stage", "program", "server_commands", "after_download",
    "after_address_check", "outbreak",
)  # fmt: skip
_LEAST_KEPT = -4.0  # log odds: no corroboration could lift a weaker lead to `medium`
_MARGIN = 0.3  # log odds by which a lead must differ, to replace another or to be told again
_MOST_ARTIFACTS, _MOST_REASONS = 5, 3


class Occasion(NamedTuple):
    """What one judgement goes by, and when it is made."""

    learner: FindingLearner
    context: ContextIndex
    row: int
    time: float
    source_id: str | None


class Judge(Stored):
    """Makes findings. Signs on one host raise each other, whichever came first."""

    _leads: Leads
    _habits: Habits
    _outbreaks: Outbreaks

    def __init__(self) -> None:
        self._leads, self._habits, self._outbreaks = Leads(), Habits(), Outbreaks()

    def findings(
        self,
        subject: Subject,
        matches: Mapping[str, Match],
        at: Occasion,
        on_candidate: Callable[[Finding], None] | None = None,
    ) -> Iterator[Finding]:
        """Of the subject, unless that is improbable, and of the host's leads that it has raised."""
        leads = self._leads.of(subject.machine, subject.last_seen)
        key = _key_for(subject, leads)
        earlier = leads.pop(key, None)
        facts = subject.facts()
        options = [self._lead(subject, facts, key, *match, at) for match in matches.items()]
        lead = _strongest(options, earlier, subject.host, at.learner)
        if lead.habit:
            self._habits.note(lead.habit, subject.machine, subject.last_seen)
        others = list(leads.values())
        is_promising = lead.log_odds >= _LEAST_KEPT and not lead.is_background
        if is_promising or PATTERNS[lead.pattern].is_prelude:
            leads[key] = lead
        self._leads.keep(subject.machine, leads)
        judged = [(lead, others)]
        has_risen = not earlier or lead.log_odds > earlier.log_odds + _MARGIN
        if key in leads and has_risen and may_corroborate(lead):
            judged += [
                (one, [o for o in (lead, *others) if o is not one]) for one in others if one.facts
            ]
        for one, company in judged:
            told, log_odds = one, one.log_odds
            if added := list(corroboration(one, company)):
                told = replace(one, signals=[*one.signals, *added])
            if added or one is not lead:  # verdicts may have come since an earlier one was judged
                log_odds = at.learner.log_odds(_example(told, subject.host))
            if one is lead or log_odds > one.reported + _MARGIN:
                one.reported, own = log_odds, at if one is lead else at._replace(source_id=None)
                if on_candidate:
                    on_candidate(_finding(told, own))
                if probability_of(log_odds) >= LEAST_PROBABILITY:
                    yield self._told(told, subject, own)

    def _lead(
        self,
        subject: Subject,
        facts: dict[str, Any],
        key: str,
        name: str,
        match: Match,
        at: Occasion,
    ) -> Lead:
        pattern = PATTERNS[name]
        signals = [*match.signals, *context_signals(subject, pattern, at.context)]
        if "listed" in map(attrgetter("name"), signals):  # then company is no excuse
            signals = [s for s in signals if s.name not in ("shared_peer", "well_known")]
        elif match.habit:
            signals += self._habits.signals(match.habit, subject.machine, pattern.is_routine)
        signals = [signal for signal in signals if signal.value]
        lead = Lead(key, name, match.sentence, signals, subject.peer, subject.last_seen)
        lead.habit, lead.artifacts = match.habit, subject.artifacts
        lead.facts = facts | {"technique": match.technique or pattern.technique}
        lead.log_odds = at.learner.log_odds(_example(lead, subject.host))
        lead.has_sign = _may_be_high(lead)
        return lead

    def _told(self, lead: Lead, subject: Subject, at: Occasion) -> Finding:
        """As its own finding, or as the outbreak's that it is part of."""
        is_like_others = lead.log_odds >= 0 and (lead.has_sign or not lead.peer)
        if is_like_others and (
            outbreak := self._outbreaks.join(lead, subject.machine, subject.host)
        ):
            return replace(_finding(outbreak, at, ANY), activity="outbreak")
        return _finding(lead, at)


def _key_for(subject: Subject, leads: Mapping[str, Lead]) -> str:
    """A channel that is tracked both by name and by address is one finding."""
    if subject.key in leads or subject.kind != "channel" or not subject.candidate.patterns:
        return subject.key
    service = {"direction": "outbound", "port": subject.port, "protocol": subject.protocol}
    for key, lead in leads.items():
        is_near = lead.peer == subject.peer or lead.facts.get("dst") == subject.dst
        if is_near and subject.direction == "outbound" and service.items() <= lead.facts.items():
            is_one_nameless = lead.is_by_address or not subject.name
            if lead.peer == subject.peer or is_one_nameless:
                return key
    return subject.key


def _rank(lead: Lead) -> tuple[int, float]:
    """Within a priority, a vague pattern gives way to one that says more."""
    band = (lead.log_odds >= 0) + (lead.log_odds >= HIGH_LOG_ODDS and lead.has_sign)
    return band, lead.log_odds - PATTERNS[lead.pattern].vagueness * (band > 0)


def _strongest(
    options: list[Lead], earlier: Lead | None, host: str, learner: FindingLearner
) -> Lead:
    """A subject that was caught at something today is not cleared by a quiet spell."""
    best = max(options, key=_rank) if len(options) > 1 else options[0]
    if not earlier:
        return best
    artifacts = {
        kind: list(dict.fromkeys([*best.artifacts.get(kind, []), *earlier.artifacts.get(kind, [])]))
        for kind in earlier.artifacts | best.artifacts
    }
    earlier.log_odds = learner.log_odds(_example(earlier, host))
    if _outweighs(earlier, best, learner):
        best = replace(earlier, facts=(earlier.facts or best.facts) | {"last_seen": best.time})
    best.artifacts = {kind: values[:_MOST_ARTIFACTS] for kind, values in artifacts.items()}
    return best


def _outweighs(earlier: Lead, later: Lead, learner: FindingLearner) -> bool:
    """Only new evidence against it lets a lead fall by much."""
    weights = learner.weights.signals
    if any(
        weights[name] * later.inputs[name] < -1 for name in later.inputs.keys() - earlier.inputs
    ):
        return False
    band, strength = _rank(later)
    return _rank(earlier) > (band, strength + _MARGIN)


def _example(lead: Lead, host: str) -> Example:
    return Example(host, lead.peer, lead.pattern, lead.inputs)


def _may_be_high(lead: Lead) -> bool:
    is_inside = lead.pattern == "scan" and lead.direction != "outbound"
    needs_a_sign = PATTERNS[lead.pattern].is_ordinary or is_inside
    return not needs_a_sign or any(
        lead.inputs[name] > 0.5 for name in SIGNS.intersection(lead.inputs)
    )


def _priority(lead: Lead, log_odds: float) -> Priority:
    """The finding threshold, and not this, decides whether it opens an incident."""
    if lead.is_background:
        return "low"
    # Odd but harmless programs show all the signs for a moment. A command channel goes on.
    is_too_early = lead.has("brief") and not any(map(lead.has, _CONFIRMATIONS))
    is_high = log_odds >= HIGH_LOG_ODDS and _may_be_high(lead) and not is_too_early
    return "high" if is_high else "medium"


def _finding(lead: Lead, at: Occasion, host: str | None = None) -> Finding:
    example = _example(lead, host or lead.facts["hosts"][0])
    texts = {name: text for name, _, text in lead.signals}
    for title in lead.artifacts.get("signature", [])[:1]:
        texts |= {
            name: f'{texts[name]} ("{title}")' for name in texts if name.endswith("_signature")
        }
    evidence = at.learner.evidence(example, texts)
    log_odds = sum(item.weight for item in evidence)
    reasons = [item.text for item in evidence if item.name in _REASONS and item.weight > 0.25]
    company = [s.text for s in lead.signals if s.name in ("rare_peer", "shared_peer")]
    facts: dict[str, Any] = lead.facts | {"calls": Calls(*lead.facts["calls"])}
    return Finding(
        **facts,
        key=lead.key,
        activity=lead.pattern,
        probability=probability_of(log_odds),
        priority=_priority(lead, log_odds),
        summary="; ".join([lead.sentence, *reasons[:_MOST_REASONS], *company]),
        evidence=evidence,
        example=example,
        row=at.row,
        time=at.time,
        quiet_s=DAY_S,
        source_id=at.source_id,
        artifacts=lead.artifacts,
    )


_REASONS = (SIGNS | {"post", "server_list", "interpreter", "other_signature"}) - {
    "same_peer",
    "outbreak",
}
