"""A host that lists a domain's users, groups, sessions or trusts."""

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour.marks import Events, Mark
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between
from flowgauge.service.detector.behaviour.signals.windows import calls_to, pair_match
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.distinct import estimate
from flowgauge.service.detector.behaviour.tracking.rows import PEER_WORDS

_ACTS = {
    "sessions_listed": ("listed who is logged on to {}", "T1033"),
    "accounts_listed": ("listed the accounts or groups of {}", "T1087.002"),
    "directory_searched": (
        "searched all the directory of {} for users, groups or computers",
        "T1087.002",
    ),
}


def _is_sweeping(events: Events) -> Array:
    return events.are("operation", "subtree") & events.match(
        "service", r"user|person|group|computer|trust|\*"
    )


def _match(subject: Subject) -> Match:
    match, host = pair_match(subject, _ACTS, "directory reconnaissance"), subject.candidate.host
    calls = sum(subject.marks[name] for name in _ACTS)
    others = estimate(subject.channel.peer_bits, PEER_WORDS) - 1
    rate = calls / max(subject.last_seen - subject.first_seen, 60)
    match.signals.extend(
        [
            Signal("repeated", between(calls, 4, 100), "it asks again and again"),
            Signal("at_once", between(rate, 0.25, 1), "it asked for it all at once"),
            Signal("from_server", host.is_server, "it is a server, which may need to"),
            Signal("shared_target", between(others, 2, 10), f"{others} other hosts do so"),
        ]
    )
    return match


PATTERN = Pattern(
    name="directory_recon",
    match=_match,
    technique="T1087.002",
    marks=[
        calls_to("sessions_listed", r"NetrSessionEnum|NetrWkstaUserEnum"),
        calls_to(
            "accounts_listed",
            r"SamrEnumerate(Users|Groups|Aliases)InDomain|SamrGetMembersIn(Group|Alias)|SamrQueryDisplayInformation\d?",
        ),
        Mark("directory_searched", ["ldap"], _is_sweeping, is_on_pair=True),
    ],
    gates=[{mark: 1} for mark in _ACTS],
    prior=-2.8,
    priors={"sessions_listed": 2.5, "accounts_listed": 1.8, "directory_searched": 1.0},
    excused=["scanner"],
    is_routine=True,
)
