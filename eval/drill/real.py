"""Recorded intrusions as attacks: their addresses and times are mapped onto the site's."""

import ipaddress
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.eval.cases.running import unlabelled
from flowgauge.eval.cases.table import Case
from flowgauge.eval.cases.truth import Compromise, Network
from flowgauge.eval.drill.addresses import Addresses, NoAddressError
from flowgauge.eval.drill.attack import Attack
from flowgauge.eval.drill.overlay import Layer
from flowgauge.eval.drill.survey import address_counts
from flowgauge.feature_extractor.base.addresses import address_range, parse_address
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.home import NOT_HOSTS, PRIVATE, Networks

_SHIFTED = ("ts", "not_before", "not_after")
_DNS_PORT = 53


def recorded_attack(case: Case, addresses: Addresses, home: Networks, names: bool) -> Attack:
    """The whole recording is planted, with whatever else its hosts did."""
    attack = partial(Attack, case.family or "unnamed", "recorded", PurePath(case.name).name)
    try:
        records = Records.concat(list(unlabelled(case, names)))
        if not len(records) or np.isnan(records.keys["ts"]).any():
            return attack(obstacle="it has no connections with times")
        mapping = _mapping(case, records, addresses, home)
    except (InputError, OSError, NoAddressError) as error:
        return attack(obstacle=str(error))
    seconds = float(records.keys["completed"].max() - records.keys["ts"].min())
    shows = frozenset(records.events["kind"].unique().to_pylist() if records.events else ())
    return attack(seconds, partial(_laid, case, records, mapping), shows=shows)


def _mapping(case: Case, records: Records, addresses: Addresses, home: Networks) -> dict[str, str]:
    """Each address stays on its side of home. The first compromised host is mapped later."""
    keys, theirs = records.keys, Networks(case.home or PRIVATE)
    everywhere = np.ones(len(keys), bool)
    seen = Counter(address_counts(keys, "src", everywhere))
    seen.update(address_counts(keys, "dst", everywhere))
    resolvers = address_counts(keys, "dst", keys["dst_port"] == _DNS_PORT)
    named = [network for one in case.compromises for network in (*one.host, *one.peers)]
    mapping = {}
    for address in sorted(seen):
        if (
            address in NOT_HOSTS
            or address.endswith(".255")
            or ipaddress.ip_address(address).is_link_local
        ):
            continue
        is_named = any(ipaddress.ip_address(address) in network for network in named)
        if address not in theirs:
            mapping[address] = addresses.outside() if address in home else address
        elif address in resolvers and not is_named and addresses.resolver not in mapping.values():
            mapping[address] = addresses.resolver
        elif ipaddress.ip_network(address) not in case.compromises[0].host:
            mapping[address] = addresses.neighbour()
    return {old: new for old, new in mapping.items() if old != new}


def _laid(
    case: Case, records: Records, mapping: dict[str, str], host: str, start: float
) -> tuple[Layer, list[Compromise]]:
    mapping = mapping | {str(network[0]): host for network in case.compromises[0].host}
    shift, keys = start - records.keys["ts"].min(), records.keys.copy()
    keys["ts"] += shift
    keys["completed"] += shift
    keys["src_mac"] = keys["dst_mac"] = 0  # or the host would seem to have changed its hardware
    for name, column in _moved_ends(keys, mapping).items():
        keys[name] = column
    dns, events = (
        table and _moved(table, mapping, shift) for table in (records.dns, records.events)
    )
    truth = [
        Compromise(_mapped(one.host, mapping), _mapped(one.peers, mapping), one.domains)
        for one in case.compromises
    ]
    return Layer.of(replace(records, keys=keys, dns=dns, events=events)), truth


def _mapped(networks: tuple[Network, ...], mapping: dict[str, str]) -> tuple[Network, ...]:
    moved = {ipaddress.ip_network(old): ipaddress.ip_network(new) for old, new in mapping.items()}
    within = [new for old, new in moved.items() if any(old[0] in n for n in networks)]
    return (*within, *(network for network in networks if network not in moved))


def _moved_ends(table: Array | pa.Table, mapping: dict[str, str]) -> dict[str, Array]:
    halves = {parse_address(old): parse_address(new) for old, new in mapping.items()}
    columns: dict[str, Array] = {}
    for end in ("src", "dst"):
        names = f"{end}_high", f"{end}_low"
        pairs = np.column_stack([np.asarray(table[name]) for name in names])
        distinct, positions = np.unique(pairs, axis=0, return_inverse=True)
        new = np.array([halves.get((high, low), (high, low)) for high, low in distinct.tolist()])
        columns |= dict(zip(names, new[positions].T.copy(), strict=True))
    return columns


def _moved(table: pa.Table, mapping: dict[str, str], shift: float) -> pa.Table:
    """DNS queries or events. An address may also stand in an answer, or in place of a name."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns |= _moved_ends(table, mapping)
    columns |= {name: pc.add(table[name], shift) for name in _SHIFTED if name in columns}
    if "answers" in columns:
        packed = {address_range(old)[0]: address_range(new)[0] for old, new in mapping.items()}
        columns["answers"] = [
            [packed.get(a, a) for a in own] for own in table["answers"].to_pylist()
        ]
    elif "name" in columns:
        columns["name"] = [mapping.get(name, name) for name in table["name"].to_pylist()]
    return pa.table(columns, table.schema)
