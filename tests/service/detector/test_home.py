import numpy as np
import pytest

from benchmarks.synthetic import START, Call, records_of
from flowgauge.service.detector.home import Home, checked_networks
from flowgauge.service.state.codec import pack, unpack


def keys_of(pairs):
    return records_of([Call(START + n, *pair) for n, pair in enumerate(pairs)]).keys


def observed(keys, rows, *networks):
    """The home after so many rows at a time, and whether each connection had a home end."""
    home, has_home_end = Home(networks), []
    for at in range(0, len(keys), rows):
        home = Home.restored(unpack(pack(home.state())))
        sides = home.observe(keys[at : at + rows])
        has_home_end += (sides.src_is_home | sides.dst_is_home).tolist()
    return home, has_home_end


def inferred(pairs):
    return observed(keys_of(pairs), 1000)[0].inferred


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


def test_a_host_stays_at_home_while_the_network_around_it_is_inferred():
    pairs = [("203.0.113.7", f"100.{n}.0.1") for n in range(1, 30)]
    pairs += [(f"203.0.113.{10 + n % 9}", f"100.{n}.0.1") for n in range(1, 60)]
    keys, home = keys_of(pairs), Home()
    sides = home.observe(keys)
    assert home.inferred == ["203.0.113.7", "203.0.113.0/24"]
    held = home.held_at(keys["src_high"], keys["src_low"], np.arange(len(keys)))
    assert held.tolist() == sides.src_is_home.tolist()


def test_given_networks_replace_the_private_ranges():
    home = Home(checked_networks("10.0.0.5/16, 2001:DB8::/48"))
    assert home.networks == ["10.0.0.0/16", "2001:db8::/48"]
    assert [a in home for a in ("10.0.9.9", "192.168.0.4", "2001:db8::1")] == [True, False, True]
    with pytest.raises(ValueError, match="office"):
        checked_networks("10.0.0.0/8,office")


@pytest.mark.parametrize("rows", [1000, 7])
def test_a_home_that_leaves_much_out_is_warned_of(rows):
    sources = ["10.0.0.5", "10.0.0.6", "10.0.0.7", "2001:db8:1:2::9"]
    keys = keys_of(
        (src, f"2a0{n % 5}::1" if ":" in src else f"100.{n % 99}.0.1")
        for n, src in enumerate(sources * 200)
    )
    assert observed(keys, rows, "10.0.0.0/8", "2001::/16")[0].warnings == []
    assert observed(keys, rows, "10.0.0.0/8", "fd00::/8")[0].warnings == [
        "25% of the connections have neither end in home (10.0.0.0/8, fd00::/8), so their hosts "
        "are not watched; if 2001:db8:1:2::/64 is yours, add it"
    ]
    assert observed(keys, rows, "10.0.0.0/8")[0].warnings == [
        "home names no IPv6 network, so the traffic's own were added: 2001:db8:1:2::/64; name "
        "yours if that is wrong"
    ]


LAPTOP, ROUTER = 0x02_00_00_00_00_07, 0x02_00_00_00_00_01
OURS, THEIRS = "2001:db8:1:2::9", "2001:db8:ffff::1"


@pytest.mark.parametrize("rows", [1000, 1])
@pytest.mark.parametrize(
    ("ends", "fields", "is_found"),
    [
        ((OURS, THEIRS), {}, False),
        ((OURS, THEIRS), {"src_is_local": True}, True),
        ((THEIRS, OURS), {"dst_is_local": True}, True),
        ((OURS, THEIRS), {"src_mac": LAPTOP, "dst_mac": ROUTER}, True),
        ((THEIRS, OURS), {"src_mac": ROUTER, "dst_mac": LAPTOP}, True),
        ((THEIRS, OURS), {"src_mac": ROUTER, "dst_mac": 99}, False),
        (("2001:db8:1:2:8211:22ff:fe33:4455", THEIRS), {"src_mac": 0x8011_2233_4455}, True),
    ],
)
def test_our_ipv6_network_is_known_by_a_sign_at_once(ends, fields, is_found, rows):
    calls = [("10.0.0.7", "192.0.2.1"), ("10.0.0.1", "10.0.0.7"), ("10.0.0.7", "198.51.100.1")]
    keys = keys_of([*calls, ends, ends])
    keys["src_mac"][:3], keys["dst_mac"][:3] = [LAPTOP, ROUTER, LAPTOP], [ROUTER, LAPTOP, ROUTER]
    for name, value in fields.items():
        keys[name][3:] = value
    home, has_home_end = observed(keys, rows, "10.0.0.0/8")
    assert home.inferred == ["2001:db8:1:2::/64"] * is_found
    assert has_home_end[3:] == [False, is_found]


def test_a_mark_outside_the_named_ipv6_networks_is_only_warned_of():
    keys = keys_of([(OURS, THEIRS)] * 2)
    keys["src_is_local"] = True
    home, has_home_end = observed(keys, 1, "2001:db8:7::/48")
    assert not any(has_home_end)
    assert "marks 2001:db8:1:2::/64 as local" in home.warnings[0]
