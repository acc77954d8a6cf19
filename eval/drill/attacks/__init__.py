"""The built-in attacks. All are synthetic."""

import random
from collections.abc import Iterator
from functools import partial

from flowgauge.eval.cases.truth import Compromise
from flowgauge.eval.drill import survey
from flowgauge.eval.drill.addresses import Addresses, NoAddressError
from flowgauge.eval.drill.attack import Attack, compromise_of
from flowgauge.eval.drill.attacks import channels, entry, inside, misuse
from flowgauge.eval.drill.attacks.kind import LEVELS, Kind
from flowgauge.eval.drill.overlay import Layer
from flowgauge.eval.drill.rendering import rendered
from flowgauge.eval.drill.script import Script

KINDS = {kind.name: kind for part in (channels, misuse, entry, inside) for kind in part.KINDS}


def synthetic_attacks(
    kind: Kind, addresses: Addresses, feed: survey.Feed, seed: int
) -> Iterator[Attack]:
    """One for each of its levels."""
    lacks = next((need for need in kind.needs if need not in feed.shows), None)
    for name, level in zip(LEVELS[:: 4 - len(kind.levels)], kind.levels, strict=True):
        script = Script(addresses, random.Random(f"{seed} {kind.name} {name}"))
        attack = partial(Attack, kind.name, name, level.description, lacks=lacks)
        try:
            level.write(script)
        except NoAddressError as error:
            yield attack(obstacle=str(error))
        else:
            if lacks == survey.INTERNAL:
                yield attack(obstacle="the feed shows no traffic between home hosts")
            else:
                yield attack(script.seconds, partial(_laid, script), kind.activities)


def _laid(script: Script, host: str, start: float) -> tuple[Layer, list[Compromise]]:
    return rendered(script, host, start), [compromise_of(host, script.peers, script.domains)]
