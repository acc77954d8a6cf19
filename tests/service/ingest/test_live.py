"""Only harmless datagrams, between two sockets of this process, touch the loopback interface."""

import os
import socket
import subprocess
import sys

import pytest

from flowgauge.cli.capturing import capturing
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.sources.live import Interface
from flowgauge.service.config import Config
from flowgauge.service.ingest.live import filter_without
from tests.serving import DEMO, eventually, run, serving


@pytest.fixture
def chat(needs):
    needs(os.geteuid() == 0, "capturing needs root")
    with (
        socket.socket(type=socket.SOCK_DGRAM) as listener,
        socket.socket(type=socket.SOCK_DGRAM) as talker,
    ):
        listener.bind(("127.0.0.1", 0))
        talker.connect(listener.getsockname())
        yield talker, f"udp port {listener.getsockname()[1]}"


def test_a_live_sensor_scores_refuses_replays_and_keeps_no_payload(tmp_path, chat):
    talker, only_ours = chat
    with serving(tmp_path, capturing(Config.load(interface="lo", filter=only_ours))) as api:
        talker.send(b"hunter2 " * 20)
        eventually(lambda: api.metric("packets_total", "live"))
        refusal = run("replay", *DEMO, "--url", api.url, "--sensor", "live", exit_code=1)
        assert "takes no replays" in refusal.output
        assert not any(b"hunter2" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
    with serving(tmp_path) as api:
        eventually(lambda: api.metric("connections_total", "live") == 1)
        assert api.metric("dropped_packets_total", "live") == 0


def test_a_forwarder_feeds_a_service_until_it_is_stopped(tmp_path, chat):
    talker, only_ours = chat
    with serving(tmp_path) as api:
        words = ["replay", "--interface", "lo", "--filter", only_ours, "--url", api.url]
        with subprocess.Popen([sys.executable, "-m", "flowgauge", *words]) as forwarder:
            try:
                eventually(lambda: api.metric("live", "live"))
                talker.send(b"hello")
                eventually(lambda: api.metric("packets_total", "live"))
            finally:
                forwarder.terminate()
        assert forwarder.returncode == 0
        eventually(lambda: api.metric("connections_total", "live") == 1)


def test_kernel_drops_are_reported(chat):
    talker, only_ours = chat
    interface = Interface("lo", only_ours)
    for _ in range(3000):
        talker.send(bytes(60_000))
    assert interface.drops() > 0
    assert len(interface.read(0.01)[0]) > 0
    interface.close()


def test_a_forwarder_leaves_out_its_own_traffic(chat):
    with socket.create_server(("127.0.0.1", 0)) as server:
        peer = server.getsockname()
        interface = Interface("lo", filter_without([peer], f"{chat[1]} or tcp port {peer[1]}"))
        socket.create_connection(peer).close()
    chat[0].send(b"hello")
    assert set(interface.read(0.1)[0].index["captured"]) == {47}
    interface.close()


def test_a_wrong_interface_or_filter_is_named(chat):
    for name, wanted in (("no-such-link", None), ("lo", "not a filter")):
        with pytest.raises(InputError, match="cannot capture"):
            Interface(name, wanted)
