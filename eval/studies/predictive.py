"""Predictive validation: our alerts beside another detector's."""

import numpy as np

from flowgauge.eval.metrics.dataset import NORMAL, Figures
from flowgauge.eval.studies.agreement import against_truth, agreement
from flowgauge.eval.studies.eve_alerts import Alerts
from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.feature_extractor.base.records import Records


def compare_detectors(records: Records, activities: Array, other: Alerts) -> Figures:
    """Our alerts beside another detector's, on the same connections."""
    ours, theirs = activities != NORMAL, other.flags(len(records))
    known, matched = records.is_labelled, other.rows != NONE
    signatures = np.unique(other.signatures[matched]).tolist()
    flagged = {
        name: np.unique(other.rows[matched & (other.signatures == name)]) for name in signatures
    }
    figures = agreement(ours, theirs) | {
        "their_alerts": len(other.rows),
        "unmatched_alerts": int((~matched).sum()),
        "by_signature": _confirmed({name: ours[rows] for name, rows in flagged.items()}),
        "by_activity": _confirmed(
            {name: theirs[activities == name] for name in np.unique(activities[ours]).tolist()}
        ),
    }
    if known.any():
        figures["truth"] = against_truth(ours[known], theirs[known], records.is_attack[known])
    return figures


def _confirmed(groups: dict[str, Array]) -> Figures:
    """For each group of one detector's connections, on how many the other alerts too."""
    return {
        name: {"connections": len(groups[name]), "confirmed": int(groups[name].sum())}
        for name in sorted(groups, key=lambda name: -len(groups[name]))
    }
