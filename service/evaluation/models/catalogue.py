"""Models by name. A name is only ever looked up among classifiers, never imported or run."""

import difflib
import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pydantic
from sklearn import ensemble, linear_model, neighbors, neural_network, tree
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import all_estimators

from eval.dataset import Dataset, Method
from feature_extractor.errors import InputError
from service.evaluation.models.bayes_network import BayesNetwork
from service.evaluation.models.classifier import Classifier, as_numbers
from service.evaluation.models.online import Online, river_classifiers
from service.evaluation.models.ours import Ours
from service.evaluation.models.spec import BUILT_IN, OURS, Spec
from service.learner.training import Recipe

_CLASSIC: dict[str, Callable[..., Any]] = {
    "tree": tree.DecisionTreeClassifier,
    "forest": partial(ensemble.RandomForestClassifier, n_jobs=-1),
    "logistic": partial(linear_model.LogisticRegression, max_iter=300),
    "knn": neighbors.KNeighborsClassifier,
    "ann": partial(neural_network.MLPClassifier, max_iter=100, tol=5e-4),
}


def method_for(spec: Spec, seed: int) -> Method:
    """Refuses an unknown name or setting now, before any data is read."""
    name, settings = str(spec), spec.settings
    if spec.name == OURS:
        return Method(name, partial(Ours.fit, _recipe(spec), seed))
    if spec.name == "bayes":
        _check_settings(spec, ["bins", "smoothing"])
    else:
        estimator = _estimator(spec, seed)

    def fit(data: Dataset) -> Classifier:
        is_category = np.array([feature.is_category for feature in data.features])
        if spec.name == "bayes":
            network = BayesNetwork(is_category, **settings)
            return Classifier.fit(name, network, FunctionTransformer(), seed, data)
        return Classifier.fit(name, estimator, as_numbers(is_category), seed, data)

    return Method(name, fit)


def _recipe(spec: Spec) -> Recipe:
    _check_settings(spec, Recipe.model_fields)
    try:
        return Recipe(**spec.settings)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise InputError(spec, f"{first['loc'][0]}: {first['msg'].lower()}") from error


def _estimator(spec: Spec, seed: int) -> Any:
    make = _maker(spec.name)
    accepted = inspect.signature(make).parameters
    _check_settings(spec, accepted)
    seeds = {name: seed for name in ("random_state", "seed") if name in accepted}
    try:
        made = make(**seeds | spec.settings)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(spec, f"cannot be made from plain settings: {error}") from error
    return Online(made, seed) if spec.name.startswith("river.") else made


def _maker(name: str) -> Callable[..., Any]:
    if name in ("lstm", "gru"):
        try:
            from service.evaluation.models.recurrent import Recurrent
        except ModuleNotFoundError as error:
            raise InputError(name, "it needs an extra: pip install 'flowgauge[deep]'") from error
        return partial(Recurrent, name)
    if name in _CLASSIC:
        return _CLASSIC[name]
    known = river_classifiers() | {
        ".".join([*kind.__module__.split(".")[:2], short]): kind
        for short, kind in all_estimators("classifier")
    }
    if name not in known:
        by_class = {full.rpartition(".")[2]: full for full in known}
        near = difflib.get_close_matches(name.rpartition(".")[2], by_class, 1)
        example = by_class[near[0]] if near else "river.forest.AMFClassifier"
        raise InputError(
            name,
            f"no such model; choose {', '.join(BUILT_IN)}, or a scikit-learn or River "
            f"classifier such as {example}",
        )
    return known[name]


def _check_settings(spec: Spec, accepted: Iterable[str]) -> None:
    if unknown := sorted(spec.settings.keys() - set(accepted)):
        raise InputError(spec.name, f"no setting {unknown[0]}; it has {', '.join(accepted)}")
