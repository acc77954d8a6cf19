"""Follows a machine from address to address by its hardware address.

A machine's key is the first address that it was seen with, so a feed without hardware addresses
gives the same keys. A router lends its hardware address to all behind it, and is told by how
quickly its addresses alternate.
"""

from flowgauge.feature_extractor.base.addresses import is_ipv4
from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.service.detector.behaviour.tracking.rows import (
    BY_HARDWARE,
    MOST_NETWORKS,
    Connection,
    Host,
    Interface,
    Lease,
    Tables,
)
from flowgauge.service.detector.behaviour.tracking.table import claim, establish, search

_SHORTEST_LEASE_S = 3600
_CLASHES_OF_A_ROUTER = 2
_STILL_HELD_S = 300  # after its holder's last call


@inner
def machine_at(tables: Tables, high: int, low: int) -> tuple[int, int]:
    """The key of the machine that last had this home address."""
    if tables.leases.lookup.header[0].used:
        lease: Lease = tables.leases.rows[search(tables.leases.lookup, high, low, 0, 0, 0)]
        number = search(tables.interfaces.lookup, lease.mac, 0, 0, 0, 0) if lease.mac else 0
        if number and tables.interfaces.rows[number].clashes < _CLASHES_OF_A_ROUTER:
            return lease.machine_high, lease.machine_low
    return high, low


@inner
def _place_of(interface: Interface, high: int, low: int) -> int:
    """Of the address's network among the interface's. A machine has one address in each."""
    network = 0 if is_ipv4(high, low) else high
    for at in range(interface.networks):
        if interface.highs[at] == network:
            return at
    return interface.networks


@inner
def _take_address(interface: Interface, call: Connection, is_former: bool) -> bool:
    """Whether a single machine could have moved to the call's source address."""
    ends = call.ends
    at = _place_of(interface, ends.src_high, ends.src_low)
    if at == MOST_NETWORKS:
        return False
    is_new_network = at == interface.networks
    if not is_new_network and (
        interface.lows[at] == ends.src_low or call.start < interface.since[at]
    ):
        return interface.lows[at] == ends.src_low or is_former  # a long connection ends late
    has_lasted = call.start - interface.since[at] >= _SHORTEST_LEASE_S
    interface.networks += is_new_network
    interface.highs[at], interface.lows[at] = ends.src_high, ends.src_low
    interface.since[at] = call.start
    return is_new_network or (has_lasted and not is_former)


@inner
def _name_machine(tables: Tables, interface: Interface, mac: int, call: Connection) -> None:
    """After its address, unless that already names another machine."""
    high, low = call.ends.src_high, call.ends.src_low
    host: Host = tables.hosts.rows[claim(tables.hosts, high, low, 0, 0, 0, call.now)]
    is_taken = host.mac != 0 and host.mac != mac
    host.mac = host.mac or mac
    interface.machine_high = BY_HARDWARE if is_taken else high
    interface.machine_low = mac if is_taken else low


@inner
def note_hardware(tables: Tables, mac: int, call: Connection) -> None:
    """A home host's call shows which hardware has its address."""
    high, low = call.ends.src_high, call.ends.src_low
    number = claim(tables.interfaces, mac, 0, 0, 0, 0, call.now)
    interface: Interface = tables.interfaces.rows[number]
    if interface.clashes >= _CLASHES_OF_A_ROUTER:
        return
    if not interface.networks:
        _name_machine(tables, interface, mac, call)
    held = claim(tables.leases, high, low, 0, 0, 0, call.now)
    lease: Lease = tables.leases.rows[held]
    is_same_machine = _take_address(interface, call, lease.mac == mac)
    interface.clashes += not is_same_machine
    if lease.mac not in (0, mac) and abs(call.start - lease.called_at) < _STILL_HELD_S:
        return  # the same host, as a second sensor sees it behind a router
    lease.called_at = max(lease.called_at, call.start) if lease.mac == mac else call.start
    if lease.mac != mac:
        lease.mac = mac
        lease.machine_high = interface.machine_high if is_same_machine else high
        lease.machine_low = interface.machine_low if is_same_machine else low
    if not call.is_failed:
        establish(tables.interfaces.lookup, number)
        establish(tables.leases.lookup, held)
