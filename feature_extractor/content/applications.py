"""Tells a connection's protocol by the first eight bytes of a payload, on any port if it can."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array, Bytes, inner
from flowgauge.feature_extractor.base.octets import i64, u8
from flowgauge.feature_extractor.base.records import APPLICATIONS
from flowgauge.feature_extractor.base.services import TCP, UDP
from flowgauge.feature_extractor.decode.packet import Packet, has

UNKNOWN, UNRECOGNISED, DNS, HTTP, TLS = map(
    APPLICATIONS.index, ("", "unrecognised", "dns", "http", "tls")
)
_ANY_PORT = (0,)
_HTTP_STARTS = "GET ", "POST ", "HEAD ", "PUT ", "DELETE ", "OPTIONS ", "PATCH ", "CONNECT "


def _text(*starts: str) -> str:
    return " ".join(start.encode().hex() for start in starts)


# Protocol, ports, application, and how a payload may start: in hexadecimal, with `.` for any digit.
_SIGNATURES = [
    (UDP, (53, 5353, 5355), "dns", "........000....."),
    (TCP, _ANY_PORT, "tls", "16030 17030 15030 14030"),
    (TCP, _ANY_PORT, "http", _text(*_HTTP_STARTS, "PROPFIND", "HTTP/1.", "PRI * HT")),
    (TCP, _ANY_PORT, "ssh", _text("SSH-")),
    (TCP, (53,), "dns", "............000. ........0001"),
    (TCP, _ANY_PORT, "irc", _text("NICK ", "CAP LS", "NOTICE ", ":irc.")),
    (UDP, _ANY_PORT, "quic", " ".join(f"{n}.00000001 {n}.6b3343cf {n}.ff0000" for n in "cdef")),
    (UDP, (123,), "ntp", "0. 1. 2. d. e."),
    # FTP, SMTP, POP3, IMAP, VNC, RTSP and SIP; then SMB, RDP, DCE/RPC, telnet, MQTT, BitTorrent.
    (TCP, _ANY_PORT, "other", _text("220 ", "220-", "+OK", "* OK", "RFB 0", "RTSP/", "SIP/2.0")),
    (TCP, _ANY_PORT, "other", "00......f.534d42 030000....e0 05000b fffb fffd"),
    (TCP, _ANY_PORT, "other", "10..00044d515454 13426974546f7272"),
    (TCP, (88,), "other", "0000....6"),  # Kerberos
    (TCP, (139,), "other", "81000044"),  # NetBIOS sessions
    (TCP, (389, 3268), "other", "30"),  # LDAP
    (TCP, (502,), "other", "....000000"),  # Modbus
    (TCP, (1433,), "other", "1201"),  # SQL Server
    (TCP, (3306,), "other", "..0000000a"),  # MySQL
    (TCP, (5432,), "other", "0000000804d216 0000....00030000"),  # PostgreSQL
    (UDP, _ANY_PORT, "other", "0.......2112a442 16fef 17fef"),  # STUN and DTLS
    (UDP, _ANY_PORT, "other", _text("M-SEARCH", "NOTIFY ", "HTTP/1.", "REGISTER", "SIP/2.0")),
    (UDP, (67, 68), "other", "0101 0201"),  # DHCP
    (UDP, (88,), "other", "6 7e"),  # Kerberos
    (UDP, (137, 138, 500, 546, 547, 4500), "other", ".."),  # NetBIOS, IKE and DHCPv6
    (UDP, (161, 162, 389), "other", "30"),  # SNMP and LDAP
    (UDP, (514,), "other", _text("<")),  # syslog
]


def _table(wanted_protocol: int) -> Array:
    """Rows of a mask, the value under it, a port and an application."""
    rows = []
    for protocol, ports, application, starts in _SIGNATURES:
        for start in starts.split() if protocol == wanted_protocol else ():
            digits = start.ljust(16, ".")
            mask = int("".join("0" if digit == "." else "f" for digit in digits), 16)
            value = int(digits.replace(".", "0"), 16)
            rows += [(mask, value, port, APPLICATIONS.index(application)) for port in ports]
    return np.array(rows, np.uint64).view(np.int64)


_TCP_TABLE, _UDP_TABLE = _table(TCP), _table(UDP)


@inner
def _first_bytes(data: Bytes, packet: Packet) -> int:
    if has(packet, 8):
        return i64(data, packet.at)
    word = 0
    for at in range(packet.at, packet.at + 8):
        word = word << 8 | (u8(data, at) if at < packet.end else 0xAA)  # which nothing matches
    return word


@inner
def recognise(data: Bytes, packet: Packet) -> int:
    """A position in `APPLICATIONS`. UNKNOWN if too little of the payload was captured."""
    if not has(packet, min(8, packet.wire_end - packet.at)):
        return UNKNOWN
    word, table = _first_bytes(data, packet), _TCP_TABLE if packet.protocol == TCP else _UDP_TABLE
    for row in range(len(table)):
        if word & table[row, 0] == table[row, 1]:
            port = table[row, 2]
            if port == 0 or port == packet.dst.port or port == packet.src.port:
                return int(table[row, 3])
    return UNRECOGNISED
