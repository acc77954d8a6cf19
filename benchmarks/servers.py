"""A service and a broker, as processes on loopback."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx

from benchmarks.processes import FLOWGAUGE
from flowgauge.service.ingest.own_token import OwnToken

_LOCAL_KAFKA = Path(__file__).parent.parent / "deploy/local-kafka"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until(holds: Callable[[], object], seconds: float = 900) -> float:
    """Returns how long it took."""
    began = time.perf_counter()
    while time.perf_counter() - began < seconds:
        with contextlib.suppress(httpx.HTTPError):
            if holds():
                return time.perf_counter() - began
        time.sleep(0.1)
    sys.exit("gave up waiting")


def megabytes_of(pid: int) -> float:
    """Resident now; 0 for a child that has ended."""
    pages = Path(f"/proc/{pid}/statm").read_text().split()[1]
    return int(pages) * os.sysconf("SC_PAGE_SIZE") / 2**20


class Service:
    def __init__(self, state: Path, *options: str, **environment: str) -> None:
        self.state, self.url = state, f"http://127.0.0.1:{free_port()}"
        self.http = httpx.Client(base_url=self.url, auth=OwnToken(), timeout=60)
        self._options = [
            "--listen",
            self.url.removeprefix("http://"),
            "--state",
            str(state),
            *options,
        ]
        self._environment = os.environ | environment
        self.start()

    def start(self) -> None:
        with self.state.with_suffix(".log").open("a") as log:
            command = [*FLOWGAUGE, "serve", *self._options]
            self._process = subprocess.Popen(command, stderr=log, env=self._environment)
        wait_until(self._is_ready)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def get(self, path: str) -> Any:
        return self.http.get(f"/api/v1{path}").raise_for_status().json()

    def metric(self, series: str) -> float:
        lines = self.http.get("/metrics").text.splitlines()
        return sum(
            float(line.split()[-1]) for line in lines if line.startswith(f"flowgauge_{series}")
        )

    def megabytes(self) -> float:
        """Resident now. A scrape would cost the service far more than this."""
        return megabytes_of(self._process.pid)

    def cpu_seconds(self) -> float:
        """Used so far."""
        return time.clock_gettime(~self._process.pid << 3 | 2)  # Linux's clock_getcpuclockid

    def has_finished(self, sensor: str) -> bool:
        status = self.get(f"/sensors/{sensor}")
        return bool(status["run"] and not status["active"])

    def _is_ready(self) -> bool:
        if self._process.poll() is not None:
            sys.exit(f"the service ended:\n{self.state.with_suffix('.log').read_text()[-2000:]}")
        return self.http.get("/readyz").is_success


@contextlib.contextmanager
def broker(folder: Path) -> Iterator[str]:
    port = free_port()
    with subprocess.Popen([_LOCAL_KAFKA, str(port), folder], stderr=subprocess.DEVNULL) as process:
        try:
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()
