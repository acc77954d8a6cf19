"""The user's rules at work: records in, findings out, however they are cut into batches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.detections import novelty
from flowgauge.service.detector.detections.assets import AssetIndex
from flowgauge.service.detector.detections.columns import Column
from flowgauge.service.detector.detections.matching import Matcher, passing, sieves_for
from flowgauge.service.detector.detections.novelty import Novelty
from flowgauge.service.detector.detections.rows import Rows
from flowgauge.service.detector.detections.sources import SOURCES
from flowgauge.service.detector.detections.watch import Watch
from flowgauge.service.detector.home import Home
from flowgauge.service.detector.identities import Asset
from flowgauge.service.state.detections import Detection, RuleUse

_ROLES = ("src_role", "dst_role")


def stored_rules(rules: Sequence[Detection], assets: Sequence[Asset]) -> dict[str, Any]:
    """As plain values. Without a rule, nothing reads the assets."""
    return {
        "rules": [rule.model_dump() for rule in rules],
        "assets": [asset._asdict() for asset in assets] if rules else [],
    }


class _SourceRules:
    """The rules that read one source."""

    def __init__(self, name: str, rules: list[Detection]) -> None:
        self.rules, self.sieves = rules, sieves_for(rule.condition for rule in rules)
        self.fields = set().union(*(rule.fields() for rule in rules))
        self.readers = {key: field.read for key, field in SOURCES[name].fields.items()}


class Detections:
    """Give it each batch once `Home` has observed it."""

    def __init__(self, rules: Sequence[Detection] = (), assets: Sequence[Asset] = ()) -> None:
        self._watches: dict[str, Watch] = {}  # by activity
        self._novelty: dict[str, Novelty] = {}  # by source
        self._shown: dict[str, set[str]] = {}  # by source: the fields that have had a value
        self.use(rules, assets)

    def use(self, rules: Sequence[Detection], assets: Sequence[Asset]) -> None:
        """From now on. A rule that has not changed keeps its counts."""
        self.rules, self._assets = list(rules), list(assets) if rules else []
        self._index, by_source = AssetIndex(self._assets), defaultdict(list)
        for rule in rules:
            by_source[rule.source].append(rule)
        self._sources = {name: _SourceRules(name, own) for name, own in sorted(by_source.items())}
        roles = Column.of_vocabulary(self._index.all_roles)
        self._roleless = {
            rule.activity: test.field
            for rule in rules
            for test in rule.condition.tests()
            if test.field in _ROLES and test.values and not passing(test, roles).any()
        }
        now = {rule.activity: rule for rule in rules}
        self._watches = {key: w for key, w in self._watches.items() if w.rule == now.get(key)}
        self._novelty = {key: n for key, n in self._novelty.items() if self._reads_novelty(key)}

    def use_stored(self, rules: Sequence[Any] = (), assets: Sequence[Any] = ()) -> None:
        """As `use`, from what `stored_rules` gave."""
        self.use([*map(Detection.model_validate, rules)], [Asset(**asset) for asset in assets])

    def continued(self) -> "Detections":
        """A copy for the next input, which remembers only who has met whom."""
        return self.restored(self.state() | {"watches": {}, "shown": {}})

    def observe(self, records: Records, home: Home, learner: FindingLearner) -> list[Finding]:
        """Take the next batch."""
        findings = []
        for name, own in self._sources.items():
            source = SOURCES[name]
            if (table := source.table_in(records)) is None and name != "conn":
                continue
            if len(rows := Rows(source.kind, records, table, home, self._index, own.readers)):
                made = sorted(self._findings(name, rows, learner), key=lambda pair: pair[0])
                findings += [finding for _, finding in made]
        return sorted(findings, key=lambda finding: (finding.row, finding.time))

    def finish(self, learner: FindingLearner) -> list[Finding]:
        """The input has ended."""
        return [f for _, watch in sorted(self._watches.items()) for f in watch.finish(learner)]

    def uses(self) -> list[RuleUse]:
        """How each rule has fared."""
        matches = {activity: watch.matches for activity, watch in self._watches.items()}
        return [
            RuleUse(
                activity=rule.activity,
                title=rule.title,
                level=rule.level,
                matches=matches.get(rule.activity, 0),
                lack=self._lack(rule),
            )
            for rule in self.rules
        ]

    @property
    def warnings(self) -> list[str]:
        """One for each thing that is lacking, with the rules that read it."""
        titles = defaultdict(list)
        for rule in self.rules:
            titles[self._lack(rule)].append(f'"{rule.title}"')
        return [f"{lack}, for {', '.join(some)}" for lack, some in titles.items() if lack]

    @property
    def caps_reached(self) -> dict[str, int]:
        """How often a table was full."""
        counts = [watch.counts for watch in self._watches.values() if watch.counts]
        tables = {
            "pairs and peers": [each.table for each in self._novelty.values()],
            "counts": [table for each in counts for table in (each.groups, each.values)],
        }
        evicted = {
            f"rules' {name} forgotten early by a full table": sum(
                int(table.lookup.header["evicted"][0]) for table in some
            )
            for name, some in tables.items()
        }
        return {name: count for name, count in evicted.items() if count}

    def state(self) -> dict[str, Any]:
        """As plain values and arrays, for a snapshot."""
        return {
            "given": stored_rules(self.rules, self._assets),
            "watches": {key: watch.state() for key, watch in sorted(self._watches.items())},
            "novelty": {name: each.state() for name, each in sorted(self._novelty.items())},
            "shown": {name: sorted(fields) for name, fields in sorted(self._shown.items())},
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """The reverse of `state`."""
        (detections := cls()).use_stored(**state["given"])
        rules = {rule.activity: rule for rule in detections.rules}
        for key, stored in state["watches"].items():
            detections._watches.setdefault(key, Watch(rules[key])).restore(stored)
        for name, stored in state["novelty"].items():
            detections._novelty.setdefault(name, Novelty()).restore(stored)
        detections._shown = {name: set(fields) for name, fields in state["shown"].items()}
        return detections

    def _lack(self, rule: Detection) -> str | None:
        """What it reads that the feed or the asset file has not shown, in words."""
        if field := self._roleless.get(rule.activity):
            return f"no asset has the role that `{field}` asks for"
        if (shown := self._shown.get(rule.source)) is None:
            return f"the feed has shown no `{rule.source}` rows"
        if missing := sorted(rule.fields() - shown - set(_ROLES)):
            return f"the feed has shown no {' or '.join(f'`{name}`' for name in missing)}"
        return None

    def _reads_novelty(self, name: str) -> bool:
        return name in self._sources and not self._sources[name].fields.isdisjoint(novelty.FIELDS)

    def _findings(
        self, name: str, rows: Rows, learner: FindingLearner
    ) -> Iterator[tuple[int, Finding]]:
        own = self._sources[name]
        if self._reads_novelty(name):
            if name not in self._novelty:
                self._novelty[name] = Novelty()
            rows.novel = self._novelty[name].observe(rows.meetings(), own.fields)
        if not rows.has_ends.any():
            return
        shown = self._shown.setdefault(name, set())
        unseen = own.fields - shown - set(_ROLES)
        shown |= {field for field in unseen if rows.column(field).is_present().any()}
        matcher = Matcher(rows, own.sieves)
        for rule in own.rules:
            if (marked := matcher.meeting(rule.condition)).any():
                if rule.activity not in self._watches:
                    self._watches[rule.activity] = Watch(rule)
                chosen = np.flatnonzero(marked & rows.has_ends)
                yield from self._watches[rule.activity].add(rows, chosen, learner)
