"""Copies of a real host, for the attacks that are left when every host has one."""

import ipaddress
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from flowgauge.eval.cases.truth import Ends
from flowgauge.eval.drill.overlay import Layer
from flowgauge.feature_extractor.base.addresses import format_addresses, parse_address
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import NAME, OPEN, WHOLE, Records

NETWORK = "198.19.0.0/16"  # set aside for benchmarks; it is at home during a drill
_CONNECTIONS = 100  # enough to show what the host's traffic is usually like
_KINDS = ["http", "tls"]  # others may hold a machine's name, which would make its copies one host


def address_of(number: int) -> str:
    """Of a copy."""
    return str(ipaddress.ip_network(NETWORK)[256 * (number // 200) + number % 200 + 10])


def habits_of(host: str, traffic: Records, suspects: Sequence[Ends]) -> Layer | None:
    """Its first connections, with their queries and events.

    Those to the peers of the site's own incidents are left out, or copies would excuse them.
    """
    is_own = _is_from(traffic.keys, host) & (traffic.keys["stage"] != OPEN)
    rows = np.flatnonzero(is_own)[: 4 * _CONNECTIONS]
    if not len(rows := rows[~_is_suspect(traffic[rows], suspects)][:_CONNECTIONS]):
        return None
    whole = Layer.of(traffic[: rows[-1] + 1])
    habits = Layer(whole.records[rows], None, np.empty(0), None, np.empty(0))
    if dns := whole.dns:
        own = _is_from(dns, host)
        habits = habits._replace(dns=dns.filter(own), asked_at=whole.asked_at[own])
    if events := whole.events:
        own = _is_from(events, host) & np.isin(events["kind"].to_numpy(), _KINDS)
        own &= np.isin(events["dst_low"], habits.records.keys["dst_low"])
        habits = habits._replace(events=events.filter(own), said_at=whole.said_at[own])
    return habits


def copied(habits: Layer, address: str) -> Layer:
    """The same traffic from another address."""
    keys, halves = habits.records.keys.copy(), parse_address(address)
    keys["src_high"], keys["src_low"] = halves
    keys["id"], keys["stage"], keys["src_mac"] = range(len(keys)), WHOLE, 0
    dns, events = (table and _from(table, halves) for table in (habits.dns, habits.events))
    return habits._replace(records=replace(habits.records, keys=keys), dns=dns, events=events)


def _is_suspect(records: Records, suspects: Sequence[Ends]) -> Array:
    peers = {peer for ends in suspects for peer in ends.targets}
    domains = tuple({name for ends in suspects for name in ends.names})
    targets = format_addresses(records.keys["dst_high"], records.keys["dst_low"]).to_pylist()
    pairs = zip(targets, records.text(NAME).fill_null("").to_pylist(), strict=True)
    return np.array([target in peers or name.endswith(domains) for target, name in pairs], bool)


def _is_from(table: Array | pa.Table, host: str) -> Array:
    high, low = parse_address(host)
    return np.asarray(
        (np.asarray(table["src_high"]) == high) & (np.asarray(table["src_low"]) == low)
    )


def _from(table: pa.Table, halves: tuple[int, int]) -> pa.Table:
    for name, half in zip(("src_high", "src_low"), halves, strict=True):
        column = pa.array(np.full(len(table), half))
        table = table.set_column(table.column_names.index(name), name, column)
    return table
