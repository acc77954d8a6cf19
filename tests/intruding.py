"""Synthetic incidents that tell stories."""

from flowgauge.service.detector.intrusions.run_contacts import RunContact
from tests.storing import DAY, incident

A, B, C, D, SERVER = (f"10.0.0.{n}" for n in (1, 2, 3, 4, 50))
PEER, OTHER_PEER = "203.0.113.7", "198.51.100.9"


def finding(number, host, peer=PEER, at=0, activity="beacon", **fields):
    """`at` is in minutes."""
    times = {"first_seen": DAY + 60 * at, "last_seen": DAY + 60 * at + 60}
    usual = {"basis": "finding", "dst": peer, "activity": activity} | times
    return incident(number, host, **usual | fields)


def lateral(number, host, target, at, priority="medium"):
    fields = {"direction": "internal", "hosts": [host, target], "priority": priority, "port": 445}
    return finding(number, host, target, at, "lateral_movement", **fields)


def described(*incidents, **statuses):
    """Statuses are by number, as in `n1="closed"`."""
    return [vars(i) | {"status": statuses.get(f"n{i.id[2:]}", "open")} for i in incidents]


def used_by(**hosts_by_peer):
    """A look back in which so many other hosts talked to each peer, since the day before."""
    return lambda peers: {
        peer: [RunContact(f"10.0.9.{n}", DAY - 86400 + n, DAY) for n in range(count)]
        for peer, count in hosts_by_peer.items()
        if peer in peers
    }
