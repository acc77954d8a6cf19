"""Harmless datagrams, on tun and tap devices that these tests make and that lead nowhere."""

import contextlib
import fcntl
import os
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest
from scapy.layers.inet import IP
from scapy.layers.l2 import Dot1Q

from flowgauge.feature_extractor.sources.live import Interface
from tests.network_lock import network_lock
from tests.traffic import ETHERNET, datagram

NAME = f"fgtest{os.getpid()}"
CLONE_DEVICE = Path("/dev/net/tun")
TUN, TAP, NO_PACKET_INFO, TUNSETIFF = 1, 2, 0x1000, 0x400454CA
FRAME = bytes(datagram(dport=9))  # to another hardware address, so this host ignores it


@pytest.fixture(autouse=True)
def privileged(needs, tmp_path_factory):
    needs(os.geteuid() == 0 and CLONE_DEVICE.exists(), "making a link needs root")
    with network_lock(tmp_path_factory, changes_links=True):
        yield


def set_link(state):
    subprocess.run(["ip", "link", "set", NAME, state], check=True)


@contextlib.contextmanager
def device(kind):
    with CLONE_DEVICE.open("r+b", buffering=0) as file:
        fcntl.ioctl(file, TUNSETIFF, struct.pack("16sH22x", NAME.encode(), kind | NO_PACKET_INFO))
        set_link("up")
        yield file


def listening():
    return contextlib.closing(Interface(NAME, "udp port 9"))


def next_frames(interface):
    deadline = time.monotonic() + 20
    while not len(lot := interface.read(0.02)[0]) and time.monotonic() < deadline:
        pass
    assert abs(lot.index["time"][0] / 1e9 - time.time()) < 60
    return [(f["link_type"], bytes(lot.data[f["start"] :][: f["captured"]])) for f in lot.index]


def test_capture_outlasts_a_link_that_goes_down_or_is_made_again(caplog):
    with contextlib.ExitStack() as stack:
        with device(TAP) as tap:
            interface = stack.enter_context(listening())
            set_link("down")
            assert interface.read(0.01)[1]
            assert f"{NAME} is down" in caplog.text
            set_link("up")
            tap.write(FRAME)
            assert next_frames(interface) == [(1, FRAME)]
        assert interface.read(0.01)[1]
        with device(TAP) as tap:
            interface.read(0.01)
            tap.write(FRAME)
            assert next_frames(interface) == [(1, FRAME)]


def test_a_vlan_tag_is_put_back():
    tagged = bytes(ETHERNET / Dot1Q(vlan=300) / datagram(dport=9)[IP])
    with device(TAP) as tap, listening() as interface:
        tap.write(tagged)
        assert next_frames(interface) == [(1, tagged)]


def test_a_tun_device_gives_raw_ip():
    with (
        device(TUN),
        listening() as interface,
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as sender,
    ):
        sender.sendto(FRAME[14:], (NAME, 0x0800))
        assert next_frames(interface) == [(101, FRAME[14:])]
