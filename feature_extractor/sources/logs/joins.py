"""Joins to each connection what the other logs say of it, and places DNS queries among them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import NONE, Array, Floats
from flowgauge.feature_extractor.base.records import (
    LOGIN_SUCCEEDED,
    NAME,
    SIGNATURE,
    SOURCE_ID,
    Records,
)
from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.feature_extractor.names.recent import Recent, sightings
from flowgauge.feature_extractor.names.stage import NAME_SECONDS
from flowgauge.feature_extractor.sources.flow_logs import ALERT, LEASE, LOGIN, SERVER_NAME
from flowgauge.feature_extractor.sources.logs.notes import digests

RESPONSE_SECONDS = 5  # a query that is logged apart from its response waits so long for it
_WEEK_SECONDS = 7 * 24 * 3600
_MOST_SEVERE = 1
_KINDS = {SERVER_NAME: "names", LOGIN: "logins", ALERT: "alerts", LEASE: "leases"}


class Notes(Stored):
    """Remembers notes until their connections come. A note counts if it came before their end."""

    is_bare = True
    _recent: dict[str, Recent]

    def __init__(self) -> None:
        self._recent = {
            name: Recent(NAME_SECONDS if kind == SERVER_NAME else _WEEK_SECONDS)
            for kind, name in _KINDS.items()
        }

    def attach(self, records: Records, notes: pa.Table) -> Records:
        """The records are in order of completion."""
        keys, notes = (
            records.keys,
            notes.sort_by([(name, "ascending") for name in notes.column_names]),
        )
        kinds = notes["kind"].to_numpy()
        news = {kind: notes.filter(kinds == kind) for kind in _KINDS}
        in_use = [kind for kind in _KINDS if len(self._recent[_KINDS[kind]]) or len(news[kind])]
        ids = digests(records.text(SOURCE_ID)) if set(in_use) - {LEASE} else None
        for kind, preferred, column in (
            (SERVER_NAME, 0, NAME),
            (ALERT, _MOST_SEVERE, SIGNATURE),
            (LOGIN, LOGIN_SUCCEEDED, None),
        ):
            if ids and kind in in_use:
                texts, numbers = self._join(kind, news[kind], *ids, preferred, keys["completed"])
                if column:
                    records = records.with_text(column, texts)
                else:
                    keys["login"] = numbers.clip(0, LOGIN_SUCCEEDED)
        if LEASE in in_use:
            self._fill_hardware_addresses(keys, news[LEASE])
        return records

    def forget_names(self) -> None:
        """For when names are turned off."""
        self._recent[_KINDS[SERVER_NAME]] = Recent(NAME_SECONDS)

    def _fill_hardware_addresses(self, keys: Array, leases: pa.Table) -> None:
        high, low = (
            np.column_stack([keys[f"src_{half}"], keys[f"dst_{half}"]]).ravel()
            for half in ("high", "low")
        )
        _, macs = self._join(LEASE, leases, high, low, NONE, keys["completed"].repeat(2))
        for name, leased in (("src_mac", macs[::2]), ("dst_mac", macs[1::2])):
            keys[name] = np.where(keys[name], keys[name], leased)

    def _join(
        self, kind: int, notes: pa.Table, high: Array, low: Array, preferred: int, times: Floats
    ) -> tuple[pa.Array, Array]:
        seen = sightings(*(notes[name].to_numpy() for name in ("high", "low", "number", "ts")))
        places, texts = np.searchsorted(times, seen["ts"]), notes["text"].combine_chunks()
        return self._recent[_KINDS[kind]].join(
            seen, texts, places, sightings(high, low, preferred, times)
        )


def paired(queries: pa.Table) -> pa.Table:
    """Without the queries whose response is there too, since a response tells of both."""
    is_waiting = _is_waiting(queries)
    if not is_waiting.any():
        return queries
    exchanges, times = queries["exchange"].to_numpy(), queries["ts"].to_numpy()
    order = np.lexsort([~is_waiting, times, exchanges])
    responses = np.append(np.flatnonzero(~is_waiting[order]), len(order) - 1)
    waiting = np.flatnonzero(is_waiting[order])
    this, following = order[waiting], order[responses[np.searchsorted(responses[:-1], waiting)]]
    is_answered = np.zeros(len(queries), bool)
    is_answered[this] = (
        (exchanges[this] == exchanges[following])
        & ~is_waiting[following]
        & (times[following] - times[this] < RESPONSE_SECONDS)
    )
    return queries.filter(~is_answered)


def known_at(queries: pa.Table) -> Floats:
    """When each query's outcome was known."""
    return np.asarray(queries["ts"].to_numpy() + RESPONSE_SECONDS * _is_waiting(queries))


def _is_waiting(queries: pa.Table) -> Array:
    return np.asarray((queries["exchange"].to_numpy() != 0) & (queries["rcode"].to_numpy() == NONE))


def with_queries(records: Records, queries: pa.Table) -> Records:
    """The records are in order of completion."""
    if not len(queries):
        return records
    # Ties are broken by content, so that the order of the files does not matter.
    order = [(name, "ascending") for name in ("known", "name", "type", "src_low", "dst_low")]
    queries = queries.append_column("known", pa.array(known_at(queries))).sort_by(order)
    rows = np.searchsorted(records.keys["completed"], queries["known"]).astype(np.int32)
    queries = queries.drop_columns(["exchange", "known"]).set_column(0, "row", pa.array(rows))
    return replace(records, dns=queries.combine_chunks())
