"""What a recipient has not been told yet, and the message that tells it."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from flowgauge.service.config import Recipient
from flowgauge.service.context.files import Known
from flowgauge.service.detector.home import Networks
from flowgauge.service.detector.hosts import rank_hosts
from flowgauge.service.detector.intrusions.acts import Act
from flowgauge.service.detector.intrusions.telling import stage_rank
from flowgauge.service.outputs import notifications
from flowgauge.service.outputs.delivery import recipient_id
from flowgauge.service.outputs.notifications import LISTED, Item, Notification, impersonal
from flowgauge.service.state.documents.sensors import Status
from flowgauge.service.state.messages.triage import Notified
from flowgauge.service.state.names import is_drill
from flowgauge.service.state.priorities import PRIORITIES
from flowgauge.service.store.hosts import briefs, sites_of
from flowgauge.service.store.incidents import incidents_called
from flowgauge.service.store.intrusions import Joined
from flowgauge.service.store.store import Store

_MOST_IN_A_DIGEST = 10_000  # incidents that are in no intrusion
_MOST_FIELDS = 100  # intrusions, and incidents, whose fields a JSON webhook gets
_UNTOLD = """priority >= ?1 AND status IN ('open', 'acknowledged')
    AND instr(?2, ' ' || sensor || ' ') AND NOT EXISTS (
        SELECT 1 FROM notices WHERE incident = id AND recipient = ?3
        AND notices.priority >= incidents.priority)"""
_TOLD = """SELECT incident, priority, facts FROM notices
    WHERE incident IN (SELECT value FROM json_each(?)) AND recipient = ?"""

_Told = Mapping[str, tuple[int, list[str] | None]]  # by incident: a priority's rank, and its facts


class Development(NamedTuple):
    """An intrusion that has opened, or else changed in this way."""

    joined: Joined
    change: str = ""


@dataclass(frozen=True)
class News:
    """For one recipient."""

    intrusions: list[Development]  # the most urgent first
    incidents: list[dict[str, Any]]  # in brief; those that are in no intrusion

    @property
    def sensors_by_incident(self) -> dict[str, str]:
        return {incident["id"]: incident["sensor"] for incident in self.incidents} | {
            act.id: joined.brief.sensor
            for joined, _ in self.intrusions
            for act in joined.chain.steps
        }

    def records(self, recipient: Recipient) -> list[Notified]:
        """For the log, once it has been delivered."""
        ranks: dict[str, dict[str, Any]] = defaultdict(dict)
        facts: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for incident in self.incidents:
            ranks[incident["sensor"]][incident["id"]] = incident["priority"]
        for (chain, brief), _ in self.intrusions:
            ranks[brief.sensor] |= dict.fromkeys(brief.incidents, brief.priority)
            for act in chain.steps:
                facts[brief.sensor].setdefault(act.id, []).extend(_facts(act))
        key = recipient_id(recipient)
        return [
            Notified(sensor=sensor, recipient=key, incidents=own, facts=facts[sensor])
            for sensor, own in ranks.items()
        ]


def news_for(
    store: Store,
    recipient: Recipient,
    sensors: Sequence[str],
    intrusions: Sequence[Joined],
    unrecorded: Sequence[Notified],
) -> News:
    """`unrecorded` have been delivered, and may not be in the store yet."""
    key, least = recipient_id(recipient), PRIORITIES.index(recipient.priority)
    sensors = [sensor for sensor in sensors if _hears_of(store, recipient, sensor)]
    wanted = Networks(recipient.hosts or ["0.0.0.0/0", "::/0"])
    members = [incident for _, brief in intrusions for incident in brief.incidents]
    told = {
        incident: (rank, facts and json.loads(facts))
        for incident, rank, facts in store.rows(_TOLD, json.dumps(members), key)
    } | {
        incident: (PRIORITIES.index(priority), (sent.facts or {}).get(incident, []))
        for sent in unrecorded
        if sent.recipient == key
        for incident, priority in sent.incidents.items()
    }
    developments = [
        Development(joined, change)
        for joined in intrusions
        if joined.brief.sensor in sensors
        and joined.brief.status != "closed"
        and PRIORITIES.index(joined.brief.priority) >= least
        and any(host.address in wanted for host in joined.brief.hosts)
        and (change := _change(joined, told)) is not None
    ]
    spoken_for = {*members, *told}
    untold = briefs(store, _UNTOLD, least, f" {' '.join(sensors)} ", key)
    others = [incident for incident in untold if incident["id"] not in spoken_for]
    if recipient.hosts:
        others = [
            i | {"hosts": own} for i in others if (own := [a for a in i["hosts"] if a in wanted])
        ]
    return News(developments, others[-_MOST_IN_A_DIGEST:])


def _hears_of(store: Store, recipient: Recipient, sensor: str) -> bool:
    """Nobody hears of a drill."""
    status = store.find(Status, sensor, sensor)
    return sensor in (recipient.sensors or [sensor]) and not (status and is_drill(status.run))


def _facts(act: Act) -> list[str]:
    """Its stage, and the addresses of the hosts that it takes the intrusion to."""
    hosts = [address for host in (act.host, *act.reached) for address in host.addresses[:1]]
    return [*hosts, act.stage] if act.stage else hosts


def _change(joined: Joined, told: _Told) -> str | None:
    """Empty if the intrusion has not been told, and None if nothing of note is new in it."""
    chain, brief = joined
    known, rank = set[str](), 0
    for act in chain.steps:
        if act.id in told:
            own_rank, facts = told[act.id]
            known.update(_facts(act) if facts is None else facts)  # version 2 noted no facts
            rank = max(rank, own_rank)
    if not known:
        return ""
    hosts = (host for act in chain.steps for host in (act.host, *act.reached))
    old = {host.key for host in hosts if known.intersection(host.addresses)}
    if new := [host.called for host in brief.hosts if host.key not in old]:
        return f"has reached {new[0]}" + f" and {len(new) - 1:,} more" * (len(new) > 1)
    if stage_rank(brief.stage) > max(map(stage_rank, known)):
        return f"has come to {(brief.stage or '').replace('_', ' ')}"
    return f"has risen to {brief.priority}" if PRIORITIES.index(brief.priority) > rank else None


def notification_of(news: News, store: Store, known: Known, console: str) -> Notification:
    """`console` is its address."""
    others = news.incidents
    hosts = rank_hosts([i for i in others if i["hosts"]], sites=sites_of(store, known, others))
    hosts += rank_hosts(i | {"hosts": [""]} for i in others if not i["hosts"])
    intrusions = [joined for joined, _ in news.intrusions]
    leading = [
        max(chain.steps, key=lambda act: (act.rank, act.began)).id for chain, _ in intrusions
    ]
    worded = incidents_called(store, [*leading[:LISTED], *(h.incidents[0] for h in hosts[:LISTED])])
    summaries = {one.id: impersonal(one.summary, one.artifacts) for one in worded}
    of_intrusions: list[Item] = [
        notifications.intrusion_item(joined.brief, change, summaries.get(incident, ""))
        for (joined, change), incident in zip(news.intrusions, leading, strict=True)
    ]
    of_hosts = [notifications.host_item(h, summaries.get(h.incidents[0], "")) for h in hosts]
    ids = [*(i for _, brief in intrusions for i in brief.incidents), *(i["id"] for i in others)]
    fields = {
        "intrusions": [asdict(brief) for _, brief in intrusions[:_MOST_FIELDS]],
        "incidents": [one.model_dump() for one in incidents_called(store, ids[:_MOST_FIELDS])],
    }
    return notifications.about(of_intrusions, of_hosts, len(others), console, fields)
