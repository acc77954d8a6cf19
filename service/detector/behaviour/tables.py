"""Makes the tables, with the gates that the patterns declare, and stores them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour.catalogue import MARKS, PATTERNS
from flowgauge.service.detector.behaviour.names import hashed
from flowgauge.service.detector.behaviour.tracking import gates, rows
from flowgauge.service.detector.behaviour.tracking.rows import (
    DAY_S,
    MARKED_VALUES,
    MOST_MARKS,
    Progress,
    Tables,
)
from flowgauge.service.detector.behaviour.tracking.table import (
    Table,
    new_table,
    restore_table,
    table_state,
)

_CANDIDATES = 256  # that wait to be judged
_FEWEST_CALLS = 6  # that can show a timer


def new_tables(max_channels: int, max_hosts: int) -> Tables:
    """Untouched rows take no memory."""
    bounds = gates.bounds_of([pattern.gates for pattern in PATTERNS.values()], list(MARKS))
    return Tables(
        channels=new_table(rows.Channel, max_channels, 3 * DAY_S),
        peers=new_table(rows.Peer, max_channels, 14 * DAY_S),
        hosts=new_table(rows.Host, max_hosts, 14 * DAY_S),
        fanouts=new_table(rows.Fanout, max(max_channels // 4, 16), 8 * DAY_S),
        interfaces=new_table(rows.Interface, max_hosts, 14 * DAY_S),
        leases=new_table(rows.Lease, 4 * max_hosts, 14 * DAY_S),
        tunnels=new_table(rows.Tunnel, max_hosts, DAY_S),
        progress=Progress.zeros(1),
        candidates=rows.Candidate.zeros(_CANDIDATES),
        bounds=bounds,
        lowest=gates.lowest_of(bounds),
        fewest=_fewest(),
        mark_keys=hashed(pa.array(list(MARKS))),
        measures=np.zeros(len(gates.MEASURES) + MOST_MARKS),
    )


def named(tables: Tables) -> Iterator[tuple[str, Table]]:
    """Those that have rows."""
    return ((name, table) for name, table in tables._asdict().items() if isinstance(table, Table))


def worth_a_last_look(tables: Tables, since: float) -> Array:
    """The numbers of the channels, and of the fan-outs negated, that have been active since."""
    channels, fanouts = _in_use(tables.channels), _in_use(tables.fanouts)
    is_notable = channels["activity"]["was_candidate"] | (channels["calls"] >= _FEWEST_CALLS)
    is_notable &= channels["activity"]["last_seen"] >= since
    is_active = fanouts["activity"]["was_candidate"] & (fanouts["activity"]["last_seen"] >= since)
    return np.concatenate([np.flatnonzero(is_notable), -np.flatnonzero(is_active)])


def state_of(tables: Tables) -> dict[str, Any]:
    """For a snapshot. It names the marks, whose positions change as patterns come and go."""
    return {name: table_state(table) for name, table in named(tables)} | {"marks": list(MARKS)}


def restore(tables: Tables, state: dict[str, Any]) -> None:
    """Fill new tables from `state_of`."""
    for name, table in named(tables):
        if name in state:
            restore_table(table, state[name])
    if state["marks"] != list(MARKS):
        _move_marks(_in_use(tables.channels), _in_use(tables.fanouts), state["marks"])


def _move_marks(channels: Array, fanouts: Array, stored: list[str]) -> None:
    counts, counted = channels["marks"].copy(), fanouts["mark"].copy()
    is_marked = fanouts["kind"] == MARKED_VALUES
    channels["marks"], fanouts["activity"]["was_candidate"][is_marked] = 0, False
    for position, name in enumerate(MARKS):
        if name in stored:
            channels["marks"][:, position] = counts[:, stored.index(name)]
            fanouts["mark"][is_marked & (counted == stored.index(name))] = position


def _fewest() -> Array:
    kinds: list[int | str] = [*range(MARKED_VALUES), *MARKS]
    asked = [pattern.fanouts for pattern in PATTERNS.values()]
    return np.array([min(least.get(kind, 2**31) for least in asked) for kind in kinds])


def _in_use(table: Table) -> Array:
    return table.rows[: table.lookup.header["used"][0] + 1]
