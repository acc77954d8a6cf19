import json

import pytest
from click.testing import CliRunner

from flowgauge.cli.main import flowgauge as command
from flowgauge.eval.cases.table import read_cases
from flowgauge.eval.cases.truth import Ends
from flowgauge.feature_extractor.base.errors import InputError
from tests import logs

BOT, SERVER = "10.0.0.5", "203.0.113.9"
HEADER = "input\thome\thost\tpeers\tpublisher\n"


def evaluate(*arguments):
    result = CliRunner().invoke(command, ["evaluate", "cases", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return result.stdout


def alert(src, dst, severity):
    said = {"signature": "<b>made up</b>", "severity": severity}
    return json.dumps({"event_type": "alert", "src_ip": src, "dest_ip": dst, "alert": said}) + "\n"


@pytest.fixture
def table(write):
    calls = logs.tsv([logs.conn(60 * n, src=BOT, dst=SERVER, port=4444) for n in range(90)])
    for name in ("beacon", "elsewhere", "loud"):
        write(calls, f"{name}.log")
    write(logs.tsv([logs.conn(0)]), "quiet.log")
    rows = [
        f"beacon.log\t10.0.0.0/8\t{BOT}\t{SERVER}\tone",
        "beacon.log\t10.0.0.0/8\t10.0.0.6\t\tone",
        f"elsewhere.log\t10.0.0.0/8\t{BOT}\t198.51.100.0/24\tone",
        f"gone.log\t10.0.0.0/8\t{BOT}\t\ttwo",
        "loud.log\t10.0.0.0/8\t\t\ttwo",
        "quiet.log\t\t\t\ttwo",
    ]
    return write(HEADER + "\n".join(rows), "cases.tsv")


def test_only_a_true_pair_is_found_and_a_refused_input_is_missed(table):
    result = json.loads(evaluate(table, "--json"))
    names = ("compromised", "found", "rows", "rows_found", "clean", "clean_with_incident")
    assert [result[name] for name in names] == [3, 1, 4, 1, 2, 1]
    assert [row["found"] for row in result["cases"]] == [True, False, False, False, False]
    assert result["refused"] == ["gone.log"]
    assert [group["found"] for group in result["by_publisher"].values()] == [1, 0]
    assert result["by_length"]["10 minutes or more"]["compromised"] == 2


def test_a_wrong_date_adds_no_years_to_the_clean_traffic(write):
    write(logs.tsv([logs.conn(at) for at in (0, 1800, 3e8)]), "clean.log")
    result = json.loads(evaluate(write(f"{HEADER}clean.log\t\t\t\t\n", "cases.tsv"), "--json"))
    assert result["clean_days"] == pytest.approx(1.5 / 24)


def test_leaving_out_is_said_and_the_report_shows_calibration(table, tmp_path):
    result = json.loads(evaluate(table, "--leave-out", "--json", "--report", tmp_path / "r.html"))
    (band,) = result["calibration"]  # one beacon is true, and the same one is false elsewhere
    assert (band["inputs"], band["attack_share"]) == (2, 0.5)
    page = (tmp_path / "r.html").read_text()
    assert "Probability given</text>" in page
    assert "fitted on the other publishers" in page


def test_the_curve_says_what_a_higher_threshold_gives(table):
    result = json.loads(evaluate(table, "--json"))
    assert min(result["ranking"]["marks"]["threshold"]) == 0.5
    for point in result["by_threshold"][::3]:
        rerun = json.loads(evaluate(table, "--json", "--finding-threshold", point.pop("threshold")))
        assert point == {name: rerun[name] for name in point}


def test_another_detector_is_judged_by_the_same_truth(table, write, tmp_path):
    (tmp_path / "theirs").mkdir()
    write(alert(BOT, "192.0.2.1", 1) + alert(BOT, SERVER, 3), "theirs/beacon.eve.json")
    write(alert("198.51.100.7", BOT, 2), "theirs/elsewhere.eve.json")
    write(alert(BOT, SERVER, 1) * 3, "theirs/quiet.eve.json")
    arguments = (table, "--eve", tmp_path / "theirs", "--json", "--report", tmp_path / "out.html")
    both = json.loads(evaluate(*arguments))["comparison"]
    assert both["theirs"]["clean_days"] == both["ours"]["clean_days"]
    assert (both["found_only_by_us"], both["found_only_by_them"]) == (1, 1)
    assert [both["theirs"][name] for name in ("found_high", "clean", "false_high")] == [0, 1, 1]
    assert "Clean inputs with an incident</text>" in (tmp_path / "out.html").read_text()


@pytest.mark.parametrize(
    ("peers", "ends", "is_true"),
    [
        ("", ([BOT], []), True),
        ("", (["fd00::7"], ["fd00::1"]), False),
        ("", (["fd00::5"], ["fd00::1"]), True),
        ("", (["10.0.0.0/24"], [SERVER]), False),
        (SERVER, ([SERVER], [BOT]), True),
        (SERVER, ([BOT, SERVER], ["192.0.2.1"]), False),
        (SERVER, ([BOT], ["203.0.113.0/24"]), False),
        ("203.0.113.0/24", ([BOT], ["203.0.113.8/30"]), True),
        ("Mail.Bad.example", ([BOT], [SERVER], ["bad.example"]), True),
        ("bad.example", ([BOT], [SERVER], ["a.bad.example"]), True),
        ("bad.example", ([BOT], [SERVER], ["notbad.example"]), False),
    ],
)
def test_the_rule(write, peers, ends, is_true):
    (case,) = read_cases(write(f"{HEADER}a\t\t{BOT} fd00::5\t{peers}\t\n"))
    assert case.is_true(Ends.of(*ends)) == is_true


def test_a_table_from_a_spreadsheet_reads_the_same(write):
    plain = write(f"{HEADER}a\t10.0.0.0/8,fd00::/8\t{BOT}\t{SERVER} bad.example\t\n", "plain")
    saved = (
        "\ufeffPast incidents;;;\r\nInput;Home;Host;Peer\r\n;;;\r\n"
        f"a;10.0.0.0/8, fd00::/8;{BOT};{SERVER}, BAD.example\r\n"
    )
    assert read_cases(write(saved, "saved")) == read_cases(plain)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "lists no case"),
        ("a\t\tlaptop\t\t", "line 2: host 'laptop' cannot be read"),
        (f"a\t\t{BOT}\t203.0.113.300\t", "line 2: peers"),
        (f"a\t\t\t{SERVER}\t", "although the row has peers"),
        (f"a\t\t{BOT}\t\t\na\t\t\t\t", "line 3: .* both as clean and as compromised"),
    ],
)
def test_a_bad_table_is_refused_by_its_line(write, rows, cause):
    with pytest.raises(InputError, match=cause):
        read_cases(write(HEADER + rows))
