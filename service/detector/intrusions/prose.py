"""An intrusion in plain words: one sentence for a list or a chat, and a paragraph for a manager."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import PurePosixPath

from flowgauge.service.detector.intrusions.acts import Act, IncidentFields
from flowgauge.service.detector.intrusions.intrusion import (
    Intrusion,
    Observable,
    ObservableKind,
    Victim,
)
from flowgauge.service.detector.intrusions.joining import Chain
from flowgauge.service.detector.intrusions.observables import artifacts_of
from flowgauge.service.state.detections import ACTIVITY_PREFIX
from flowgauge.service.state.wording import counted

_TOLD_HOSTS, _NAMED = 3, 2
_NUMBERS = {2: "Two", 3: "Three", 4: "Four", 5: "Five"}
_PEERS: dict[ObservableKind, str] = {"address": "addresses", "domain": "domains"}

# What a host did, by activity, or else by technique or stage. `{}` is whom it did that to.
_DOWNLOADED = "downloaded a program{programs} from {}"
_DEEDS = {
    "dead_server": "kept trying to reach {}",
    "indicator": "contacted {}, which your lists name",
    "reverse_shell": "gave a command shell to {}",
    "T1105": _DOWNLOADED,
    "T1071.004": "hid messages in name lookups for {}",
    "T1568.002": "looked for its controller under made-up names",
    "T1110": "tried passwords on {}",
    "T1016": "looked up its public address at {}",
    "T1033": "listed who is logged on to {}",
    "T1087": "listed the accounts of {}",
    "T1207": "posed as a domain controller to {}",
    "T1496": "mined cryptocurrency for {}",
    "command_and_control": "kept in touch with {}",
    "reconnaissance": "probed {}",
    "discovery": "probed {}",
    "credential_access": "went after passwords on {}",
    "lateral_movement": "reached into {}",
    "collection": "gathered data from {}",
    "exfiltration": "sent data{data} out to {}",
    "impact": "attacked {}",
}
_WAYS_IN = (
    "initial_access",
    "execution",
    "persistence",
    "privilege_escalation",
    "credential_access",
)
_PROGRAMS = (".exe", ".dll", ".msi", ".ps1", ".sh", ".bat", ".vbs", ".hta", ".jar")
_ARCHIVES = (".7z", ".zip", ".rar", ".gz", ".tgz", ".tar")
_MAILED, _LOOKED_UP = "called mail servers, as senders of spam do", "looked up suspect names"
_BROKEN_INTO, _OTHER_DEED = "was broken into from {}", "had suspect traffic with {}"


def summary(chain: Chain, hosts: Sequence[Victim]) -> str:
    """It has no user, file or path, so that a chat may carry it."""
    told, rest = _told(chain, hosts, {}, _NAMED)
    clauses = [
        f"{host.name or host.address} then {deeds}"
        if host.reached_from
        else f"{host.called} {deeds}"
        for host, deeds in told
    ]
    if rest:
        clauses.append(f"{counted(len(rest), 'more host')} {'are' if rest[1:] else 'is'} affected")
    return "; ".join(clauses)


def story(
    chain: Chain,
    brief: Intrusion,
    whole: Mapping[str, IncidentFields],
    observables: Sequence[Observable],
) -> str:
    """Who was affected, what each did, and what to do now."""
    told, rest = _told(chain, brief.hosts, whole, _TOLD_HOSTS)
    sentences = [_opening(brief, count := len(told) + len(rest))]
    for position, (host, deeds) in enumerate(told):
        if not position:
            start = "It began on" if count > 1 else "The machine is"
        else:
            start = "Next came" if host.reached_from else "It also involves"
        sentences.append(f"{start} {_introduced(host)}.")
        sentences.append(f"{'That machine' if count > 1 else 'It'} {deeds}.")
    if rest:
        sentences.append(f"Also affected: {_listed([host.called for host in rest], 'machine', 5)}.")
    return " ".join([*sentences, *_advice(brief, observables)])


def _told(
    chain: Chain, hosts: Sequence[Victim], whole: Mapping[str, IncidentFields], most: int
) -> tuple[list[tuple[Victim, str]], list[Victim]]:
    """The first few affected hosts that add something, each with its deeds; and the others."""
    affected, called = _affected(hosts), {host.key: host.called for host in hosts}
    told: dict[tuple[str, str | None], Victim] = {}
    for host in affected[:most]:
        told.setdefault((_deeds(chain, host, called, whole), host.reached_from), host)
    keys = {host.key for host in told.values()}
    rest = [host for host in affected if host.key not in keys]
    return [(host, deeds) for (deeds, _), host in told.items()], rest


def _affected(hosts: Sequence[Victim]) -> list[Victim]:
    return [host for host in hosts if host.state == "affected"]


def _opening(brief: Intrusion, count: int) -> str:
    verb = "was" if count == 1 else "were"
    if brief.status != "attack":
        verb = f"{verb} probably" if brief.priority == "high" else "may have been"
    machines = "One machine" if count == 1 else f"{_NUMBERS.get(count, count)} machines"
    return f"{machines} {verb} compromised{_period(brief.first_seen, brief.last_seen)}."


def _period(first_seen: float | None, last_seen: float | None) -> str:
    if not (first_seen and last_seen):
        return ""
    first, last = (datetime.fromtimestamp(time, UTC) for time in (first_seen, last_seen))
    day, last_day = (f"{time.day} {time:%B %Y}" for time in (first, last))
    if day != last_day:
        return f", with activity from {day} at {first:%H:%M} to {last_day} at {last:%H:%M} UTC"
    if f"{first:%H:%M}" == f"{last:%H:%M}":
        return f" on {day}, at {first:%H:%M} UTC"
    return f" on {day}, with activity from {first:%H:%M} to {last:%H:%M} UTC"


def _introduced(host: Victim) -> str:
    role = f", a {host.roles[0].replace('_', ' ')}" if host.roles else ""
    if not (users := [user.value for user in host.users]):
        return f"{host.called}{role}"
    accounts = "the account" if len(users) == 1 else "the accounts"
    verb = "was" if len(users) == 1 else "were"
    return f"{host.called}{role}, where {accounts} {_listed(users, 'account')} {verb} in use"


def _deeds(
    chain: Chain, host: Victim, called: Mapping[str, str], whole: Mapping[str, IncidentFields]
) -> str:
    """Steps of one kind are told together. Files are named only for incidents in `whole`."""
    alike = defaultdict(list)
    for act in chain.steps:
        if act.host.key == host.key:
            alike[wording := _wording(act)].append(act)
            if wording != _DOWNLOADED and act.id in whole and _has_download(whole[act.id]):
                alike[_DOWNLOADED].append(act)
    if len(alike) > 1:
        alike.pop(_OTHER_DEED, None)
    deeds = []
    for wording, acts in alike.items():
        ends = list(dict.fromkeys(end for act in acts for end in _ends(act, called)))
        files = [name for act in acts if act.id in whole for name in _files(whole[act.id])]
        programs = [name for name in files if name.lower().endswith(_PROGRAMS)]
        data = [name for name in files if name not in programs]
        whom = _listed(ends, "other") if ends else "other machines"
        deeds.append(wording.format(whom, programs=_aside(programs), data=_aside(data)))
    return _joined(deeds, ", and " if any(" and " in deed for deed in deeds) else " and ")


def _has_download(incident: IncidentFields) -> bool:
    """A channel has one incident, which is named for the gravest thing that was done on it."""
    has_program = any(item["name"] == "program" for item in incident["evidence"])
    return has_program and incident["direction"] == "outbound"


def _aside(files: Sequence[str]) -> str:
    return f" ({_listed(list(dict.fromkeys(files)), 'file')})" if files else ""


def _files(incident: IncidentFields) -> list[str]:
    """A request's path often ends in the name of the file that it carries."""
    ends = (PurePosixPath(path).name for path in artifacts_of(incident, "path"))
    carried = (end for end in ends if end.lower().endswith(_PROGRAMS + _ARCHIVES))
    return [*artifacts_of(incident, "file"), *carried]


