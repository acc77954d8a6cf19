"""Names come from whoever sent the packets. They leave here as short, printable ASCII."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array, Bytes, hot, kernel
from flowgauge.feature_extractor.text.lines import buffers_of, strings

LONGEST_TEXT = 253  # as long as a domain name may be
_PRINTABLE = bytes(byte if 0x20 <= byte < 0x7F else ord("?") for byte in range(256))
_ADDRESS = r"^(\[|[0-9a-f.]*:[0-9a-f.]*:|[\d.]+(:\d*)?$)"


def clean_names(names: pa.Array) -> pa.Array:
    """In lower case and without a final dot; null where nothing is left."""
    return _translated(pc.ascii_rtrim(names, "."), _PRINTABLE.lower())


def host_names(hosts: pa.Array) -> pa.Array:
    """From Host headers or TLS server names: without a port or path, and null for an address."""
    distinct = hosts.dictionary_encode()
    names = clean_names(distinct.dictionary)
    names = pc.if_else(pc.match_substring_regex(names, _ADDRESS), None, names)
    return clean_names(pc.replace_substring_regex(names, "[:/].*", "")).take(distinct.indices)


def clean_text(texts: pa.Array) -> pa.Array:
    """For other text that is shown beside a connection, such as a rule's message."""
    return _translated(texts, _PRINTABLE)


def _translated(column: pa.Array, table: bytes) -> pa.Array:
    source, bounds = buffers_of(column)
    text, offsets = np.empty(bounds[-1] - bounds[0], np.uint8), np.zeros(len(bounds), np.int32)
    _translate(source, bounds, np.frombuffer(table, np.uint8), text, offsets)
    return strings(text[: offsets[-1]], offsets)


@hot
def _translate_one(source: Bytes, table: Bytes, text: Bytes) -> None:
    for at in range(min(len(source), len(text))):
        text[at] = table[source[at]]


@kernel
def _translate(source: Bytes, bounds: Array, table: Bytes, text: Bytes, offsets: Array) -> None:
    for row in range(len(bounds) - 1):
        length = min(bounds[row + 1] - bounds[row], LONGEST_TEXT)
        _translate_one(source[bounds[row] : bounds[row] + length], table, text[offsets[row] :])
        offsets[row + 1] = offsets[row] + length
