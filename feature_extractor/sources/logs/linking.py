"""Completes events with what other rows say of them, and places them among the records."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array, Floats
from flowgauge.feature_extractor.base.events import DETAILS, ENDS, detail
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.feature_extractor.names.recent import Recent, sightings
from flowgauge.feature_extractor.names.spelling import rewritten, translated
from flowgauge.feature_extractor.sources.events.rows import among, flags, marked
from flowgauge.feature_extractor.sources.flow_logs import FACTS
from flowgauge.feature_extractor.text.rpc_names import operation_name

CERTIFICATE_SECONDS = 5  # Zeek's row of a handshake is older than that of its certificate
_MINUTE, _DAY = 60, 86400
# Each fact: the kind of event that it completes, and for how many seconds it is remembered.
# Zeek logs a certificate once a day. What names somebody is kept for a minute only.
_MEMORY = {
    "subject": ("tls", _MINUTE),
    "issuer": ("tls", _MINUTE),
    "validity": ("tls", 2 * _DAY),
    "account": ("kerberos", _MINUTE),
    "interface": ("rpc", _DAY),
    "share": ("smb", _DAY),
}


def events_known_at(events: pa.Table) -> Floats:
    """When all that completes each event had happened."""
    return np.asarray(events["ts"].to_numpy() + CERTIFICATE_SECONDS * _awaits_certificate(events))


def lacks_certificate(events: pa.Table, notes: pa.Table) -> Array:
    """Marks the events whose certificate is not among the notes."""
    return _awaits_certificate(events) & ~np.isin(events["link"], notes["high"])


def _awaits_certificate(events: pa.Table) -> Array:
    return np.asarray(among(detail(events, "kind"), "tls") & (events["link"].to_numpy() != 0))


class Facts(Stored):
    """Remembers what rows say of each other: a certificate, a share, a bound interface."""

    is_bare = True
    _recent: dict[str, Recent]

    def __init__(self) -> None:
        self._recent = {}

    def attach(self, records: Records, events: pa.Table, notes: pa.Table, now: float) -> Records:
        """The records are in order of completion. `now` lets old facts go in a silence."""
        kinds = notes["kind"].to_numpy()
        for name in _MEMORY.keys() - self._recent.keys():
            if FACTS[name] in kinds:
                self._recent[name] = Recent(_MEMORY[name][1])
        if not (len(events) or self._recent):
            return records
        # Ties are broken by content, so that the order of the files does not matter.
        order = [(name, "ascending") for name in ("known", "kind", "src_low", "src_port")]
        events = events.append_column("known", pa.array(events_known_at(events))).sort_by(order)
        for name in self._recent:
            found = self._recall(name, events, notes.filter(kinds == FACTS[name]), now)
            events = _filled(events, **(_validity(found) if name == "validity" else {name: found}))
        events = _with_pipes(_with_operations(events))
        rows = np.searchsorted(records.keys["completed"], events["known"]).astype(np.int32)
        used = [name for name in DETAILS.names if detail(events, name).null_count < len(events)]
        events = events.select([*ENDS.names[1:], *used]).add_column(0, "row", pa.array(rows))
        return replace(records, events=events.combine_chunks()) if len(events) else records

    def _recall(self, name: str, events: pa.Table, notes: pa.Table, now: float) -> pa.Array:
        links = events["link"].to_numpy()
        asks = among(detail(events, "kind"), _MEMORY[name][0]) & (links != 0)
        times = events["known"].to_numpy()[asks]
        questions = sightings(np.append(links[asks], 0), np.zeros(1), 0, np.append(times, now))
        notes = notes.sort_by("ts")
        seen = sightings(notes["high"].to_numpy(), np.zeros(1), 0, notes["ts"].to_numpy())
        places = np.searchsorted(times, seen["ts"])
        texts, _ = self._recent[name].join(seen, notes["text"].combine_chunks(), places, questions)
        return rewritten(texts, ("^ $", "")).take(pa.array(asks.cumsum() - 1, mask=~asks))

    def forget_names(self) -> None:
        """For when names are turned off."""
        self._recent = {name: kept for name, kept in self._recent.items() if name == "interface"}


def _validity(texts: pa.Array) -> dict[str, pa.Array]:
    number = r"(-?\d{1,20}(?:\.\d+)?(?:e\+\d\d)?)"
    first, last, is_self_signed = (
        rewritten(texts, (f"^{pattern}$|.*", r"\1"))
        for pattern in (f"{number},.*", f"[^,]*,{number},.*", r".*,(\w*)")
    )
    dates = {"not_before": first.cast(pa.float64()), "not_after": last.cast(pa.float64())}
    return dates | {"is_self_signed": flags(is_self_signed)}


def _filled(events: pa.Table, **columns: pa.Array) -> pa.Table:
    """With these values where it has none."""
    for name, column in columns.items():
        events = _replaced(events, name, pc.coalesce(detail(events, name), column))
    return events


def _replaced(events: pa.Table, name: str, column: pa.Array) -> pa.Table:
    others = [other for other in events.column_names if other != name]
    return events.select(others).append_column(name, column)


def _with_operations(events: pa.Table) -> pa.Table:
    """Suricata gives a call's number, whose meaning depends on the interface."""
    operations = detail(events, "operation")
    if not (is_number := marked(pc.match_substring_regex(operations, r"^\d{1,5}$"))).any():
        return events
    calls = pc.binary_join_element_wise(operations, detail(events, "interface"), " ")

    def named(call: str) -> str:
        number, _, interface = call.partition(" ")
        return operation_name(interface, int(number))

    names = translated(pc.if_else(is_number, calls, None), named)
    return _replaced(events, "operation", pc.coalesce(names, operations))


def _with_pipes(events: pa.Table) -> pa.Table:
    """Of the files that Suricata saw opened, those on IPC$ are pipes, and the rest no events."""
    operations = detail(events, "operation")
    if not (opens := among(operations, "open") & among(detail(events, "kind"), "smb")).any():
        return events
    events = _replaced(events, "operation", pc.if_else(opens, "pipe", operations))
    return events.filter(~opens | among(detail(events, "share"), "IPC$"))
