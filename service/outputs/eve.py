"""Alerts as Suricata-style EVE JSON."""

import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.arrow import named, to_table
from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.feature_extractor.base.schema import Column
from flowgauge.feature_extractor.base.services import PROTOCOL_NAMES
from flowgauge.feature_extractor.base.writers import json_objects
from flowgauge.service.detector.classifier.families import family_of
from flowgauge.service.detector.classifier.inputs import INPUTS
from flowgauge.service.detector.classifier.reasons import REASONS
from flowgauge.service.detector.scored import Scored

ALERT_VERSION = 1
_SEVERITY = {"U2R": 1, "R2L": 1, "DoS": 2, "other": 2, "probe": 3}
_FIRST_SIGNATURE, _SIGNATURES = 1_000_000, 1_000_000  # the range set aside for local rules


@dataclass(frozen=True)
class Origin:
    """Of alerts raised by the service."""

    sensor: str
    run: str
    incidents: Array  # each alert's number


def eve_alerts(alerts: Scored, threshold: float, origin: Origin | None = None) -> pa.Array:
    """One JSON object for each alert."""
    table, scores = to_table(alerts.records), alerts.scores

    def by_activity(describe: Callable[[str], object]) -> pa.Array:
        described = [
            json.dumps(describe(name), separators=(",", ":")) for name in alerts.activities
        ]
        return pa.array(described, pa.binary()).take(scores["activity"].astype(np.int32))

    ours = {
        "version": ALERT_VERSION,
        "probability": pa.array(np.ascontiguousarray(scores["probability"])),
        "threshold": threshold,
        "activity": by_activity(str),
        "family": by_activity(family_of),
        "reasons": reasons_json(table, scores["reasons"]),
    }
    if origin:
        numbers = pa.array(origin.incidents).cast(pa.string())
        ours["run"] = origin.run
        ours["incident"] = pc.binary_join_element_wise(origin.run, numbers, "-")
    protocols = [PROTOCOL_NAMES.get(number) for number in range(max(PROTOCOL_NAMES) + 1)]
    event = {
        "timestamp": _timestamps(alerts.records.keys["ts"]),
        "flow_id": table["id"],
        "event_type": "alert",
        **({"host": origin.sensor} if origin else {}),
        "src_ip": table["src_ip"],
        "src_port": table["src_port"],
        "dest_ip": table["dst_ip"],
        "dest_port": table["dst_port"],
        "proto": named(alerts.records.keys["ip_protocol"], protocols),
        "community_id": table["community_id"],
        "alert": by_activity(_signature),
        "flowgauge": ours,
    }
    return json_objects(event)


def _signature(activity: str) -> dict[str, object]:
    return {
        "action": "allowed",
        "gid": 1,
        "signature_id": _FIRST_SIGNATURE + zlib.crc32(activity.encode()) % _SIGNATURES,
        "rev": 1,
        "signature": f"flowgauge: likely {activity}",
        "category": family_of(activity),
        "severity": _SEVERITY[family_of(activity)],
    }


def _timestamps(seconds: Array) -> pa.Array:
    micros = pa.array(
        (np.nan_to_num(seconds) * 1e6).round().astype(np.int64), mask=np.isnan(seconds)
    )
    text = pc.replace_substring(micros.cast(pa.timestamp("us")).cast(pa.string()), " ", "T")
    return pc.binary_join_element_wise(text, "+0000", "")


def reasons_json(table: pa.Table, reasons: Array) -> pa.Array:
    """JSON lists of `{feature, value, text}`, strongest first."""
    # Values repeat, so each reason is worded once. Phrase 0 is for a rank that has none.
    flat, phrases, worded = reasons.ravel(), [pa.array([""])], 1
    choices = np.zeros(len(flat), np.int32)
    for feature in np.flatnonzero(np.bincount(flat[flat != NONE])).tolist():
        places = np.flatnonzero(flat == feature)
        (values,) = table[INPUTS[feature].name].take(places // REASONS).dictionary_encode().chunks
        choices[places] = pc.add(values.indices, worded).fill_null(0)
        phrases.append(_phrases(INPUTS[feature], values.dictionary))
        worded += len(phrases[-1])
    plain = pa.concat_arrays(phrases)
    after_comma = pc.if_else(pc.equal(plain, ""), "", pc.binary_join_element_wise(",", plain, ""))
    first, *others = choices.reshape(-1, REASONS).T.copy()
    parts = plain.take(first), *map(after_comma.take, others)
    return pc.binary_join_element_wise("[", *parts, "]", "").view(pa.binary())


def _phrases(column: Column, values: pa.Array) -> pa.Array:
    if pa.types.is_string(values.type):
        value = pa.array(map(json.dumps, values.to_pylist()), pa.string())
        words = pc.utf8_slice_codeunits(value, 1, -1)
    else:
        value = words = values.cast(pa.string())
    opening = f'{{"feature":"{column.name}","value":'
    return pc.binary_join_element_wise(
        opening, value, f',"text":"{column.meaning}: ', words, '"}', ""
    )
