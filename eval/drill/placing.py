"""Gives each attack a real host, and a time at which that host was active.

Signs on one host raise each other, so no two attacks share one. Where there are too few hosts, the
traffic is scored again in further rounds, or else the rest go on stand-ins.
"""

import random
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from flowgauge.eval.drill.attack import Attack, Placement
from flowgauge.eval.drill.stand_ins import address_of
from flowgauge.eval.drill.survey import ACTIVE_S, Survey
from flowgauge.feature_extractor.base.compiled import Floats
from flowgauge.service.state.wording import span

_MOST_HOSTS = 500  # the most active
_TRIES = 8
_QUIET_SHARE = 0.25  # of a host's time is left alone if possible, so that its habits are known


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
    attacks: Sequence[Attack], hosts: dict[str, Floats], seed: int, rounds: int, spared: int = 0
) -> tuple[list[Placement], list[Attack]]:
    """The placements, and the attacks that got none. So many hosts are `spared` any attack."""
    chance, placements = random.Random(seed), list[Placement]()
    left, order = [a for a in attacks if a.obstacle], chance.sample(list(hosts), len(hosts))
    free = [(number, host) for number in range(rounds) for host in order[spared:]]
    for attack in sorted((a for a in attacks if not a.obstacle), key=lambda a: -a.seconds):
        fitting = [h for h in order if attack.seconds <= hosts[h][-1] - hosts[h][0] + ACTIVE_S]
        if not fitting and attack.level != "recorded":
            left.append(replace(attack, obstacle=f"no host was active for {span(attack.seconds)}"))
            continue
        if slot := next((slot for slot in free if slot[1] in (fitting or order)), None):
            free.remove(slot)
        own_chance = random.Random(f"{seed} {attack.kind} {attack.description}")
        number, host = slot or (len(placements) % rounds, chance.choice(fitting or order))
        start = _start(hosts[host], attack.seconds, own_chance)
        stand_in = None if slot else address_of(len(placements))
        placements.append(Placement(attack, number, host, start, stand_in))
    return placements, left


def _start(active: Floats, seconds: float, chance: random.Random) -> float:
    """Of a few at random, the one from which the host is most active while the attack lasts."""
    fitting = active[: max(int(active.searchsorted(active[-1] - seconds, "right")), 1)]
    later = fitting[min(int(len(active) * _QUIET_SHARE), len(fitting) - 1) :]
    starts = np.array(chance.choices(later.tolist(), k=_TRIES))
    return float(
        starts[(active.searchsorted(starts + seconds) - active.searchsorted(starts)).argmax()]
    )
