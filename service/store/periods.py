"""Stretches of a run, as people name them. They go by the traffic's clock, not today's."""

import math
import re
from datetime import datetime, timedelta

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.text.times import day_orders, parse_time

_DURATION = re.compile(r"(\d{0,6}(?:\.\d+)?) ?([smhdw])(?:ec|econd|in|inute|our|ay|eek)?s?")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_SATURDAY = 5


def parse_duration(text: str) -> float:
    """In seconds."""
    if not (match := _DURATION.fullmatch(text.strip().lower())):
        raise ValueError("write a duration like 30m, 2h or 7d")
    return float(match[1] or 1) * _SECONDS[match[2]]


def parse_moment(text: str) -> float:
    """UTC, unless it names a zone."""
    orders = day_orders([text := text.strip()])
    try:
        if len(orders) == 1 and text:
            return parse_time(text, orders[0])
    except (ValueError, OverflowError):
        pass
    raise ValueError("write a time like 2024-03-01 14:30+01:00")


def parse_period(text: str, latest: float) -> tuple[float, float]:
    """`latest` is the traffic's last time."""
    name = re.sub(r"^last[ _-]", "", text.strip().lower())
    try:
        if name == "run":
            return -math.inf, math.inf
        if name == "weekend":
            return _last_weekend(latest)
        if ".." in text:
            start, end = map(parse_moment, text.split("..", 1))
            return start, end
        return latest - parse_duration(name), latest
    except (ValueError, OverflowError) as error:
        cause = error if ".." in text else "write run, weekend, a duration like 1h, or FROM..TO"
        raise InputError("period", str(cause)) from error


def _last_weekend(latest: float) -> tuple[float, float]:
    """In the service's time zone. On a weekend, it is the one before."""
    today = datetime.fromtimestamp(latest).replace(hour=0, minute=0, second=0, microsecond=0)
    saturday = today - timedelta(today.weekday() + 7 - _SATURDAY)
    return saturday.timestamp(), (saturday + timedelta(2)).timestamp()
