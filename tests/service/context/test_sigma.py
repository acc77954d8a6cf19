import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.context.detections import RuleFiles
from tests.rules import correlation, rule, translated, write_rules

SOUND = rule({"dst_port": 23}, title="Sound")


@pytest.mark.parametrize(
    ("documents", "words"),
    [
        ([rule({"dst_prt": 1})], "did you mean `dst_port`"),
        ([rule({"a": 1}, {"product": "windows", "category": "dns"})], "`windows dns`"),
        ([rule(["word"])], "keyword"),
        ([rule({"dst_port": "telnet"})], "is a number"),
        ([rule({"uid|re": "(?<=a)b"})], "invalid"),
        ([rule({"uid|fieldref": "service"})], "modifier"),
        ([rule({"uid|expand": "%ours%"})], "placeholder"),
        ([rule({"ts|hour": 3})], "part of a time"),
        ([rule({"dst_port": 1}, condition="selection | count() > 3")], "pipe"),
        ([rule({"dst_port": 1}, condition="missing")], "missing"),
        ([rule({"dst_port": 1}, level="grave")], "level"),
        ([{"title": "Test", "logsource": 3, "detection": []}], ""),
        ([rule({"dst_port": 1}, title="sound!")], "same name"),
        (correlation(SOUND, "event_count", ["src_ip"], lt=3), "`gt` or `gte`"),
        (correlation(SOUND, "event_count", ["src_role"], gt=3), "several values"),
        (correlation(SOUND, "value_sum", ["src_ip"], gt=3, field="duration"), "only event_count"),
        (correlation(SOUND, "event_count", ["src_ip"], gt=3)[1:], "is missing"),
    ],
)
def test_a_rule_that_cannot_be_used_is_named_and_spoils_no_other(documents, words):
    rules, (problem,) = translated(SOUND, *documents)
    assert [each.title for each in rules] == ["Sound"]
    assert (problem.title, problem.is_used) == (documents[-1]["title"], False)
    assert words in problem.text


@pytest.mark.parametrize(
    ("selection", "source"),
    [
        ({"service": ["rdp", "gopher"]}, "conn"),
        ({"direction": "out"}, "conn"),
        ({"c-uri|contains": "?id="}, "http"),
        ({"answers|contains": "powershell"}, "dns"),
        ({"query|endswith": ".example."}, "dns"),
        ({"query|re": "^WPAD"}, "dns"),
        ({"client|cased": "Admin"}, "kerberos"),
    ],
)
def test_a_value_that_no_row_can_have_is_pointed_out(selection, source):
    rules, (problem,) = translated(rule(selection, source))
    assert len(rules) == 1
    assert problem.is_used
    assert "can never be" in problem.text


def test_a_slip_in_what_is_only_for_people_does_not_cost_the_rule():
    slips = {"id": "ACME-1", "date": "05.02.2024", "status": "live", "falsepositives": "none"}
    source = {"product": "Zeek", "service": "DNS"}
    rules, problems = translated(rule({"query|re": r"^[a-zA-Z]\S+"}, source, **slips))
    assert (len(rules), problems) == (1, [])


def test_a_key_that_stands_twice_is_refused_with_its_line(tmp_path):
    (path := tmp_path / "a.yml").write_text("selection:\n  query: a\n  query: b\n")
    with pytest.raises(InputError, match=r"line 3.*`query` stands twice"):
        RuleFiles().read([path], strict=True)


def test_a_filter_applies_to_the_rule_that_it_names():
    body = {"rules": ["telnet"], "lab": {"src_ip": "10.0.0.9"}, "condition": "not lab"}
    lab = {"title": "Lab", "logsource": SOUND["logsource"], "filter": body}
    (filtered,), problems = translated(SOUND | {"name": "telnet"}, lab)
    assert (filtered.fields(), problems) == ({"dst_port", "src_ip"}, [])


def test_a_folder_is_read_again_and_a_file_that_turns_bad_keeps_its_rules(tmp_path):
    files, path = RuleFiles(), write_rules(tmp_path / "a.yml", SOUND)
    (tmp_path / ".github").mkdir()
    (tmp_path / ".github" / "ci.yml").write_text("on: push")
    first = files.read([tmp_path])
    assert files.read([tmp_path]) is first
    write_rules(tmp_path / "b.YAML", rule({"dst_port": 21}))
    path.write_text("title: a\n  b: [")
    second = files.read([tmp_path])
    assert [each.title for each in second.rules] == ["Sound", "Test"]
    assert "line 2" in str(*second.problems)
    with pytest.raises(InputError, match=r"a\.yml: line 2"):
        RuleFiles().read([tmp_path], strict=True)
    path.unlink()
    assert [each.title for each in files.read([tmp_path]).rules] == ["Test"]
