import json
from collections import Counter

import pyarrow as pa
import pytest

from flowgauge.service.outputs.alert_file import AlertFile


def lines_of(sensor, numbers):
    return [pa.array([f'{{"host":"{sensor}","n":{n}}}' for n in numbers])]


def everything(folder):
    files = sorted(folder.glob("eve.json*"), reverse=True)
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def append(file, lines):
    file.write(file.plan(lines, 0))
    if file.is_due_to_rotate:
        file.rotate()


@pytest.mark.parametrize("before", ["", "a\n", "half"])
def test_a_plan_is_written_once_wherever_a_crash_cut_it(tmp_path, before):
    (path := tmp_path / "eve.json").write_text(before)
    plan = AlertFile(path, 100, 1).plan([pa.array(["b"]), pa.array(["ccc", "d"])], 0)
    whole = before + "\n" * (before == "half") + "b\nccc\nd\n"
    for cut in range(len(before), len(whole) + 1):
        path.write_text(whole[:cut])
        AlertFile(path, 100, 1).recover(plan)
        assert path.read_text() == whole


@pytest.mark.parametrize(("left", "result"), [("", "b\n"), ("a\nx", "a\nx\nb\n")])
def test_a_file_that_someone_else_changed_loses_nothing(tmp_path, left, result):
    (path := tmp_path / "eve.json").write_text("a\n")
    plan = AlertFile(path, 100, 1).plan([pa.array(["b"])], 0)
    path.write_text(left)
    AlertFile(path, 100, 1).recover(plan)
    assert path.read_text() == result


@pytest.mark.parametrize("older_files", [1, 3])
def test_a_flood_pushes_out_only_its_own_lines_and_says_so(tmp_path, older_files, caplog):
    file = AlertFile(tmp_path / "eve.json", 10_000, older_files)
    file.recover(None)
    append(file, lines_of("quiet", range(60)))
    for start in range(0, 5000, 50):
        append(file, lines_of("flooded", range(start, start + 50)))
    kept = everything(tmp_path)
    assert [line["n"] for line in kept if line["host"] == "quiet"] == list(range(60))
    flood = [line["n"] for line in kept if line["host"] == "flooded"]
    assert flood == list(range(file.dropped["flooded"], 5000))
    assert file.dropped.keys() == {"flooded"}
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < (older_files + 1) * 11_500
    assert "lines were deleted" in caplog.text


def test_a_crash_while_merging_doubles_no_line(tmp_path):
    for name, numbers in (("eve.json.2", [0]), ("eve.json.1", [1]), (".eve.json.merged", [0, 1])):
        (tmp_path / name).write_text("".join(f'{{"n":{n}}}\n' for n in numbers))
    AlertFile(tmp_path / "eve.json", 100, 2).recover(None)
    assert Counter(line["n"] for line in everything(tmp_path)) == {0: 1, 1: 1}