def _wording(act: Act) -> str:
    if (activity := act.incident["activity"]).startswith(ACTIVITY_PREFIX):
        return f"matched your rule {activity.removeprefix(ACTIVITY_PREFIX)} with {{}}"
    if act.is_mailing:
        return _MAILED
    if act.is_lookup and not act.name:
        return _LOOKED_UP
    if act.is_inbound:
        return _BROKEN_INTO if act.is_grave and act.stage in _WAYS_IN else _OTHER_DEED
    key = act.technique.id if act.technique else ""
    by_kind = [activity, key, key.partition(".")[0], act.stage]
    choices = ["lateral_movement"] if act.reached else by_kind
    return next((_DEEDS[choice] for choice in choices if choice in _DEEDS), _OTHER_DEED)


def _ends(act: Act, called: Mapping[str, str]) -> list[str]:
    if peer := act.name or act.address:
        return [peer]
    if act.others:
        return [called.get(host.key, host.addresses[0]) for host in act.others]
    targets = act.incident["targets"]
    return (
        [counted(targets, "machine")] if targets > 1 else list(filter(None, [act.incident["dst"]]))
    )


def _advice(brief: Intrusion, observables: Sequence[Observable]) -> Iterator[str]:
    affected = _affected(brief.hosts)
    if reached := [host.called for host in brief.hosts if host.state == "reached"]:
        verb = "shows" if len(reached) == 1 else "show"
        yield f"So far {_listed(reached, 'machine')} {verb} no sign of having been taken over."
    if talkers := {other.address for one in observables for other in one.others}:
        count = max(len(talkers), *(one.others_total for one in observables))
        yield f"{counted(count, 'other machine')} talked to the same peers, and should be checked."
    machines = "the machine" if len(affected) == 1 else "these machines"
    todo = [f"isolate {machines}" if brief.priority == "high" else f"examine {machines}"]
    if users := {user.value for host in affected for user in host.users}:
        todo.append("reset that account" if len(users) == 1 else "reset those accounts")
    kinds = [one.kind for one in observables]
    peers = [counted(kinds.count(one), one, many) for one, many in _PEERS.items() if one in kinds]
    if peers:
        todo.append(f"block {' and '.join(peers)}")
    if brief.status != "closed":
        yield f"What to do: {_joined(todo, ' and ')}."


def _listed(items: Sequence[str], noun: str, most: int = _NAMED) -> str:
    if len(items) <= most + 1:
        return _joined(items, " and ")
    rest = counted(len(items) - most, noun if noun == "other" else f"other {noun}")
    return _joined([*items[:most], rest], " and ")


def _joined(items: Sequence[str], last: str) -> str:
    return last.join(filter(None, [", ".join(items[:-1]), items[-1]]))
