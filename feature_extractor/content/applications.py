"""Tells a connection's protocol by the first eight bytes of a payload, on any port if it can."""

from flowgauge.feature_extractor.base.compiled import Array, Bytes, inner
from flowgauge.feature_extractor.base.records import APPLICATIONS
from flowgauge.feature_extractor.base.services import TCP, UDP
from flowgauge.feature_extractor.content.prefixes import (
    first_bytes,
    in_hex,
    meaning_of,
    prefix_table,
)
from flowgauge.feature_extractor.decode.packet import Packet, has

UNKNOWN, UNRECOGNISED, STRATUM, SHELL = map(
    APPLICATIONS.index, ("", "unrecognised", "stratum", "shell")
)
_ANY_PORT = (0,)
_HTTP_STARTS = "GET ", "POST ", "HEAD ", "PUT ", "DELETE ", "OPTIONS ", "PATCH ", "CONNECT "


# Protocol, ports, application, and how a payload may start: in hexadecimal, with `.` for any digit.
_SIGNATURES = [
    (UDP, (53, 5353, 5355), "dns", "........000....."),
    (TCP, _ANY_PORT, "tls", "16030 17030 15030 14030"),
    (TCP, _ANY_PORT, "http", in_hex(*_HTTP_STARTS, "PROPFIND", "HTTP/1.", "PRI * HT")),
    (TCP, _ANY_PORT, "ssh", in_hex("SSH-")),
    (TCP, (53,), "dns", "............000. ........0001"),
    (TCP, _ANY_PORT, "irc", in_hex("NICK ", "CAP LS", "NOTICE ", ":irc.")),
    (UDP, _ANY_PORT, "quic", " ".join(f"{n}.00000001 {n}.6b3343cf {n}.ff0000" for n in "cdef")),
    (UDP, (123,), "ntp", "0. 1. 2. d. e."),
    # FTP, SMTP, POP3, IMAP, VNC, RTSP and SIP; then SMB, RDP, DCE/RPC, telnet, MQTT, BitTorrent.
    (TCP, _ANY_PORT, "other", in_hex("220 ", "220-", "+OK", "* OK", "RFB 0", "RTSP/", "SIP/2.0")),
    (TCP, _ANY_PORT, "other", "00......f.534d42 030000....e0 05000b fffb fffd"),
    (TCP, _ANY_PORT, "other", "10..00044d515454 13426974546f7272"),
    # AMQP, XMPP, RTSP, SIP, rsync, Zabbix, Java RMI, OPC UA and Windows Update's peers.
    (TCP, _ANY_PORT, "other", in_hex("AMQP", "<?xml ve", "<stream:", "DESCRIBE", "INVITE s")),
    (TCP, _ANY_PORT, "other", in_hex("REGISTER", "@RSYNCD:", "ZBXD", "JRMI", "HELF", "\x0eSwarm")),
    # STUN, bare and framed; OpenVPN, PPTP, and TLS that starts as SSL 2.
    (TCP, _ANY_PORT, "other", "0.......2112a442 00..0.......2112 000e38 002a38 003638 005638"),
    (TCP, _ANY_PORT, "other", "009c00011a2b3c4d 80..01030"),
    # Old MQTT, Redis, Oracle, LDAP, X11, Git, BGP, ZeroMQ, DNP3, Bitcoin, telnet and WhatsApp.
    (TCP, _ANY_PORT, "other", "10..00064d514973 2a3.0d0a24 0...000001000000 30840000 6c000b00"),
    (TCP, _ANY_PORT, "other", "3030....6769742d ffffffffffffffff ff00000000000000 0564 f9beb4d9"),
    (TCP, _ANY_PORT, "other", "fffc fffe 45440001 57410.0."),
    (TCP, (111, 2049), "other", "80"),  # NFS
    (TCP, (1080,), "other", "0401 050"),  # SOCKS
    (TCP, (1935,), "other", "03 06"),  # RTMP
    (TCP, (2404,), "other", "68"),  # IEC 104
    (TCP, (3260,), "other", "03 43"),  # iSCSI
    (TCP, (5938,), "other", "1724 1130"),  # TeamViewer
    (TCP, (9042,), "other", "0.00"),  # Cassandra
    (TCP, (9092,), "other", "00......00"),  # Kafka
    (TCP, (11211,), "other", "80 " + in_hex("get ", "set ", "stats", "version")),  # memcached
    (TCP, (27017,), "other", "......00"),  # MongoDB
    (TCP, (44818,), "other", "..00"),  # EtherNet/IP
    (TCP, (88,), "other", "0000....6"),  # Kerberos
    (TCP, (139,), "other", "81000044"),  # NetBIOS sessions
    (TCP, (389, 3268), "other", "30"),  # LDAP
    (TCP, (502,), "other", "....000000"),  # Modbus
    (TCP, (1433,), "other", "1201"),  # SQL Server
    (TCP, (3306,), "other", "..0000000a"),  # MySQL
    (TCP, (5432,), "other", "0000000804d216 0000....00030000"),  # PostgreSQL
    (UDP, _ANY_PORT, "other", "0.......2112a442 16fef 17fef"),  # STUN and DTLS
    (UDP, _ANY_PORT, "other", in_hex("M-SEARCH", "NOTIFY ", "HTTP/1.", "REGISTER", "SIP/2.0")),
    (UDP, _ANY_PORT, "other", in_hex("d1:ad2:", "d1:rd2:", "INVITE s")),  # BitTorrent and SIP
    (UDP, (1194, 51820), "other", "38 40 0.000000"),  # OpenVPN and WireGuard
    (UDP, (67, 68), "other", "0101 0201"),  # DHCP
    (UDP, (88,), "other", "6 7e"),  # Kerberos
    (UDP, (137, 138, 500, 546, 547, 4500), "other", ".."),  # NetBIOS, IKE and DHCPv6
    (UDP, (161, 162, 389), "other", "30"),  # SNMP and LDAP
    (UDP, (514,), "other", in_hex("<")),  # syslog
]


def _table(wanted_protocol: int) -> Array:
    return prefix_table(
        (starts, port, APPLICATIONS.index(application))
        for protocol, ports, application, starts in _SIGNATURES
        for port in ports
        if protocol == wanted_protocol
    )


_TCP_TABLE, _UDP_TABLE = _table(TCP), _table(UDP)


@inner
def recognise(data: Bytes, packet: Packet) -> int:
    """A position in `APPLICATIONS`. UNKNOWN if too little of the payload was captured."""
    if not has(packet, min(8, packet.wire_end - packet.at)):
        return UNKNOWN
    table = _TCP_TABLE if packet.protocol == TCP else _UDP_TABLE
    word = first_bytes(data, packet.at, packet.end)
    return meaning_of(table, word, packet.src.port, packet.dst.port) or UNRECOGNISED
