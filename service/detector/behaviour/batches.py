"""Lays records, their names, their DNS queries and their events out for the kernels."""

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.events import detail
from flowgauge.feature_extractor.base.records import NAME, Records
from flowgauge.service.detector.behaviour.context_index import ContextIndex
from flowgauge.service.detector.behaviour.event_layout import laid_out
from flowgauge.service.detector.behaviour.names import described, normalised
from flowgauge.service.detector.behaviour.tracking.connections import FEATURES_READ
from flowgauge.service.detector.behaviour.tracking.events import MarkedEvent
from flowgauge.service.detector.behaviour.tracking.queries import Query
from flowgauge.service.detector.behaviour.tracking.rows import DomainName
from flowgauge.service.detector.behaviour.tracking.update import Batch
from flowgauge.service.detector.home import Home, Sides


def batch_of(records: Records, home: Home, index: ContextIndex) -> tuple[Batch, Sides]:
    """It also shows the records to `home`, which may infer a network from them."""
    keys, queries = records.keys, _queries(records)
    sides = home.observe(keys)
    for end in ("src", "dst"):
        high, low = queries[f"{end}_high"], queries[f"{end}_low"]
        queries[f"{end}_is_home"] = home.held_at(high, low, queries["row"])
    events = laid_out(records.events, home, index) if records.events else MarkedEvent.zeros(0)
    positions, names = _names(records, events, index)
    name_of, queries["name"], events["name"] = np.split(
        positions, np.cumsum([len(keys), len(queries)])
    )
    is_listed = index.may_be_listed(keys["dst_high"], keys["dst_low"])
    is_listed |= index.may_be_listed(keys["src_high"], keys["src_low"]) & ~sides.src_is_home
    batch = Batch(
        keys=np.require(keys, requirements=["C", "W"]),
        features=records.features[FEATURES_READ],
        src_is_home=sides.src_is_home,
        dst_is_home=sides.dst_is_home,
        is_listed=is_listed,
        name_of=name_of,
        names=names,
        queries=queries,
        answers=_answers(records, queries),
        events=events,
        to_review=np.empty(0, np.int64),
    )
    return batch, sides


def _queries(records: Records) -> Array:
    if records.dns is None:
        return Query.zeros(0)
    queries = Query.zeros(len(records.dns))
    for column in set(records.dns.column_names) & set(Query.dtype.names or ()) - {"name"}:
        queries[column] = records.dns[column].to_numpy()
    return queries


def _answers(records: Records, queries: Array) -> Array:
    """The addresses in all answers. It notes in each query where its own are."""
    if records.dns is None:
        return np.empty((0, 2), np.int64)
    answers = records.dns["answers"].combine_chunks()
    counts = answers.value_lengths().fill_null(0).to_numpy()
    queries["answers_end"] = counts.cumsum()
    queries["answers_start"] = queries["answers_end"] - counts
    flat = answers.flatten()
    halves = np.frombuffer(flat.buffers()[1] or b"", ">i8", 2 * len(flat), 16 * flat.offset)
    return halves.astype(np.int64).reshape(-1, 2)


def _names(records: Records, events: Array, index: ContextIndex) -> tuple[Array, Array]:
    """The distinct names, after the position among them of each record's, query's and event's."""
    if records.metadata is None and records.dns is None and not len(events):
        return np.zeros(len(records), np.int32), DomainName.zeros(1)
    asked = [] if records.dns is None else records.dns["name"].chunks
    said = [detail(records.events, "name").take(events["position"])] if len(events) else []
    encoded = pa.concat_arrays([records.text(NAME), *asked, *said]).dictionary_encode()
    texts = normalised(encoded.dictionary)
    names = described(texts)
    if index.context.bad_domains:
        names["is_listed"][1:] = [bool(index.list_with_name(text)) for text in texts.to_pylist()]
        # Lookups are counted by domain, so a listed name in no public registry is its own.
        is_own = names["is_listed"] & (names["domain"] == 0)
        names["domain"][is_own] = names["hash"][is_own]
    return encoded.indices.fill_null(-1).to_numpy() + np.int32(1), names
