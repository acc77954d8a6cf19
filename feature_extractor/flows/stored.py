"""A link's state as it is stored: the live rows of each component, as named columns.

Nothing stored says where a row lay. Hash chains, queues and timers are built again on loading, so
structs and table sizes can change. A new field starts at zero. When a
field is renamed or changes its meaning, raise its component's version and convert the older one.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.chains import allocate, link
from flowgauge.feature_extractor.base.columns import columns_of, rows_from
from flowgauge.feature_extractor.base.compiled import NONE, Array, kernel
from flowgauge.feature_extractor.base.schema import CONTENT, MINUTE, WINDOW
from flowgauge.feature_extractor.base.structs import copy
from flowgauge.feature_extractor.content.blanking import blank
from flowgauge.feature_extractor.content.names import erase_tails
from flowgauge.feature_extractor.decode.packet import SKIP_REASONS
from flowgauge.feature_extractor.flows.copies import SETS, WAYS, Sighting
from flowgauge.feature_extractor.flows.flow import Flow
from flowgauge.feature_extractor.flows.fragments import MAX_DATAGRAMS, MAX_PIECES, Datagram
from flowgauge.feature_extractor.flows.queries import MAX_PENDING, Query, add_pending
from flowgauge.feature_extractor.flows.state import State
from flowgauge.feature_extractor.flows.table import bucket_of
from flowgauge.feature_extractor.flows.timers import start_timer
from flowgauge.feature_extractor.flows.tracker import enqueue
from flowgauge.feature_extractor.protocols.stored import load_parsers, save_parsers
from flowgauge.feature_extractor.windows.stage import WindowStage

Stored = dict[str, Any]

_PLACES = ("bucket", "next", "previous", "session.readers.stash")
_PROOF = ("proven_until_ns", "proven_gap_ns")
_BY_FEATURE = {"session.counts": CONTENT, "windows.values": WINDOW + MINUTE}


def named_columns(rows: Array) -> dict[str, Array]:
    """Without what says where a row lay, and with a column for each feature in a list."""
    columns = {name: column for name, column in columns_of(rows).items() if name not in _PLACES}
    for name in _BY_FEATURE.keys() & columns.keys():
        values = columns.pop(name)
        columns |= {f"{name}.{f.name}": values[:, at] for at, f in enumerate(_BY_FEATURE[name])}
    return columns


def named_rows(columns: Mapping[str, Array], dtype: np.dtype[Any]) -> Array:
    """The reverse of `named_columns`, for a struct that may have changed since."""
    rows = rows_from({}, dtype, len(next(iter(columns.values()))))
    fields = named_columns(rows)
    for name, column in columns.items():
        if name not in fields:
            raise ValueError(f"no field fits the stored column {name!r:.60}")
        fields[name][...] = column
    return rows


def _save_link(state: State) -> Stored:
    link = state.link[0]
    return {
        "clock": named_columns(state.link["clock"]),
        "totals": named_columns(state.totals),
        "skipped": dict(zip(SKIP_REASONS, link["skipped"].tolist(), strict=True)),
        **{name: link[name].item() for name in ("ended", "next_number", "labelled_frames")},
    }


def _load_link(state: State, stored: Stored) -> None:
    state.link["clock"] = named_rows(stored["clock"], state.link["clock"].dtype)
    state.totals[:] = named_rows(stored["totals"], state.totals.dtype)
    state.link["skipped"] = [stored["skipped"].get(reason, 0) for reason in SKIP_REASONS]
    for name in ("ended", "next_number", "labelled_frames"):
        state.link[name] = stored[name]


def _save_flows(state: State) -> Stored:
    slots, stashes = state.open_flows(), state.tracker["stashes"][0]
    flows = state.flows[slots]
    numbers = flows["session"]["readers"]["stash"]
    waiting, directions = np.nonzero(numbers)
    stashed = stashes["items"][numbers[waiting, directions]]
    for stash, row, direction in zip(stashed, waiting, directions, strict=True):
        blank(stash, flows["session"]["dialect"][row], int(direction))
    return {
        "rows": named_columns(flows),
        "takes_packets": flows["bucket"] != NONE,
        "stashes": {"flow": waiting, "direction": directions}
        | {name: stashed[name] for name in ("end", "data", "turn")},
        "evicted": int(state.tracker["evicted"][0]),
        "stash_overflows": int(stashes["overflows"]),
    }


def _load_flows(state: State, stored: Stored) -> None:
    flows, stashes = named_rows(stored["rows"], Flow.dtype), state.tracker["stashes"][0]
    flows["bucket"][~stored["takes_packets"]] = NONE
    waiting = stored["stashes"]
    numbers = 1 + np.arange(len(waiting["flow"]))
    flows["session"]["readers"]["stash"][waiting["flow"], waiting["direction"]] = numbers
    for name in ("end", "data", "turn"):
        stashes["items"][name][numbers] = waiting[name]
    stashes["used"], stashes["overflows"] = len(numbers), stored["stash_overflows"]
    state.tracker["evicted"] = stored["evicted"]
    _insert_flows(state.tracker, flows)


@kernel
def _insert_flows(trackers: Array, flows: Array) -> None:
    """The flows are in order of start, and take the slots from 1 on."""
    tracker = trackers[0]
    for flow in flows:
        slot, table = allocate(tracker.table), tracker.table
        copy(flow, table.items[slot])
        tracker.flow_count += 1
        if flow.bucket != NONE:
            link(table, slot, bucket_of(table, flow.sides[0].endpoint, flow.sides[1].endpoint))
        if flow.is_settled:
            due_ns = min(flow.deadline_ns, flow.next_interim_ns)
            start_timer(tracker.timers, slot, flow.number, due_ns)
        else:
            enqueue(tracker, slot)


def _save_parsers(state: State) -> Stored:
    now_ns = int(state.link["clock"]["now_ns"][0])
    return save_parsers(state.parsers[0], state.open_flows(), now_ns)


def _load_parsers(state: State, stored: Stored) -> None:
    load_parsers(state.parsers[0], 1 + np.arange(state.tracker["flow_count"][0]), stored)


def save_fragments(fragments: np.void) -> Stored:
    """Payload is kept only of datagrams that are still incomplete."""
    places = np.arange(fragments["oldest"], fragments["added"]) % MAX_DATAGRAMS
    datagrams, data = fragments["datagrams"][places], fragments["data"].reshape(MAX_DATAGRAMS, -1)

    def pieces_of(place: int, datagram: np.void) -> list[Stored]:
        count = 0 if datagram["released"] else min(datagram["piece_count"], MAX_PIECES)
        pieces = fragments["pieces"][place * MAX_PIECES :][:count].tolist()
        return [
            {"start": start, "end": end, "data": data[place, start:captured_end].tobytes()}
            for start, end, captured_end in pieces
        ]

    return {
        "rows": named_columns(datagrams),
        "pieces": list(map(pieces_of, places, datagrams)),
        "crowded_out": int(fragments["crowded_out"]),
    }


def _load_fragments(state: State, stored: Stored) -> None:
    fragments, datagrams = state.link["fragments"][0], named_rows(stored["rows"], Datagram.dtype)
    fragments["datagrams"][: len(datagrams)] = datagrams
    fragments["added"], fragments["crowded_out"] = len(datagrams), stored["crowded_out"]
    data = fragments["data"].reshape(MAX_DATAGRAMS, -1)
    for place, pieces in enumerate(stored["pieces"]):
        for number, piece in enumerate(pieces, place * MAX_PIECES):
            start, captured_end = piece["start"], piece["start"] + len(piece["data"])
            fragments["pieces"][number] = start, piece["end"], captured_end
            data[place, start:captured_end] = np.frombuffer(piece["data"], np.uint8)


def _save_copies(state: State) -> Stored:
    copies = state.link["copies"][0]
    sightings = copies["sightings"].T
    recent = sightings[sightings["expires_ns"] > state.link["clock"]["now_ns"][0]]
    rows = named_columns(recent[np.argsort(recent["fingerprint"], kind="stable")])
    return {"rows": rows} | {name: int(copies[name]) for name in _PROOF}


def _load_copies(state: State, stored: Stored) -> None:
    copies, rows = state.link["copies"][0], named_rows(stored["rows"], Sighting.dtype)
    rows = rows[np.argsort(rows["fingerprint"] % SETS, kind="stable")]
    copies["sightings"][np.arange(len(rows)) % WAYS, rows["fingerprint"] % SETS] = rows
    np.maximum.at(copies["busy_until_ns"], rows["fingerprint"] % SETS, rows["expires_ns"])
    for name in _PROOF:
        copies[name] = stored[name]


def _save_queries(state: State) -> Stored:
    pending = state.queries[0]
    rows = pending["items"][1 + np.arange(pending["oldest"], pending["added"]) % MAX_PENDING]
    waiting = np.flatnonzero(rows["bucket"] != NONE)
    rows = rows[waiting]
    erase_tails(rows["name"])
    return {
        "rows": named_columns(rows),
        "ranks": waiting,  # among all since the oldest, which decides when the ring is full
        "added": int(pending["added"] - pending["oldest"]),
        "crowded_out": int(pending["crowded_out"]),
    }


def _load_queries(state: State, stored: Stored) -> None:
    state.queries["items"]["bucket"][0, : 1 + stored["added"]] = NONE
    _insert_queries(state.queries, named_rows(stored["rows"], Query.dtype), stored["ranks"].copy())
    state.queries["added"], state.queries["crowded_out"] = stored["added"], stored["crowded_out"]


@kernel
def _insert_queries(pending: Array, queries: Array, ranks: Array) -> None:
    for row in range(len(queries)):
        pending[0].added = ranks[row]
        add_pending(pending[0], queries[row])


def _load_windows(state: State, stored: Stored) -> None:
    state.windows = WindowStage.restored(stored)


# By name: the version, and how it is saved and loaded.
_COMPONENTS: dict[str, tuple[int, Callable[[State], Stored], Callable[[State, Stored], None]]] = {
    "link": (2, _save_link, _load_link),
    "flows": (3, _save_flows, _load_flows),
    "parsers": (3, _save_parsers, _load_parsers),
    "fragments": (2, lambda state: save_fragments(state.link["fragments"][0]), _load_fragments),
    "copies": (2, _save_copies, _load_copies),
    "queries": (2, _save_queries, _load_queries),
    "windows": (2, lambda state: state.windows.state(), _load_windows),
}


def save(state: State) -> dict[str, Stored]:
    """Between two chunks."""
    return {name: {"version": n} | saved(state) for name, (n, saved, _) in _COMPONENTS.items()}


def load(components: Mapping[str, Stored]) -> State:
    """A component that was not stored starts empty."""
    state = State()
    for name, stored in components.items():
        if name not in _COMPONENTS or stored["version"] != _COMPONENTS[name][0]:
            raise ValueError(f"the flow tracker's {name:.20} are of a later version; upgrade")
    for name, (_, _, loaded) in _COMPONENTS.items():
        if name in components:
            loaded(state, components[name])
    return state
