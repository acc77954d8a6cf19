"""Turns the cells of a table into values, or into a message that names the bad one."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.addresses import parse_address
from flowgauge.feature_extractor.base.compiled import NONE, Array, Floats
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.text.source import Source

Value = TypeVar("Value")

_MISSING = ["", "-", "?", "(empty)", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None"]
_LARGEST, _LONGEST_DURATION = 2**62, 1e10
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_GROUPED = r"^[1-9]\d{0,2}[.,]\d{3}$"


@dataclass(frozen=True)
class Cells:
    """Some rows of a table. A column that it lacks reads as all missing."""

    source: Source
    table: pa.Table
    lines: Sequence[int]
    decimal_comma: bool = False

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def __contains__(self, name: str) -> bool:
        return name in self.table.column_names

    def where(self, keep: Array) -> "Cells":
        lines = np.asarray(self.lines)[: len(keep)][keep].tolist()
        return Cells(self.source, self.table.filter(keep), lines, self.decimal_comma)

    def error(self, row: int, name: str, cause: str) -> InputError:
        shown = str(self.text(name)[row].as_py() or "")[:60]
        return self.source.error(f"line {self.lines[row]}: {name} {shown!r} {cause}")

    def require(self, sound: Array, name: str, cause: str) -> None:
        if not sound.all():
            raise self.error(int(sound.argmin()), name, cause)

    def text(self, name: str) -> pa.Array:
        """Trimmed, and null where missing."""
        if name not in self:
            return pa.nulls(len(self), pa.string())
        text = pc.utf8_trim(self.table[name].combine_chunks().cast(pa.string()), " \t'\"\xa0")
        return pc.if_else(pc.is_in(text, pa.array(_MISSING)), None, text)

    def is_numeric(self, name: str) -> bool:
        return bool(pc.all(pc.match_substring_regex(self.text(name), _NUMBER), min_count=0).as_py())

    def numbers(self, name: str, whole: bool = False) -> Floats:
        """NaN where missing, and never negative."""
        if name not in self:
            return np.full(len(self), np.nan)
        column = self.table[name]
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            column = self._numerals(name, whole)
        values: Floats = np.array(column.cast(pa.float64(), safe=False))
        most = _LONGEST_DURATION if name == "duration" else _LARGEST
        self.require(~(values < 0) & ~(values > most), name, "is negative or too large")
        if whole:
            self.require(~(values % 1 > 0), name, "is not a whole number")
        return values

    def _numerals(self, name: str, whole: bool) -> pa.Array:
        distinct = self.text(name).dictionary_encode()
        text = distinct.dictionary

        def matching(pattern: str, missing: bool) -> Array:
            matches = pc.match_substring_regex(text, pattern).take(distinct.indices)
            return np.asarray(matches.fill_null(missing))

        if whole:
            self.require(~matching(_GROUPED, False), name, "is ambiguous; write it without groups")
        if self.decimal_comma:
            text = pc.replace_substring(text, ",", ".")
        self.require(matching(_NUMBER, True), name, "is not a number")
        return text.cast(pa.float64()).take(distinct.indices)

    def distinct(self, name: str, convert: Callable[[str], Value]) -> tuple[list[Value], Array]:
        """Each distinct text converted once, and each row's position among them."""
        encoded = self.text(name).fill_null("").dictionary_encode()
        positions = np.asarray(encoded.indices)
        values = []
        for position, text in enumerate(encoded.dictionary.to_pylist()):
            try:
                values.append(convert(unicodedata.normalize("NFKC", text)))
            except (ValueError, OverflowError) as error:
                row = int(np.argmax(positions == position))
                raise self.error(row, name, f"cannot be read: {error}") from error
        return values, positions

    def mapped(self, name: str, convert: Callable[[str], object]) -> Array:
        values, positions = self.distinct(name, convert)
        # With no rows there is no type to go by, and booleans mix with every other.
        return np.array(values, None if values else bool).take(positions, axis=0)

    def fill_endpoints(self, keys: Array, names: Sequence[str]) -> None:
        """From the columns of source address and port, and of destination address and port."""
        for side, address, port in (("src", *names[:2]), ("dst", *names[2:])):
            halves = self.mapped(address, parse_address).reshape(-1, 2)
            keys[f"{side}_high"], keys[f"{side}_low"] = halves.T
            keys[f"{side}_port"] = self.mapped(port, parse_port)


def parse_port(text: str) -> int:
    if not text:
        return NONE
    port = int(text, 16) if text.lower().startswith("0x") else float(text)  # UNSW-NB15 has both
    if port % 1 or not 0 <= port <= 0xFFFF:
        raise ValueError("a port is a whole number up to 65535")
    return int(port)
