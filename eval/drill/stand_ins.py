"""Stand-ins for real hosts, which bear the attacks that are left when every host has one.

Each has a little synthetic browsing for a past. It shares no peer with a real host, since the
detector judges a peer by how many hosts call it.
"""

import ipaddress
import random

from flowgauge.eval.drill.addresses import Addresses
from flowgauge.eval.drill.overlay import Layer
from flowgauge.eval.drill.rendering import rendered
from flowgauge.eval.drill.script import Script, Server

NETWORK = "198.19.0.0/16"  # set aside for benchmarks; it is at home during a drill
_SITES_NETWORK = ipaddress.ip_network("198.18.64.0/18")
_SITES, _GAP_S = 24, 5


def address_of(number: int) -> str:
    """Of a stand-in."""
    return str(ipaddress.ip_network(NETWORK)[256 * (number // 200) + number % 200 + 10])


def past_of(address: str, start: float, named_share: float, addresses: Addresses) -> Layer:
    """One visit to each of a few sites, of which this share are called by name."""
    script, first = Script(addresses, random.Random(address)), int(ipaddress.ip_address(address))
    for number, ts in enumerate(script.times(_GAP_S, _SITES, 0.9)):
        site = str(_SITES_NETWORK[(first * _SITES + number) % _SITES_NETWORK.num_addresses])
        if number < named_share * _SITES:
            script.look_up(ts - 0.1, name := f"www.{script.domain()}", answer=site)
            script.tls(ts, Server(site, name))
        else:
            script.call(ts, site, 443)
    return rendered(script, address, start)
