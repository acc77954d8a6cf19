"""Makes a finding of a rule's subject."""

import math
import re
from typing import Any, NamedTuple, cast

from flowgauge.feature_extractor.base.addresses import enclosing_network
from flowgauge.feature_extractor.base.compiled import NONE
from flowgauge.feature_extractor.base.records import SOURCE_ID
from flowgauge.feature_extractor.base.services import ICMP, ICMPV6, PROTOCOL_NAMES
from flowgauge.service.detector.behaviour.finding import Evidence, Example, Finding
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.detections.novelty import DAY_S
from flowgauge.service.detector.detections.rows import DIRECTIONS, Rows
from flowgauge.service.detector.detections.subjects import CHANNEL, HOST, RULE
from flowgauge.service.state.detections import ACTIVITY_PREFIX, Detection, Level
from flowgauge.service.state.priorities import Priority
from flowgauge.service.state.wording import counted, span

# Log odds, each above the default threshold: a rule's author has asked to hear of it.
_LEVELS: dict[Level, tuple[float, Priority]] = {
    "informational": (0.2, "low"),
    "low": (0.4, "low"),
    "medium": (1.1, "medium"),
    "high": (2.5, "high"),
    "critical": (4.0, "high"),
}
_TECHNIQUE = re.compile(r"attack\.(t\d{4}(\.\d{3})?)")
_ARTIFACTS = {
    "path": "path",
    "file_name": "file",
    "fingerprint": "certificate",
    "account": "account",
    "user_agent": "user_agent",
}


class Match(NamedTuple):
    """One row that a rule matched, in plain values."""

    direction: str
    src: str
    dst: str
    port: int | None
    protocol: str | None
    name: str | None
    domain: str | None  # if that is its peer
    source_id: str | None
    artifacts: dict[str, list[str]]

    @classmethod
    def of(cls, rows: Rows, at: int, direction: int) -> "Match":
        """`direction` is a position in `DIRECTIONS`."""
        src, dst = (enclosing_network([int(h[at]) for h in rows.end(s)]) for s in ("src", "dst"))
        protocol, port = int(rows.number("ip_protocol")[at]), int(rows.number("dst_port")[at])
        said = {} if rows.table is None else rows.table.slice(at, 1).to_pylist()[0]
        return cls(
            direction=DIRECTIONS[direction],
            src=src,
            dst=dst,
            port=None if port == NONE or protocol in (ICMP, ICMPV6) else port,
            protocol=PROTOCOL_NAMES.get(protocol),
            name=rows.names.text_at(at),
            domain=None if rows.domains is None else rows.domains.text_at(at),
            source_id=None if said else rows.records.text(SOURCE_ID)[at].as_py(),
            artifacts={kind: [said[name]] for name, kind in _ARTIFACTS.items() if said.get(name)},
        )


def probability_of(example: Example, learner: FindingLearner) -> float:
    """Of any finding. A rule's is its level's, until a verdict says otherwise."""
    if not example.pattern.startswith(ACTIVITY_PREFIX):
        return learner.probability(example)
    if (shift := learner.verdict_shift(example)) < 0:
        return learner.probability(example)
    return 1 / (1 + math.exp(-example.inputs["level"] - shift))


def finding_of(
    rule: Detection, match: Match, subject: Any, learner: FindingLearner, **when: Any
) -> Finding:
    """`subject` is a `Subject`, and `when` the finding's row and time."""
    scope, peak = int(subject["scope"]), int(subject["peak"])
    matches = max(int(subject["matches"]), 1)  # a connection is counted only once it has ended
    is_inbound, is_channel = match.direction == "inbound", scope == CHANNEL
    host, peer = (match.dst, match.src) if is_inbound else (match.src, match.domain or match.dst)
    log_odds, priority = _LEVELS[rule.level]
    example = Example(host, peer if is_channel else "", rule.activity, {"level": log_odds})
    probability = probability_of(example, learner)
    evidence = [Evidence("rule", _described(rule), log_odds)]
    if learner.verdict_shift(example):
        shift = math.log(probability / (1 - probability)) - log_odds
        evidence.append(Evidence("verdict", "an analyst judged the same before", shift))
    parts = [host, peer, match.protocol, match.port][: {CHANNEL: 4, HOST: 1, RULE: 0}[scope]]
    reached = [match.dst] if is_channel and match.direction == "internal" else []
    techniques = (found[1].upper() for found in map(_TECHNIQUE.fullmatch, rule.tags) if found)
    return Finding(
        key=" ".join(map(str, [rule.activity, *parts])),
        subject="channel" if is_channel else "host",
        activity=rule.activity,
        probability=probability,
        priority=priority if probability >= 0.5 else "low",
        summary=f"{rule.title}: {_ends(rule, match, scope)}, {_amount(rule, matches, peak)}",
        evidence=evidence,
        example=example,
        first_seen=float(subject["first_seen"]),
        last_seen=float(subject["last_seen"]),
        quiet_s=DAY_S,
        direction=cast(Any, match.direction),
        hosts=[] if match.direction == "external" else [host, *reached],
        src=match.src,
        dst=match.dst if is_channel or is_inbound else None,
        port=match.port if is_channel else None,
        protocol=match.protocol if is_channel else None,
        name=match.name if is_channel else None,
        connections=matches,
        has_other_addresses=is_channel and bool(match.domain),
        source_id=match.source_id,
        technique=next(techniques, None),
        artifacts=match.artifacts,
        **when,
    )


def _described(rule: Detection) -> str:
    tags = f", tagged {', '.join(rule.tags)}" if rule.tags else ""
    return f'it matches your rule "{rule.title}", of level {rule.level}{tags}'


def _ends(rule: Detection, match: Match, scope: int) -> str:
    if (name := match.name) and rule.source == "dns":
        ends = f"{match.src} asked {match.dst} about {name}"
    else:
        port = "" if match.port is None else f" port {match.port}"
        ends = f"{match.src} to {f'{name} ({match.dst})' if name else match.dst}{port}"
    if scope == RULE:
        return f"too many hosts to list, such as {ends}"
    return ends if scope == CHANNEL else f"{ends} among others"


def _amount(rule: Detection, matches: int, peak: int) -> str:
    if not (correlation := rule.correlation):
        return counted(matches, "match", "matches")
    what = f"values of {correlation.distinct}" if correlation.distinct else "matches"
    return f"{peak:,} {what} within {span(correlation.span_s)}"
