"""Which parser a segment calls for, on any port, and which side sent it."""

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.octets import u8
from flowgauge.feature_extractor.base.services import TCP
from flowgauge.feature_extractor.content.prefixes import (
    first_bytes,
    in_hex,
    meaning_of,
    prefix_table,
)
from flowgauge.feature_extractor.protocols.asn1 import SEQUENCE
from flowgauge.feature_extractor.protocols.drafts import FTP, HTTP, KERBEROS, LDAP, RPC, SMB, TLS
from flowgauge.feature_extractor.protocols.ldap import LDAP_STARTS
from flowgauge.feature_extractor.protocols.segments import Segment
from flowgauge.feature_extractor.protocols.stream import CLIENT, SERVER

COMMANDS = FTP  # the parser of FTP and SMTP, whose servers greet alike
_METHODS = (
    "GET POST HEAD PUT DELETE OPTIONS PATCH CONNECT TRACE PROPFIND PROPPATCH MKCOL COPY MOVE LOCK "
    "UNLOCK SEARCH REPORT SUBSCRIBE UNSUBSCRIBE NOTIFY BITS_POST CCM_POST "
    "RPC_IN_DATA RPC_OUT_DATA"
)
_STARTS = [
    (TLS, CLIENT, 0, "16030.....01"),
    (TLS, SERVER, 0, "16030.....02"),
    (HTTP, SERVER, 0, in_hex("HTTP/1.")),
    (HTTP, CLIENT, 0, in_hex(*(f"{method} " for method in _METHODS.split()))),
    (SMB, CLIENT, 0, "00......fe534d42 00......ff534d42"),  # unless its flags say otherwise
    (RPC, CLIENT, 0, "05000b..10000000 05000e..10000000 050000..10000000"),
    (KERBEROS, CLIENT, 0, "0000....6a81 0000....6a82 0000....6c82"),
    (KERBEROS, SERVER, 0, "0000....6b82 0000....6d82 0000....7e..30 0000....7e81..30"),
    (KERBEROS, CLIENT, 88, "0000....aaaaaaaa"),  # a length in a segment of its own
    (LDAP, CLIENT, 0, LDAP_STARTS),
    (COMMANDS, SERVER, 0, in_hex("220 ", "220-")),
    (COMMANDS, CLIENT, 0, in_hex("EHLO ", "HELO ", "ehlo ", "helo ")),
]
_TABLE = prefix_table((starts, port, 2 * parser + side) for parser, side, port, starts in _STARTS)
_SMB_FLAGS, _SMB1_FLAGS, _LDAP_ID = 20, 13, 8
_LDAP_RESPONSES = (0x61, 0x64, 0x65, 0x67, 0x69, 0x6B, 0x73, 0x78)


@inner
def recognise(data: Bytes, segment: Segment) -> tuple[int, int]:
    """The parser, as the kind of its events or 0, and the sender's side."""
    at, end = segment.at, segment.end
    if segment.protocol != TCP:  # the tracker hands on no other datagram that needs a dialogue
        if u8(data, at) == SEQUENCE:
            return LDAP, CLIENT
        return KERBEROS, CLIENT if u8(data, at) in (0x6A, 0x6C) else SERVER
    word = first_bytes(data, at, end)
    parser, side = divmod(meaning_of(_TABLE, word, 0, segment.dst.port), 2)
    if parser == SMB:
        if at + _SMB_FLAGS >= end:
            return 0, CLIENT
        is_version1 = u8(data, at + 4) == 0xFF
        side = u8(data, at + _SMB1_FLAGS) >> 7 if is_version1 else u8(data, at + _SMB_FLAGS) & 1
    elif parser == LDAP and u8(data, at + 1) == 0x84:
        operation = at + _LDAP_ID + (word & 0xF)
        if operation >= end:
            return 0, CLIENT
        side = SERVER if u8(data, operation) in _LDAP_RESPONSES else CLIENT
    return parser, side
