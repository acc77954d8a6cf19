import doctest
import json
from pathlib import Path

import pyarrow as pa
import pytest

import flowgauge
from flowgauge import DEMO_CAPTURE, DEMO_LABELS, classifier, functions
from flowgauge.feature_extractor.text import label_words
from tests.logs import CLIENT, SERVER, conn

DOCS = Path(__file__).parent.parent / "docs"


@pytest.mark.parametrize("module", [functions, classifier, label_words], ids=lambda m: m.__name__)
def test_the_docstrings_examples_run(module):
    result = doctest.testmod(module)
    assert (result.failed, result.attempted > 0) == (0, True)


def test_score_gives_what_the_command_gives(scored):
    found = flowgauge.score(DEMO_CAPTURE, labels=DEMO_LABELS)
    for name in ("connections", "alerts", "tp", "fp", "labels_learned", "top_incidents"):
        assert found.summary[name] == scored.figures[name]
    stream = flowgauge.ScoreStream(DEMO_CAPTURE, labels=DEMO_LABELS)
    assert pa.concat_tables(stream)["probability"] == found.records["probability"]
    assert (stream.summary, stream.incidents) == (found.summary, found.incidents)


def test_a_tables_own_columns_come_through():
    count = 40
    rows = {
        "ts": [1.7e9 + 60 * n for n in range(count)],
        "id.orig_h": ["10.0.0.7"] * count,
        "id.orig_p": list(range(50_000, 50_000 + count)),
        "id.resp_h": ["192.0.2.4"] * count,
        "id.resp_p": [443] * count,
        "proto": ["tcp"] * count,
        "conn_state": ["SF"] * count,
        "orig_bytes": [500] * count,
        "resp_bytes": [900] * count,
        "ticket": list(range(count)),
        "probability": ["mine"] * count,
    }
    found = flowgauge.score(pa.table(rows))
    assert found.records["ticket"].to_pylist() == rows["ticket"]
    assert found.records["input_probability"].to_pylist() == rows["probability"]
    assert found.incidents["activity"].to_pylist() == ["beacon"]
    assert flowgauge.score(pa.table(rows).slice(0, 1)).incidents["priority"].to_pylist() == []


def test_it_writes_the_commands_files_and_takes_one_list_of_indicators(tmp_path, write):
    files = {name: tmp_path / f"{name}.jsonl" for name in ("scores", "incidents", "report")}
    table = pa.Table.from_pylist([conn(1)])
    found = flowgauge.score(table, indicators=str(write(SERVER)), home=CLIENT, **files)
    assert found.incidents["activity"].to_pylist() == ["indicator"]
    assert json.loads(files["incidents"].read_text())["dst"] == SERVER
    assert json.loads(files["scores"].read_text())["dst_ip"] == SERVER
    assert SERVER in files["report"].read_text()


def test_mistakes_are_named(tmp_path):
    with pytest.raises(TypeError, match="not a list"):
        flowgauge.score([DEMO_CAPTURE])
    with pytest.raises(TypeError, match="treshold"):
        flowgauge.score(DEMO_CAPTURE, treshold=0.5)
    with pytest.raises(ValueError, match="70 is not between 0 and 1"):
        flowgauge.score(DEMO_CAPTURE, threshold=70)
    with pytest.raises(flowgauge.InputError, match="would be overwritten"):
        flowgauge.score(tmp_path / "eve.json", alerts=tmp_path / "eve.json")
    with pytest.raises(RuntimeError, match="to its end first"):
        _ = flowgauge.ScoreStream(DEMO_CAPTURE).summary


@pytest.mark.filterwarnings("ignore:.*non-interactive")
def test_the_notebook_runs(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    notebook = json.loads((DOCS / "notebooks/roc-and-lift.ipynb").read_text())
    names = {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert [run.summary["auc"] > 0.8 for run in names["runs"].values()] == [True, True]
    assert len(names["roc"].lines) == len(names["lift"].lines) == 2
