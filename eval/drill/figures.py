"""Adds up a drill: what was caught, where each kind fades, and what the feed lacks."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from flowgauge.eval.drill import survey
from flowgauge.eval.drill.attack import Attack
from flowgauge.eval.drill.attacks import KINDS
from flowgauge.eval.drill.attacks.kind import LEVELS
from flowgauge.eval.drill.running import Drill, Trial
from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.metrics.rates import interval

_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_DAY_S = 86400
# What would supply each thing that a feed may lack.
_SOURCES = {
    survey.DNS: "DNS queries (Zeek's dns.log, or EVE's dns)",
    survey.LOGINS: "the outcome of logins (Zeek's ssh.log)",
    survey.PAYLOAD: "the first bytes of a session (packets)",
    survey.INTERNAL: "traffic between home hosts (a sensor inside the network)",
    "http": "HTTP requests (Zeek's http.log, or EVE's http)",
    "tls": "TLS handshakes (Zeek's ssl.log and x509.log, or EVE's tls)",
    "file": "downloaded programs (Zeek's files.log, or EVE's fileinfo)",
    "smb": "SMB (Zeek's smb_mapping.log and smb_files.log, or EVE's smb)",
    "rpc": "RPC calls (Zeek's dce_rpc.log, or EVE's dcerpc)",
    "kerberos": "Kerberos (Zeek's kerberos.log, or EVE's krb5)",
    "ldap": "LDAP searches (Zeek's ldap_search.log, or EVE's ldap)",
    "mail": "mail sessions (Zeek's smtp.log, or EVE's smtp)",
    "ftp": "FTP commands (Zeek's ftp.log, or EVE's ftp)",
    "signature": "another detector's alerts (EVE's alert, or Zeek's notice.log)",
    "icmp": "the payload of pings (packets)",
    "exchange": "the turns inside a connection (packets)",
}


def drill_figures(drill: Drill, trials: Sequence[Trial]) -> Figures:
    """All that `drill --json` says."""
    rows = sorted([*map(_row, trials), *map(_described, drill.unplanted)], key=_place)
    planted, summary = [row for row in rows if "host" in row], drill.untouched.summary
    caught = [row for row in planted if row["caught"]]
    kinds = defaultdict(list)
    for row in rows:
        kinds[row["kind"]].append(row)
    share = len(caught) / len(planted) if planted else None
    return _counts(planted) | {
        "synthetic": all(row["level"] != "recorded" for row in rows),
        "tp_rate": share,
        "tp_interval": None if share is None else interval(share, len(planted)),
        "median_seconds_to_detect": median(r["seconds_to_detect"] for r in caught)
        if caught
        else None,
        "rounds": drill.rounds,
        "hosts": len({row["host"] for row in planted}),
        "on_stand_ins": sum(bool(row["stand_in"]) for row in planted),
        "finding_threshold": summary["finding_threshold"],
        "by_level": {
            level: _counts([r for r in planted if r["level"] == level])
            for level in dict.fromkeys(r["level"] for r in sorted(planted, key=_loudness))
        },
        "by_kind": {kind: _of_kind(own) for kind, own in kinds.items()},
        "by_threshold": _by_threshold(drill, planted),
        "lacking": _lacking(rows),
        "beyond_the_feed": _beyond_the_feed(drill, trials),
        "untouched": _untouched(drill),
        "attacks": rows,
        "warnings": summary["warnings"],
    }


def _described(attack: Attack) -> Figures:
    names = ("kind", "level", "description", "lacks", "obstacle")
    return {name: getattr(attack, name) for name in names} | {"caught": False}


def _row(trial: Trial) -> Figures:
    attack, number, host, start, stand_in = trial.placement
    raised = [report for report in trial.reports if report.priority != "low"]
    row = _described(attack) | {
        "host": host,
        "start": start,
        "seconds": attack.seconds,
        "round": number,
        "stand_in": stand_in,
        "caught": bool(raised),
        "strength": max((report.strength for report in raised), default=0),
    }
    if trial.reports:
        row |= {
            name: getattr(trial.reports[0], name) for name in ("priority", "activity", "summary")
        }
    if raised:
        delay = max(min(report.raised_at for report in raised) - start, 0)
        row |= {"rank": trial.rank, "seconds_to_detect": round(delay, 3)}
    return row


def _loudness(row: Figures) -> int:
    return (*LEVELS, "recorded").index(row["level"])


def _place(row: Figures) -> tuple[int, str, int, str]:
    position = [*KINDS].index(row["kind"]) if row["level"] in LEVELS else 0
    return position, row["kind"], _loudness(row), row["description"]


def _counts(planted: Sequence[Figures]) -> Figures:
    return {
        "planted": len(planted),
        "caught": sum(row["caught"] for row in planted),
        "caught_high": sum(row.get("priority") == "high" for row in planted),
    }


def _of_kind(rows: Sequence[Figures]) -> Figures:
    """It fades at the loudest level that was missed."""
    planted = [row for row in rows if "host" in row]
    missed = (row["level"] for row in planted if not row["caught"] and row["level"] in LEVELS)
    return _counts(planted) | {"fades_at": next(missed, None), "lacks": rows[0]["lacks"]}


def _lacking(rows: Sequence[Figures]) -> list[Figures]:
    """Only what may have cost a catch."""
    kinds: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        if row["lacks"] and not row["caught"]:
            kinds[row["lacks"]][row["kind"]] = None
    return [
        {
            "feed": feed,
            "kinds": list(own),
            "advice": f"Without {_SOURCES[feed]}, {', '.join(own)} cannot be seen in full.",
        }
        for feed, own in kinds.items()
    ]


def _beyond_the_feed(drill: Drill, trials: Sequence[Trial]) -> list[Figures]:
    """Events that were planted with the recordings that were caught, though the input has none."""
    caught = [t.placement.attack for t in trials if any(r.priority != "low" for r in t.reports)]
    presumed = drill.feed.shows - drill.survey.feed.shows
    return [
        {"feed": feed, "source": source, "caught": count}
        for feed, source in _SOURCES.items()
        if feed in presumed and (count := sum(feed in attack.shows for attack in caught))
    ]


def _untouched(drill: Drill) -> Figures:
    summary, days = drill.untouched.summary, drill.watch.busy_seconds / _DAY_S
    counts = summary["incidents_by_priority"]
    return {
        "connections": summary["connections"],
        "hours": 24 * days,
        "hosts": len(drill.survey.activity),
        "incidents_by_priority": counts,
        "above_low_a_day": (counts["high"] + counts["medium"]) / days if days else None,
        "top_incidents": [one for one in summary["top_incidents"] if one["priority"] != "low"],
    }


def _by_threshold(drill: Drill, planted: Sequence[Figures]) -> list[Figures]:
    least, days = drill.untouched.summary["finding_threshold"], drill.watch.busy_seconds / _DAY_S
    own = [drill.watch.report(i) for i in drill.untouched.incidents if i["priority"] != "low"]
    points = []
    for threshold in sorted({least, *(t for t in _THRESHOLDS if t > least)}):
        incidents = sum(report.strength >= threshold for report in own)
        points.append(
            {
                "threshold": threshold,
                "caught": sum(row["caught"] and row["strength"] >= threshold for row in planted),
                "untouched_incidents": incidents,
                "untouched_a_day": incidents / days if days else None,
            }
        )
    return points
