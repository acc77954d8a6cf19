"""A field's values in one batch. Text and addresses are kept once each, and so tested once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.addresses import format_addresses, packed_addresses
from flowgauge.feature_extractor.base.compiled import NONE, Array, Bytes, kernel

_ADDRESS = pa.binary(16)


@dataclass(frozen=True, eq=False)
class Column:
    """`values` are numbers, text or packed addresses. A list's items each have an owner."""

    values: pa.Array
    count: int  # of rows
    codes: Array | None = None  # positions in `values`, or NONE; without them, a value a row
    owners: Array | None = None  # the row of each code, if a row may have several

    @classmethod
    def of_numbers(cls, numbers: Array, is_missing: Array | None = None) -> "Column":
        """NaN is missing too."""
        numbers = np.where(is_missing, np.nan, numbers) if is_missing is not None else numbers
        return cls(pa.array(np.ascontiguousarray(numbers, np.float64)), len(numbers))

    @classmethod
    def of_values(cls, values: pa.Array) -> "Column":
        """Of text or packed addresses, a value a row."""
        encoded = values.dictionary_encode()
        return cls(encoded.dictionary, len(values), encoded.indices.fill_null(NONE).to_numpy())

    @classmethod
    def of_codes(cls, codes: Array, names: Sequence[str]) -> "Column":
        """`codes` are positions in `names`, or NONE."""
        return cls(pa.array(names, pa.string()), len(codes), codes)

    @classmethod
    def of_vocabulary(cls, names: Sequence[str]) -> "Column":
        """Without rows, to see whether a test could ever pass."""
        return cls.of_codes(np.zeros(0, int), names)

    @classmethod
    def of_addresses(cls, high: Array, low: Array) -> "Column":
        """From their halves."""
        return cls.of_values(as_addresses(high, low))

    @classmethod
    def of_lists(cls, lists: pa.ListArray) -> "Column":
        """A row passes a test if any of its items does."""
        items = cls.of_values(lists.flatten())
        return cls(items.values, len(lists), items.codes, pc.list_parent_indices(lists).to_numpy())

    @cached_property
    def numbers(self) -> Array:
        """The values of a column of numbers."""
        return np.asarray(self.values.to_numpy())

    @cached_property
    def halves(self) -> tuple[Array, Array]:
        """The values of a column of addresses."""
        values = self.values
        words = np.frombuffer(
            values.buffers()[1] or b"", ">i8", 2 * len(values), 16 * values.offset
        )
        return words[::2].astype(np.int64), words[1::2].astype(np.int64)

    @cached_property
    def text(self) -> pa.Array:
        """The values of any column, as a log would write them."""
        if self.values.type == _ADDRESS:
            return format_addresses(*self.halves)
        if self.codes is None:
            return pa.array(self.numbers, from_pandas=True).cast(pa.string())
        return self.values

    @cached_property
    def lower_text(self) -> pa.Array:
        """For tests that ignore case, as Sigma's do."""
        return pc.utf8_lower(self.text)

    def is_present(self) -> Array:
        """Marks the rows that have a value."""
        if self.codes is None:
            return ~np.isnan(self.numbers)
        return self.rows_with(np.ones(len(self.values), bool))

    def rows_with(self, marked: Array) -> Array:
        """Marks the rows that have one of the marked values."""
        if self.codes is None:
            return marked
        if not marked.any():
            return np.zeros(self.count, bool)
        has_one = np.append(marked, False).take(self.codes)
        if self.owners is None:
            return has_one
        return np.bincount(self.owners[has_one], minlength=self.count) > 0

    @cached_property
    def hashes(self) -> Array:
        """A word for each row's value, the same in every batch; 0 for none. Not for lists."""
        if self.codes is None:
            return np.nan_to_num(self.numbers, nan=NONE).view(np.int64)
        return np.append(text_hashes(self.text), 0).take(self.codes)

    def text_at(self, row: int) -> str | None:
        """Of one row. Not for lists."""
        code = row if self.codes is None else self.codes[row]
        return None if code == NONE else self.text[code].as_py()


def as_addresses(high: Array, low: Array) -> pa.Array:
    """Packed, for Arrow."""
    packed = pa.py_buffer(packed_addresses(high, low).view(np.uint8))
    return pa.Array.from_buffers(_ADDRESS, len(low), [None, packed])


def text_hashes(texts: pa.Array) -> Array:
    """FNV-1a. It has no key, since it is stored; the tables that it goes into have their own."""
    hashes = np.zeros(len(texts), np.int64)
    if len(texts):
        _, offsets, data = texts.buffers()
        ends = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset).copy()
        _hash_texts(np.frombuffer(data or b"", np.uint8).copy(), ends, hashes)
    return hashes


@kernel
def _hash_texts(data: Bytes, ends: Array, hashes: Array) -> None:
    for row in range(len(hashes)):
        value = np.uint64(0xCBF29CE484222325)
        for at in range(ends[row], ends[row + 1]):
            value = (value ^ np.uint64(data[at])) * np.uint64(0x100000001B3)
        hashes[row] = np.int64(value)
