"""The packets of one connection, dissected by scapy. Headers only: payload is never kept."""

import ipaddress
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scapy.all import ICMP, IP, TCP, UDP, IPv6, IPv6ExtHdrFragment, Padding, Raw, conf
from scapy.layers.inet6 import _ICMPv6

from eval.dataset import Figures
from feature_extractor import services
from feature_extractor.capture.frames import SECOND, Frames
from feature_extractor.records import Records
from feature_extractor.schema import DURATION
from service.evaluation.connection import fields_of

_SLACK = 1e-5  # seconds, for the rounding of a record's times
_TRANSPORTS = {services.TCP: TCP, services.UDP: UDP, services.ICMP: ICMP, services.ICMPV6: _ICMPv6}


def dissect(batches: Iterable[Frames], record: Records) -> Iterator[Figures]:
    fields, first = fields_of(record), 1
    start, end = fields["ts"], fields["ts"] + record.features[DURATION, 0]
    addresses = [ipaddress.ip_address(fields[side]).packed for side in ("src_ip", "dst_ip")]
    transport = _TRANSPORTS[int(record.keys["ip_protocol"][0])]
    for frames in batches:
        times = frames.index["time"] / SECOND
        for at in np.flatnonzero((times >= start - _SLACK) & (times <= end + _SLACK)).tolist():
            frame = frames.index[at]
            data = frames.data[frame["start"] :][: frame["captured"]].tobytes()
            if all(address in data for address in addresses):  # scapy is slow, so sift first
                packet = conf.l2types.num2layer.get(frame["link_type"], Raw)(data)
                if described := _described(packet, transport, fields):
                    seconds = round(max(float(times[at] - start), 0), 6)
                    size = int(frame["wire_length"])
                    yield {"frame": first + at, "seconds": seconds, "bytes": size} | described
        first += len(frames)


def _described(packet: Any, transport: type, fields: Figures) -> Figures | None:
    """None if it is another connection's."""
    layers = [layer for layer in packet.iterpayloads() if not isinstance(layer, Padding)]
    # By exact type, or the header quoted in an ICMP error would count as a tunnel's.
    if not (networks := [layer for layer in layers if type(layer) in (IP, IPv6)]):
        return None
    ip = networks[-1]
    header = next((layer for layer in ip.iterpayloads() if isinstance(layer, transport)), None)
    if header is None and not _continues_a_datagram(ip):
        return None
    for direction, here, there in (("sent", "src", "dst"), ("received", "dst", "src")):
        if (ip.src, ip.dst) == (fields[f"{here}_ip"], fields[f"{there}_ip"]) and _fits(
            header, fields[f"{here}_port"], fields[f"{there}_port"], direction
        ):
            names = " / ".join(type(layer).__name__ for layer in layers)
            return {"direction": direction, "layers": names, "header": _header_text(header)}
    return None


def _continues_a_datagram(ip: Any) -> bool:
    return bool(ip.frag if isinstance(ip, IP) else IPv6ExtHdrFragment in ip)


def _fits(header: Any, from_port: int, to_port: int, direction: str) -> bool:
    if isinstance(header, TCP | UDP):
        return (header.sport, header.dport) == (from_port, to_port)
    return header is None or direction == "received" or header.type == from_port


def _header_text(header: Any) -> str:
    if header is None:
        return "a later fragment"
    if isinstance(header, TCP):
        return f"flags {header.flags}, seq {header.seq}, ack {header.ack}, window {header.window}"
    if isinstance(header, UDP):
        return f"length {header.len}"
    return f"type {header.type}, code {header.code}"
