"""The record schema. Readers, writers, the model and docs/features.md all follow it."""

from dataclasses import dataclass
from typing import Literal

from flowgauge.feature_extractor.base.services import FLAGS, PROTOCOLS, SERVICES

Kind = Literal["count", "rate", "seconds", "category", "text"]


@dataclass(frozen=True)
class Column:
    """One column of a record, as the docs describe it."""

    name: str
    kind: Kind
    meaning: str  # a phrase that also reads well in an alert
    note: str = ""


IDENTITY = (
    Column("id", "count", "the connection's number", "From 0, in order of first packets."),
    Column("ts", "seconds", "time of the first packet", "Seconds since 1970, UTC."),
    Column("src_ip", "text", "the originator's address"),
    Column("src_port", "count", "the originator's port", "The type for ICMP."),
    Column("dst_ip", "text", "the responder's address"),
    Column("dst_port", "count", "the responder's port", "The code for ICMP."),
    Column("community_id", "text", "Community ID", "Version 1, seed 0."),
)

BASIC = (
    Column("duration", "seconds", "seconds from first packet to last", "Whole in `--format kdd`."),
    Column("protocol_type", "category", "protocol", "`tcp`, `udp` or `icmp`, which covers ICMPv6."),
    Column("service", "category", "service", "By responder port, or ICMP type and code."),
    Column("flag", "category", "connection state", "Zeek's for TCP; `SF` for UDP and ICMP."),
    Column("src_bytes", "count", "bytes sent", "Payload, each byte once. ICMP has its header too."),
    Column("dst_bytes", "count", "bytes received", "As `src_bytes`; 0 for ICMP."),
    Column("land", "count", "both ends have one address and port", "0 or 1."),
    Column("wrong_fragment", "count", "overlapping, misaligned or oversize fragments"),
    Column("urgent", "count", "packets marked urgent"),
)

CONTENT = (
    Column("hot", "count", "sensitive actions", "System folders, compilers, FTP transfers."),
    Column("num_failed_logins", "count", "refused logins", "At most 5."),
    Column("logged_in", "count", "a login succeeded", "Also for answered HTTP, SMTP, FTP data."),
    Column("num_compromised", "count", "'not found' errors and like signs"),
    Column("root_shell", "count", "a root prompt was reached", "Also for a `phf` request."),
    Column("su_attempted", "count", "attempts to `su` to root", "At most 2."),
    Column("num_root", "count", "commands typed at a root prompt"),
    Column("num_file_creations", "count", "commands that create files"),
    Column("num_shells", "count", "shells opened", "At most 5."),
    Column("num_access_files", "count", "mentions of access-control files"),
    Column("num_outbound_cmds", "count", "outbound FTP commands", "Always 0, as in the KDD data."),
    Column("is_host_login", "count", "a privileged account logged in"),
    Column("is_guest_login", "count", "a guest or anonymous account logged in"),
)

_VARIETY = "Distinct values per connection; 0 if there is only one."
WINDOW = (
    Column("count", "count", "connections to this host in 2 s"),
    Column("srv_count", "count", "connections to this port in 2 s"),
    Column("serror_rate", "rate", "share of SYN errors at this host in 2 s"),
    Column("srv_serror_rate", "rate", "share of SYN errors on this port in 2 s"),
    Column("rerror_rate", "rate", "share of resets at this host in 2 s"),
    Column("srv_rerror_rate", "rate", "share of resets on this port in 2 s"),
    Column("same_srv_rate", "rate", "this port's share at this host in 2 s"),
    Column("diff_srv_rate", "rate", "variety of ports at this host in 2 s", _VARIETY),
    Column("srv_diff_host_rate", "rate", "variety of hosts on this port in 2 s", _VARIETY),
    Column("dst_host_count", "count", "connections to this host among the last 255"),
    Column("dst_host_srv_count", "count", "connections to this port among the last 255"),
    Column("dst_host_same_srv_rate", "rate", "this port's share at this host, last 255"),
    Column("dst_host_diff_srv_rate", "rate", "variety of ports at this host, last 255", _VARIETY),
    Column("dst_host_same_src_port_rate", "rate", "this source port's share at the host, last 255"),
    Column(
        "dst_host_srv_diff_host_rate", "rate", "variety of hosts on this port, last 255", _VARIETY
    ),
    Column("dst_host_serror_rate", "rate", "share of SYN errors at this host, last 255"),
    Column("dst_host_srv_serror_rate", "rate", "share of SYN errors on this port, last 255"),
    Column("dst_host_rerror_rate", "rate", "share of resets at this host, last 255"),
    Column("dst_host_srv_rerror_rate", "rate", "share of resets on this port, last 255"),
)

MINUTE = (
    Column("src_conn_count", "count", "connections from this source in a minute"),
    Column("src_host_fanout", "count", "hosts this source tried in a minute"),
    Column("src_port_fanout", "count", "ports this source tried on this host in a minute"),
    Column("src_failure_rate", "rate", "share of this source's connections failing in a minute"),
    Column("dst_conn_count", "count", "connections to this host in a minute"),
    Column("dst_host_fanin", "count", "sources that tried this host in a minute"),
    Column("dst_failure_rate", "rate", "share of connections to this host failing in a minute"),
    Column("repeat_count", "count", "connections with this source, host and port in a minute"),
)

PACKETS = (
    Column("src_packets", "count", "packets sent", "A fragment counts as a packet."),
    Column("dst_packets", "count", "packets received"),
)

LABEL = Column("label", "text", "the truth", "`normal`, an attack's name, or empty.")
NORMAL = "normal"

KDD_FEATURES = BASIC + CONTENT + WINDOW
FEATURES = KDD_FEATURES + MINUTE + PACKETS
COLUMNS = (*IDENTITY, *FEATURES, LABEL)

# A feature's row in `Records.features`.
ROW = {column.name: row for row, column in enumerate(FEATURES)}
VOCABULARY = {"protocol_type": PROTOCOLS, "service": SERVICES, "flag": FLAGS}

# The same rows as constants, for kernels.
DURATION, PROTOCOL, SERVICE, FLAG, SRC_BYTES, DST_BYTES, LAND, WRONG_FRAGMENT, URGENT = range(9)
FIRST_CONTENT, FIRST_WINDOW = ROW[CONTENT[0].name], ROW[WINDOW[0].name]
SRC_PACKETS, DST_PACKETS = ROW["src_packets"], ROW["dst_packets"]
