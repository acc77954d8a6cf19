"""Answers, before a change applies, what it would lose and what else it would change."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic import BaseModel, Field

from flowgauge.eval.metrics.sweep import Prices
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.detector.classifier.river_model import RiverSource
from flowgauge.service.sensor.thresholds import SCOPES
from flowgauge.service.sensor.verdicts import Verdicts
from flowgauge.service.state.codec import unpack_as
from flowgauge.service.state.documents.learning import Verdict
from flowgauge.service.state.documents.sensors import Status
from flowgauge.service.state.messages.retuning import Retuning
from flowgauge.service.store.history import Period
from flowgauge.service.store.incidents import incidents_where
from flowgauge.service.store.sensors import model_file, run_of
from flowgauge.service.store.store import Store
from flowgauge.service.store.verdicts import packed_by_subject
from flowgauge.service.tuning.fates import Fate, Sample
from flowgauge.service.tuning.tuned import Tuned

RECENT_S, MOST_RECENT = 7 * 86_400, 2000
_HIGH_PROBABILITY = 0.9
_LISTED = 10
_ATTACKS = f"""SELECT body FROM verdicts
    WHERE sensor = ? AND label NOT IN ('', '{NORMAL}') AND NOT instr(id, '.') ORDER BY time"""
_RECENT = f"""rowid IN (SELECT rowid FROM incidents INDEXED BY incidents_latest
    WHERE sensor = ?1 AND time > ?2 AND id NOT IN (
        SELECT id FROM verdicts WHERE sensor = ?1 AND label NOT IN ('', '{NORMAL}'))
    ORDER BY time DESC LIMIT {MOST_RECENT}) ORDER BY priority DESC, seen DESC, id"""


class Affected(BaseModel):
    """An incident, and what would happen to it."""

    id: str
    summary: str = Field(description="It may hold text from the network")
    why: str = ""
    already: bool = Field(default=False, description="The tuning in force loses it too")


class Losses(BaseModel):
    """Among the incidents that were judged to be attacks."""

    attacks: int
    lost: list[Affected]
    lowered: list[Affected]


class Others(BaseModel):
    """Among the recent incidents that were not judged to be attacks."""

    tried: int
    go: int
    come: int = Field(description="Of those that are stored, and are quiet now")
    going: list[Affected] = Field(description="The most urgent")
    coming: list[Affected]
    unseen: int = Field(description="An estimate of those that lower thresholds would have added")
    unsilenced: int = Field(description="Alerts and findings that the removed rules have silenced")


@dataclass
class Checker:
    """Keeps what each sensor's verdicts teach, so that a preview costs only what has changed."""

    _verdicts: dict[str, Verdicts] = field(default_factory=dict)
    _one_at_a_time: threading.Lock = field(default_factory=threading.Lock)

    def losses(
        self, store: Store, sensor: Status, change: Retuning, river: RiverSource | None
    ) -> Losses:
        """A verdict from another site is about no incident here."""
        given = (unpack_as(Verdict, body) for (body,) in store.rows(_ATTACKS, sensor.sensor))
        attacks = [verdict for verdict in given if not verdict.origin]
        losses = Losses(attacks=len(attacks), lost=[], lowered=[])
        samples = Sample.of_verdicts(store, attacks) if attacks else []
        for about, before, after in self._compared(store, sensor, change, river, samples):
            if not after.is_raised:
                about.why, about.already = _why_lost(after), not before.is_raised
                losses.lost.append(about)
            elif why := _why_lowered(before, after):
                losses.lowered.append(about.model_copy(update={"why": why}))
        return losses

    def others(
        self, store: Store, sensor: Status, change: Retuning, river: RiverSource | None
    ) -> Others:
        """Of the last week, by the service's clock."""
        recent = incidents_where(store, _RECENT, sensor.sensor, time.time() - RECENT_S)
        samples = [Sample.of_incidents(store, recent)]
        compared = self._compared(store, sensor, change, river, samples)
        going = [about for about, before, after in compared if before.is_raised > after.is_raised]
        coming = [about for about, before, after in compared if before.is_raised < after.is_raised]
        staying = [addition.rule for addition in change.added]
        removed = {removal.rule for removal in change.removed}
        ended = (r for r in sensor.suppressions if r.id in removed and r.rule not in staying)
        return Others(
            tried=len(recent),
            go=len(going),
            come=len(coming),
            going=going[:_LISTED],
            coming=coming[:_LISTED],
            unseen=sum(_added_by_thresholds(store, sensor, change)),
            unsilenced=sum(active.silenced for active in ended),
        )

    def _compared(
        self,
        store: Store,
        sensor: Status,
        change: Retuning,
        river: RiverSource | None,
        samples: list[Sample],
    ) -> list[tuple[Affected, Fate, Fate]]:
        if not (samples := [sample for sample in samples if sample.incidents]):
            return []
        model = model_file(store, sensor.sensor, sensor.promoted)
        with self._one_at_a_time:
            verdicts = self._verdicts.pop(sensor.sensor, None) or Verdicts()
            self._verdicts = {sensor.sensor: verdicts}  # an analyst works on one at a time
            verdicts.become(packed_by_subject(store, sensor.sensor))
            thresholds = {scope: sensor.threshold_of(scope) for scope in SCOPES}
            before = Tuned(thresholds, {rule.id: rule for rule in sensor.suppressions}, verdicts)
            olds = [fate for sample in samples for fate in sample.fates(before, model, river)]
            after = before.after(change, time.time())
            news = [fate for sample in samples for fate in sample.fates(after, model, river)]
        incidents = (incident for sample in samples for incident in sample.incidents)
        abouts = (Affected(id=incident.id, summary=incident.summary) for incident in incidents)
        return list(zip(abouts, olds, news, strict=True))


def _why_lost(fate: Fate) -> str:
    if fate.silenced_by:
        return f"a rule silences it: {fate.silenced_by}"
    if fate.probability:
        return f"its finding, at {fate.probability:.2f}, is under the threshold"
    return "none of its connections reaches the threshold"


def _why_lowered(before: Fate, after: Fate) -> str | None:
    if before.has_finding and not after.has_finding:
        return f"only its alerts remain: {_why_lost(after)}"
    if after.has_finding and after.probability < _HIGH_PROBABILITY <= before.probability:
        return f"its finding falls from {before.probability:.2f} to {after.probability:.2f}"
    if not after.has_finding and after.alerts < before.alerts / 2:
        return f"only {after.alerts} of {before.alerts} kept alerts remain"
    return None


def _added_by_thresholds(store: Store, sensor: Status, change: Retuning) -> Iterator[int]:
    if run := run_of(store, sensor, None):
        for setting in change.thresholds:
            sweep, old = Period(store, run).sweep(setting.scope), sensor.threshold_of(setting.scope)
            if (new := setting.starting_from(old)) < old:
                yield max(sweep.at(new, Prices()).incidents - sweep.at(old, Prices()).incidents, 0)
