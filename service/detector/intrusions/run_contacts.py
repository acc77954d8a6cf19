"""Who talked to whom in a run over files, which has no history to look back in."""

import functools
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.addresses import format_addresses, parse_address
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import NAME, Records
from flowgauge.feature_extractor.base.schema import DST_BYTES
from flowgauge.service.detector.home import Home, Sides
from flowgauge.service.detector.spans import Spans, merged_spans

# Each kind has room of its own, so that a scan cannot crowd out the others.
_MOST = {"answered": 1_000_000, "unanswered": 100_000, "named": 500_000}
_HOST = ["high", "low", "first_seen", "last_seen"]


class RunContact(NamedTuple):
    """A home address that talked to a peer."""

    host: str
    first_seen: float
    last_seen: float


class RunContacts:
    """Give it every batch, and then call it as a `LookBack`."""

    def __init__(self) -> None:
        self._spans = {kind: Spans(most) for kind, most in _MOST.items()}

    def add(self, records: Records, sides: Sides, home: Home) -> None:
        keys, is_answered = records.keys, records.features[DST_BYTES] > 0
        is_out, is_in = (
            sides.src_is_home & ~sides.dst_is_home,
            sides.dst_is_home & ~sides.src_is_home,
        )
        self._spans["answered"].add(_pairs(keys, is_out & is_answered, "src", "dst"))
        self._spans["answered"].add(_pairs(keys, is_in & is_answered, "dst", "src"))
        self._spans["unanswered"].add(_pairs(keys, is_out & ~is_answered, "src", "dst"))
        if (names := records.text(NAME)).null_count < len(names):
            ends = (np.ascontiguousarray(keys[column]) for column in ("src_high", "src_low", "ts"))
            self._add_named(names, sides.src_is_home, *ends)
        if dns := records.dns:
            high, low, times = (dns[column].to_numpy() for column in ("src_high", "src_low", "ts"))
            self._add_named(dns["name"], home.hold(high, low), high, low, times)

    def __call__(self, peers: list[str]) -> dict[str, list[RunContact]]:
        return {peer: self._contacts(peer) for peer in peers}

    def _add_named(self, names: pa.Array, is_home: Array, *ends: Array) -> None:
        high, low, times = ends
        table = pa.table([names, high, low, times, times], ["name", *_HOST])
        self._spans["named"].add(table.filter(pc.and_(is_home, pc.is_valid(names))))

    def _contacts(self, peer: str) -> list[RunContact]:
        try:
            kinds, has_peer = (
                ["answered", "unanswered"],
                functools.partial(_is_at, parse_address(peer)),
            )
        except ValueError:
            kinds, has_peer = ["named"], functools.partial(_is_under, peer)
        tables = filter(None, (self._spans[kind].table() for kind in kinds))
        if not (
            found := [rows for t in tables if len(rows := t.filter(has_peer(t)).select(_HOST))]
        ):
            return []
        high, low, first, last = (
            c.to_numpy() for c in merged_spans(pa.concat_tables(found)).columns
        )
        hosts = format_addresses(high, low).to_pylist()
        return list(map(RunContact, hosts, first.tolist(), last.tolist()))


def _pairs(keys: Array, is_chosen: Array, host: str, peer: str) -> pa.Table:
    rows = np.flatnonzero(is_chosen)
    ends = [keys[f"{end}_{half}"][rows] for end in (peer, host) for half in ("high", "low")]
    times = np.nan_to_num(keys["ts"][rows])
    return pa.table([*ends, times, times], ["peer_high", "peer_low", *_HOST])


def _is_at(address: tuple[int, int], pairs: pa.Table) -> pa.Array:
    high, low = address
    return pc.and_(pc.equal(pairs["peer_high"], high), pc.equal(pairs["peer_low"], low))


def _is_under(domain: str, named: pa.Table) -> pa.Array:
    return pc.or_(pc.equal(named["name"], domain), pc.ends_with(named["name"], f".{domain}"))
