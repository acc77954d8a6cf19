"""The parsers' state as it is stored: what is live, without bytes left over from other messages."""

from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.columns import columns_of, rows_from
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.content.names import Name, erase_tails
from flowgauge.feature_extractor.protocols.certificates import REMEMBERED, RING_BYTES
from flowgauge.feature_extractor.protocols.dialogue import Dialogue
from flowgauge.feature_extractor.protocols.drafts import KIND_NAMES
from flowgauge.feature_extractor.protocols.notes import Note
from flowgauge.feature_extractor.protocols.state import Connection
from flowgauge.feature_extractor.protocols.stream import FIELD_BYTES

Stored = dict[str, Any]

_COUNTS = (
    ("dialogues", "refused"), ("certificates", "refused"), ("certificates", "added"),
    ("notes", "crowded_out"), ("rows", "crowded_out"),
)  # fmt: skip


def _saved_dialogues(dialogues: Array) -> Stored:
    for streams in (dialogues["streams"], dialogues["tls"]["handshakes"]):
        streams["field"][np.arange(FIELD_BYTES) >= streams["have"][..., None]] = 0
        streams["shift"] = streams["end"] = 0
    erase_tails(dialogues["draft"]["texts"])
    return columns_of(dialogues)


def _certificate_places(dialogues: Array) -> list[slice]:
    tls = dialogues["tls"][dialogues["tls"]["certificate_bytes"] > 0]
    starts = (tls["certificate_at"] % RING_BYTES).tolist()
    return [slice(at, at + n) for at, n in zip(starts, tls["certificate_bytes"], strict=True)]


def save_parsers(parsers: np.void, slots: Array, now_ns: int) -> Stored:
    """`slots` are those of the open flows, and what is stored refers to flows by their order."""
    connections = parsers["connections"]
    in_use = connections["turns"]["count"][slots] | connections["parser"][slots]
    flows = np.flatnonzero(in_use | connections["has_name"][slots])
    rows = connections[slots[flows]]
    names = parsers["names"][slots[flows][rows["has_name"]]]
    dialogues = parsers["dialogues"]["items"][rows["dialogue"][rows["dialogue"] > 0]]
    rows["dialogue"][rows["dialogue"] > 0] = 1 + np.arange(len(dialogues))
    noted = np.flatnonzero(parsers["notes"]["items"]["expires_ns"] > now_ns)
    notes, certificates = parsers["notes"]["items"][noted], parsers["certificates"]
    erase_tails(names)
    erase_tails(notes["name"])
    in_debt = np.flatnonzero(certificates["paid_until_ns"] > now_ns)
    return {
        "flows": flows,
        "connections": columns_of(rows),
        "names": columns_of(names),
        "dialogues": _saved_dialogues(dialogues),
        "certificates": [
            certificates["ring"][at].tobytes() for at in _certificate_places(dialogues)
        ],
        "debts": {"share": in_debt, "paid_until_ns": certificates["paid_until_ns"][in_debt]},
        "digests": certificates["digests"][certificates["digests"] != 0],
        "noted": noted,
        "notes": columns_of(notes),
        "faults": dict(zip(KIND_NAMES, parsers["faults"].tolist(), strict=True)),
        "counts": {f"{part}.{name}": int(parsers[part][name]) for part, name in _COUNTS},
    }


def with_names_only(flows: Array, names: Stored) -> Stored:
    """What would be stored if nothing were known but these flows' server names."""
    nothing = np.empty(0, np.int64)
    return {
        "flows": flows,
        "connections": {"has_name": np.ones(len(flows), bool)},
        "names": names,
        "dialogues": {},
        "certificates": [],
        "debts": {"share": nothing, "paid_until_ns": nothing},
        "digests": nothing,
        "noted": nothing,
        "notes": {},
        "faults": {},
        "counts": {},
    }


def load_parsers(parsers: np.void, slots: Array, stored: Stored) -> None:
    """The reverse of `save_parsers`."""
    slots = slots[stored["flows"]]
    rows = parsers["connections"][slots] = rows_from(
        stored["connections"], Connection.dtype, len(slots)
    )
    named = slots[rows["has_name"]]
    parsers["names"][named] = rows_from(stored["names"], Name.dtype, len(named))
    pool, certificates = parsers["dialogues"], parsers["certificates"]
    count = pool["used"] = pool["count"] = np.count_nonzero(rows["dialogue"])
    dialogues = pool["items"][1 : 1 + count] = rows_from(stored["dialogues"], Dialogue.dtype, count)
    np.add.at(pool["held"], dialogues["share"], 1)
    for at, content in zip(_certificate_places(dialogues), stored["certificates"], strict=True):
        certificates["ring"][at] = np.frombuffer(content, np.uint8)
    certificates["paid_until_ns"][stored["debts"]["share"]] = stored["debts"]["paid_until_ns"]
    certificates["digests"][stored["digests"] % REMEMBERED] = stored["digests"]
    noted = stored["noted"]
    parsers["notes"]["items"][noted] = rows_from(stored["notes"], Note.dtype, len(noted))
    parsers["faults"][:] = [stored["faults"].get(kind, 0) for kind in KIND_NAMES]
    for name, number in stored["counts"].items():
        part, field = name.split(".")
        parsers[part][field] = number
