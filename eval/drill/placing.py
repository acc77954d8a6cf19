"""Gives each attack a real host, and a time at which that host was active.

Signs on one host raise each other, so each attack should have a host to itself. Where there are
too few, the traffic is scored again in further rounds. Beyond those, attacks share.
"""

import math
import random
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from flowgauge.eval.drill.attack import Attack, Placement
from flowgauge.eval.drill.attacks.kind import LEVELS
from flowgauge.eval.drill.survey import ACTIVE_S, Survey
from flowgauge.feature_extractor.base.compiled import Floats
from flowgauge.service.state.wording import span

_RECORDS_IN_ALL_ROUNDS, _RECORDS_A_START = (
    400_000,
    10_000,
)  # a round's set-up costs as much as so many
_MOST_HOSTS = 500  # the most active
_TRIES = 8
_QUIET_SHARE = 0.25  # of a host's time is left alone if possible, so that its habits are known


def affordable_rounds(survey: Survey) -> int:
    """So many keep a drill within about three times the time of `score`."""
    return max(_RECORDS_IN_ALL_ROUNDS // (survey.records + _RECORDS_A_START), 1)


def usable_hosts(survey: Survey, troubled: Collection[str]) -> dict[str, Floats]:
    """When each was active. If possible, they are IPv4 clients with no incident of their own."""
    hosts = sorted(survey.activity, key=lambda host: (-len(survey.activity[host]), host))
    for unwanted in ({h for h in hosts if ":" in h}, survey.resolvers):
        hosts = [host for host in hosts if host not in unwanted] or hosts
    # The only host that is active for long may be a troubled one.
    most = len(survey.activity[hosts[0]])
    hosts = [host for host in hosts[:_MOST_HOSTS] if len(survey.activity[host]) >= most / 10]
    quiet = [host for host in hosts if host not in troubled]
    hosts = quiet if quiet and len(survey.activity[quiet[0]]) >= most / 2 else hosts
    return {host: np.sort(list(survey.activity[host].values())) for host in hosts}


def placed(
    attacks: Sequence[Attack], hosts: dict[str, Floats], seed: int, most_rounds: int
) -> tuple[list[Placement], list[Attack]]:
    """The placements, and the attacks that got none, each with its obstacle."""
    chance = random.Random(seed)
    placements, left = [], [attack for attack in attacks if attack.obstacle]
    waiting = sorted((a for a in attacks if not a.obstacle), key=lambda attack: -attack.seconds)
    if len(hosts) * most_rounds < len(LEVELS):  # then the first of a kind is its only one
        chance.shuffle(waiting)
    rounds = min(math.ceil(len(waiting) / len(hosts)), most_rounds)
    order, taken = (
        chance.sample(list(hosts), len(hosts)),
        defaultdict[tuple[int, str], list[Attack]](list),
    )
    for attack in waiting:
        fitting = [h for h in order if attack.seconds <= hosts[h][-1] - hosts[h][0] + ACTIVE_S]
        if not fitting and attack.level != "recorded":
            left.append(replace(attack, obstacle=f"no host was active for {span(attack.seconds)}"))
            continue
        slots = [(number, host) for number in range(rounds) for host in fitting or order]
        # Two of one kind on a host would be one finding, and the louder would hide the other.
        slots = [slot for slot in slots if all(a.kind != attack.kind for a in taken[slot])]
        if rounds < most_rounds and all(taken[slot] for slot in slots):
            slots, rounds = [(rounds, (fitting or order)[0])], rounds + 1
        if not slots:
            left.append(replace(attack, obstacle="too few hosts; give more --rounds"))
            continue
        slot = min(slots, key=lambda slot: _crowding(taken[slot], attack))
        taken[slot].append(attack)
        placements.append(Placement(attack, *slot, _start(hosts[slot[1]], attack.seconds, chance)))
    return placements, left


def _crowding(others: list[Attack], attack: Attack) -> int:
    """A faint attack is best kept from loud ones, which would give it away."""
    return sum(1 if other.level == attack.level else 4 for other in others)


def _start(active: Floats, seconds: float, chance: random.Random) -> float:
    """Of a few at random, the one from which the host is most active while the attack lasts."""
    fitting = active[: max(int(active.searchsorted(active[-1] - seconds, "right")), 1)]
    later = fitting[min(int(len(active) * _QUIET_SHARE), len(fitting) - 1) :]
    starts = np.array(chance.choices(later.tolist(), k=_TRIES))
    return float(
        starts[(active.searchsorted(starts + seconds) - active.searchsorted(starts)).argmax()]
    )
