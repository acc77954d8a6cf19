"""A connection's window features, kept as whole numbers until its record is written."""

from flowgauge.feature_extractor.base.compiled import I32, Floats, inner
from flowgauge.feature_extractor.base.schema import FIRST_WINDOW, MINUTE, WINDOW

VALUES = len(WINDOW + MINUTE)
DIVISORS = tuple(100.0 if column.kind == "rate" else 1.0 for column in WINDOW + MINUTE)


@inner
def write_windows(values: list[I32], features: Floats, column: int) -> None:
    """Into one record's features."""
    for at in range(VALUES):
        features[FIRST_WINDOW + at, column] = values[at] / DIVISORS[at]
