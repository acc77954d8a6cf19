"""What is left of events when names are turned off."""

import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.events import DETAILS

# A detail that is not listed is taken to name a site, a person, a file or a certificate.
_NAMELESS = {
    "name_port", "has_referrer",
    "method", "status", "content_type", "request_bytes", "response_bytes",
    "version", "alpn", "ja4", "file_type", "file_bytes", "is_upload", "via", "interface",
    "operation", "cipher", "is_success", "error", "signature_id", "signature", "severity",
    "category", "server_spoke_first", "turns", "turn_times", "turn_bytes",
}  # fmt: skip
_ONLY_A_NAME = pa.array(["dhcp", "netbios", "mdns"])


def nameless(events: pa.Table) -> pa.Table:
    """Without names, paths, user agents and certificates."""
    events = events.drop_columns([*{*events.column_names} & {*DETAILS.names} - _NAMELESS])
    return events.filter(pc.invert(pc.is_in(events["kind"], _ONLY_A_NAME)))
