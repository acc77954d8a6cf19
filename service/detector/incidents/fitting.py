"""Whether what a connection did fits the name that the classifier gave it.

The classifier must name every alert after one of the attacks that it knows, however unlike them
all the connection is. Only the starter's names are checked. An unknown figure fits anything.
"""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Floats, inner
from flowgauge.feature_extractor.base.records import APPLICATIONS, NO_LOGIN, Key
from flowgauge.feature_extractor.base.schema import DST_BYTES, DURATION, FLAG, ROW, SRC_BYTES
from flowgauge.feature_extractor.base.services import OTH, TCP, UDP, is_icmp

UNCHECKED, SWEEP, GUESSING, HOLDING_OPEN, SYN_FLOOD, FLOOD = range(6)
CLAIMS = {
    **dict.fromkeys(("portsweep", "ipsweep", "nmap", "satan"), SWEEP),
    "guess_passwd": GUESSING,
    "slowloris": HOLDING_OPEN,
    "neptune": SYN_FLOOD,
    **dict.fromkeys(("flood", "reflection", "smurf"), FLOOD),
}

# FTP, SSH, Telnet, mail, rlogin, databases and remote desktops. Not Kerberos, LDAP or SMB, which
# every member of a domain calls over and over.
_LOGIN_PORTS = (21, 22, 23, 25, 110, 143, 513, 587, 993, 995, 1433, 2222, 3306, 3389, 5432, 5900)
_DISCOVERY_PORTS = (67, 137, 1900, 3702, 5353, 5355)  # many hosts answer one broadcast from these
_FIRST_TRACEROUTE_PORT, _LAST_TRACEROUTE_PORT = 33434, 33689
_FIRST_HIGH_PORT = 1024
_FEWEST_CALLS = 10  # in a minute, to deny a service
_FEWEST_PEERS, _FAILURES_OF_A_SCAN = 10, 0.85  # most of the Internet does not answer
_FEWEST_PINGS = 20  # among the recent connections, to sweep the Internet
_LONG_SECONDS = 10

_SSH = APPLICATIONS.index("ssh")
_FAILED_LOGINS, _REPEATS = ROW["num_failed_logins"], ROW["repeat_count"]
_SENT, _RECEIVED = ROW["src_conn_count"], ROW["dst_conn_count"]
_HOSTS_TRIED, _PORTS_TRIED = ROW["src_host_fanout"], ROW["src_port_fanout"]
_FAILURES, _OF_THIS_SERVICE = ROW["src_failure_rate"], ROW["dst_host_srv_count"]


@inner
def fits(claim: int, key: Key, record: Floats, is_outbound: bool, is_reply: bool) -> bool:
    """`claim` is the name's value in `CLAIMS`."""
    if claim == SWEEP:
        return not (_has_spoken(key, record) or _explores(key, record, is_outbound))
    if claim == GUESSING:
        return _tries_logins(key, record)
    if claim == UNCHECKED:
        return True
    if record[_SENT if is_reply else _RECEIVED] < _FEWEST_CALLS:
        return False
    is_served = record[DST_BYTES] > 0
    if claim == HOLDING_OPEN:
        return key.ip_protocol == TCP and not (is_served and record[DURATION] < _LONG_SECONDS)
    return claim == FLOOD or (key.ip_protocol == TCP and not is_served)


@inner
def _has_spoken(key: Key, record: Floats) -> bool:
    """A probe sends no data: this is a logon, passive FTP or the tail of an older connection."""
    is_tail = record[FLAG] == OTH and np.isnan(record[SRC_BYTES])
    is_download = record[DST_BYTES] > 0 and key.dst_port >= _FIRST_HIGH_PORT
    return key.ip_protocol == TCP and (record[SRC_BYTES] > 0 or is_download or is_tail)


@inner
def _explores(key: Key, record: Floats, is_outbound: bool) -> bool:
    """A few pings, a traceroute, an answer to a broadcast, or a client among its peers."""
    if is_icmp(key.ip_protocol):
        return is_outbound and record[_OF_THIS_SERVICE] < _FEWEST_PINGS
    if key.dst_port < _FIRST_HIGH_PORT:
        return False
    is_trace = _FIRST_TRACEROUTE_PORT <= key.dst_port <= _LAST_TRACEROUTE_PORT
    if key.ip_protocol == UDP and (is_trace or key.src_port in _DISCOVERY_PORTS):
        return True
    has_peers = record[_HOSTS_TRIED] >= _FEWEST_PEERS and record[_PORTS_TRIED] <= 2
    return is_outbound and has_peers and record[_FAILURES] < _FAILURES_OF_A_SCAN


@inner
def _tries_logins(key: Key, record: Floats) -> bool:
    if record[_FAILED_LOGINS] > 0 or key.login != NO_LOGIN:
        return True
    takes_logins = key.dst_port in _LOGIN_PORTS or key.application == _SSH
    return key.ip_protocol == TCP and takes_logins and record[_REPEATS] != 1
