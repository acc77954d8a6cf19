import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.context.assets import read_assets
from flowgauge.service.context.files import ContextFiles
from flowgauge.service.context.indicators import read_indicators
from flowgauge.service.detector.identities import Asset


@pytest.mark.parametrize(
    "text",
    [
        "address,name,role\n10.0.0.5 fd00::5,ns1,resolver\n10.1.0.0/16,,lab\n",
        "\ufeffOur hosts\r\n\r\nHost name;IP Address;Owner;Roles\r\n"
        'ns1 ;"010.000.000.005, FD00:0::5";x;DNS server\r\n;;;\r\n;10.1.0.0/255.255.0.0;;Lab\r\n',
    ],
)
def test_an_asset_file_reads_the_same_however_it_is_saved(write, text):
    assert read_assets(write(text)) == [
        Asset("10.0.0.5", "ns1", ("resolver",)),
        Asset("fd00::5", "ns1", ("resolver",)),
        Asset("10.1.0.0/16", None, ("lab",)),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("10.0.0.5,ns1\n", "needs a header"),
        ("address,name\n10.0.0.300,ns1\n", "line 2: address '10.0.0.300'"),
        ("address,role\n10.0.0.5,scaner\n", "did you mean scanner"),
    ],
)
def test_a_fault_in_the_asset_file_is_named(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_assets(write(text))


def test_lists_are_read_as_feeds_and_reports_write_them(write):
    listed = read_indicators(
        write(
            "\ufeff# a feed\r\n192.0.2.1\r\n198.51.100.0/24 ; SBL1\n203.0.113[.]7:8443\n"
            '2001:DB8::1\n"Evil.Example.",seen twice\n*.wild.example\n0.0.0.0 ads.example\n'
            "hxxps://bare[.]example/\nbücher.example # note\n"
            "https://shared.example/page\n10.0.0.0/8\ncom\n"
        )
    )
    assert listed.networks == {"192.0.2.1", "198.51.100.0/24", "203.0.113.7", "2001:db8::1"}
    assert listed.domains == {
        f"{name}.example" for name in ("evil", "wild", "ads", "bare", "xn--bcher-kva")
    }
    assert [problem.split()[1] for problem in listed.problems] == ["11", "12", "13"]


def test_a_zeek_intel_file_gives_the_types_that_connections_show(write):
    listed = read_indicators(
        write(
            "#fields\tmeta.source\tindicator\tindicator_type\n"
            "a.feed\t192.0.2.1\tIntel::ADDR\na feed\tevil.example\tIntel::DOMAIN\n"
            "a.feed\tinvoice.zip\tIntel::FILE_NAME\n"
        )
    )
    assert (listed.networks, listed.domains) == ({"192.0.2.1"}, {"evil.example"})


@pytest.mark.parametrize(
    "text",
    [
        "indicator\n192.0.2.1\nbad.example\n",
        'Added;Source;IOC\n2024-01-02;"a; b";192.0.2.1\n2024-01-03;c;"bad.example"\n',
        "# by ip or domain\n192.0.2.1,ip\nbad.example,domain\n",
    ],
)
def test_a_table_of_indicators_is_read_by_its_header(write, text):
    listed = read_indicators(write(text))
    assert (listed.networks, listed.domains, listed.problems) == (
        {"192.0.2.1"},
        {"bad.example"},
        [],
    )


def test_a_failed_download_empties_no_list(write):
    files = ContextFiles()
    for text in ("192.0.2.1\n", ""):
        assert list(files.read(None, [write(text)]).bad_networks) == ["192.0.2.1"]
    assert not files.read(None, [write("# none today\n")]).bad_networks


def test_files_are_read_again_on_change_and_a_bad_one_keeps_its_entries(tmp_path):
    files, path = ContextFiles(), tmp_path / "bad.txt"
    with pytest.raises(InputError, match="no such file"):
        files.read(None, [path], strict=True)
    path.write_text("192.0.2.1\n")
    assert files.read(None, [path]) is files.read(None, [path])
    path.write_text("192.0.2.22\n")
    assert files.read(None, [path]).bad_networks == {"192.0.2.22": "bad.txt"}
    path.write_text("<html>Too many requests</html>")
    known = files.read(None, [path])
    assert known.bad_networks == {"192.0.2.22": "bad.txt"}
    assert "earlier entries stand" in known.files[0].problems[0]


def test_a_role_can_be_for_one_site(write):
    known = ContextFiles().read(write("address,role,sensor\n10.0.0.5,scanner,hq\n"), [])
    assert known.context_for("hq").roles == {"10.0.0.5": ["scanner"]}
    assert known.context_for("branch").roles == {}
