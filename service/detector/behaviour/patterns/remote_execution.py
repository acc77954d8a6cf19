"""One host makes another run a program: by a service, a task, WMI or WinRM."""

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour.marks import Events, Mark
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between
from flowgauge.service.detector.behaviour.signals.windows import calls_to, pair_match
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.distinct import estimate
from flowgauge.service.detector.behaviour.tracking.rows import PEER_WORDS

_ACTS = {
    "service_created": ("created a service on {}", "T1569.002"),
    "task_scheduled": ("scheduled a task on {}", "T1053.005"),
    "wmi_method": ("ran a WMI method on {}", "T1047"),
    "remote_shell": ("opened a WinRM session with {}", "T1021.006"),
    "driver_added": ("installed a printer driver on {}", "T1210"),
    "account_changed": ("created an account, or added one to a group, on {}", "T1098"),
    "object_called": ("called a scripting object on {}", "T1021.003"),
    "program_copied": ("copied a program to {}", "T1570"),
    "service_started": ("started a service on {}", "T1569.002"),
    "odd_pipe": ("opened an unusual named pipe on {}", "T1021.002"),
    "registry_written": ("wrote to the registry of {}", "T1112"),
    "admin_share": ("opened an administrative share of {}", "T1021.002"),
    "remote_object": ("activated an object on {}", "T1021.003"),
}
_PROGRAM = r"\.(exe|dll|sys|scr|com|bat|cmd|ps1|vbs|js|hta|msi)$"
# Those that Windows and its server products serve.
_USUAL_PIPE = (
    r"^((srv|wks|at|nt|key)svcs?|samr|lsarpc|lsass|netlogon|spoolss|winreg|svcctl|eventlog|browser"
    r"|netdfs|epmapper|msftewds|ci_skads|(ms)?sql.*|query|protected_storage|initshutdown|lanman"
    r"|.*[_ ]service|w32time.*|trkwks|efsrpc|cert|dnsserver|llsrpc|router|tapsrv|scerpc)$"
)
_SCRIPTING = ("IDispatch", "00020400-0000-0000-c000-000000000046")


def _is_odd_pipe(events: Events) -> Array:
    is_odd = events.match("file_name", ".") & ~events.match("file_name", _USUAL_PIPE)
    return events.are("operation", "pipe") & is_odd


def _calls_object(events: Events) -> Array:
    return events.are("interface", *_SCRIPTING) & events.match("operation", r"^invoke$|(^|-)6$")


def _is_copied(events: Events) -> Array:
    is_sent = events.are("via", "smb") & events.are("is_upload", True)
    is_named = events.are("operation", "write") & events.match("file_name", _PROGRAM)
    return is_named | (is_sent & events.are("file_type", "executable", "script"))


def _match(subject: Subject) -> Match:
    match, host = pair_match(subject, _ACTS, "remote execution"), subject.candidate.host
    others = estimate(subject.channel.peer_bits, PEER_WORDS) - 1
    match.signals.append(
        Signal("from_server", host.is_server, "it is a server, which may manage it")
    )
    match.signals.append(
        Signal("shared_target", between(others, 2, 10), f"{others} other hosts do so")
    )
    return match


PATTERN = Pattern(
    name="remote_execution",
    match=_match,
    technique="T1021",
    marks=[
        calls_to("service_created", r"(Create|Change)Service(Config|WOW64)?[AW]|CreateWowService"),
        calls_to("service_started", r"StartService[AW]"),
        calls_to("task_scheduled", r"NetrJobAdd|SchRpcRegisterTask|SchRpcRun"),
        calls_to("wmi_method", r"ExecMethod(Async)?|PutInstance|PutClass"),
        calls_to("driver_added", r"Rpc(Async)?AddPrinterDriver(Ex)?"),
        calls_to("account_changed", r"SamrCreateUser2?InDomain|SamrAddMemberTo(Group|Alias)"),
        Mark("object_called", ["rpc"], _calls_object, is_on_pair=True),
        Mark("odd_pipe", ["smb"], _is_odd_pipe, {"file": "file_name"}, is_on_pair=True),
        calls_to("registry_written", r"BaseRegSetValue"),
        calls_to("remote_object", r"RemoteCreateInstance|RemoteGetClassObject|RemoteActivation"),
        Mark("remote_shell", ["http"], lambda e: e.match("path", r"^/wsman/?$"), is_on_pair=True),
        Mark("program_copied", ["file", "smb"], _is_copied, {"file": "file_name"}, is_on_pair=True),
        Mark(
            "admin_share",
            ["smb"],
            lambda e: e.match("share", r"^(ADMIN|[A-Z])\$$"),
            is_on_pair=True,
        ),
    ],
    gates=[{mark: 1} for mark in _ACTS],
    prior=-2.0,
    priors={
        "service_created": 3.5,
        "task_scheduled": 3.5,
        "wmi_method": 3.0,
        "remote_shell": 2.5,
        "driver_added": 2.5,
        "account_changed": 1.5,
        "object_called": 1.5,
        "odd_pipe": 1.5,
        "program_copied": 1.5,
        "service_started": 1.0,
        "registry_written": 1.5,
        "admin_share": 1.0,
        "remote_object": 0.7,
        "shared_target": -3.0,
    },
    excused=["scanner", "backup"],
    is_routine=True,
)
