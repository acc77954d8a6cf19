"""Reads the tracker's state of format version 2, in which each flow read its own server name."""

import numpy as np

from flowgauge.feature_extractor.flows.stored import Stored
from flowgauge.feature_extractor.protocols.stored import with_names_only

_READER, _FOUND = "name_reader.", 1


def from_version2(stored: Stored) -> Stored:
    """Names that had been found pass to the protocol parsers."""
    flows = dict(stored["components"]["flows"])
    rows, named, names = flows["rows"], flows.pop("named"), flows.pop("names")
    count = len(flows["takes_packets"])
    is_found = rows.get(f"{_READER}step", np.zeros(count))[named] == _FOUND
    named, names = named[is_found], {name: column[is_found] for name, column in names.items()}
    rows = {name: column for name, column in rows.items() if not name.startswith(_READER)}
    rows["is_parsed"] = np.isin(np.arange(count), named)
    changed = {"flows": flows | {"rows": rows}, "parsers": with_names_only(named, names)}
    components = {name: part | {"version": 3} for name, part in changed.items()}
    return stored | {"components": stored["components"] | components}
