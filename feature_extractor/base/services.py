"""KDD's names for protocols, services and connection states."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import inner

ICMP, TCP, UDP, ICMPV6 = 1, 6, 17, 58
IP_PROTOCOLS = {"tcp": TCP, "udp": UDP, "icmp": ICMP, "icmpv6": ICMPV6, "ipv6-icmp": ICMPV6}
PROTOCOL_NAMES = {TCP: "TCP", UDP: "UDP", ICMP: "ICMP", ICMPV6: "IPv6-ICMP"}  # as Suricata has them
PROTOCOLS = ("tcp", "udp", "icmp")

FLAGS = (
    "SF", "S0", "S1", "S2", "S3", "SH", "SHR", "REJ", "RSTO", "RSTR", "RSTOS0", "RSTRH", "OTH",
)  # fmt: skip
SF, S0, S1, S2, S3, SH, SHR, REJ, RSTO, RSTR, RSTOS0, RSTRH, OTH = range(len(FLAGS))

TCP_SERVICES = {
    7: "echo", 9: "discard", 11: "systat", 13: "daytime", 15: "netstat", 20: "ftp_data",
    21: "ftp", 22: "ssh", 23: "telnet", 25: "smtp", 37: "time", 42: "name", 43: "whois",
    53: "domain", 57: "mtp", 70: "gopher", 71: "remote_job", 77: "rje", 79: "finger",
    80: "http", 84: "ctf", 87: "link", 95: "supdup", 101: "hostnames", 102: "iso_tsap",
    105: "csnet_ns", 109: "pop_2", 110: "pop_3", 111: "sunrpc", 113: "auth", 117: "uucp_path",
    119: "nntp", 137: "netbios_ns", 138: "netbios_dgm", 139: "netbios_ssn", 143: "imap4",
    150: "sql_net", 175: "vmnet", 179: "bgp", 194: "IRC", 210: "Z39_50", 389: "ldap",
    433: "nnsp", 443: "http_443", 512: "exec", 513: "login", 514: "shell", 515: "printer",
    520: "efs", 530: "courier", 540: "uucp", 543: "klogin", 544: "kshell", 2784: "http_2784",
    5190: "aol", 8001: "http_8001",
    **dict.fromkeys(range(6000, 6064), "X11"),
    **dict.fromkeys(range(6665, 6670), "IRC"),
}  # fmt: skip
UDP_SERVICES = {53: "domain_u", 69: "tftp_u", 123: "ntp_u"}
# By type, or by type and code.
ICMP_SERVICES = {
    (8,): "eco_i", (0,): "ecr_i", (5,): "red_i", (11,): "tim_i", (3, 1): "urh_i", (3, 3): "urp_i",
}  # fmt: skip
ICMPV6_SERVICES = {
    (128,): "eco_i", (129,): "ecr_i", (137,): "red_i", (3,): "tim_i", (1, 3): "urh_i",
    (1, 4): "urp_i",
}  # fmt: skip

# Models store positions in this list: changing it changes the model format.
SERVICES = tuple(
    dict.fromkeys(
        [
            *("other", "private", "oth_i"),
            *TCP_SERVICES.values(),
            *UDP_SERVICES.values(),
            *ICMP_SERVICES.values(),
        ]
    )
)
FTP_DATA = SERVICES.index("ftp_data")


def _service_table() -> np.ndarray:
    """Rows for TCP and UDP by port, and for ICMP and ICMPv6 by type and code."""
    table = np.zeros((4, 65536), np.uint8)
    table[:2, :1024] = SERVICES.index("private")
    table[2:] = SERVICES.index("oth_i")
    for row, by_port in enumerate([TCP_SERVICES, UDP_SERVICES]):
        table[row, list(by_port)] = [SERVICES.index(name) for name in by_port.values()]
    for row, by_message in enumerate([ICMP_SERVICES, ICMPV6_SERVICES], start=2):
        for message, name in by_message.items():
            table[row].reshape(256, 256)[message] = SERVICES.index(name)
    return table


_SERVICE_TABLE = _service_table()


@inner
def is_icmp(ip_protocol: int) -> bool:
    """Of either IP version."""
    return ip_protocol in (ICMP, ICMPV6)


@inner
def protocol_code(ip_protocol: int) -> int:
    """KDD's `protocol_type`, as a position in its vocabulary."""
    return 0 if ip_protocol == TCP else 1 if ip_protocol == UDP else 2


@inner
def service_port(ip_protocol: int, src_port: int, dst_port: int) -> int:
    """What was asked for: the responder's port, or an ICMP message's type and code."""
    return (src_port & 0xFF) << 8 | dst_port & 0xFF if is_icmp(ip_protocol) else dst_port


@inner
def service_code(ip_protocol: int, src_port: int, dst_port: int) -> int:
    """KDD's `service`, as a position in its vocabulary."""
    if ip_protocol == TCP and src_port == 20:
        return FTP_DATA
    row = 3 if ip_protocol == ICMPV6 else protocol_code(ip_protocol)
    return int(_SERVICE_TABLE[row, service_port(ip_protocol, src_port, dst_port)])
