"""The token that is made when none is set."""

import os
import pty
import signal
import subprocess
import sys

import httpx
import pytest

from flowgauge.service.config import Config
from flowgauge.service.ingest.own_token import OwnToken
from flowgauge.service.log.access import announced, own_secret, secret_at
from tests.serving import DEMO, Api, eventually, free_port, serving


def bearer(secret):
    return {"authorization": f"Bearer {secret}"}


def test_only_the_owner_reads_and_changes_but_anyone_scrapes_what_has_no_address(tmp_path):
    with serving(tmp_path) as api, httpx.Client(base_url=api.url, timeout=60) as stranger:
        api.command("replay", *DEMO)
        file = tmp_path / "token"
        secret = file.read_text().strip()
        assert file.stat().st_mode & 0o777 == 0o600
        for path, methods in stranger.get("/openapi.json").json()["paths"].items():
            for method in methods if path.startswith("/api/") else ():
                assert stranger.request(method, path).status_code == 401, path
        whole, bare = (stranger.get("/metrics", headers=h).text for h in (bearer(secret), {}))
        assert 'host="10.0.' in whole
        assert "10.0." not in bare
        assert "flowgauge_open_incidents{" in bare
        assert stranger.get("/metrics", headers=bearer("x" * 48)).status_code == 401
        by_name = Api(api.url.replace("127.0.0.1", "localhost"), tmp_path)
        assert by_name.get("/whoami")["who"] == "local"

        api.server.reload(lambda: Config.checked(**dict(api.service.config) | {"token": "y" * 16}))
        assert stranger.get("/api/v1/whoami", headers=bearer(secret)).status_code == 401
        api.server.reload(lambda: Config.checked(**dict(api.service.config) | {"token": None}))
        assert stranger.get("/api/v1/whoami").status_code == 401
        assert api.get("/whoami")["who"] == "local"


@pytest.mark.parametrize("spoil", [lambda f: f.chmod(0o644), lambda f: f.write_text("\n")])
def test_it_lasts_unless_it_is_unsafe(tmp_path, spoil):
    first = own_secret(tmp_path)
    assert own_secret(tmp_path) == first
    spoil(tmp_path / "token")
    assert own_secret(tmp_path) not in (first, "")
    assert (tmp_path / "token").stat().st_mode & 0o777 == 0o600


def test_it_is_sent_only_to_the_address_of_its_service(tmp_path):
    secret, port = own_secret(tmp_path), free_port()
    echo = httpx.MockTransport(lambda r: httpx.Response(200, json=dict(r.headers)))
    client = httpx.Client(transport=echo, auth=OwnToken())

    def sent_to(address):
        return client.get(f"http://{address}").json().get("authorization")

    with announced("127.0.0.1", port, tmp_path):
        assert sent_to(f"127.0.0.1:{port}") == f"Bearer {secret}"
        for other in (f"127.0.0.1:{port + 1}", f"127.0.0.2:{port}", f"other.example:{port}"):
            assert sent_to(other) is None
    assert sent_to(f"127.0.0.1:{port}") is None


def test_serve_shows_the_link_on_a_terminal_alone_and_outlasts_early_reloads(tmp_path):
    port, (screen, terminal), log = free_port(), pty.openpty(), tmp_path / "log"
    words = ["serve", "--listen", f"127.0.0.1:{port}", "--state", tmp_path / "state"]
    with log.open("w") as errors:
        process = subprocess.Popen(
            [sys.executable, "-m", "flowgauge", *words], stdout=terminal, stderr=errors
        )
    try:
        eventually((tmp_path / "state").exists)
        process.send_signal(signal.SIGHUP)
        eventually(lambda: "reloaded the settings" in log.read_text())
        secret = eventually(lambda: secret_at("127.0.0.1", port))
        assert f"http://127.0.0.1:{port}/#token={secret}" in os.read(screen, 1000).decode()
        assert secret not in log.read_text()
    finally:
        process.kill()
        process.wait()
        os.close(screen)
        os.close(terminal)
    assert secret_at("127.0.0.1", port) is None  # though its note is still there


def test_a_command_finds_the_token_without_loading_the_service():
    modules = "sys, flowgauge.cli.review, flowgauge.service.ingest.client"
    imports = f"import {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", imports], text=True).split()
    assert not {"numpy", "pyarrow", "pydantic"}.intersection(loaded)
