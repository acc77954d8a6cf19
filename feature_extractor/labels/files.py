"""Opens a label file of any kind."""

from collections.abc import Mapping
from pathlib import Path

from flowgauge.feature_extractor.labels.labeller import Labeller
from flowgauge.feature_extractor.labels.packets import PacketLabels, recognise_packet_labels
from flowgauge.feature_extractor.labels.rules import COLUMNS, Rules, recognise_rules
from flowgauge.feature_extractor.labels.session_lists import read_sessions, recognise_sessions
from flowgauge.feature_extractor.labels.sessions import Sessions
from flowgauge.feature_extractor.text.flow_meters import refuse_cicflowmeter
from flowgauge.feature_extractor.text.label_names import LabelNames
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import find_layout


def open_labels(
    path: Path, offset: float | None = None, mapping: Mapping[str, str] | None = None
) -> Labeller:
    """`offset` is how many seconds the labels' clock is ahead of the input's.

    `mapping` gives the label of words that could mean either normal or an attack.
    """
    names = LabelNames(mapping)
    with Source(path) as source:
        labeller: Labeller
        if layout := find_layout(source, recognise_sessions):
            labeller = Sessions(source.name, read_sessions(source, layout, names), offset)
        elif layout := find_layout(source, recognise_rules):
            refuse_cicflowmeter(source)
            labeller = Rules.read(source, layout, names, offset)
        elif layout := find_layout(source, recognise_packet_labels):
            labeller = PacketLabels(source, layout, names)
        else:
            refuse_cicflowmeter(source)
            raise source.error(
                "not a DARPA list, a table of labelled flows, per-packet labels, or rules "
                f"(a CSV with a header of some of {', '.join(COLUMNS)})"
            )
        if source.damage:
            raise source.error(source.damage)
    names.settle()
    labeller.words = names.words
    return labeller
