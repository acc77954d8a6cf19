"""Adds up the outcomes of cases: totals, breakdowns, curves, and a row for each."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from flowgauge.eval.cases.running import Outcome, Report
from flowgauge.eval.cases.truth import Ends
from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.metrics.ranking import ranking
from flowgauge.eval.metrics.rates import interval
from flowgauge.service.state.priorities import PRIORITIES

_LENGTHS = {"under a minute": 0, "1 to 10 minutes": 1, "10 minutes or more": 10}  # from minutes
_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_BANDS = (0.1, 0.3, 0.5, 0.7, 0.9, 1)
_DAY_S = 86400


def case_figures(outcomes: Sequence[Outcome], finding_threshold: float = 0.5) -> Figures:
    """All that `evaluate cases --json` says of our own detector."""
    rows = list(map(row_of, outcomes))
    return totals(rows) | {
        "finding_threshold": finding_threshold,
        "refused": [row["input"] for row in rows if row["refusal"]],
        "by_publisher": _breakdown(rows, lambda row: row["publisher"] or "unnamed"),
        "by_length": _by_length(rows),
        **_curves(rows, finding_threshold),
        "calibration": _calibration(rows),
        "cases": rows,
    }


def side_by_side(pairs: Sequence[tuple[Outcome, Outcome]]) -> Figures:
    """Ours and another detector's, on the cases that both judged."""
    ours, theirs = ([row_of(pair[side]) for pair in pairs] for side in (0, 1))
    found = Counter(
        (a["found"], b["found"]) for a, b in zip(ours, theirs, strict=True) if a["compromised"]
    )
    return {
        "ours": totals(ours),
        "theirs": totals(theirs),
        "found_by_both": found[True, True],
        "found_only_by_us": found[True, False],
        "found_only_by_them": found[False, True],
        "found_by_neither": found[False, False],
        "cases": theirs,
    }


def row_of(outcome: Outcome) -> Figures:
    """`priority` is that of the best true report, or on a clean input of the worst false one."""
    case, counts = outcome.case, Counter(report.priority for report in outcome.reports)
    judged = [r for r in outcome.reports if not case.compromises or case.is_true(r.ends)]
    raised = [report for report in judged if report.priority != "low"]
    best = max(judged, key=_urgency, default=None)
    findings = (
        f
        for f in outcome.findings
        if f.priority != "low" and (not case.compromises or case.is_true(Ends.of_finding(f)))
    )
    return {
        "input": case.name,
        "publisher": case.publisher or None,
        "family": case.family or None,
        "minutes": outcome.seconds / 60 if case.minutes is None else case.minutes,
        "busy_minutes": outcome.busy_seconds / 60,
        "compromised": bool(case.compromises),
        "found": bool(case.compromises and raised),
        "priority": best and best.priority,
        "activity": best and (best.activity or None),
        "summary": best and best.summary,
        "probability": max((finding.probability for finding in findings), default=None),
        "strength": max((report.strength for report in raised), default=0),
        "rows": len(case.compromises),
        "rows_found": sum(any(one.is_at(r.ends) for r in raised) for one in case.compromises),
        "incidents": {name: counts[name] for name in reversed(PRIORITIES)},
        "refusal": outcome.refusal,
        "warnings": outcome.warnings or None,
    }


def totals(rows: Sequence[Figures]) -> Figures:
    """A refused input counts as missed if it is compromised, and as quiet if it is clean."""
    bad, clean = ([row for row in rows if row["compromised"] == side] for side in (True, False))
    counts = {
        "compromised": len(bad),
        "found": sum(row["found"] for row in bad),
        "found_high": sum(row["priority"] == "high" for row in bad),
        "rows": sum(row["rows"] for row in bad),
        "rows_found": sum(row["rows_found"] for row in bad),
        "clean": len(clean),
        "clean_with_high": sum(row["priority"] == "high" for row in clean),
        "clean_with_incident": sum(row["priority"] in ("high", "medium") for row in clean),
        "false_high": sum(row["incidents"]["high"] for row in clean),
        "false_medium": sum(row["incidents"]["medium"] for row in clean),
    }
    return counts | {
        **_share("tp", counts["found"], len(bad)),
        **_share("high", counts["found_high"], len(bad)),
        **_share("fp", counts["clean_with_incident"], len(clean)),
        "clean_days": sum(row["busy_minutes"] for row in clean) * 60 / _DAY_S,
    }


def _urgency(report: Report) -> tuple[int, float]:
    return PRIORITIES.index(report.priority), report.strength % 1  # a finding says more than alerts


def _share(name: str, count: int, total: int) -> Figures:
    if not total:
        return {}
    return {f"{name}_rate": count / total, f"{name}_interval": interval(count / total, total)}


def _breakdown(rows: Sequence[Figures], key: Callable[[Figures], str]) -> dict[str, Figures]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    added = {name: totals(group) for name, group in sorted(groups.items())}
    return dict(sorted(added.items(), key=lambda pair: -pair[1]["compromised"]))


def _by_length(rows: Sequence[Figures]) -> dict[str, Figures]:
    groups = _breakdown(rows, lambda r: [n for n, at in _LENGTHS.items() if r["minutes"] >= at][-1])
    return {name: groups[name] for name in _LENGTHS if name in groups}


def _calibration(rows: Sequence[Figures]) -> list[Figures]:
    """Each input counts once, by its most probable finding: a true one, if it is compromised."""
    known = [(row["probability"], row["compromised"]) for row in rows if row["probability"]]
    bands = []
    for least, most in pairwise(_BANDS):
        if inside := [pair for pair in known if least < pair[0] <= most]:
            mean, share = np.mean(inside, axis=0).tolist()
            band = {"from": least, "to": most, "inputs": len(inside), "probability": mean}
            bands.append(band | {"attack_share": share, "interval": interval(share, len(inside))})
    return bands


def _curves(rows: Sequence[Figures], least: float) -> Figures:
    """An input counts at each finding threshold up to its strength."""
    is_bad, strengths = (np.array([row[n] for row in rows]) for n in ("compromised", "strength"))
    raised = {t: (strengths >= t) & (strengths > 0) for t in sorted({least, *_THRESHOLDS})}
    if curves := ranking(is_bad, strengths, least):  # this run cannot tell what lower ones give
        kept = sum(threshold >= least for threshold in curves["marks"]["threshold"])
        curves["marks"] = {name: values[:kept] for name, values in curves["marks"].items()}
    return {
        "ranking": curves,
        "by_threshold": [
            {
                "threshold": threshold,
                "found": int(counts[is_bad].sum()),
                "clean_with_incident": int(counts[~is_bad].sum()),
            }
            for threshold, counts in raised.items()
            if threshold >= least
        ],
    }
