"""Makes verdicts whole from what is stored, and reads them back."""

import numpy as np

from flowgauge.feature_extractor.base.records import WHOLE, Records
from flowgauge.service.state.codec import unpack_as
from flowgauge.service.state.documents.incidents import QUESTION
from flowgauge.service.state.documents.learning import Verdict
from flowgauge.service.state.messages.base import new_id
from flowgauge.service.state.messages.learning import Judge
from flowgauge.service.store.kept import COLUMNS, scored_of
from flowgauge.service.store.store import NotFoundError, Store

_RECORDS_A_VERDICT = 8


def judgement(store: Store, subject: str, label: str, who: str) -> Judge:
    """`subject` names an incident or a connection."""
    if "." in subject:
        query = (
            f"SELECT rowid FROM connections WHERE subject = ? ORDER BY role != {QUESTION} LIMIT 1"
        )
    else:
        query = "SELECT rowid FROM connections WHERE incident = ? ORDER BY rowid"
    if not (kept := [row for (row,) in store.rows(query, subject)]):
        raise NotFoundError(f"no incident or connection {subject!r} is stored")
    spread = np.take(kept, np.linspace(0, len(kept) - 1, _RECORDS_A_VERDICT).astype(int))
    listed = ", ".join(map(str, spread))
    query = f"SELECT sensor, run, role, {COLUMNS} FROM connections WHERE rowid IN ({listed})"
    rows = store.rows(query)
    sensors, runs, roles, *_ = zip(*rows, strict=True)
    scored = scored_of(rows)
    scored.records.keys["stage"] = WHOLE
    return Judge(
        sensor=sensors[0],
        who=who,
        run=runs[0],
        subject=subject,
        label=label,
        records=scored.records,
        probability=scored.scores["probability"].max(),
        alert=bool(scored.scores["alert"].any()),
        chance=float(scored.scores["chance"][0]) if roles[0] == QUESTION else 0,
    )


def verdict_on(store: Store, subject: str) -> Verdict:
    if not (found := store.rows("SELECT body FROM verdicts WHERE id = ?", subject)):
        raise NotFoundError(f"{subject!r} has no verdict")
    return unpack_as(Verdict, found[0][0])


def withdrawal(store: Store, subject: str, who: str) -> Judge:
    facts = {"id": new_id(), "subject": subject, "label": "", "who": who}
    return Judge.model_validate(vars(verdict_on(store, subject)) | facts)


def latest_verdicts(store: Store, sensor: str, limit: int = -1) -> list[Verdict]:
    query = "SELECT body FROM verdicts WHERE sensor = ? ORDER BY time DESC LIMIT ?"
    return [unpack_as(Verdict, body) for (body,) in store.rows(query, sensor, limit)]


def labelled_records(store: Store, sensor: str) -> Records:
    """Those behind the verdicts in force, oldest first."""
    verdicts = reversed(latest_verdicts(store, sensor))
    return Records.concat([v.records.relabelled(1, ("", v.label)) for v in verdicts if v.label])
