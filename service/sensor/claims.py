"""Publishes what a batch says of home hosts."""

import zlib
from collections.abc import Iterator

from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.claiming import claims_in, spelt_claims
from flowgauge.service.detector.home import Home
from flowgauge.service.state.documents.claims import Claims

_CLAIMS_A_DOCUMENT = 1000  # with the longest names, still within a Kafka message


def claim_documents(records: Records, home: Home, sensor: str, now: float) -> Iterator[Claims]:
    """Each is named by its content, since storing one twice changes nothing."""
    claims = [tuple(vars(claim).values()) for claim in spelt_claims(claims_in(records, home))]
    for start in range(0, len(claims), _CLAIMS_A_DOCUMENT):
        piece = claims[start : start + _CLAIMS_A_DOCUMENT]
        yield Claims(
            sensor=sensor, id=f"{zlib.crc32(repr(piece).encode()):x}", time=now, claims=piece
        )
