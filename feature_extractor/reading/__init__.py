"""Any inputs, with any labels, as one stream of records. Start at `Reading`.

`inputs` tells what each input is, `readers` has one reader for each kind, and `summary` is what
they report.
"""

from flowgauge.feature_extractor.reading.reading import Reading
from flowgauge.feature_extractor.reading.summary import ReadingSummary

__all__ = ["Reading", "ReadingSummary"]
