"""Trains the starter model that ships in the package."""

import functools
import os
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.writers import replacing
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.classifier.training import Lesson, train
from flowgauge.service.files.models import STARTER, load_model
from scripts.overlay import background, moved, on_one_link, scene
from scripts.public_data import SOURCES
from scripts.variations import in_series, with_mishaps

Recordings = Mapping[str, list[Records]]

_NORMAL_EMPHASIS = 10  # attacks are far rarer on a real link than in these files
_VARIED_EMPHASIS = 4  # the same in the variations, whose two sides are made to lie close
_BUSY_RATES, _BUSY_SECONDS = (50, 2000), 120


def scenes_of(recordings: Recordings) -> tuple[list[Records], list[Records]]:
    """The normal and the attacking part of every recording that has times."""
    timed = [r for each in recordings.values() for r in each if not np.isnan(r.keys["ts"]).any()]
    normal = [scene(r[~r.is_attack]) for r in timed]
    attacks = [scene(r[r.is_attack]) for r in timed]
    return [s for s in normal if len(s)], [s for s in attacks if len(s)]


def _busy_link(recordings: Recordings, rate: float, random: np.random.Generator) -> Records:
    """So that the model does not rely on KDD's windows, which other traffic dilutes."""
    normal, attacks = scenes_of(recordings)
    parts = background(normal, rate, _BUSY_SECONDS, random)
    for site, attack in enumerate(attacks):
        opening = attack[: min(500, int(np.searchsorted(attack.keys["ts"], _BUSY_SECONDS / 2)))]
        parts.append(moved(opening, random.uniform(0, _BUSY_SECONDS / 2), 0xFFFF - site))
    link = on_one_link(parts)
    return link[link.is_attack | (random.random(len(link)) < 20_000 / len(link))]


def _lesson(name: str, recordings: list[Records], emphasis: float) -> Lesson:
    """Each label of each source counts by the root of its size, so the small ones are heard."""
    lesson = Lesson.of(name, [Records.concat(recordings)])
    labels, position, sizes = np.unique(lesson.labels, return_inverse=True, return_counts=True)
    weights = 50 / np.sqrt(sizes + 100) * np.where(labels == "normal", emphasis, 1)
    return replace(lesson, weights=weights[position])


def train_starter(recordings: Recordings, seed: int = 0) -> Model:
    """From these recordings, and from synthetic ones made of them."""
    random = np.random.default_rng(seed)
    busy = {
        f"synthetic: the others on one link at {rate} connections a second": [
            _busy_link(recordings, rate, random)
        ]
        for rate in _BUSY_RATES
    }
    normal, attacks = scenes_of(recordings)
    varied = {
        "synthetic: the others with mishaps": with_mishaps(normal, random),
        "synthetic: the others in series": in_series(normal, attacks, random),
    }
    lessons = [
        _lesson(name, each, _NORMAL_EMPHASIS) for name, each in {**recordings, **busy}.items()
    ]
    lessons += [_lesson(name, each, _VARIED_EMPHASIS) for name, each in varied.items()]
    return train(lessons, seed)


@functools.cache
def _recordings() -> Recordings:
    return {name: load() for name, load in SOURCES.items()}


def starter_without(*sources: str, seed: int = 0) -> Path:
    """The file of a model with the starter's recipe that never saw these `SOURCES`.

    It is trained once and kept in the user's cache until the shipped starter changes.
    """
    if unknown := set(sources) - SOURCES.keys():
        raise KeyError(f"the starter has no source {unknown.pop()!r}")
    shipped = zlib.crc32(load_model().forest["cut"].tobytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    name = f"without {' and '.join(sorted(sources))}, seed {seed}.model".replace("/", "-")
    path = cache / "flowgauge-starters" / f"{shipped:08x}" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        kept = {name: each for name, each in _recordings().items() if name not in sources}
        with replacing(path) as file:
            train_starter(kept, seed).save(file)
    return path


def main() -> None:
    model = train_starter(_recordings())
    with replacing(STARTER) as file:
        model.save(file)


if __name__ == "__main__":
    main()
