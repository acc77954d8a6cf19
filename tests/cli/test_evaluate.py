import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from flowgauge.cli.demo import CAPTURE, LABELS
from flowgauge.cli.main import flowgauge as command
from flowgauge.eval.studies.cost_file import read_costs
from flowgauge.eval.studies.dissection import dissect
from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.writers import table_writer
from flowgauge.feature_extractor.reading import Reading

DEMO = (CAPTURE, "--labels", LABELS)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(records, path):
    table = to_table(records)
    with table_writer(Path(path), table) as write:
        write(table)
    return path


@pytest.fixture(scope="module")
def table(demo, tmp_path_factory):
    return save(demo.finished()[::10], tmp_path_factory.mktemp("data") / "office.csv")


def run(*arguments, exit_code=0):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def figures(*arguments):
    text = run(*arguments, "--json").stdout
    assert not re.search(r'": null|NaN', text)
    return json.loads(text)


def page(name="r.html"):
    html = Path(name).read_text()
    assert "<svg" in html
    assert not re.search(r'<script|<link|<img|(src|href)="(?!#)', html)
    return html


def test_holdout_evaluates_our_model_by_default(table):
    result = figures("evaluate", "holdout", table, "--report", "r.html")
    assert (result["model"], result["attacks"] + result["normal"]) == ("flowgauge", 133)
    assert result["f1"] > 0.9
    assert result["accuracy"] == np.trace(result["confusion"]["counts"]) / 133
    for heading in ("Trivial baselines", "Occurrences", "neptune: Lift", "Calibration", "episodes"):
        assert heading in page()


def test_holdout_tunes_and_splits_by_time(table):
    tune = ["--validation", "0.2", "--tune", "max_depth=1,6"]
    result = figures("evaluate", "holdout", table, "--model", "tree", *tune, "--threshold", 0.4)
    assert (result["model"], result["threshold"]) == ("tree:max_depth=6", 0.4)
    text = run(
        "evaluate", "holdout", table, "--split", "time", "--model", "tree", "--model", "bayes"
    )
    assert "the latest" in text.stdout
    assert "Each model" in text.stdout


def test_cross_validation_is_repeatable(table):
    arguments = ["evaluate", "cv", table, "--model", "tree", "--folds", 3, "--repeats", 2]
    result = figures(*arguments)
    assert result == figures(*arguments)
    assert result["fold_scores"] != figures(*arguments, "--seed", 1)["fold_scores"]
    assert (result["attacks"] + result["normal"], len(result["fold_scores"])) == (664, 6)


@pytest.mark.slow
def test_compare_names_the_better_model(table):
    models = ["--model", "sklearn.dummy.DummyClassifier", "--model", "bayes", "--classes", "binary"]
    result = figures("evaluate", "compare", table, *models, "--folds", 3, "--report", "r.html")
    assert [test["winner"] for test in result["tests"]] == ["bayes"]
    assert "Structure of bayes" in page()


def test_cross_pools_teachers_and_warns_of_one_network(demo, table):
    other = demo.finished()[np.arange(5, 6000, 10)]
    other.features[41:] = np.nan
    save(other, "other.csv")
    save(other[~other.is_attack], "quiet.csv")
    arguments = [table, "other.csv", "quiet.csv", "--model", "tree", "--withhold", "probe"]
    result = figures("evaluate", "cross", *arguments, "--report", "r.html")
    pairs = {(pair["train"], pair["test"]): pair for pair in result["pairs"]}
    assert len(pairs["office.csv", "other.csv"]["shared_features"]) == 41
    assert pairs["other.csv + quiet.csv", "office.csv"]["zero_day"]["names"] == [
        "ipsweep",
        "portsweep",
    ]
    assert "f1" not in pairs["office.csv", "quiet.csv"]
    assert "share hosts" in pairs["office.csv", "other.csv"]["related"]
    assert "share rows (100.0%" in pairs["other.csv", "quiet.csv"]["related"]
    assert "F1 against labels spent" in page()


