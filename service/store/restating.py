"""Whole incidents as they will be once some documents are stored, for the incidents topic."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from flowgauge.service.state.documents.base import Document
from flowgauge.service.state.documents.incidents import Incident, Silence
from flowgauge.service.state.documents.learning import Verdict
from flowgauge.service.state.documents.triage import Action
from flowgauge.service.store.incidents import (
    TriagedIncident,
    incidents_called,
    packet_filter,
    verdict_fields,
)
from flowgauge.service.store.status import STATUS_FACTS, explainer, status_of
from flowgauge.service.store.store import Store

_UNTRIAGED = verdict_fields(None) | dict.fromkeys(["last_action", "follows", "acts_again"])


def restated(store: Store, documents: Iterable[Document]) -> list[TriagedIncident]:
    """Each incident that the documents change. Every triage action gives one of its own."""
    changes: dict[str, list[Document]] = defaultdict(list)
    for document in documents:
        if isinstance(document, Incident | Verdict | Silence | Action):
            for key in document.incidents if isinstance(document, Action) else [document.id]:
                changes[key].append(document)
    if not changes:
        return []
    facts = f"SELECT value, {STATUS_FACTS.format('value')} FROM json_each(?)"
    with store.frozen():
        stored = {incident.id: incident for incident in incidents_called(store, list(changes))}
        before = {key: rest for key, *rest in store.rows(facts, json.dumps(list(stored)))}
    return [
        incident
        for key, own in changes.items()
        for incident in _restate(stored.get(key), own, *before.get(key, [None] * 3))
    ]


def _restate(
    stored: TriagedIncident | None,
    changes: list[Document],
    label: str | None,
    action: str | None,
    rule: str | None,
) -> Iterable[TriagedIncident]:
    fields: dict[str, Any] = dict(vars(stored) if stored else _UNTRIAGED)
    for change in sorted(changes, key=lambda change: not isinstance(change, Incident)):
        if isinstance(change, Incident):
            follows = change.follows or fields["follows"]
            fields |= vars(change) | {"filter": packet_filter(change), "follows": follows}
        elif isinstance(change, Verdict):
            label, fields = change.label, fields | verdict_fields(change)
        elif isinstance(change, Silence):
            rule = change.rule
        elif isinstance(change, Action):
            if not (name := change.taken_after(action)):
                continue
            action = action if name == "note" else name
            fields["last_action"] = vars(change) | {"action": name, "time": round(change.time, 3)}
        if "id" in fields:  # or else it is a verdict on a connection
            status = status_of(label, action, rule)
            yield TriagedIncident.model_validate(
                fields | {"status": status, "explained_by": explainer(status, rule)}
            )
