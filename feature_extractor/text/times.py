"""Dates and times as people write them."""

import contextlib
import re
import warnings
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import dateutil.parser
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Floats
from flowgauge.feature_extractor.text.cells import Cells

_EPOCH = re.compile(r"\d+([.,]\d+)?(e\+?\d+)?", re.I)
_NUMERIC_DATE = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-]\d{2,4}\b")
_OFFSET = re.compile(r"(?:utc|gmt)?([+-]?)(\d+(?:\.\d+)?)(?::(\d\d))?\s*([hms]?)", re.I)
_LATEST = 10**11  # the year 5138; a larger number is not in seconds
_NO_DATE = datetime(1, 1, 1)
_DAY_NUMBER = r"^[3-7]\d{4}([.,]\d*)?$"  # a spreadsheet's, for the years 1982 to 2119
_SMALLER_NUMBER = r"^[12]?\d{1,4}([.,]\d*)?$"


def parse_offset(text: str) -> float:
    """Seconds from `-5`, `+05:30`, `-0500`, `90m` or `3600s`. Over 24, a bare number is seconds."""
    if not (match := _OFFSET.fullmatch(re.sub(r"^([+-]0\d)(\d\d)$", r"\1:\2", text.strip()))):
        raise ValueError("write it like -5, +05:30 or 3600s")
    sign, number, minutes, unit = match.groups()
    scale = {"h": 3600, "m": 60, "s": 1}.get(unit.lower(), 3600 if float(number) <= 24 else 1)
    return (-1 if sign == "-" else 1) * (float(number) * scale + 60 * int(minutes or 0))


def parse_clock_duration(text: str) -> float:
    """Seconds from `12.5`, `01:30` or `00:01:30.5`; 0 for no text."""
    parts = (text.replace(",", ".") or "0").split(":")
    return sum(float(part) * 60.0**power for power, part in enumerate(reversed(parts)))


def parse_time(text: str, day_first: bool, offset: float = 0) -> float:
    """Seconds since 1970; NaN for no text. `offset` is taken off a time that names no zone."""
    if not text:
        return float("nan")
    if _EPOCH.fullmatch(text):
        if (seconds := float(text.replace(",", "."))) > _LATEST:
            raise ValueError("a number must be seconds since 1970")
        return seconds - offset
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        with warnings.catch_warnings(record=True, action="always") as unknown_zone:
            day_first = day_first and bool(_NUMERIC_DATE.match(text))
            moment = dateutil.parser.parse(text, dayfirst=day_first, default=_NO_DATE)
        if unknown_zone or moment.year == _NO_DATE.year:
            raise ValueError("write it like 2024-03-01 14:30:00+01:00") from None
    return moment.timestamp() if moment.tzinfo else moment.replace(tzinfo=UTC).timestamp() - offset


def day_orders(texts: list[str]) -> list[bool]:
    """The values of `day_first` that fit these dates and read them differently."""
    matches = (_NUMERIC_DATE.match(text) for text in texts)
    pairs = {(int(match[1]), int(match[2])) for match in matches if match}
    if all(first == second for first, second in pairs):
        return [False]
    return [first for first in (False, True) if all(pair[first] <= 12 for pair in pairs)]


def read_times(cells: Cells, *names: str, offset: float = 0) -> list[Floats]:
    """Columns of times, whose order of day and month must be plain from the dates themselves."""
    if all(cells.is_numeric(name) for name in names):
        seconds = [cells.numbers(name) for name in names]
        for name, column in zip(names, seconds, strict=True):
            cells.require(~(column > _LATEST), name, "is not seconds since 1970")
        return [column - offset for column in seconds]
    texts = {name: cells.text(name).fill_null("").to_pylist() for name in names}
    orders = day_orders([text for column in texts.values() for text in column])
    if len(orders) != 1:
        for name, column in texts.items():
            is_plain = np.array([not _NUMERIC_DATE.match(text) for text in column])
            cells.require(is_plain, name, "may be day or month first; write dates like 2024-03-01")
    return [cells.mapped(name, lambda text: parse_time(text, orders[0], offset)) for name in names]


def read_starts(cells: Cells, name: str) -> Floats:
    """Of connections, which unlike a rule's bounds must fit the nanosecond clock.

    A number too large for seconds is milliseconds, microseconds or nanoseconds, by its size.
    """
    starts = _as_machines_write(cells, name)
    if starts is None:
        is_numeric = cells.is_numeric(name)
        starts = _in_seconds(cells.numbers(name)) if is_numeric else read_times(cells, name)[0]
    cells.require(~(starts < -86400) & ~(starts > 9e9), name, "is not between 1970 and 2255")
    return starts


def refusing_day_numbers(chunks: Iterable[Cells], name: str) -> Iterator[Cells]:
    """For a column of dates, which a spreadsheet may have saved as its count of days.

    Such numbers are seconds only in a file that has smaller ones too, as from a clock that started
    at 1970. They cannot be read as days, since a spreadsheet rounds them to a second or worse.
    """
    starts_at_1970 = False
    for cells in chunks:
        if not starts_at_1970:
            text = cells.text(name)
            starts_at_1970 = pc.any(pc.match_substring_regex(text, _SMALLER_NUMBER)).as_py()
            row = pc.index(pc.match_substring_regex(text, _DAY_NUMBER), True).as_py()
            if row >= 0 and not starts_at_1970:
                advice = "give the file as it was printed, with dates like 2024-03-01 14:30:00"
                raise cells.error(row, name, f"looks like a spreadsheet's day number; {advice}")
        yield cells


def _in_seconds(numbers: Floats) -> Floats:
    if not (numbers > _LATEST).any():
        return numbers
    return numbers / 1000.0 ** sum(numbers > _LATEST * 1000**power for power in range(3))


def _as_machines_write(cells: Cells, name: str) -> Floats | None:
    """Quickly, if the whole column is numbers or ISO 8601."""
    if (numbers := cells.floats(name)) is not None:
        return _in_seconds(numbers)
    text = cells.raw(name)
    with contextlib.suppress(pa.ArrowInvalid):
        text[:1].cast(pa.float64())  # a cast that fails is slow, so try one cell first
        return _in_seconds(np.array(text.cast(pa.float64())))
    for kind in (pa.timestamp("us", "UTC"), pa.timestamp("ns", "UTC"), pa.timestamp("us")):
        with contextlib.suppress(pa.ArrowInvalid):
            text[:1].cast(kind)
            microseconds = text.cast(kind).cast(pa.timestamp("us", kind.tz), safe=False)
            return np.asarray(microseconds.cast(pa.int64()).to_numpy(False) / 1e6)
    return None
