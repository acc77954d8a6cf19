"""Makes verdicts whole from what is stored, and reads them back."""

from dataclasses import replace
from typing import Any

from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.records import WHOLE, Records
from flowgauge.feature_extractor.text.label_names import written_label
from flowgauge.service.detector.classifier.inputs import encode
from flowgauge.service.detector.classifier.verdicts import (
    EXAMPLES_A_VERDICT,
    diverse_rows,
    evidence_of,
)
from flowgauge.service.state.codec import unpack_as
from flowgauge.service.state.documents.incidents import QUESTION, Incident
from flowgauge.service.state.documents.learning import JudgedIncident, Outline, Verdict
from flowgauge.service.state.messages.base import new_id
from flowgauge.service.state.messages.learning import Judge
from flowgauge.service.store.kept import COLUMNS, scored_of
from flowgauge.service.store.store import NotFoundError, Store

_MOST_READ = 1000  # of an incident's kept connections
_AFRESH = {"given": None, "reason": "", "everywhere": False}


def judgement(store: Store, subject: str, label: str, who: str) -> Judge:
    """`subject` names an incident or a connection."""
    about = _about_connection if "." in subject else _about_incident
    if not (facts := about(store, subject)):
        # A standing verdict outlives what it is about, and can still be corrected.
        if not (former := find_verdict(store, subject)):
            raise NotFoundError(f"no incident or connection {subject!r} is stored")
        facts = vars(former) | {"id": new_id()} | _AFRESH
    return Judge.model_validate(facts | {"subject": subject, "label": label, "who": who})


def withdrawal(store: Store, subject: str, who: str) -> Judge:
    """The command that takes back the verdict on this subject."""
    facts = {
        "id": new_id(),
        "subject": subject,
        "label": "",
        "who": who,
        "given": None,
        "reason": "",
    }
    return Judge.model_validate(vars(verdict_on(store, subject)) | facts)


def find_verdict(store: Store, subject: str) -> Verdict | None:
    """The latest on this subject, which has no label if it was withdrawn."""
    found = store.rows("SELECT body FROM verdicts WHERE id = ?", subject)
    return unpack_as(Verdict, found[0][0]) if found else None


def verdict_on(store: Store, subject: str) -> Verdict:
    """As `find_verdict`, but there must be one."""
    if not (verdict := find_verdict(store, subject)):
        raise NotFoundError(f"{subject!r} has no verdict")
    return verdict


def latest_verdicts(store: Store, sensor: str, limit: int = -1, offset: int = 0) -> list[Verdict]:
    """Those withdrawn too, the latest first."""
    query = (
        "SELECT body FROM verdicts WHERE sensor = ? ORDER BY time DESC, rowid DESC LIMIT ? OFFSET ?"
    )
    return [unpack_as(Verdict, body) for (body,) in store.rows(query, sensor, limit, offset)]


def packed_by_subject(store: Store, sensor: str) -> dict[str, bytes | None]:
    """The oldest first. None stands for one that was withdrawn."""
    query = (
        "SELECT id, iif(label = '', NULL, body) FROM verdicts WHERE sensor = ? ORDER BY time, rowid"
    )
    return dict(store.rows(query, sensor))


def standing(store: Store, sensor: str) -> list[Verdict]:
    """The oldest first."""
    return [unpack_as(Verdict, body) for body in packed_by_subject(store, sensor).values() if body]


def is_of_another(store: Store, sensor: str, subject: str) -> bool:
    """Whether another sensor has this incident, or a verdict on this subject."""
    query = "SELECT 1 FROM {} WHERE id = ? AND sensor != ?"
    return any(store.rows(query.format(t), subject, sensor) for t in ("verdicts", "incidents"))


def outline_of(incident: Incident) -> Outline:
    """With only what holds for all of it."""
    has_one_target = incident.targets <= 1 and "dst" not in incident.unlisted
    names = incident.names if incident.finding or has_one_target else []
    return Outline(
        activity=incident.activity,
        src=incident.src,
        dst=incident.dst if has_one_target or not incident.finding else None,
        port=incident.port,
        name=names[0][:300] if names else None,
    )


def labels_in_use(store: Store, sensor: str) -> list[str]:
    """Of the verdicts that stand."""
    query = "SELECT DISTINCT label FROM verdicts WHERE sensor = ? AND label != ''"
    return [label for (label,) in store.rows(query, sensor)]


def labelled_records(store: Store, sensor: str) -> Records:
    """A few of those behind each verdict that stands, oldest first."""
    parts = []
    for verdict in reversed(latest_verdicts(store, sensor)):
        if verdict.label and len(records := verdict.records):
            few = records[diverse_rows(encode(records), EXAMPLES_A_VERDICT)]
            parts.append(few.relabelled(1, ("", written_label(verdict.label))))
    return Records.concat(parts)


def _about_connection(store: Store, subject: str) -> dict[str, Any] | None:
    query = f"SELECT sensor, run, role, {COLUMNS} FROM connections WHERE subject = ?"
    if not (rows := store.rows(f"{query} ORDER BY role != {QUESTION} LIMIT 1", subject)):
        return None
    (sensor, run, role, *_), scored = rows[0], scored_of(rows)
    (record,), (score,) = to_table(scored.records).to_pylist(), scored.scores
    ends = "{src_ip} to {dst_ip}, port {dst_port}" if record["src_ip"] else "connection {id}"
    return {
        "sensor": sensor,
        "run": run,
        "description": ends.format_map(record),
        "records": _bare(scored.records),
        "probability": score["probability"],
        "alert": bool(score["alert"]),
        "chance": float(score["chance"]) if role == QUESTION else 0,
    }


def _about_incident(store: Store, subject: str) -> dict[str, Any] | None:
    if not (found := store.rows("SELECT body FROM incidents WHERE id = ?", subject)):
        return None
    incident = unpack_as(Incident, found[0][0])
    query = f"SELECT {COLUMNS} FROM connections WHERE incident = ? ORDER BY rowid LIMIT ?"
    records = _bare(scored_of(store.rows(query, subject, _MOST_READ)).records)
    return {
        "sensor": incident.sensor,
        "run": incident.run,
        "description": (incident.summary or f"{incident.activity} from {incident.src}")[:1000],
        "records": evidence_of(records),
        "outline": outline_of(incident),
        "example": incident.finding.example if incident.finding else None,
        "incident": _as_judged(incident),
        "probability": incident.probability,
        "alert": True,
    }


def _as_judged(incident: Incident) -> JudgedIncident:
    """That something was tried on a host from outside does not make it compromised."""
    accuses = incident.hosts and (incident.direction != "inbound" or incident.priority == "high")
    return JudgedIncident(
        priority=incident.priority,
        host=incident.hosts[0] if accuses else None,
        probability=incident.finding.probability if incident.finding else None,
        last_seen=incident.last_seen or 0,
    )


def _bare(records: Records) -> Records:
    """Without names, which must not outlive retention with the verdict."""
    records.keys["stage"] = WHOLE
    return replace(records, metadata=None)
