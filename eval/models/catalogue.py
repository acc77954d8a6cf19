"""Models by name. A name is only ever looked up among classifiers, never imported or run."""

import difflib
import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import pydantic
from sklearn import ensemble, linear_model, neighbors, neural_network, tree
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import all_estimators

from flowgauge.eval.metrics.dataset import Dataset, Method
from flowgauge.eval.models.bayes_network import BayesNetwork
from flowgauge.eval.models.classifier import Classifier, as_numbers
from flowgauge.eval.models.online import Online, river_classifiers
from flowgauge.eval.models.ours import Ours
from flowgauge.eval.models.spec import BUILT_IN, OURS, Spec
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.detector.classifier.training import Recipe

_CLASSIC: dict[str, Callable[..., Any]] = {
    "tree": tree.DecisionTreeClassifier,
    "forest": partial(ensemble.RandomForestClassifier, n_jobs=-1),
    "logistic": partial(linear_model.LogisticRegression, max_iter=300),
    "knn": neighbors.KNeighborsClassifier,
    "ann": partial(neural_network.MLPClassifier, max_iter=100, tol=5e-4),
}


def method_for(spec: Spec, seed: int) -> Method:
    """Refuses an unknown name or setting now, before any data is read."""
    name = str(spec)
    if spec.name == OURS:
        return Method(name, partial(Ours.fit, _recipe(spec), seed))
    if spec.name == "bayes":
        _check_settings(spec, ["bins", "smoothing"])
        return Method(name, partial(_fit_network, spec, seed))
    made = _estimator(spec, seed)
    estimator = Online(made, seed) if spec.name.startswith("river.") else made
    return Method(
        name, lambda data: Classifier.fit(name, estimator, as_numbers(data.is_category), seed, data)
    )


def _fit_network(spec: Spec, seed: int, data: Dataset) -> Classifier:
    network = BayesNetwork(data.is_category, **spec.settings)
    return Classifier.fit(str(spec), network, FunctionTransformer(), seed, data)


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
    settings: dict[str, Any] = {name: seed for name in ("random_state", "seed") if name in accepted}
    for name, value in spec.settings.items():
        is_model = isinstance(value, str) and value.startswith(("sklearn.", "river."))
        settings[name] = _estimator(Spec(value, {}), seed) if is_model else value
    try:
        return make(**settings)
    except (TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise InputError(spec, f"cannot be made with these settings: {error}") from error


def _maker(name: str) -> Callable[..., Any]:
    if name in ("lstm", "gru"):
        try:
            from flowgauge.eval.models.recurrent import Recurrent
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
