"""A synthetic capture of ever new addresses, to fill the detector's tables."""

import struct
from pathlib import Path

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array

_CALLS_A_HOST = 4
# Some calls are those of brief beacons, which fill the tables of leads and of open incidents.
_ONE_BEACON_IN, _CALLS_A_BEACON, _BEACONS_AT_ONCE = 8, 12, 64
_CALLS_AT_A_TIME = 100_000
_HOME, _BEACONS, _OUTSIDE = 0x0A000000, 0x0A800000, 0x20000000  # 10.0, 10.128 and 32.0
_ROUTER = 1  # the end of its hardware address
_FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262144, 1)
_RECORD = [("seconds", "<u4"), ("micros", "<u4"), ("captured", "<u4"), ("sent", "<u4")]
_ETHERNET = [("dst_maker", ">u2"), ("dst_mac", ">u4"), ("src_maker", ">u2"), ("src_mac", ">u4")]
_IP = [("type", ">u2"), ("version", ">u2"), ("ip_length", ">u2"), ("fragment", ">u4")]
_IP += [("ttl", "u1"), ("protocol", "u1"), ("ip_sum", ">u2"), ("src", ">u4"), ("dst", ">u4")]
_UDP = [("src_port", ">u2"), ("dst_port", ">u2"), ("udp_length", ">u2"), ("udp_sum", ">u2")]
_PACKET = np.dtype([*_RECORD, *_ETHERNET, *_IP, *_UDP, ("payload", "u1", 32)])
_CONSTANTS = {"captured": 74, "sent": 74, "dst_maker": 0x200, "src_maker": 0x200, "type": 0x800}
_CONSTANTS |= {"version": 0x4500, "ip_length": 60, "ttl": 64, "protocol": 17, "udp_length": 40}


def write_newcomers(calls: int, start: float, end: float, target: Path) -> Path:
    """Evenly over that time. A call is a datagram and its answer, most often with a new peer."""
    with target.open("wb") as file:
        file.write(_FILE_HEADER)
        for first in range(0, calls, _CALLS_AT_A_TIME):
            numbers = np.arange(first, min(first + _CALLS_AT_A_TIME, calls))
            file.write(_packets(numbers, start + numbers * (end - start) / calls).tobytes())
    return target


def _packets(numbers: Array, times: Array) -> Array:
    packets = np.zeros((len(numbers), 2), _PACKET)
    for name, value in _CONSTANTS.items():
        packets[name] = value
    packets["seconds"], packets["micros"] = divmod(times[:, None] * 1e6, 1e6)
    host, peer = _ends(numbers)
    client = {"": host, "_mac": host, "_port": 49152 + numbers % 16384}
    server = {"": peer, "_mac": _ROUTER, "_port": 443}
    for packet, (src, dst) in zip(packets.T, [(client, server), (server, client)], strict=True):
        for part in client:
            packet[f"src{part}"], packet[f"dst{part}"] = src[part], dst[part]
    return packets


def _ends(numbers: Array) -> tuple[Array, Array]:
    """Each call's host and peer. A beacon is known by the number of its first call."""
    turn, is_beacon = _BEACONS_AT_ONCE * _ONE_BEACON_IN, numbers % _ONE_BEACON_IN == 0
    first = numbers - numbers // turn % _CALLS_A_BEACON * turn
    host = np.where(is_beacon, _BEACONS + first // _ONE_BEACON_IN, _HOME + numbers // _CALLS_A_HOST)
    return host, _OUTSIDE + np.where(is_beacon, first, numbers) * 61
