"""Finds the channels that touch any of very many networks or domains."""

from collections.abc import Iterable, Iterator
from typing import Literal

import pyarrow as pa

from flowgauge.feature_extractor.base.addresses import address_range
from flowgauge.service.store.channel_models import Channel
from flowgauge.service.store.channels import channels_in
from flowgauge.service.store.store import Store
from flowgauge.service.store.summaries.files import name_keys
from flowgauge.service.store.summaries.selection import CHANNEL, SPAN, Selection
from flowgauge.service.store.summaries.sorting import SUMMED

MOST_CHANNELS = 50_000  # the earliest

Side = Literal["src", "dst", "name"]


def listed_channels(
    store: Store, sensor: str, side: Side, indicators: Iterable[str]
) -> Iterator[tuple[str, Channel]]:
    """Each with an indicator that holds its source, its target or its name."""
    if not (listed := list(indicators)):
        return
    if side == "name":
        firsts = name_keys(pa.array(listed, pa.string())).to_pylist()
        lasts = [f"{key}\U0010ffff" for key in firsts]
    else:
        firsts, lasts = map(list, zip(*map(address_range, listed), strict=True))
    wanted = pa.table({"indicator": listed, "first": firsts, "last": lasts})
    # A listed address whose calls went unanswered is the Internet's usual noise.
    counts = "sum(unanswered) < sum(connections)" if side == "src" else "true"
    with store.frozen():
        selection = Selection(store, [], sensor)
        # Ranges are slow to join, so they meet each distinct value once, and not each summary.
        hits = selection.ask(
            f"""SELECT {side}_key, arg_max(indicator, first) AS indicator
            FROM (SELECT DISTINCT {side}_key FROM summaries)
            JOIN wanted ON {side}_key BETWEEN first AND last GROUP BY ALL""",
            wanted=wanted,
        )
        if not hits:
            return
        found = selection.ask(
            f"""SELECT indicator, {CHANNEL}, {SPAN}, {SUMMED}
            FROM summaries JOIN hits USING ({side}_key) GROUP BY ALL HAVING {counts}
            ORDER BY first_us, {CHANNEL} LIMIT {MOST_CHANNELS}""",
            hits=hits,
        )
    yield from zip(found["indicator"].to_pylist(), channels_in(found), strict=True)
