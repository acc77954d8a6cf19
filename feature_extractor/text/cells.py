"""Turns the cells of a table into values, or into a message that names the bad one."""

import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import NONE, Array, Floats
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import NAME, SIGNATURE, SOURCE_ID
from flowgauge.feature_extractor.text.addresses import dotted_addresses, other_address
from flowgauge.feature_extractor.text.source import Named

Value = TypeVar("Value")
ENDPOINTS = ("src_ip", "src_port", "dst_ip", "dst_port")  # the usual names, for `fill_endpoints`

_MISSING = pa.array(
    ["", "-", "?", "(empty)", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None"]
)
_LARGEST, _LONGEST_SECONDS = 2**62, 1e10
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_GROUPED = r"^[1-9]\d{0,2}[.,]\d{3}$"


class BadCellsError(InputError):
    """It names the first bad cell. `lines` are all that failed the same check."""

    def __init__(self, source: object, cause: str, lines: Array) -> None:
        super().__init__(source, cause)
        self.cause, self.lines = cause, lines


@dataclass(frozen=True)
class Cells:
    """Some rows of a table. A column that it lacks reads as all missing."""

    source: Named
    table: pa.Table
    lines: Sequence[int] | Array
    decimal_comma: bool = False
    extra: Sequence[str] = ()  # a user's own columns, which go into the records' metadata

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def __contains__(self, name: str) -> bool:
        return bool(self.table.schema.get_all_field_indices(name))

    def where(self, keep: Array) -> "Cells":
        """The rows that `keep` marks."""
        if keep.all():
            return self
        lines = np.asarray(self.lines)[: len(keep)][keep]
        return replace(self, table=self.table.filter(keep), lines=lines)

    def with_columns(self, **columns: pa.Array) -> "Cells":
        """With these columns added or replaced."""
        known = dict(zip(self.table.column_names, self.table.columns, strict=True))
        return replace(self, table=pa.table(known | columns))

    def error(self, row: int, name: str, cause: str) -> InputError:
        """Names a cell by its line and column. `cause` goes on from its text: "is missing"."""
        return self.source.error(self._fault(row, name, cause))

    def require(self, sound: Array, name: str, cause: str) -> None:
        """Raise `BadCellsError` unless every row is `sound`."""
        if not sound.all():
            lines = np.asarray(self.lines)[: len(sound)][~sound]
            fault = self._fault(int(sound.argmin()), name, cause)
            raise BadCellsError(self.source.name, fault, lines)

    def _fault(self, row: int, name: str, cause: str) -> str:
        shown = str(self.text(name)[row].as_py() or "")[:60]
        return f"line {self.lines[row]}: {name} {shown!r} {cause}"

    def raw(self, name: str) -> pa.Array:
        """As text, just as it stands."""
        if name not in self:
            return pa.nulls(len(self), pa.string())
        column = self.table[name]
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        return column if column.type == pa.string() else column.cast(pa.string())

    def floats(self, name: str) -> Floats | None:
        """A copy of the column if it is held as numbers, with NaN where missing."""
        kind = self.table[name].type if name in self else pa.null()
        is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
        return np.array(self.table[name].to_numpy(), float) if is_number else None

    def text(self, name: str) -> pa.Array:
        """Trimmed, and null where missing."""
        return _tidy(self.raw(name))

    def is_numeric(self, name: str) -> bool:
        """Whether every cell is a number or missing."""
        return bool(pc.all(pc.match_substring_regex(self.text(name), _NUMBER), min_count=0).as_py())

    def numbers(self, name: str, whole: bool = False) -> Floats:
        """NaN where missing, and never negative."""
        if name not in self:
            return np.full(len(self), np.nan)
        if (values := self.floats(name)) is None:
            try:
                column = self.raw(name).cast(pa.int64() if whole else pa.float64())
            except pa.ArrowInvalid:
                column = self._numerals(name, whole)
            values = np.array(column.to_numpy(zero_copy_only=False), float)
        most = _LONGEST_SECONDS if name == "duration" else _LARGEST
        self.require(~((values < 0) | (values > most)), name, "is negative or too large")
        if whole:
            self.require(~(values > np.floor(values)), name, "is not a whole number")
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
        values, of_spelling, spellings = self._converted(name, convert)
        return values, of_spelling.take(spellings)

    def _converted(
        self, name: str, convert: Callable[[str], Value]
    ) -> tuple[list[Value], Array, Array]:
        """The values, the position of each spelling among them, and each row's spelling."""
        as_written = self.raw(name).dictionary_encode(null_encoding="encode")
        encoded = _tidy(as_written.dictionary).fill_null("").dictionary_encode()
        positions, spellings = np.asarray(encoded.indices), np.asarray(as_written.indices)
        values, faults = [], {}
        for position, text in enumerate(encoded.dictionary.to_pylist()):
            try:
                values.append(convert(unicodedata.normalize("NFKC", text)))
            except (ValueError, OverflowError) as error:
                faults[position] = f"cannot be read: {error!s:.200}"
        if faults:
            is_bad = np.isin(positions, list(faults)).take(spellings)
            self.require(~is_bad, name, faults[min(faults)])
        return values, positions, spellings

    def mapped(self, name: str, convert: Callable[[str], object]) -> Array:
        """By row. `convert` is called once for each distinct text, with "" where it is missing."""
        values, of_spelling, spellings = self._converted(name, convert)
        # With no rows there is no type to go by, and booleans mix with every other.
        return np.array(values, None if values else bool)[of_spelling].take(spellings, axis=0)

    def addresses(self, name: str) -> tuple[Array, Array]:
        """The high and low halves; both are NO_ADDRESS where it is missing."""
        high, low = np.zeros(len(self), np.int64), dotted_addresses(self.raw(name))
        if (others := low == NONE).any():
            column = replace(self, table=pa.table({name: self.raw(name)}))
            high[others], low[others] = column.where(others).mapped(name, other_address).T
        return high, low

    def ports(self, name: str) -> Array:
        """NONE where missing."""
        ports = self.floats(name)
        if (
            ports is not None
            and not ((ports < 0) | (ports > 0xFFFF) | (ports > np.floor(ports))).any()
        ):
            return np.where(np.isnan(ports), NONE, ports).astype(np.int32)
        return self.mapped(name, parse_port)

    def fill_endpoints(self, keys: Array, names: Sequence[str]) -> None:
        """From the columns of source address and port, and of destination address and port."""
        for side, address, port in (("src", *names[:2]), ("dst", *names[2:])):
            keys[f"{side}_high"], keys[f"{side}_low"] = self.addresses(address)
            keys[f"{side}_port"] = self.ports(port)


def extra_columns(
    titles: Sequence[str], names: Sequence[str], used: Collection[str]
) -> dict[str, int]:
    """The positions of a user's own columns, by title. `names` are a reader's for the titles."""
    return {
        f"input_{title}" if title in (SOURCE_ID, NAME, SIGNATURE, *used) else title: at
        for at, title in enumerate(titles)
        if title and names[at] not in used
    }


def _tidy(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim(text, " \t'\"\xa0")
    return pc.if_else(pc.is_in(text, _MISSING), None, text)


def parse_port(text: str) -> int:
    """NONE for no text. Raises `ValueError` for what is no port."""
    if not text:
        return NONE
    port = int(text, 16) if text.lower().startswith("0x") else float(text)  # UNSW-NB15 has both
    if port % 1 or not 0 <= port <= 0xFFFF:
        raise ValueError("a port is a whole number up to 65535")
    return int(port)
