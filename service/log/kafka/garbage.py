"""The client's batches die in reference cycles, which hold few objects but many bytes.

Python's collector counts objects, so it would come too late, or if told to hurry far too often.
"""

import gc

_COLLECTED_AFTER_BYTES = 32 << 20
_A_RECORD_BYTES = 500  # of the client's objects

_uncollected_bytes = 0  # threads may miscount a little


def note_record(value: bytes | None) -> None:
    """For each that is sent or fetched."""
    global _uncollected_bytes
    _uncollected_bytes += _A_RECORD_BYTES + len(value or b"")
    if _uncollected_bytes > _COLLECTED_AFTER_BYTES:
        _uncollected_bytes = 0
        gc.collect()
