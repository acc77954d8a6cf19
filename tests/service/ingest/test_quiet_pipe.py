import subprocess
import sys

import pytest

from tests.serving import eventually, serving
from tests.traffic import pcap, syn


@pytest.mark.parametrize("options", [[], ["--packets"]])
def test_a_scan_alerts_while_its_pipe_stays_open_and_never_twice(tmp_path, options):
    scan = pcap([syn(dport=port) for port in range(100, 200)])
    with serving(tmp_path) as api:
        command = [sys.executable, "-m", "flowgauge", "replay", "-", "--url", api.url, *options]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as replay:
            replay.stdin.write(scan)
            replay.stdin.flush()
            eventually(lambda: (api.metric("alerts_total", "replay") or 0) > 80)
            assert not api.metric("connections_total", "replay")
        assert replay.returncode == 0
        eventually(lambda: api.metric("connections_total", "replay") == 100)
        assert api.metric("alerts_total", "replay") <= 100
