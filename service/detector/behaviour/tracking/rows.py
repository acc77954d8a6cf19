"""What is kept about each channel, host and peer. Times are seconds since 1970.

Names of structs and fields are part of the stored format.
"""

from typing import Annotated, NamedTuple

from flowgauge.feature_extractor.base.compiled import (
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    Array,
    Bytes,
    Flag,
    Struct,
)
from flowgauge.service.detector.behaviour.tracking.table import Table

DAY_S = 86_400
ESTABLISHED_S = 7 * DAY_S  # a peer that has been in use for so long is no longer new
CALLS_KEPT = 32
TICKS_A_SECOND = 10
NAME_BYTES = 72
MOST_DUE = 8
MOST_MARKS = 63
MOST_NETWORKS = 4  # of one interface: IPv4, and IPv6 link-local, unique local and global
TARGETS_KEPT = 6
PEER_WORDS, FANOUT_WORDS = 2, 16  # of their bitmaps
COMMON_BITS = 20  # of a peer's bitmap: about 22 hosts

OUTBOUND, INBOUND, INTERNAL = range(3)

# What a `Fanout` counts the distinct values of.
FANOUT_KINDS = (
    HOSTS_PROBED, PORTS_PROBED, HOSTS_ADMINISTERED, FAILED_DOMAINS, SUBDOMAINS,
    SERVERS_ADMINISTERED, MARKED_VALUES,
) = range(7)  # fmt: skip

# In a key's tag, above the port and protocol.
BY_DOMAIN = 1 << 24
ANSWERED = 1 << 25  # an address that a DNS answer gave
PAIR = 1 << 26  # two hosts, on any port
CLIENT = 1 << 27  # a machine's client program

BY_HARDWARE = -2  # the high half of a machine's key, if the low half is its hardware address


class DomainName(Struct):
    """A name in a form that kernels can compare."""

    hash: I64
    domain: I64  # a hash of the registered domain; 0 if it has none
    subdomain_length: I16
    is_address: Flag  # as in `Host: 192.0.2.1`
    is_listed: Flag
    asks_about_address: Flag  # as blocklists are asked: `1.2.0.192.list.example`
    randomness: F32  # of the registered label's letters, from 0 to 1
    text: Annotated[Bytes, NAME_BYTES]  # its end, if it is longer


class Ends(Struct):
    """Who called whom. Each address is two halves, and the port is the responder's."""

    src_high: I64
    src_low: I64
    dst_high: I64
    dst_low: I64
    port: I32
    protocol: I16
    direction: I8


class Activity(Struct):
    """When a subject acted, and when it was last looked at."""

    first_seen: F64
    last_seen: F64
    reviewed_at: F64
    was_candidate: Flag
    has_changed: Flag  # since it was reviewed


class Channel(Struct):
    """What one host did with one peer and port. The peer is an address or a registered domain."""

    ends: Ends  # of its latest connection
    activity: Activity
    name: DomainName
    peer_first_seen: F64
    connections: I64
    calls: I64  # connections that start together are one call
    failures: I64
    failure_rate: F32  # recent
    duration_s: F32  # recent mean
    longest_s: F32
    longest_rate: F32  # bytes a second in the quieter direction of the longest connection
    day_start: F64
    uploaded: F64  # bytes, in lopsided connections since `day_start`
    uploading: F64  # in one that is still open
    minute_start: F64
    minute_packets: F32  # unanswered, since `minute_start`
    peak_packets: F32  # the most in any minute
    guesses: I32
    largest_guess: F32  # bytes
    login: I8  # LOGIN_SUCCEEDED once one did, after guesses
    is_login_logged: Flag  # rather than inferred from size
    queries: I64
    domains_asked: Annotated[list[I64], 1]
    domain_bits: I8
    is_domain_used: Flag  # some host has connected to the domain last asked about
    peer_bits: I16  # home hosts that share the peer, as bits of its bitmap
    addresses: I16  # 1, and one more each time that the peer's address changed, up to 100
    has_connected: Flag  # rather than only asked DNS queries
    has_mixed_names: Flag
    has_other_names: Flag  # than the latest
    was_looked_up: Flag
    is_peer_named: Flag  # for any host
    has_handshake: Flag
    is_part_of_scan: Flag
    is_unrecognised: Flag
    is_recognised: Flag
    is_listed: Flag
    uses: I8  # of its port
    next_calls: I64  # it is reviewed at so many calls, or when its extent has grown
    reviewed_extent: F32
    starts: Annotated[list[I32], CALLS_KEPT]  # ticks after `first_start`, ascending
    sizes: Annotated[list[F32], CALLS_KEPT]  # bytes, both ways
    first_start: F64
    sent: F32  # bytes, in finished connections
    received: F32
    requests: I32  # of HTTP
    application: I8  # the latest that was recognised
    is_pair: Flag  # it holds what events say of two hosts, whatever the port
    client: I64  # a hash of the latest client program
    marks: Annotated[list[I8], MOST_MARKS]  # how many events had each, up to 127


class Host(Struct):
    """A home host's habits, against which its channels are judged."""

    first_seen: F64
    sent: F64  # bytes, outbound
    named_peers: I32
    nameless_peers: I32
    looked_up_peers: I32
    queries: I64
    domains_asked: Annotated[list[I64], 1]
    domain_bits: I8
    dns_servers: I32
    failure_rate: F32  # recent, over calls to different peers
    last_peer: I64
    is_server: Flag  # home hosts use it for something other than administration
    is_resolver: Flag
    is_controller: Flag  # it answers Kerberos
    is_mail_server: Flag
    mac: I64  # of the machine that is named after this address
    day_start: F64  # the rest is counted from then
    odd_ports: Annotated[list[I64], 1]  # that it called across the Internet without a name
    odd_port_bits: I8
    last_odd_peer: I64
    dead_addresses: I32  # that it called without a name, in vain