@pytest.mark.slow
def test_kdd99_and_nsl_kdd_are_known_to_be_related(data):
    def some(path, name):
        return save(Records.concat(list(Reading([data / "records" / path])))[::10], name)

    nsl, other = (
        some("nsl-kdd/KDDTrain+_20Percent.txt.gz", "a.csv"),
        some("kdd99/corrected.gz", "b.csv"),
    )
    kyoto = some("kyoto/201501_sampled.txt.xz", "c.csv")
    tests = ["--test", other, "--test", kyoto, "--model", "tree", "--label-budget", 0]
    (warning,) = figures("evaluate", "cross", "--train", nsl, *tests)["warnings"]
    assert "b.csv share an origin" in warning
    assert "100% of the input's distinct rows are in NSL-KDD" in run("score", nsl).stderr
    run("train", nsl, "-o", "m")
    frozen = ["--model", "m", "--label-budget", 0]
    assert "share an origin" in run("score", other, *frozen).stderr
    assert figures("score", kyoto, *frozen)["warnings"] == []


def test_score_reports_its_own_figures_and_escapes_names(demo, table):
    names = [name.replace("neptune", "<script>$x^$") for name in demo.label_names]
    save(demo.relabelled(demo.keys["label"], names).finished()[::5], "in.csv")
    result = figures("score", "in.csv", "--report", "r.html", "--trained-on", table)
    assert f"{result['f1']:.2%}" in page()
    assert "&lt;script&gt;$x^$" in page()
    assert result["overlap"]["share"] >= 0.5
    assert "also in office.csv" in result["warnings"][0]


def test_score_warns_of_its_training_data(table):
    run("train", table, "-o", "m")
    assert "probably share their rows" in run("score", table, "--model", "m").stderr


def test_score_reports_without_labels():
    assert figures("score", CAPTURE, "--report", "r.html")["warnings"] == []
    assert "unknown without labels" in page()


def test_plain_score_imports_nothing_of_the_report():
    imports = "import sys, flowgauge.cli.score, flowgauge.file_run; print(*sys.modules)"
    root = Path(__file__).parents[2]
    loaded = subprocess.check_output([sys.executable, "-c", imports], text=True, cwd=root).split()
    assert not {
        "matplotlib",
        "jinja2",
        "sklearn",
        "jax",
        "flowgauge.eval.studies.assessment",
    } & set(loaded)


def test_a_trace_adds_up_to_the_alert_and_its_reasons():
    run("score", CAPTURE, "--label-budget", 0, "--alerts", "a.json")
    alerts = map(json.loads, Path("a.json").read_text().splitlines())
    alert = next(a for a in alerts if a["flowgauge"]["activity"] == "guess_passwd")
    result = figures("evaluate", "trace", CAPTURE, "--id", alert["flow_id"], "--report", "r.html")
    assert 1 / (1 + np.exp(-result["logit"])) == pytest.approx(alert["flowgauge"]["probability"])
    raised = sorted(result["contributions"], key=lambda one: -one["logit"])[:3]
    assert [one["name"] for one in raised] == [r["feature"] for r in alert["flowgauge"]["reasons"]]
    assert result["packets"][0]["header"].startswith("flags S,")
    assert "likely guess_passwd" in page()


def test_scapy_finds_the_packets_that_the_extractor_counted(demo):
    frames, records = [lot for lot, _ in Reading([CAPTURE]).frames()], demo.finished()
    for row in np.unique(records.features[2], return_index=True)[1]:  # one of each service
        directions = [packet["direction"] for packet in dissect(frames, records[row : row + 1])]
        assert [directions.count(d) for d in ("sent", "received")] == [*records.features[-2:, row]]


def test_a_sweep_passes_through_the_actual_probability(table):
    result = figures("evaluate", "sensitivity", table, "--report", "r.html")
    for sweep in result["sweeps"]:
        at = sweep["values"].index(sweep["actual"])
        assert sweep["probabilities"][at] == result["probability"]
    assert np.ptp(result["sweeps"][0]["probabilities"]) > 0.1
    assert result["sweeps"][0]["name"] in page()
    varied = ["--train", "logistic", "--parameter", "C=0.001,100"]
    (sweep,) = figures("evaluate", "sensitivity", table, *varied)["sweeps"]
    assert len(set(sweep["probabilities"])) == 2


