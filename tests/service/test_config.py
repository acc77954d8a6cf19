from pathlib import Path

import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.config import Config


@pytest.mark.parametrize(
    "home",
    ["10.1.2.3/8, 2001:db8::/32", '["10.0.0.0/8", "2001:DB8::/32"]', "10.0.0.0/8 2001:db8::/32"],
)
def test_home_is_read_however_it_is_listed(home, monkeypatch):
    monkeypatch.setenv("FLOWGAUGE_HOME", home)
    assert Config.load().home == ["10.0.0.0/8", "2001:db8::/32"]


def test_a_home_that_is_no_network_is_named():
    with pytest.raises(InputError, match=r"home: '10\.0\.0/8'"):
        Config.checked(home="10.0.0/8")


def test_an_option_that_was_not_given_leaves_the_file_in_force(tmp_path):
    (file := tmp_path / "flowgauge.toml").write_text('follow = "/var/log/zeek"\nnames = false\n')
    config = Config.load(file, follow=(), names=None)
    assert (config.follow, config.names) == ([Path("/var/log/zeek")], False)


def test_recipients_are_urls_or_tables_and_stay_secret(monkeypatch):
    both = '["json://:hunter2@127.0.0.1/", {"url": "json://127.0.0.1/", "priority": "medium"}]'
    monkeypatch.setenv("FLOWGAUGE_NOTIFY", both)
    config = Config.load()
    assert [recipient.priority for recipient in config.notify] == ["high", "medium"]
    assert "hunter2" not in repr(config) + config.model_dump_json()
    monkeypatch.setenv("FLOWGAUGE_NOTIFY", both[:-1])
    with pytest.raises(InputError, match="notify") as refusal:
        Config.load()
    assert "hunter2" not in str(refusal.value)


def test_a_tilde_is_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    config = Config.load(state="~/state", follow="~/logs")
    assert (config.state, config.follow) == (tmp_path / "state", [tmp_path / "logs"])
