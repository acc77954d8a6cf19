"""Imports a user's own River classifier, which only the settings or a command line can name."""

import copy
import functools
import pkgutil
from collections.abc import Callable
from typing import Any

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.detector.classifier.river_model import Features, RiverSource

_EXAMPLES: list[Features] = [
    {"duration": 0.5, "src_bytes": 300, "service": "http", "flag": "SF"},
    {"duration": 0.0, "src_bytes": 0, "service": "private", "flag": "S0"},
]


def load_classifier(given: Any) -> RiverSource | None:
    """From a class, a function that makes one, an instance, or its `package.module:name`.

    One that takes only numbers is given its categories one-hot.
    """
    if given is None or given == "":
        return None
    path = given if isinstance(given, str) else type(given).__name__
    try:
        named = pkgutil.resolve_name(given) if isinstance(given, str) else given
        make = named if callable(named) else functools.partial(copy.deepcopy, named)
        try:
            _try_out(make)
        except (TypeError, ValueError):
            _try_out(make := functools.partial(_with_one_hot, make))
    except Exception as error:  # it is the user's code, and may raise anything
        problem = f"cannot be used as a River classifier ({type(error).__name__}: {error})"
        raise InputError(path, problem) from error
    return RiverSource(path, make)


def _try_out(make: Callable[[], Any]) -> None:
    classifier = make()
    for number, features in enumerate(_EXAMPLES * 2):
        classifier.learn_one(dict(features), bool(number % 2))
        classifier.predict_proba_one(dict(features))


def _with_one_hot(make: Callable[[], Any]) -> Any:
    from river import compose

    return compose.FuncTransformer(_one_hot) | make()


def _one_hot(features: Features) -> dict[str, float]:
    return dict(
        (f"{name}={value}", 1.0) if isinstance(value, str) else (name, value)
        for name, value in features.items()
    )
