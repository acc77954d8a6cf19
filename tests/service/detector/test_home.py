import pytest

from benchmarks.synthetic import START, Call, records_of
from flowgauge.service.detector.home import Home, checked_networks


def inferred(pairs):
    home = Home()
    home.observe(records_of([Call(START + n, *pair) for n, pair in enumerate(pairs)]).keys)
    return home.inferred


@pytest.mark.parametrize(
    ("pair", "networks"),
    [
        (lambda n: (f"100.{n}.0.1", "203.0.113.7"), ["203.0.113.7"]),
        (lambda n: (f"203.0.113.{n % 9}", f"100.{n}.0.1"), ["203.0.113.0/24"]),
        (lambda n: (f"2001:db8:1:2::{n}", f"2a0{n % 5}::1"), ["2001:db8:1:2::/64"]),
        (lambda n: (f"198.18.0.{n % 7}", f"198.18.0.{20 + n % 5}"), ["198.18.0.0/24"]),
        (lambda n: ("192.0.2.9", f"203.0.113.{n}"), []),  # a scanner is not ours
        (lambda n: ("10.0.0.1", f"100.{n}.0.1"), []),
    ],
)
def test_public_networks_are_inferred_from_the_traffic(pair, networks):
    assert inferred(map(pair, range(1, 100))) == networks


def test_given_networks_replace_the_private_ranges():
    home = Home(checked_networks("10.0.0.5/16, 2001:DB8::/48"))
    assert home.networks == ["10.0.0.0/16", "2001:db8::/48"]
    assert [a in home for a in ("10.0.9.9", "192.168.0.4", "2001:db8::1")] == [True, False, True]
    with pytest.raises(ValueError, match="office"):
        checked_networks("10.0.0.0/8,office")


@pytest.mark.parametrize("rows", [1000, 7])
def test_a_home_that_leaves_much_out_is_warned_of(rows):
    sources = ["10.0.0.5", "10.0.0.6", "10.0.0.7", "2001:db8:1:2::9"]
    calls = [
        Call(START + n, src, f"2a0{n % 5}::1" if ":" in src else f"100.{n % 99}.0.1")
        for n, src in enumerate(sources * 200)
    ]
    keys, home, whole = (
        records_of(calls).keys,
        Home(["10.0.0.0/8"]),
        Home(["10.0.0.0/8", "2001::/16"]),
    )
    for at in range(0, len(keys), rows):
        home = Home.restored(home.state())
        home.observe(keys[at : at + rows])
    whole.observe(keys)
    assert (whole.warnings, home.warnings) == (
        [],
        [
            "25% of the connections have neither end in home (10.0.0.0/8), so their hosts are not "
            "watched; if 2001:db8:1:2::/64 is yours, add it"
        ],
    )
