"""The walk from one header to the next."""

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.services import TCP, UDP, is_icmp
from flowgauge.feature_extractor.decode import packet as layer
from flowgauge.feature_extractor.decode.ip import extension, ip, is_extension
from flowgauge.feature_extractor.decode.link import (
    ethernet,
    linux_sll,
    linux_sll2,
    mpls,
    nflog,
    ppi,
    ppp,
    snap,
    typed_header,
    vlan,
)
from flowgauge.feature_extractor.decode.packet import OTHER_PROTOCOL, TOO_DEEP, Packet
from flowgauge.feature_extractor.decode.transport import icmp, tcp, udp
from flowgauge.feature_extractor.decode.tunnels import (
    GRE,
    IP_IN_IP,
    IPV6_IN_IP,
    erspan_iii,
    gre,
    ip_in_ip,
)

MAX_HEADERS = 64


@inner
def _ip_payload(data: Bytes, packet: Packet) -> int:
    if packet.protocol == TCP:
        return tcp(data, packet)
    if packet.protocol == UDP:
        return udp(data, packet)
    if is_icmp(packet.protocol):
        return icmp(data, packet)
    if packet.protocol == GRE:
        return gre(data, packet)
    if packet.protocol in (IP_IN_IP, IPV6_IN_IP):
        return ip_in_ip(packet)
    return extension(data, packet) if is_extension(packet.protocol) else OTHER_PROTOCOL


@inner
def _step_over(packet: Packet, length: int, following: int) -> int:
    packet.at += length
    return following


@inner
def _rare_header(data: Bytes, packet: Packet, current: int) -> int:
    if current == layer.VLAN:
        return vlan(data, packet)
    if current == layer.VNTAG:
        return typed_header(data, packet, 6, 4)
    if current == layer.LINUX_SLL:
        return linux_sll(data, packet)
    if current == layer.LINUX_SLL2:
        return linux_sll2(data, packet)
    if current == layer.LOOPBACK:
        return _step_over(packet, 4, layer.IP)
    if current == layer.PPPOE:
        return _step_over(packet, 6, layer.PPP)
    if current == layer.ERSPAN_II:
        return _step_over(packet, 8, layer.ETHERNET)
    if current == layer.ERSPAN_III:
        return erspan_iii(data, packet)
    if current == layer.SNAP:
        return snap(data, packet)
    if current == layer.MPLS:
        return mpls(data, packet)
    if current == layer.PPI:
        return ppi(data, packet)
    return ppp(data, packet) if current == layer.PPP else nflog(data, packet)


@inner
def decode(data: Bytes, packet: Packet, current: int) -> int:
    """Decode from the given layer on. Answers DECODED, FRAGMENT or the reason to skip."""
    for _ in range(MAX_HEADERS):
        if current == layer.ETHERNET:
            current = ethernet(data, packet)
        elif current == layer.IP:
            current = ip(data, packet)
        elif current == layer.IP_PAYLOAD:
            current = _ip_payload(data, packet)
        elif layer.ETHERNET < current < layer.DECODED:
            current = _rare_header(data, packet, current)
        else:
            return current
    return TOO_DEEP
