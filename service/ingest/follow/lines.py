"""Turns the lines of one log or flow table into rows of a poll."""

import logging
import math
from collections import Counter
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.errors import InputError, printable
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.flow_tables.growing import TableParser, table_header
from flowgauge.feature_extractor.sources.flow_tables.parts import Parts
from flowgauge.feature_extractor.sources.logs.parser import LogParser, is_flow_log
from flowgauge.feature_extractor.sources.logs.report import LogReport
from flowgauge.service.ingest.follow.feed import Poll
from flowgauge.service.sensor.intake import grown
from flowgauge.service.state.counts import NULS, TOO_OLD, Counts

_HEAD_BYTES = 1 << 16  # by which the format is told
_LONGEST_OBJECT = 4096  # of nfdump's

logger = logging.getLogger(__name__)


class LineReader:
    """Tells the format by the first rows. Whatever it does not use, it counts."""

    def __init__(self, name: str, state: dict[str, Any] | None = None) -> None:
        self._name, self._opening = name, b""
        self._parser: LogParser | TableParser = LogParser(name)
        if state:
            self._parser = (TableParser if "table_header" in state else LogParser).restored(state)
        self._is_known = bool(state and (state.get("header") or "table_header" in state))

    def state(self) -> dict[str, Any]:
        """What is needed to go on with the next line."""
        return self._parser.state()

    def add(self, poll: Poll, lines: bytes, since: float = -math.inf) -> float | None:
        """Rows written before `since` are left out. Returns about when the others were written."""
        poll.bytes_read += len(lines)
        if not self._is_known:
            lines = self._recognised(lines)
        warnings = self._parser.report.warnings
        warned, report = len(warnings), LogReport(warnings=warnings)
        self._parser.report = report
        given = self._parser.feed(lines)
        for warning in warnings[warned:]:
            logger.warning("%s", printable(warning))
        batches = given if isinstance(given, list) else [given]
        written = np.sort(np.concatenate([[], *(_add(poll, rows, since) for rows in batches)]))
        # A row may give a note and an event, so the old ones are counted by their share.
        old = round(report.read.total() * float(np.mean(written < since))) if len(written) else 0
        growth = Counts.model_construct(
            rows=report.read.total() - old,
            skipped_rows=report.skipped,
            left_out_rows=report.left_out + Counter({TOO_OLD: old}),
            skipped_bytes={NULS: report.nul_bytes},
            shows=sorted(report.shows),
        )
        poll.counts = grown(poll.counts, growth, Counts())
        return float(written[len(written) // 2]) if len(written) else None

    def _recognised(self, lines: bytes) -> bytes:
        """Choose the parser. Returns the lines for it: none while the first object is not whole."""
        lines, self._opening = self._opening + lines, b""
        head = lines[:_HEAD_BYTES]
        if head.strip()[:1] in (b"[", b"{") and b"}" not in head and len(head) < _LONGEST_OBJECT:
            self._opening = lines
            return b""
        self._is_known = is_flow_log(self._name, head)
        try:
            if not self._is_known and (header := table_header(self._name, head)) is not None:
                self._parser, self._is_known = TableParser(self._name, header), True
        except InputError as error:
            logger.warning("%s", printable(str(error)))
            self._is_known = True  # its rows are counted as bad ones
        return lines


def _add(poll: Poll, rows: LogChunk | Parts, since: float) -> Any:
    """Returns when each row was written."""
    if isinstance(rows, Parts):
        if len(kept := np.flatnonzero(rows.parts["end"] >= since)):
            poll.parts.append(rows.take(kept))
        return rows.parts["end"]
    if (chunk := rows.between(since, math.inf)).rows:
        poll.chunks.append(chunk)
    return rows.written()
