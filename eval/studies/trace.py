"""A trace: how one connection's features add up to its verdict."""

import numpy as np
from scipy.special import expit

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.models.ours import Ours
from flowgauge.eval.studies.connection import fields_of, identity_of
from flowgauge.feature_extractor.base.compiled import NONE, Array, Floats
from flowgauge.feature_extractor.base.records import WHOLE, Records
from flowgauge.service.detector.classifier.inputs import INPUTS, MISSING, WIDTH, encode
from flowgauge.service.detector.classifier.model import Fit, Model


def trace(records: Records, model: Model, threshold: float) -> Figures:
    """`records` are those of one connection, interim and final. The highest score counts."""
    separate = records[np.arange(len(records))]
    separate.keys["stage"] = WHOLE
    verdicts, _ = Ours(model).score(separate)
    peak = int(verdicts.probabilities.argmax())
    record = records[peak : peak + 1]
    # Out of reach of its normal labels, a model may give its base's score.
    start, credit = min(
        (contributions(fit, encode(record)[0]) for fit in (model.fit, model.base) if fit),
        key=lambda parts: abs(expit(parts[0] + parts[1].sum()) - verdicts.probabilities[peak]),
    )
    fields, meanings = fields_of(record), {column.name: column.meaning for column in INPUTS}
    by_name = dict.fromkeys(meanings, 0.0)
    for column, share in zip(INPUTS, credit.tolist(), strict=True):
        by_name[column.name] += share
    return {
        "connection": identity_of(records.finished()),
        "looks": len(records),
        "base_logit": start,
        "logit": start + float(credit.sum()),
        "probability": float(verdicts.probabilities[peak]),
        "threshold": threshold,
        "activity": str(verdicts.activities(threshold)[peak]),
        "contributions": [
            {"name": name, "value": fields[name], "meaning": meanings[name], "logit": share}
            for name, share in sorted(by_name.items(), key=lambda pair: -abs(pair[1]))
        ],
    }


def contributions(fit: Fit, inputs: Array) -> tuple[float, Floats]:
    """The logit of an average connection, and what each input adds to it.

    Credit goes by the rule of an alert's reasons, whose kernel keeps only the largest three.
    """
    weights = fit.head().weights
    start, credit = 0.0, np.zeros(WIDTH)
    for tree, means in zip(fit.trees, weights, strict=True):
        for number in np.flatnonzero(tree["feature"] != NONE)[::-1]:
            children = tree["left"][number] + np.arange(2)
            means[number] = np.average(means[children], weights=tree["cover"][children] + 1)
        start, number = start + means[0], 0
        while (node := tree[number])["feature"] != NONE:
            child = node["left"] + (not _goes_left(node, inputs[node["feature"]]))
            credit[node["feature"]] += means[child] - means[number]
            number = child
    return float(start), credit


def _goes_left(node: Array, code: int) -> bool:
    if code == MISSING:
        return bool(node["missing_goes_left"])
    return bool(code == node["cut"] if node["by_equality"] else code <= node["cut"])
