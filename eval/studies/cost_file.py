"""A user's cost matrix: actual classes down the side, and predicted ones along the top."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from flowgauge.eval.metrics.costs import Costs
from flowgauge.eval.studies.assessment import Criteria
from flowgauge.feature_extractor.base.compiled import Floats
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.feature_extractor.text.cells import Cells
from flowgauge.feature_extractor.text.label_names import LONGEST_NAME, label_name
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import find_layout, head_lines, read_delimited
from flowgauge.service.detector.classifier.families import family_of

_SIDE = "actual class"
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def terms_of(threshold: float, costs: Path | None, attack_rate: float) -> Criteria:
    """How errors are weighed: by the matrix in a file, or else by KDD Cup 99's."""
    return Criteria(
        read_costs(costs) if costs else Costs.kdd_cup(family_of), threshold, attack_rate
    )


def read_costs(path: Path) -> Costs:
    """A cost matrix, from a table of text."""
    with Source(path) as source:
        lines = [line.lower().lstrip(" \t,;|\"'") for line in head_lines(source)]
        if not (layout := find_layout(source, partial(_recognise, source, lines))):
            raise source.error(
                "not a cost matrix in UTF-8; it needs a header like `actual,normal,attack`, "
                "and a row for each of those classes"
            )
        classes = [name for name in layout.names if name not in ("", _SIDE)]
        rows: dict[str, Floats] = {}
        for cells in read_delimited(source, layout, [_SIDE, *classes]):
            costs = np.column_stack([_costs(cells, name) for name in classes])
            for row, name in enumerate(cells.mapped(_SIDE, label_name).tolist()):
                if name in rows or name not in classes:
                    raise cells.error(
                        row, _SIDE, "has two rows" if name in rows else "has no column"
                    )
                rows[name] = costs[row]
        if missing := [name for name in classes if name not in rows]:
            raise source.error(f"{missing[0]} has a column and no row")
    return Costs(path.name, tuple(classes), np.array([rows[name] for name in classes]), family_of)


def _recognise(
    source: Source, lines: list[str], cells: list[str]
) -> tuple[Sequence[str], bool] | None:
    """The header is the line whose cells begin other lines, as a title's words do not."""
    side = 0 if any(cells[:1]) else next((at for at, cell in enumerate(cells[1:]) if cell), 0)
    headings = [cell.lower() for cell in cells[side + 1 :] if cell]
    names = [label_name(cell[:LONGEST_NAME]) for cell in cells[side + 1 :]]
    with_rows = sum(any(line.startswith(heading) for line in lines) for heading in headings)
    if NORMAL not in names or with_rows < max(2, len(headings) - 1):
        return None
    if cells[side].lower().startswith("pred"):
        raise source.error("put the actual classes down the side, and the predicted along the top")
    return [*[""] * side, _SIDE, *names], True


def _costs(cells: Cells, name: str) -> Floats:
    if cells.decimal_comma:
        grouped = cells.mapped(name, lambda text: bool(_GROUPED.fullmatch(text)))
        cells.require(~grouped, name, "is ambiguous; write it without groups")
    costs = cells.numbers(name)
    cells.require(~np.isnan(costs), name, "is no cost; write 0 for none")
    return costs
