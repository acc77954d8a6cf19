"""Synthetic logs of an office, whose incidents come from rules and from the classifier."""

from tests.logs import conn, json_lines
from tests.rules import rule, write_rules

UPDATES, BAD = "192.0.2.40", "203.0.113.66"
MONITOR, OTHER = "10.0.0.99", "10.0.0.98"


def refused(at, src, dst, port):
    silent = {"duration": 0, "orig_bytes": 0, "resp_bytes": 0, "orig_pkts": 1, "resp_pkts": 1}
    return conn(at, None, src, dst, port, conn_state="REJ", history="Sr", service=None, **silent)


def office(folder):
    """Five desktops call an updater and one a bad peer. Two hosts sweep a server."""
    rows = [conn(n, src=f"10.0.1.{n}", dst=UPDATES, port=8443) for n in range(1, 6)]
    rows += [conn(9, src="10.0.1.1", dst=BAD, port=8443)]
    for start, src in ((100, MONITOR), (600, OTHER)):
        rows += [refused(start + n / 10, src, "10.0.2.1", 2000 + n) for n in range(40)]
    (log := folder / "conn.log").write_text(json_lines(rows))
    return log, write_rules(folder / "rules.yml", rule({"dst_port": 8443}, level="high"))
