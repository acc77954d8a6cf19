"""Writes the hashes by which `score` and `evaluate cross` recognise public data."""

from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.writers import replacing
from flowgauge.service.files.provenance import SKETCHES, sketch
from scripts.public_data import OTHER_SOURCES, SOURCES


def main() -> None:
    sketches: dict[str, Any] = {}
    for name, load in (SOURCES | OTHER_SOURCES).items():
        records = Records.concat(load())
        sketches[name] = sketch(records[records.is_labelled])
    with replacing(SKETCHES) as file:
        np.savez_compressed(file, **sketches)


if __name__ == "__main__":
    main()
