"""The packets of one connection, dissected by scapy. Headers only: payload is never kept."""

import ipaddress
import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scapy.all import ICMP, IP, TCP, UDP, IPv6, IPv6ExtHdrFragment, Padding, Raw, conf
from scapy.fields import MaximumItemsCount
from scapy.layers.inet6 import _ICMPv6

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.studies.connection import fields_of
from flowgauge.feature_extractor.base import services
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import DURATION
from flowgauge.feature_extractor.capture.frames import SECOND, Frames

_SLACK_S = 1e-5  # for the rounding of a record's times
_TRANSPORTS = {services.TCP: TCP, services.UDP: UDP, services.ICMP: ICMP, services.ICMPV6: _ICMPv6}


def dissect(batches: Iterable[Frames], record: Records) -> Iterator[Figures]:
    """The packets of this record's connection, each described."""
    fields, first = fields_of(record), 1
    start, end = fields["ts"], fields["ts"] + record.features[DURATION, 0]
    transport = _TRANSPORTS[int(record.keys["ip_protocol"][0])]
    source, target = (
        _End(ipaddress.ip_address(fields[f"{side}_ip"]).packed, fields[f"{side}_port"])
        for side in ("src", "dst")
    )
    ways = [_Way("sent", source, target, transport), _Way("received", target, source, transport)]
    for frames in batches:
        times = frames.index["time"] / SECOND
        for at in np.flatnonzero((times >= start - _SLACK_S) & (times <= end + _SLACK_S)).tolist():
            frame = frames.index[at]
            data = frames.data[frame["start"] :][: frame["captured"]].tobytes()
            if found := next(
                filter(None, (way.find(data, frame["link_type"]) for way in ways)), None
            ):
                seconds, size = (
                    round(max(float(times[at] - start), 0), 6),
                    int(frame["wire_length"]),
                )
                yield {"frame": first + at, "seconds": seconds, "bytes": size} | found
        first += len(frames)


class _End(NamedTuple):
    address: bytes
    port: int


@dataclass(frozen=True)
class _Way:
    direction: str
    sender: _End
    receiver: _End
    transport: type

    def find(self, data: bytes, link_type: int) -> Figures | None:
        """The IP header is found by its addresses, since scapy knows fewer tunnels than we do."""
        network, version, offset = (IP, 4, 12) if len(self.sender.address) == 4 else (IPv6, 6, 8)
        for match in re.finditer(re.escape(self.sender.address + self.receiver.address), data):
            if (at := match.start() - offset) < 0 or data[at] >> 4 != version:
                continue
            outer = _layers(conf.l2types.num2layer.get(link_type, Raw), data[:at])
            if any(isinstance(layer, ICMP | _ICMPv6) for layer in outer):
                return None  # only quoted in an error message
            inner = _layers(network, data[at:])
            header = next((layer for layer in inner if isinstance(layer, self.transport)), None)
            if self._has_our_ports(header) if header else _continues_a_datagram(inner[0]):
                names = " / ".join(type(layer).__name__ for layer in outer + inner)
                return {
                    "direction": self.direction,
                    "layers": names,
                    "header": _header_text(header),
                }
        return None

    def _has_our_ports(self, header: Any) -> bool:
        if isinstance(header, TCP | UDP):
            return (header.sport, header.dport) == (self.sender.port, self.receiver.port)
        return self.direction == "received" or header.type == self.sender.port


def _layers(first: type, data: bytes) -> list[Any]:
    try:
        layers = first(data).iterpayloads() if data else []
    except (struct.error, MaximumItemsCount):  # scapy does this itself for all but the first
        return [Raw(data)]
    return [layer for layer in layers if not isinstance(layer, Padding)]


def _continues_a_datagram(ip: Any) -> bool:
    return bool(ip.frag if isinstance(ip, IP) else IPv6ExtHdrFragment in ip)


def _header_text(header: Any) -> str:
    if header is None:
        return "a later fragment"
    if isinstance(header, TCP):
        return f"flags {header.flags}, seq {header.seq}, ack {header.ack}, window {header.window}"
    if isinstance(header, UDP):
        return f"length {header.len}"
    return f"type {header.type}"
