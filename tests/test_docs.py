import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from flowgauge.cli.main import flowgauge
from tests.serving import serving, summary

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, kinds="sh"):
    return re.findall(rf"^```(?:{kinds})\n(.*?)^```", page.read_text(), re.M | re.S)


def test_the_tutorials_verdict_quiets_the_demo_and_hides_nothing_elsewhere(tmp_path, data):
    elsewhere = data / "records/kyoto/20061101.txt.xz"  # real probes, which no model has seen
    with serving(tmp_path) as api:
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "FLOWGAUGE_URL": api.url}
        script = "".join(blocks(ROOT / "docs/replay-tutorial.md"))
        subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script], cwd=ROOT, env=environment, check=True
        )
        last, _, first = (
            run["overall"]["rates"] for run in api.get("/sensors/replay/runs")["items"]
        )
        tuned = api.command("replay", elsewhere, "--review")
        api.command("threshold", "undo")
        taught = api.command("replay", elsewhere, "--review")
    untaught = summary("score", elsewhere, "--label-budget", 0)
    assert (taught["tp"], taught["fp"]) == (untaught["tp"], untaught["fp"])
    assert 0 < tuned["tp"] < taught["tp"]  # what the page says of a threshold from another network
    assert first["fp_rate"] == pytest.approx(1 / 6, abs=0.02)
    assert (last["fp_rate"] < 0.005, last["tp_rate"] >= first["tp_rate"] - 0.03) == (True, True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    text = "".join(blocks(page, "sh|console")).replace("\\\n", " ")
    for line in re.findall(r"(?:^|\| |sudo )flowgauge ([^|>#&\n]*)", text, re.M):
        command, words = flowgauge, shlex.split(line)
        while isinstance(command, click.Group):
            command = command.get_command(None, words.pop(0))
        command.make_context(command.name, words)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
        ]


def test_the_walkthroughs_pattern_is_one_file_and_passes_its_one_test(tmp_path):
    pattern, test = blocks(ROOT / "docs/architecture.md", "python")
    (tmp_path / "webdav.py").write_text(pattern)
    program = f"""
from flowgauge.service.detector.behaviour import patterns
patterns.__path__.append({str(tmp_path)!r})
from tests.service.detector.behaviour.conftest import hunt
{test}
test_windows_opening_a_share_at_a_bare_address(hunt.__wrapped__())
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
