"""Who started a connection, judged from the first packet seen of it."""

import numpy as np

from flowgauge.feature_extractor.base.addresses import is_group_address
from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.feature_extractor.base.services import TCP, is_icmp
from flowgauge.feature_extractor.decode.packet import Packet, is_group_mac
from flowgauge.feature_extractor.decode.transport import ACK, RST, SYN

_HIGH_SERVER_PORTS = [
    1080, 1194, 1433, 1521, 1812, 1883, 2049, 3128, 3306, 3389, 3478, 4500, 5060, 5222, 5223,
    5228, 5269, 5353, 5355, 5432, 5900, 6379, 6666, 6667, 6668, 6669, 8000, 8080, 8443, 8883, 8888,
]  # fmt: skip
_IS_SERVER_PORT = np.zeros(65536, np.bool_)
_IS_SERVER_PORT[[*range(1, 1024), *_HIGH_SERVER_PORTS]] = True
_IS_SERVER_PORT[[20, 68, 546]] = False  # FTP data and the DHCP clients call from these


@inner
def is_reply(packet: Packet) -> bool:
    """Whether the packet's receiver is the originator."""
    if is_icmp(packet.protocol):
        return False
    if is_group_mac(packet.dst_mac) or is_group_address(packet.dst.high, packet.dst.low):
        return packet.protocol == TCP and packet.tcp_flags & (SYN | ACK) == SYN | ACK
    if packet.protocol == TCP and packet.tcp_flags & SYN:
        return packet.tcp_flags & ACK != 0
    if packet.protocol == TCP and packet.tcp_flags == RST | ACK and packet.seq == 0:
        return True  # how a closed port refuses
    return bool(not _IS_SERVER_PORT[packet.dst.port] and _IS_SERVER_PORT[packet.src.port])
