"""A model as the command line names it: `forest:max_depth=8,n_estimators=50`."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

OURS = "flowgauge"
BUILT_IN = (OURS, "tree", "forest", "logistic", "knn", "ann", "lstm", "gru", "bayes")

Choices = tuple[str, list[Any]]  # a setting, and values to try


@dataclass(frozen=True)
class Spec:
    """A model's name and settings."""

    name: str
    settings: dict[str, Any]

    def __str__(self) -> str:
        settings = ",".join(f"{name}={value}" for name, value in self.settings.items())
        return f"{self.name}:{settings}" if settings else self.name

    @classmethod
    def parse(cls, text: str) -> "Spec":
        """From `name:setting=value,...`."""
        name, _, settings = text.partition(":")
        pairs = map(_assignment, filter(None, _split(settings)))
        return cls(name, {setting: _value(value) for setting, value in pairs})

    def varied(self, choices: Sequence[Choices]) -> list["Spec"]:
        """One for every combination."""
        each = product(*([(name, value) for value in values] for name, values in choices))
        return [Spec(self.name, self.settings | dict(settings)) for settings in each]


def parse_choices(text: str) -> Choices:
    """A setting and the values to try, from `setting=value,...`."""
    name, values = _assignment(text)
    return name, [_value(value) for value in _split(values)]


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name.strip() and value):
        raise ValueError(f"write {text!r} as NAME=VALUE")
    return name.strip(), value


def _split(text: str) -> list[str]:
    """At the commas that are not inside a list."""
    return re.split(r",(?![^\[]*\])", text)


def _value(text: str) -> Any:
    """A number, a truth value, none or a list of those. Anything else stays a word."""
    try:
        return json.loads(text.lower().replace("none", "null"))
    except (ValueError, RecursionError):
        return text.strip()