class Interface(Struct):
    """A hardware address, and its latest address in each of a few networks."""

    machine_high: I64
    machine_low: I64
    networks: I8
    clashes: I8  # moves between addresses that no single machine would make
    highs: Annotated[list[I64], MOST_NETWORKS]
    lows: Annotated[list[I64], MOST_NETWORKS]
    since: Annotated[list[F64], MOST_NETWORKS]


class Lease(Struct):
    """Who last had a home address."""

    mac: I64
    machine_high: I64
    machine_low: I64
    called_at: F64  # with that hardware address


class Tunnel(Struct):
    """Where a connection to a proxy really goes."""

    ends: Ends
    start: F64
    is_listed: Flag


class Peer(Struct):
    """An address and port, a registered domain or a client program, and who uses it."""

    first_seen: F64
    answered: I64
    domain: I64  # that an address last went by
    has_many_domains: Flag
    hosts: Annotated[list[I64], PEER_WORDS]
    host_bits: I16
    week_start: F64
    week_hosts: Annotated[list[I64], PEER_WORDS]  # those since then
    week_bits: I16
    has_marks: Flag  # events without a name went on channels to this address


class Fanout(Struct):
    """How many different targets or names one source tried in a day."""

    ends: Ends  # of the latest
    activity: Activity
    name: DomainName  # the latest
    kind: I8
    began: F64  # on any day
    day_end: F64  # when it begins to count anew
    values: Annotated[list[I64], FANOUT_WORDS]
    bits: I32
    next_bits: I32  # it is reviewed at so many
    events: I64
    answered: I64  # targets that answered
    neighbours: I64  # targets next to the one before
    services: I8  # administrative ones, as bits
    subdomain_bytes: I64
    bare_names: I64  # without a subdomain
    data_queries: I64  # of types that carry text or raw bytes
    randomness: F64  # summed
    peer_bits: I16
    peer_answered: I64
    is_listed: Flag
    shared_names: I64  # that other hosts ask for too
    address_names: I64  # that ask about an address
    client_ports: I64  # probes of ports that only clients use
    successes: Annotated[list[I64], 1]  # values that it counts apart
    success_bits: I8
    has_late_success: Flag  # a new one, after it had become a candidate
    mark: I8  # whose values it counts
    target_highs: Annotated[list[I64], TARGETS_KEPT]  # the first hosts that it administered
    target_lows: Annotated[list[I64], TARGETS_KEPT]


class Rhythm(Struct):
    """How regular a channel's latest calls are."""

    evidence: F64  # the log likelihood ratio of a timer against random calls
    period_s: F64
    jitter_s: F64
    size: F64  # the median, in bytes
    size_likeness: F64  # from 0 to 1


class Candidate(Struct):
    """A copy of a channel or a fanout, and of its surroundings, at the moment of its review."""

    row: I32  # of the batch: it came about just before this record
    cause: I32  # the record that brought it about; NONE if no record did
    event: I32  # the same for an event
    time: F64
    machine_high: I64  # the key of `host`
    machine_low: I64
    patterns: I64  # whose gates the channel passed, as bits; 0 if it is a fan-out
    channel: Channel
    rhythm: Rhythm
    fanout: Fanout
    host: Host  # the source, or for an inbound channel the target
    hosts_watched: I32
    port_peers: I32  # other peers that its source calls on its port
    client_bits: I16  # the peers of the channel's client program, as bits of a bitmap
    client_first_seen: F64
    has_ftp: Flag  # its source has an FTP session with the same server
    is_target_server: Flag


class Connection(Struct):
    """The record, query or event at hand."""

    ends: Ends
    machine_high: I64  # the key of its home host
    machine_low: I64
    now: F64
    start: F64
    duration_s: F64
    sent: F64
    received: F64
    packets_sent: F64
    uses: I8
    login: I8
    application: I8
    is_open: Flag
    is_failed: Flag
    has_handshake: Flag
    is_one_sided: Flag
    was_looked_up: Flag  # a DNS answer gave the responder's address
    is_listed: Flag
    is_notable: Flag  # it counts even with a peer that many hosts use


class Progress(Struct):
    """Where the loop over a batch stands, and room for its working values."""

    record: I64  # how many of the batch's records, queries, events and reviews are done
    query: I64
    event: I64
    reviewed: I64
    row: I64  # the record at hand, or that follows the query at hand
    candidates: I64
    cause: I64
    event_at_hand: I64
    # For review after this record: channels, and fanouts negated.
    due: Annotated[list[I32], MOST_DUE]
    due_count: I64
    now: F64
    connection: Connection
    rhythm: Rhythm
    gaps: Annotated[list[F64], CALLS_KEPT]
    ordered: Annotated[list[F64], CALLS_KEPT]


class Tables(NamedTuple):
    """All that the kernels read and write."""

    channels: Table
    peers: Table
    hosts: Table
    fanouts: Table
    interfaces: Table
    leases: Table
    tunnels: Table
    progress: Array  # one `Progress`
    candidates: Array
    bounds: Array  # of the patterns' gates
    lowest: Array  # for each measure, the least that a gate asks
    fewest: Array  # the same for each kind of fan-out, and then for each mark's values
    mark_keys: Array  # a hash of each mark's name, which outlasts its position
    measures: Array  # room for those of the channel under review
