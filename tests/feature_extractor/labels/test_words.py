import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.labels.files import open_labels
from flowgauge.feature_extractor.sources.tables import open_table
from flowgauge.feature_extractor.text import tables
from flowgauge.feature_extractor.text.label_names import (
    LabelNames,
    describe_words,
    given_label,
    label_name,
    parse_mapping,
    written_label,
)
from flowgauge.feature_extractor.text.source import Source

HEADER = "duration;protocol_type;service;flag;src_bytes;label\n"


@pytest.fixture
def table(write):
    def batches(*words, mapping=None):
        text = HEADER + "".join(f"0;tcp;http;SF;1;{word}\n" for word in words)
        with Source(write(text)) as source:
            yield from open_table(source, LabelNames(mapping))

    return batches


def labels(batches):
    return [name for records in batches for name in records.labels]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("normal", "no|Normal Traffic|clean|0,0|BENIGN|normal.|False Positive|NormalTraffic"),
        ("", "#N/A|#REF!|NeedManualLabel|No Label|Background|?|flow=To-Normal-V42"),
        ("attack", "yes|1,0|TRUE|attack:"),
        ("botnet", "flow=From-Botnet-V42-UDP-DNS|Botnet"),
    ],
)
def test_known_words(name, words, table):
    assert set(labels(table(*words.split("|")))) == {name}


def test_the_names_of_attacks_need_no_normal_beside_them(table):
    names = ["portscan", "dos hulk", "c&c", "neptune", "abnormal", "unknown_attack", "null scan"]
    assert labels(table(*names)) == names


@pytest.mark.parametrize(
    "word",
    [
        *["nromal", "begnin", "norm", "Normaal", "normal_http", "benign scan", "authorized scan"],
        *["non-attack", "NotMalicious", "nonattack", "attack free", "not normal", "no threat"],
        *["other", "Everything else", "none", "-1", "2", "backgroud"],
    ],
)
def test_a_word_that_could_be_either_stops_the_reading(word, table):
    with pytest.raises(InputError, match=f"line 3: the label '{word.lower()}'.*--label-map"):
        next(table("normal", word))


def test_a_files_own_names_are_attacks_only_beside_a_word_for_normal(table, monkeypatch):
    monkeypatch.setattr(tables, "_CHUNK_CHARACTERS", 50)
    assert labels(table(*["okiru"] * 9, "benign")) == [*["okiru"] * 9, "normal"]
    with pytest.raises(InputError, match=r"'sauber'.*no word for normal"):
        next(table(*["sauber"] * 9, "scan"))


def test_a_mapping_or_a_prefix_says_which(table):
    mapping = dict(map(parse_mapping, ["1=normal", "-1=attack", "Okiru=attack", "x=unlabelled"]))
    read = labels(table("1", "-1", "okiru", "X", "attack:no", mapping=mapping))
    assert read == ["normal", "attack", "okiru", "", "no"]


def test_a_rule_for_everything_else_needs_a_known_word(write):
    rules = write("src_ip,label\n10.0.0.1,normal\n10.0.0.2,okiru\n0.0.0.0/0,Office\n")
    with pytest.raises(InputError, match=r"line 4: the label 'office'.*everything else"):
        open_labels(rules)
    words = open_labels(rules, mapping={"office": ""}).words
    assert describe_words(words) == "normal: normal; attack: okiru; unlabelled: office"


def test_a_verdict_is_a_known_word_or_says_that_it_is_an_attack():
    assert [given_label(word) for word in ("No", "beacon", "attack:Okiru")] == [
        "normal", "beacon", "okiru",
    ]  # fmt: skip
    assert given_label("okiru", ["okiru"]) == "okiru"
    for word in ("nromal", "backup"):
        with pytest.raises(ValueError, match=f"write normal, attack or attack:{word}"):
            given_label(word, ["nromal"])


@pytest.mark.parametrize("name", ["no", "nromal", "okiru", "scan", "normal", "2"])
def test_a_stored_label_keeps_its_meaning(name):
    assert label_name(name) == given_label(written_label(name)) == name


def test_a_table_with_too_few_features_is_refused(write):
    with (
        Source(write("duration,service,src_bytes,pr,state\n1,http,2,6,FIN\n")) as source,
        pytest.raises(InputError, match="only 3 of its columns"),
    ):
        list(open_table(source))
