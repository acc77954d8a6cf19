"""Scores the untouched traffic, plans the attacks, and scores each round of them."""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from flowgauge.eval.cases.running import NewRun, Report, Watch
from flowgauge.eval.cases.table import Case
from flowgauge.eval.cases.truth import Compromise
from flowgauge.eval.drill import stand_ins
from flowgauge.eval.drill.addresses import Addresses
from flowgauge.eval.drill.attack import Attack, Placement
from flowgauge.eval.drill.attacks import KINDS, synthetic_attacks
from flowgauge.eval.drill.overlay import Layer, overlaid
from flowgauge.eval.drill.placing import placed, usable_hosts
from flowgauge.eval.drill.real import recorded_attack
from flowgauge.eval.drill.rendering import as_shown
from flowgauge.eval.drill.survey import Survey
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.detector.behaviour.context import Context
from flowgauge.service.detector.home import Networks
from flowgauge.service.detector.hosts import rank_hosts
from flowgauge.service.detector.incidents.description import Description
from flowgauge.service.state.priorities import PRIORITIES

_MOST_HELD = 400_000  # records; a larger input is read again for each round


@dataclass
class Trial:
    """An attack that was planted, and what came of it."""

    placement: Placement
    incidents: list[Description] = field(default_factory=list)  # on it, the most urgent first
    reports: list[Report] = field(default_factory=list)  # of the same
    rank: int | None = None  # of its host by risk, among the real hosts


