"""Any inputs, with any labels, as one stream of records. Start at `Reading`.

`inputs` and `kinds` tell what each input is. `captures`, `logs` and `tables` each have the reader
of one kind, and `summary` is what they report.
"""

from flowgauge.feature_extractor.reading.reading import Reading
from flowgauge.feature_extractor.reading.summary import ReadingSummary

__all__ = ["Reading", "ReadingSummary"]
