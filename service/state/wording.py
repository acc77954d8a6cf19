"""Quantities and times as they read in a sentence or a table."""

from collections.abc import Sequence
from datetime import UTC, datetime

_SPANS = ((86_400, "days"), (3600, "hours"), (60, "minutes"))
_SIZES = ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"))


def span(seconds: float) -> str:
    """Such as `24 minutes`, in the largest unit of which there are two."""
    for unit_s, unit in _SPANS:
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.0f} {unit}"
    return counted(round(seconds), "second")


def size(count: float) -> str:
    """Of bytes, such as `2.9 MB`."""
    for unit_bytes, unit in _SIZES:
        if count >= unit_bytes:
            return f"{count / unit_bytes:.{int(count < 10 * unit_bytes)}f} {unit}"
    return f"{count:.0f} bytes"


def counted(count: int, noun: str, plural: str = "") -> str:
    """Such as `1 host` or `1,200 hosts`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def share(part: int, whole: int, bounds: Sequence[float] | None = None) -> str:
    """Such as `3 of 4, 75% (30% to 95%)`."""
    text = f"{part:,} of {whole:,}" + (f", {_percent(part / whole)}" if whole else "")
    return f"{text} ({' to '.join(map(_percent, bounds))})" if bounds else text


def _percent(rate: float) -> str:
    return "<1%" if 0 < rate < 0.01 else ">99%" if 0.99 < rate < 1 else f"{rate:.0%}"


def when(seconds: float | None) -> str:
    """Such as `2026-01-01 09:02:00Z`; empty if the time is not known."""
    return "" if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%SZ}"
