"""The connection classifier, as a River estimator."""

import math
from pathlib import Path
from typing import Any

from river import base

from flowgauge.feature_extractor.base.records import Records, name_code
from flowgauge.feature_extractor.base.schema import NORMAL, ROW, VOCABULARY
from flowgauge.feature_extractor.text.label_names import ATTACK
from flowgauge.service.detector.answers import NEVER
from flowgauge.service.detector.classifier.inputs import MISSING, encode
from flowgauge.service.detector.classifier.learner import Learner
from flowgauge.service.detector.classifier.scoring import Score
from flowgauge.service.files.models import load_model
from flowgauge.service.state.budget import Budget

_CODES = {
    feature: {name: code for code, name in enumerate(names)}
    for feature, names in VOCABULARY.items()
}
_LARGEST_PORT = 0xFFFF


class Classifier(base.Classifier):  # type: ignore[misc]
    """Tells attacks from normal connections by their features, and learns from each label.

    It starts from a trained model, so it predicts before its first label. `x` has the features
    under the names that `flowgauge.extract` gives them, and perhaps `dst_port`. A feature that is
    absent, None, NaN or negative is missing, and other keys are ignored. `y` is true for an attack.

    Parameters
    ----------
    model
        The path of a model file to start from. Without it, the starter.
    seed
        The same seed and labels give the same predictions.

    Examples
    --------
    >>> import flowgauge
    >>> classifier = flowgauge.Classifier()
    >>> upload = {"protocol_type": "tcp", "service": "http", "flag": "SF", "src_bytes": 5e8}
    >>> classifier.learn_one(upload, True)
    >>> classifier.predict_one(upload)
    True

    """

    def __init__(self, model: str | None = None, seed: int = 0) -> None:
        self.model, self.seed = model, seed
        self._learner = Learner(load_model(Path(model) if model else None), Budget(0), seed)

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        """Learn that this connection is an attack, or is not."""
        if isinstance(y, str):
            raise TypeError(f"y is true for an attack and false otherwise, not {y!r}")
        records = _record(x)
        if ((inputs := encode(records)) != MISSING).any():
            # Scoring it first advances the learner's clock, and samples the traffic for refits.
            self._learner.score(records.keys, inputs, Score.zeros(1), math.inf, NEVER, 0)
            self._learner.teach(inputs, ATTACK if y else NORMAL)

    def predict_proba_one(self, x: dict[Any, Any], **_: Any) -> dict[Any, float]:
        """The probabilities of False and True."""
        records = _record(x)
        probability = float(self._learner.probabilities(records.keys, encode(records))[0])
        return {False: 1 - probability, True: probability}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_learner": self._learner.state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.model, self.seed = state["model"], state["seed"]
        self._learner = Learner.restored(state["_learner"])


def _record(features: dict[Any, Any]) -> Records:
    records = Records.blank(1)
    values = [math.nan] * len(ROW)
    for name, value in features.items():
        if name in _CODES and isinstance(value, str) and value:
            values[ROW[name]] = _CODES[name][value] if value in _CODES[name] else name_code(value)
        elif name in ROW and name not in _CODES:
            values[ROW[name]] = _number(name, value)
    records.features[:, 0] = values
    if (port := _number("dst_port", features.get("dst_port"))) <= _LARGEST_PORT:
        records.keys["dst_port"] = port
    return records


def _number(name: str, value: Any) -> float:
    try:
        number = math.nan if value is None or value == "" else float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a number, not {value!r:.60}") from None
    return number if 0 <= number < math.inf else math.nan
