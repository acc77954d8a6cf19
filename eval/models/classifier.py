"""Any classifier with scikit-learn's verbs, as a detector."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder

from flowgauge.eval.metrics.dataset import NORMAL, Dataset, Figures, Verdicts, pooled
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.errors import InputError

_MOST_CATEGORIES = 100  # of one feature; the rarest share a column
_ROWS_AT_ONCE = 20_000


def as_numbers(is_category: Array) -> Any:
    """Categories one-hot, and the logarithms of amounts from 0 to 1, as fitted in training."""
    one_hot = OneHotEncoder(
        handle_unknown="ignore", max_categories=_MOST_CATEGORIES, sparse_output=False
    )
    scaled = make_pipeline(
        FunctionTransformer(np.log1p),
        SimpleImputer(strategy="median", keep_empty_features=True),
        MinMaxScaler(),
    )
    columns = ColumnTransformer(
        [("names", one_hot, is_category), ("amounts", scaled, ~is_category)]
    )
    return make_pipeline(columns, FunctionTransformer(np.float32))


@dataclass(frozen=True)
class Classifier:
    """A fitted estimator, with the encoder of its inputs."""

    name: str
    estimator: Any
    encoder: Any
    training: Dataset
    seed: int

    @classmethod
    def fit(cls, name: str, estimator: Any, encoder: Any, seed: int, data: Dataset) -> "Classifier":
        """Fit copies of both, and leave the originals as they are."""
        estimator, encoder = clone(estimator), clone(encoder)
        with _blaming(name):
            estimator.fit(encoder.fit_transform(data.values), data.labels)
        return cls(name, estimator, encoder, data, seed)

    def predict(self, data: Dataset) -> Verdicts:
        """Over the features that it was trained on."""
        values = data.over(self.training.features).values
        batches = np.array_split(values, -(-len(values) // _ROWS_AT_ONCE))
        with _blaming(self.name):
            chances = np.concatenate([self._chances(self.encoder.transform(b)) for b in batches])
        if np.isnan(chances).any():
            raise InputError(self.name, "its probabilities are not numbers")
        is_attack = self.estimator.classes_ != NORMAL
        of_attacks = chances[:, is_attack]
        likeliest = self.estimator.classes_[is_attack][of_attacks.argmax(axis=1)]
        return Verdicts(of_attacks.sum(axis=1, dtype=float).clip(0, 1), likeliest)

    def adapt(self, data: Dataset, share: float) -> tuple[Verdicts, int]:
        """Refits with labels drawn at random. Their own rows keep the verdicts from before."""
        drawn = np.random.default_rng(self.seed).random(len(data)) < share
        lessons = pooled([self.training, data[drawn]])
        refitted = self.fit(self.name, self.estimator, self.encoder, self.seed, lessons)
        before, after = self.predict(data), refitted.predict(data)
        probabilities = np.where(drawn, before.probabilities, after.probabilities)
        attacks = np.where(drawn, before.attacks, after.attacks)
        return Verdicts(probabilities, attacks), int(drawn.sum())

    def describe(self) -> Figures:
        """For the report."""
        figures: Figures = {"estimator": " ".join(repr(self.estimator).split())}
        if hasattr(self.estimator, "parents_"):
            names = [feature.name for feature in self.training.features]
            parents = zip(names, self.estimator.parents_, strict=True)
            figures["parents"] = {name: names[parent] for name, parent in parents if parent >= 0}
        return figures

    def _chances(self, inputs: Array) -> Array:
        """One column a class. Margins are squashed, which keeps their order and no more."""
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(inputs))
        if hasattr(self.estimator, "decision_function"):
            margins = self.estimator.decision_function(inputs)
            margins = np.column_stack([0 * margins, margins]) if margins.ndim == 1 else margins
            # Only the likeliest attack competes with normal, so that 0.5 is its own boundary.
            is_normal = self.estimator.classes_ == NORMAL
            best = np.where(is_normal, -np.inf, margins).argmax(axis=1)
            competes = is_normal | (np.arange(len(is_normal)) == best[:, None])
            return np.asarray(special.softmax(np.where(competes, margins, -np.inf), axis=1))
        return np.asarray(self.estimator.predict(inputs)[:, None] == self.estimator.classes_, float)


@contextmanager
def _blaming(model: str) -> Iterator[None]:
    """Libraries find out that a setting or the data does not suit them only as they run."""
    try:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            yield
    except (ValueError, TypeError, ArithmeticError, LookupError, AttributeError) as error:
        raise InputError(model, str(error).strip().partition("\n")[0]) from error
