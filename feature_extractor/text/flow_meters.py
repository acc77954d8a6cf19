"""Tells the user what to do with CICFlowMeter's tables, which are labels at best."""

from collections.abc import Sequence

from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import column_name, find_layout

_SOURCE_COLUMNS = {"src_ip", "source_ip"}


def refuse_cicflowmeter(source: Source) -> None:
    """Raises if the source is such a table."""
    if not (layout := find_layout(source, _recognise)):
        return
    if _SOURCE_COLUMNS.isdisjoint(layout.names):
        raise source.error(
            "this CICFlowMeter table has no addresses, like most of CSE-CIC-IDS2018, so its rows "
            "can be neither scored nor matched to connections. Give the data set's capture as the "
            "input, and its published attackers and times as rules with --labels"
        )
    raise source.error(
        "this is a CICFlowMeter table, whose features are not flowgauge's. Give the capture that "
        "it was made from as the input, and this file with --labels if it has times and labels"
    )


def _recognise(cells: list[str]) -> tuple[Sequence[str], bool] | None:
    names = [column_name(cell) for cell in cells]
    return (names, True) if {"flow_duration", "flow_iat_mean"} <= set(names) else None
