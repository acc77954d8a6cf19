"""Synthetic lessons for the starter: real connections, arranged in ways that the recordings lack.

In the recordings, whatever calls one port over and over is guessing passwords, and whatever fails
or ends in a reset is an attack. On real networks most of both is harmless. `harmless` shows the
model such traffic, and `attacks` the nearest attacks, so that it learns the line between them.
"""

from collections.abc import Sequence

from flowgauge.feature_extractor.base.records import Records
from scripts.overlay import on_one_link
from scripts.public_data import GUESSING
from scripts.variations import attacks, harmless
from scripts.variations.series import Random, is_dialogue, one_of, sample

# How many series of each kind are made.
_KINDS = {
    harmless.polling: 300,
    harmless.rounds: 200,
    harmless.pinging: 200,
    harmless.keeping_alive: 300,
    harmless.peering: 100,
    harmless.logging_in: 100,
    attacks.guessing: 100,
    attacks.scanning: 400,
    attacks.probing: 100,
    attacks.sweeping: 100,
    attacks.flooding: 30,
    attacks.holding_open: 30,
}
_MOVED_GUESSES = 200
_KEPT_OF_A_SERIES, _KEPT_OF_A_SCENE, _LONGEST_SCENE = 40, 400, 2000


def with_mishaps(normal: Sequence[Records], random: Random) -> list[Records]:
    """Each normal scene again, with resets, outages and connections caught halfway."""
    scenes = [s[:_LONGEST_SCENE] for s in normal if is_dialogue(s[:_LONGEST_SCENE]).any()]
    changed = [
        change(scene, random) for scene in scenes for change in (harmless.reset, harmless.troubled)
    ]
    return [sample(on_one_link([scene]), _KEPT_OF_A_SCENE, random) for scene in changed]


def in_series(
    normal: Sequence[Records], attacking: Sequence[Records], random: Random
) -> list[Records]:
    """Series of calls by one client, made of the scenes' connections."""
    dialogues = _some([scene[is_dialogue(scene)] for scene in normal])
    guesses = _some([s[(s.labels == GUESSING) & (s.keys["dst_port"] == 22)] for s in attacking])
    series = [
        make(one_of(dialogues, random), random)
        for make, count in _KINDS.items()
        for _ in range(count)
    ]
    series += [
        attacks.elsewhere(guesses[chosen], random)
        for chosen in random.integers(len(guesses), size=_MOVED_GUESSES)
    ]
    links = (on_one_link([each]) for each in series)
    return [sample(link[link.is_labelled], _KEPT_OF_A_SERIES, random) for link in links]


def _some(scenes: Sequence[Records]) -> list[Records]:
    return [scene for scene in scenes if len(scene)]
