"""The inputs that drove each alert's score, as JSON."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.feature_extractor.base.schema import Column
from flowgauge.feature_extractor.base.writers import decimals
from flowgauge.service.detector.classifier.inputs import INPUTS
from flowgauge.service.detector.classifier.reasons import REASONS


def reasons_json(table: pa.Table, reasons: Array, category_key: str = "value") -> pa.Array:
    """Lists of `{feature, value, text}`, strongest first. A category may have its own key."""
    # Values repeat, so each reason is worded once. Phrase 0 is for a rank that has none.
    flat, phrases, worded = reasons.ravel(), [pa.array([""])], 1
    choices = np.zeros(len(flat), np.int32)
    for feature in np.flatnonzero(np.bincount(flat[flat != NONE])).tolist():
        places = np.flatnonzero(flat == feature)
        (values,) = table[INPUTS[feature].name].take(places // REASONS).dictionary_encode().chunks
        choices[places] = pc.add(values.indices, worded).fill_null(0)
        phrases.append(_phrases(INPUTS[feature], values.dictionary, category_key))
        worded += len(phrases[-1])
    plain = pa.concat_arrays(phrases)
    after_comma = pc.if_else(pc.equal(plain, ""), "", pc.binary_join_element_wise(",", plain, ""))
    first, *others = choices.reshape(-1, REASONS).T.copy()
    parts = plain.take(first), *map(after_comma.take, others)
    return pc.binary_join_element_wise("[", *parts, "]", "").view(pa.binary())


def _phrases(column: Column, values: pa.Array, category_key: str) -> pa.Array:
    if pa.types.is_string(values.type):
        key, value = category_key, pa.array(map(json.dumps, values.to_pylist()), pa.string())
        words = pc.utf8_slice_codeunits(value, 1, -1)
    else:
        key, value, words = "value", decimals(values).view(pa.string()), values.cast(pa.string())
    opening = f'{{"feature":"{column.name}","{key}":'
    return pc.binary_join_element_wise(
        opening, value, f',"text":"{column.meaning}: ', words, '"}', ""
    )
