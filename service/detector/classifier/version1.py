"""Reads the model files and learners of format version 1, which did not name their inputs.

What such a model had learned becomes part of its base.
"""

from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.columns import columns_of
from flowgauge.service.state.version1 import FEATURES

_INPUTS = [*FEATURES, "exact_duration", "dst_port"]
_ASKER_FIELDS = {"purse": "tokens", "time": "time_s", "mean_gap": "mean_gap_s"}
_LOWEST_VERDICT = 1 << 62  # lower numbers were those of a replay's labels


def model_state(stored: dict[str, Any]) -> dict[str, Any]:
    """A `Model.state`."""
    info = {name: value for name, value in stored["info"].items() if name != "format_version"}
    verdicts = stored["examples"]["verdict"]
    return {
        "info": info | {"inputs": _INPUTS},
        **columns_of(stored["forest"], "forest."),
        **columns_of(stored["trees"], "fit.trees."),
        **columns_of(stored["examples"], "fit.examples."),
        "fit.examples.verdict": np.where(verdicts < _LOWEST_VERDICT, -1, verdicts),
        "fit.inputs": stored["inputs"],
    }


def learner_state(stored: dict[str, Any], has_own_labels: bool) -> dict[str, Any]:
    """A `Learner.state`. A refit that was under way is dropped; the next is due with a label."""
    scorer, asker, namer = (table[0] for table in stored["tables"])
    labels, labels_at_refit, drifted, errors = stored["schedule"]
    asking = {_ASKER_FIELDS.get(name, name): asker[name] for name in asker.dtype.names}
    return {
        "model": model_state(stored["model"]),
        "weights": stored["weights"],
        "has_own_labels": has_own_labels,
        "records": scorer["records"],
        "traffic": scorer["sample"],
        "asker": asking | {"seen": asker["seen"].T},
        "names": namer["taught"],
        "awaited": np.frombuffer(b"".join(stored["awaited"]), "<i2").reshape(-1, len(_INPUTS)),
        "exemptions": None,
        "seed": stored["seed"],
        "random": stored["random"],
        "schedule": {
            "labels": labels,
            "labels_at_refit": labels_at_refit,
            "drifted": drifted or bool(stored["refit"]),
            "errors": errors,
        },
        "refit": None,
        "refits": {"adopted": stored["refits"][0], "worse": stored["refits"][1]},
    }
