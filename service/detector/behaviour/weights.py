"""The weights of patterns and signals, as log odds, and their file."""

import functools
import json
from dataclasses import dataclass
from importlib.resources import files
from typing import Self

from flowgauge.service.detector.behaviour.catalogue import PATTERNS, PRIORS

VERSION = 1


@dataclass(frozen=True)
class Weights:
    """A sum of 0 is a probability of 0.5, and one of 2.2 is 0.9."""

    patterns: dict[str, float]  # each on its own, before any evidence
    signals: dict[str, float]

    @classmethod
    def priors(cls) -> Self:
        """As the patterns declare them."""
        return cls({name: pattern.prior for name, pattern in PATTERNS.items()}, dict(PRIORS))

    @classmethod
    def parse(cls, text: str) -> Self:
        """A pattern or signal that the file does not have keeps its prior."""
        stored, priors = json.loads(text), cls.priors()
        if stored["version"] > VERSION:
            raise ValueError(f"the weights are of version {stored['version']}; upgrade flowgauge")
        return cls(priors.patterns | stored["patterns"], priors.signals | stored["signals"])

    def as_json(self, fitted_on: str) -> str:
        """The file's text."""
        rounded = {
            part: {name: round(weight, 2) for name, weight in sorted(weights.items())}
            for part, weights in vars(self).items()
        }
        return json.dumps({"version": VERSION, "fitted_on": fitted_on, **rounded}, indent=1) + "\n"


@functools.cache
def shipped_weights() -> Weights:
    """Those that `make weights` fitted."""
    return Weights.parse(
        files("flowgauge.service").joinpath("data/weights.json").read_text("utf-8")
    )
