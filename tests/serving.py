"""Services for tests: in this process, and as processes that can be killed."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
import time

import httpx
from click.testing import CliRunner

from flowgauge.cli.demo import CAPTURE, LABELS
from flowgauge.cli.main import flowgauge
from flowgauge.service.config import Config
from flowgauge.service.ingest.own_token import OwnToken
from flowgauge.service.server import Server, opened

DEMO = [CAPTURE, "--labels", LABELS]


def run(*arguments, exit_code=0, **environment):
    words = list(map(str, arguments))
    result = CliRunner().invoke(flowgauge, words, catch_exceptions=False, env=environment)
    assert result.exit_code == exit_code, result.output
    return result


def summary(*arguments, **environment):
    return json.loads(run(*arguments, "--json", **environment).stdout)


def eventually(look, seconds=90):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(httpx.TransportError):
            if found := look():
                return found
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def free_ports(count):
    with contextlib.ExitStack() as held:
        probes = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def free_port():
    return free_ports(1)[0]


def as_score_gives_them(lines):
    """Alerts without the fields that only the service adds."""
    alerts = [json.loads(line) for line in lines]
    for alert in alerts:
        ours = alert["flowgauge"]
        ours.pop("run", None)
        ours["incident"] = ours["incident"].rpartition("-")[2]
        alert.pop("host", None)
    return alerts


def alerts_in(lines):
    """How many alerting connections some lines of EVE stand for."""
    alerts = (line if isinstance(line, dict) else json.loads(line) for line in lines)
    return sum(alert["flowgauge"]["count"] for alert in alerts)


class Api:
    def __init__(self, url, state):
        self.url, self.state = url, state
        self.http = httpx.Client(base_url=url, auth=OwnToken(), timeout=60)

    def __call__(self, method, path, status=200, **body):
        answer = self.http.request(method, f"/api/v1{path}", json=body)
        assert answer.status_code == status, answer.text
        return answer.json()

    def get(self, path, **parameters):
        answer = self.http.get(f"/api/v1{path}", params=parameters)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def command(self, *arguments, **environment):
        return summary(*arguments, "--url", self.url, **environment)

    def alerts(self):
        files = sorted(self.state.glob("eve.json*"), reverse=True)
        return [line for file in files for line in file.read_text().splitlines()]

    def metric(self, name, sensor):
        prefix = f'flowgauge_{name}{{sensor="{sensor}"}} '
        lines = self.http.get("/metrics").text.splitlines()
        return next((float(line.split()[1]) for line in lines if line.startswith(prefix)), None)

    def is_ready(self):
        return self.http.get("/readyz").is_success


@contextlib.contextmanager
def serving(state, *feeders, ready=True, **settings):
    with opened(Config.load(listen="127.0.0.1:0", state=state, **settings)) as service:
        server = Server(service, *feeders)
        thread = threading.Thread(target=server.run)
        thread.start()
        api = Api(server.url, state)
        api.service, api.server = service, server
        try:
            eventually(api.is_ready if ready else lambda: api.http.get("/healthz"))
            yield api
        finally:
            api.http.close()
            server.stop()
            thread.join()


class Process(Api):
    def __init__(self, state, *options, **environment):
        port = free_port()
        super().__init__(f"http://127.0.0.1:{port}", state)
        self.log = state.with_suffix(".log")
        listen = ["--listen", f"127.0.0.1:{port}", "--state", state]
        self._command = [sys.executable, "-m", "flowgauge", "serve", *listen, *options]
        self._environment = os.environ | environment
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, stderr=log, env=self._environment)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log.read_text())
