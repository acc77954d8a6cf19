"""Attacks counted as an analyst would: a scan of a thousand ports is one."""

import numpy as np
from scipy import sparse

from flowgauge.eval.metrics.histogram import Array, Floats

QUIET_SECONDS, QUIET_ROWS = 300, 1000  # end an episode; rows stand in where there are no times


def number_episodes(labels: Array, times: Floats, sources: Array, targets: Array) -> Array:
    """Connections of one attack, linked by their hosts, with no long pause between them."""
    count, timed = len(labels), not np.isnan(times).any()
    clock, quiet = (times, QUIET_SECONDS) if timed else (np.arange(count), QUIET_ROWS)
    attack = np.unique(labels, return_inverse=True)[1]
    host = np.unique(np.concatenate([sources, targets]), return_inverse=True)[1]
    ends = np.unique(np.tile(attack, 2) * 2 * count + host, return_inverse=True)[1].reshape(2, -1)
    links = sparse.coo_array((np.ones(count), tuple(ends)), shape=(ends.max() + 1,) * 2)
    party = sparse.csgraph.connected_components(links, directed=False)[1][ends[0]]
    order = np.lexsort((clock, party))
    begins = (np.diff(party[order]) != 0) | (np.diff(clock[order]) > quiet)
    episodes = np.zeros(count, int)
    episodes[order[1:]] = begins.cumsum()
    return episodes


def episodes_caught(episodes: Array, alerts: Array) -> dict[str, int]:
    """From attack connections alone. One alert catches an episode."""
    return {"total": len(np.unique(episodes)), "caught": len(np.unique(episodes[alerts]))}
