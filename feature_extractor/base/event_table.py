"""Events at the edges: as `extract --events` writes them, and as another program sends them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.addresses import format_addresses
from flowgauge.feature_extractor.base.events import DETAILS, ENDS, KINDS, detail

SHOWN_BY_PACKETS = sorted(KINDS.keys() - {"signature"})
_LATEST_TIME = 2e11


def event_table(events: pa.Table | None, lists_as_text: bool = False) -> pa.Table:
    """With every column. Text from the network is in dictionaries, which the writers quote."""
    events = ENDS.empty_table() if events is None else events
    columns = {"ts": events["ts"], "kind": detail(events, "kind").dictionary_encode()}
    for side in ("src", "dst"):
        halves = (np.asarray(events[f"{side}_{half}"]) for half in ("high", "low"))
        columns[f"{side}_ip"] = format_addresses(*halves)
        columns[f"{side}_port"] = pa.array(
            ports := np.asarray(events[f"{side}_port"]), mask=ports < 0
        )
    columns["ip_protocol"] = events["ip_protocol"]
    for name in DETAILS.names:
        column = detail(events, name)
        if lists_as_text and pa.types.is_list(column.type):
            column = pc.binary_join(column.cast(pa.list_(pa.string())), " ")
        columns[name] = column.dictionary_encode() if column.type == pa.string() else column
    return pa.table(columns)


def sound_events(events: pa.Table, ends: pa.Schema = ENDS) -> pa.Table:
    """Returns them, or raises `ValueError`. Kernels trust what they are given."""
    if not (_has_sound_shape(events, ends) and _has_sound_values(events)):
        raise ValueError("unsound events")
    return events


def _has_sound_shape(events: pa.Table, ends: pa.Schema) -> bool:
    names = events.column_names
    return (
        names[: len(ends)] == ends.names
        and len(set(names)) == len(names)
        and all(field in ends or field in DETAILS for field in events.schema)
        and not any(events[name].null_count for name in ends.names)
    )


def _has_sound_values(events: pa.Table) -> bool:
    ports = np.concatenate([events["src_port"], events["dst_port"]])
    return bool(
        KINDS.keys() >= set(events["kind"].unique().to_pylist())
        and (np.abs(events["ts"].to_numpy()) < _LATEST_TIME).all()
        and (np.abs(ports) <= 0xFFFF).all()
    )
