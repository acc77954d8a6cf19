"""Logons that fail for many different accounts, from one host."""

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour.marks import Events, Mark
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.distinct import estimate

_FEWEST = 4
_WRONG = (
    r"PREAUTH_FAILED|C_PRINCIPAL_UNKNOWN|CLIENT_REVOKED|LOGON_FAILURE|WRONG_PASSWORD|NO_SUCH_USER"
    r"|invalid ?credentials"
)


def _fails(events: Events) -> Array:
    is_unexplained = events.are("kind", "ntlm") & events.are("is_success", False)
    return events.match("error", _WRONG) | is_unexplained


def _succeeds(events: Events) -> Array:
    is_logon = events.are("is_success", True) & ~events.are("operation", "TGS")
    return is_logon & ~events.match("account", r"\$$")


def _match(subject: Subject) -> Match:
    fanout, accounts = subject.fanout, subject.how_many("account")
    subject.key, subject.peer = f"{subject.key} password spray", subject.dst or ""
    others = estimate(fanout.success_bits, 1) / subject.distinct
    then = ", and then another succeeded" * fanout.has_late_success
    return Match(
        f"{subject.src} failed to log on to {subject.dst} as {accounts} in {subject.lasted}{then}",
        [
            Signal("accounts", between(subject.distinct, _FEWEST - 1, 30), f"{accounts} failed"),
            Signal("then_success", fanout.has_late_success, "one more account then succeeded"),
            Signal(
                "many_users",
                between(others, 0.4, 2),
                "as many accounts succeed, as on a shared host",
            ),
            Signal(
                "relay", subject.candidate.host.is_controller, "it checks logons for other hosts"
            ),
        ],
        "password spray",
    )


PATTERN = Pattern(
    name="password_spray",
    match=_match,
    technique="T1110.003",
    marks=[
        Mark(
            "failed_logon",
            ["kerberos", "ntlm", "ldap"],
            _fails,
            {"account": "account"},
            counts="account",
            succeeds=_succeeds,
        )
    ],
    fanouts={"failed_logon": _FEWEST},
    prior=-0.7,
    priors={"accounts": 4.0, "then_success": 1.0, "many_users": -6.0},
    excused=["scanner"],
    is_routine=True,
)
