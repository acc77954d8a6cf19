"""Opens a label file of any kind."""

from pathlib import Path

from flowgauge.feature_extractor.labels.labeller import Labeller
from flowgauge.feature_extractor.labels.packets import PacketLabels, recognise_packet_labels
from flowgauge.feature_extractor.labels.rules import COLUMNS, Rules, recognise_rules
from flowgauge.feature_extractor.labels.session_lists import read_sessions, recognise_sessions
from flowgauge.feature_extractor.labels.sessions import Sessions
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import find_layout


def open_labels(path: Path, offset: float | None = None) -> Labeller:
    """`offset` is how many seconds the labels' clock is ahead of the input's."""
    with Source(path) as source:
        labeller: Labeller
        if layout := find_layout(source, recognise_sessions):
            labeller = Sessions(source.name, read_sessions(source, layout), offset)
        elif layout := find_layout(source, recognise_rules):
            labeller = Rules.read(source, layout, offset)
        elif layout := find_layout(source, recognise_packet_labels):
            labeller = PacketLabels(source, layout)
        else:
            raise source.error(
                "not a DARPA list, a CIC-IDS or UNSW-NB15 flow file, per-packet labels, or rules "
                f"(a UTF-8 CSV with a header of some of {', '.join(COLUMNS)})"
            )
        if source.damage:
            raise source.error(source.damage)
    return labeller
