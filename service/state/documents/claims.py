"""What the traffic says of home hosts: their names, their users and what they serve."""

from flowgauge.service.state.documents.base import Document


class Claims(Document):
    """Those of one batch. The store widens the spans that it has by these."""

    kind = "claims"

    # Each is an address, a kind, a value, its basis, and when it was first and last seen.
    claims: list[tuple[str, str, str, str, float, float]]
