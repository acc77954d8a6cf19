"""Calls that take a domain's or a machine's secrets, or that make it give them away."""

from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal
from flowgauge.service.detector.behaviour.signals.windows import calls_to, pair_match
from flowgauge.service.detector.behaviour.subjects import Subject

_ACTS = {
    "replication": ("asked {} to replicate the directory", "T1003.006"),
    "rogue_controller": ("registered with {} as a domain controller", "T1207"),
    "secrets_read": ("read stored secrets from {}", "T1003.004"),
    "coercion": ("made {} authenticate to it", "T1187"),
    "netlogon_attempts": ("tried again and again to authenticate to the Netlogon of {}", "T1210"),
}
_MANY_ATTEMPTS = 16  # an honest machine needs one or two


def _match(subject: Subject) -> Match | None:
    attempts = subject.marks["netlogon_attempts"]
    is_burst = attempts >= max(_MANY_ATTEMPTS, (subject.last_seen - subject.first_seen) / 60)
    acts = {name: act for name, act in _ACTS.items() if name != "netlogon_attempts" or is_burst}
    if not any(subject.marks[name] for name in acts):
        return None
    match, host = pair_match(subject, acts, "credential theft"), subject.candidate.host
    match.signals.append(
        Signal("controller", host.is_controller, "it is a domain controller itself")
    )
    return match


PATTERN = Pattern(
    name="credential_theft",
    match=_match,
    technique="T1003",
    marks=[
        calls_to("replication", r"DRSGetNCChanges"),
        calls_to("rogue_controller", r"DRSReplicaAdd|DRSAddEntry"),
        calls_to("secrets_read", r"LsarRetrievePrivateData2?|LsarQuerySecret|BaseRegSaveKey(Ex)?"),
        calls_to(
            "coercion",
            r"RpcRemoteFindFirstPrinterChangeNotification(Ex)?|EfsRpcOpenFileRaw|NetrDfs(Add|Remove)StdRoot",
        ),
        calls_to("netlogon_attempts", r"NetrServerAuthenticate[23]?"),
    ],
    gates=[{mark: _MANY_ATTEMPTS if mark == "netlogon_attempts" else 1} for mark in _ACTS],
    prior=-1.0,
    priors={
        "replication": 4.0,
        "rogue_controller": 4.0,
        "secrets_read": 3.5,
        "coercion": 2.0,
        "netlogon_attempts": 4.0,
        "controller": -7.0,
    },
    excused=["backup"],
    is_routine=True,
)
