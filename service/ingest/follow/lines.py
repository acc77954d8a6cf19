"""Turns the lines of one log into rows of a poll."""

import logging
import math
from collections import Counter

from flowgauge.feature_extractor.base.errors import printable
from flowgauge.feature_extractor.sources.logs.parser import LogParser
from flowgauge.service.ingest.follow.feed import Poll
from flowgauge.service.sensor.intake import grown
from flowgauge.service.state.counts import Counts

logger = logging.getLogger(__name__)


def add_lines(
    poll: Poll, parser: LogParser, lines: bytes, since: float = -math.inf
) -> float | None:
    """Rows written before `since` are left out. Returns about when the others were written."""
    report = parser.report
    read, skipped, warned = report.read.total(), Counter(report.skipped), len(report.warnings)
    chunk = parser.feed(lines)
    for warning in report.warnings[warned:]:
        logger.warning("%s", printable(warning))
    written, left_out = chunk.written(), 0
    if len(written) and written[0] < since:
        chunk = chunk.between(since, math.inf)
        left_out = len(written) - chunk.rows
    if chunk.rows:
        poll.chunks.append(chunk)
    growth = Counts(
        rows=max(report.read.total() - read - left_out, 0),
        skipped_rows=report.skipped - skipped,
        shows=sorted(report.shows),
    )
    poll.counts = grown(poll.counts, growth, Counts())
    poll.bytes_read += len(lines)
    return float(written[len(written) // 2]) if len(written) else None
