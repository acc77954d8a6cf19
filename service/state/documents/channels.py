"""Documents for looking back: what every host did, hour by hour, whether it alerted or not."""

from flowgauge.feature_extractor.base.compiled import F64, I16, I32, I64, Array, Struct
from flowgauge.service.state.documents.base import Document

HOUR_S = 3600
COUNTS = ("connections", "unanswered", "one_sided", "queries")
FIGURES = (*COUNTS, "src_bytes", "dst_bytes", "duration_s")  # sums


class HourlySummary(Struct):
    """The connections that began in one hour between two hosts, for one port and name."""

    hour: I64  # its start, in seconds since 1970
    src_high: I64
    src_low: I64
    dst_high: I64
    dst_low: I64
    port: I32
    name: I32  # a position in `Channels.names`
    protocol: I16
    first_seen: F64
    last_seen: F64  # the end of the connection that ended last
    connections: I64
    unanswered: I64  # connections in which the responder sent no payload
    one_sided: I64  # connections of which one direction was not captured
    queries: I64  # to a DNS server, about the name
    src_bytes: F64
    dst_bytes: F64
    duration_s: F64


class Channels(Document):
    """The summaries of some more traffic. The store adds them to those that it has."""

    kind = "channels"

    run: str
    summaries: Array  # of `HourlySummary`
    names: list[str]


class Sightings(Document):
    """The store widens the spans that it has by these."""

    kind = "sightings"

    sightings: Array  # of the detector's `HardwareSighting`


class Omissions(Document):
    """Some more connections and queries that were past a cap, and are in no summary."""

    kind = "omissions"

    counts: dict[int, int]  # by hour