def test_agreement_with_alerts_in_either_direction():
    every_alert = "--alerts", "a.json", "--every-alert"
    alerts = figures("score", CAPTURE, "--label-budget", 0, *every_alert)["alerts"]
    lines = map(json.loads, Path("a.json").read_text().splitlines())
    events = [line for line in lines if line["flowgauge"]["kind"] == "connection"]
    for event in events[::2]:
        for field in ("ip", "port") if "src_port" in event else ("ip",):
            event[f"src_{field}"], event[f"dest_{field}"] = (
                event[f"dest_{field}"],
                event[f"src_{field}"],
            )
    events[0]["src_ip"] = "192.0.2.99"
    Path("a.json").write_text("\n".join(map(json.dumps, [{"event_type": "stats"}, *events])))
    result = figures("evaluate", "agreement", *DEMO, "--eve", "a.json", "--report", "r.html")
    counts = [result[name] for name in ("both", "only_ours", "only_theirs", "unmatched_alerts")]
    assert counts == [alerts - 1, 1, 0, 1]
    assert "McNemar" in page()


def test_a_turing_test_from_sheet_to_marks(table):
    run("evaluate", "turing", "sheet", table, "-o", "s.csv", "--key", "k.json")
    rows = list(csv.DictReader(Path("s.csv").read_text().splitlines()))
    assert not {"label", "id", "probability"} & rows[0].keys()
    key = json.loads(Path("k.json").read_text())["cases"]
    mark = ["evaluate", "turing", "mark", "s.csv", "--key", "k.json"]
    assert "no case has an answer" in run(*mark, exit_code=1).stderr

    def marks(answer, *more):
        lines = [f"{answer(key[r['case']])};{r['case']};{r['verdict']}" for r in rows]
        Path("s.csv").write_text(
            "\ufeffMy answers\r\n\r\nAnswer;Case;Verdict\r\n" + "\r\n".join(lines)
        )
        return figures(*mark, *more)

    assert marks(lambda case: "Flowgauge" if case["shows_ours"] else "REFERENCE")["told_apart"]
    assert not marks(lambda case: "reference", "--report", "r.html")["told_apart"]
    assert "do not tell" in page()
    run("evaluate", "turing", "sheet", table, "-o", "s2.csv", "--key", "k.json", "--seed", 1)
    assert "is not in this key" in run(*mark, exit_code=1).stderr


@pytest.mark.parametrize(
    "text",
    [
        "actual,normal,attack\nnormal,0,1.5\nattack,20,0\n",
        "\ufeffCosts of normal and attack\r\n;Benign;Attack;\r\nATTACK;20;0\r\n;;\r\nBenign;0;1,5",
        ",,normal,attack\n,normal,0,1.5\n,attack,20,0",
        "actual\tnormal\tattack\nnormal\t0\t1.5\nattack\t20\t0\n",
    ],
)
def test_a_cost_matrix_as_people_save_it(write, text):
    costs = read_costs(write(text))
    assert (costs.classes, costs.matrix.tolist()) == (("normal", "attack"), [[0, 1.5], [20, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1\n5,0", "not a cost matrix"),
        (",normal,attack\nnormal,0,\nattack,5,0", "line 2.*no cost"),
        (";normal;attack\nnormal;0;1\nattack;1.000;0", "ambiguous"),
        (",normal,dos,attack\nnormal,0,1,1\nattack,5,0,0", "dos has a column and no row"),
        ("predicted,normal,attack\nnormal,0,1\nattack,5,0", "down the side"),
    ],
)
def test_a_bad_cost_matrix_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_costs(write(text))


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["holdout", CAPTURE], 1, "no record has a label"),
        (["holdout", CAPTURE, "--label", "normal"], 1, "has no attacks"),
        (["holdout", *DEMO, "--tune", "leaves=2,4"], 2, "needs --validation"),
        (["holdout", *DEMO, "--test", "0.5", "--validation", "0.5"], 2, "nothing to train on"),
        (["cv", *DEMO, "--costs", LABELS], 1, "not a cost matrix"),
        (["cross", CAPTURE], 2, "two or more"),
        (["trace", CAPTURE, "--id", 10**9], 1, "no connection"),
        (["sensitivity", CAPTURE, "--feature", "colour"], 1, "no such feature"),
        (["agreement", CAPTURE, "--eve", LABELS], 1, "not a Suricata EVE log"),
    ],
)
def test_a_failure_says_why_and_leaves_no_report(tmp_path, arguments, exit_code, message):
    assert message in run("evaluate", *arguments, "--report", "r.html", exit_code=exit_code).stderr
    assert not list(tmp_path.iterdir())


def test_a_table_of_labels_alone_is_refused(write):
    table = write("duration,count,src_bytes,label\n" + ",,,normal\n,,,scan\n" * 20)
    assert "every feature is empty" in run("evaluate", "cv", table, exit_code=1).stderr