class Drill:
    """Making one scores the untouched traffic. Then `plan`, and `run` each of the `rounds`.

    `read` gives a new reading of the input, without its labels. It is called again for a large
    input, unless that `is_pipe`.
    """

    def __init__(
        self,
        read: Callable[[], Reading],
        new_run: NewRun,
        home: Sequence[str] = (),
        is_pipe: bool = False,
    ) -> None:
        self._read, self._new_run, self._given_home = read, new_run, home
        self.reading, self.survey, self.watch = read(), Survey(), Watch()
        self._held: list[Records] | None = []
        run = new_run(home)
        for records in self.reading.read_ahead():
            self.watch.add(step := run.take(records))
            if self._held is not None and (is_pipe or self.survey.records <= _MOST_HELD):
                self._held.append(records)
            else:
                self._held = None
            self.survey.add(records, step.sides)
        self.watch.add(run.finish())
        self.untouched = run.result(self.reading)
        self.placements: list[Placement] = []
        self.unplanted: list[Attack] = []

    @property
    def rounds(self) -> int:
        """How many runs of the detector the plan takes."""
        return len({placement.round for placement in self.placements})

    def plan(
        self,
        seed: int = 0,
        cases: Sequence[Case] = (),
        kinds: Iterable[str] = KINDS,
        most_rounds: int | None = None,
        names: bool = True,
        lists: Context | None = None,
    ) -> None:
        """The compromised ones among the `cases` or, without any, the synthetic `kinds`."""
        survey, chance, home = self.survey, random.Random(seed), self.untouched.summary["home"]
        if not survey.activity:
            raise InputError(
                "nothing to lay attacks on",
                "no home host begins a connection at a known time; see --home",
            )
        survey.feed.shows.update(self.reading.summary.shows)
        if self.reading.summary.packets:
            survey.feed.note_packets(names)
        self.feed = survey.feed.for_recordings() if cases else survey.feed
        addresses = self._addresses = Addresses(survey, home, lists or Context(), chance)
        if cases:
            attacks = [
                recorded_attack(c, addresses, Networks(home), names) for c in cases if c.compromises
            ]
        else:
            attacks = [
                a for k in kinds for a in synthetic_attacks(KINDS[k], addresses, survey.feed, seed)
            ]
        hosts = (host for host in self.untouched.hosts if host.priority != "low")
        usable = usable_hosts(survey, {address for host in hosts for address in host.addresses})
        self._place = partial(placed, attacks, usable, seed)
        self._spared = math.ceil(len(usable) / 2)
        self.placements, self.unplanted = self._place(most_rounds or (len(attacks) if cases else 1))

    def for_a_sensor(self) -> list[Placement]:
        """All in one round. Half of the hosts stay clean, so that there is an FP rate."""
        return self._place(1, self._spared)[0]

    def home_with(self, placements: Sequence[Placement]) -> list[str]:
        """The home networks for a run of these."""
        if any(placement.stand_in for placement in placements):
            return [*self.untouched.summary["home"], stand_ins.NETWORK]
        return list(self._given_home)

    def run(self, number: int) -> list[Trial]:
        """One round."""
        placements = [one for one in self.placements if one.round == number]
        laid = self._laid(placements)
        run, watch = self._new_run(self.home_with(placements)), Watch()
        layers = [*self._pasts(placements), *(layer for _, layer, _ in laid)]
        for records in overlaid(self._batches(), layers):
            watch.add(run.take(records))
        watch.add(run.finish())
        known = {_subject(i): i["priority"] for i in reversed(self.untouched.incidents)}
        new = [
            (incident, watch.report(incident))
            for incident in run.result(self.reading).incidents
            if _rank(incident["priority"]) > _rank(known.get(_subject(incident)))
        ]
        return [self._judged(Trial(placement), truth, new) for placement, _, truth in laid]

    def labelled(self, placements: Sequence[Placement]) -> Iterator[Records]:
        """A round's traffic, for a sensor. All but the attacks is presumed normal."""
        labels = [(layer, NORMAL) for layer in self._pasts(placements)]
        labels += [
            (layer, placement.attack.label) for placement, layer, _ in self._laid(placements)
        ]
        layers = [
            one._replace(records=one.records.relabelled(1, ("", label))) for one, label in labels
        ]
        return overlaid((r.relabelled(1, ("", NORMAL)) for r in self._batches()), layers)

    def _pasts(self, placements: Sequence[Placement]) -> list[Layer]:
        """Of the stand-ins, from when their hosts were first active."""
        survey, pasts = self.survey, []
        for placement in placements:
            if address := placement.stand_in:
                start = min(survey.activity[placement.host].values())
                pasts.append(stand_ins.past_of(address, start, survey.named_share, self._addresses))
        return [as_shown(past, survey.feed) for past in pasts]

    def _batches(self) -> Iterable[Records]:
        return self._read().read_ahead() if self._held is None else self._held

    def _laid(
        self, placements: Sequence[Placement]
    ) -> list[tuple[Placement, Layer, Sequence[Compromise]]]:
        laid = []
        for placement in placements:
            if placement.attack.lay:
                layer, truth = placement.attack.lay(placement.address, placement.start)
                laid.append((placement, as_shown(layer, self.feed), truth))
        return laid

    def _judged(
        self, trial: Trial, truth: Sequence[Compromise], new: list[tuple[Description, Report]]
    ) -> Trial:
        attack, host = trial.placement.attack, trial.placement.host
        no_peers = {None, *self.survey.resolvers}
        for incident, report in new:
            is_on_it = trial.placement.address in report.ends.sources | report.ends.targets
            if not is_on_it and attack.level != "recorded":
                continue
            names_no_peer = incident["targets"] > 1 or incident["dst"] in no_peers
            is_of_its_kind = report.activity in attack.activities and names_no_peer
            if is_of_its_kind or any(one.is_at(report.ends) for one in truth):
                trial.incidents.append(incident)
                trial.reports.append(report)
        if ranked := rank_hosts(trial.incidents):
            others = (real for real in self.untouched.hosts if host not in real.addresses)
            trial.rank = 1 + sum(real.risk > ranked[0].risk for real in others)
        return trial


def _subject(incident: Description) -> tuple[object, ...]:
    return tuple(incident[name] for name in ("activity", "src", "dst", "port"))


def _rank(priority: str | None) -> int:
    return (None, *PRIORITIES).index(priority)
