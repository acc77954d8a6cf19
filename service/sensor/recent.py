"""A sample of a run's recent records: to try a verdict on, and to say what is usual."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from flowgauge.eval.metrics.overlap import fingerprints
from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.compiled import Floats
from flowgauge.feature_extractor.base.records import OPEN, Records
from flowgauge.feature_extractor.base.schema import Column
from flowgauge.service.detector.classifier.families import family_of
from flowgauge.service.detector.classifier.inputs import INPUTS
from flowgauge.service.detector.scored import Output
from flowgauge.service.state.codec import Packable, PackedRecords
from flowgauge.service.state.documents.learning import UsualValues

SAMPLE_SIZE = 2048  # of each kind of record, each day
_QUIET = "quiet"  # the other kinds are the families of attack, so that a flood displaces no scan
_DAY_S, _USUAL_LIFE_S = 86400, 3600


class Reservoir(Packable):
    """A uniform sample, which is the same however the records were cut into batches."""

    seen: int = 0
    records: PackedRecords = Records.blank(0)

    def add(self, records: Records, rows: np.typing.NDArray[np.intp]) -> None:
        """Offer these rows."""
        numbers = self.seen + np.arange(len(rows))
        draws = fingerprints([numbers, numbers]) % (numbers + 1).astype(np.uint64)
        places = np.where(numbers < SAMPLE_SIZE, numbers, draws.astype(int))
        self.seen += len(rows)
        if not (is_taken := places < SAMPLE_SIZE).any():
            return
        taken = replace(records, metadata=None)[rows[is_taken]].relabelled(0, [""])
        if growth := min(self.seen, SAMPLE_SIZE) - len(self.records):
            self.records = Records.concat([self.records, Records.blank(growth)])
        self.records.keys[places[is_taken]] = taken.keys
        self.records.features[:, places[is_taken]] = taken.features
        self.records.category_names.update(taken.category_names)


class Recent(Packable):
    """Of the last two days on which the run had traffic, by the service's clock."""

    days: dict[int, dict[str, Reservoir]] = {}  # each by kind
    usual_at: tuple[int, float] = (0, 0)  # so many quiet records had been seen, and when

    def add(self, output: Output, now: float) -> None:
        """Each alert as it was when raised, and each connection that ended without one."""
        rows = output.rows
        today = self.days.setdefault(int(now // _DAY_S), {})
        self.days = dict(list(self.days.items())[-2:])
        activities = rows.scores["activity"]
        kinds = {_QUIET: ~rows.scores["alert"] & (rows.records.keys["stage"] != OPEN)}
        for number in np.flatnonzero(np.bincount(activities[output.raises])):
            family = family_of(rows.activities[number])
            kinds[family] = kinds.get(family, False) | (output.raises & (activities == number))
        for kind, members in kinds.items():
            if members.any():
                today.setdefault(kind, Reservoir()).add(rows.records, np.flatnonzero(members))

    def sample(self) -> tuple[Records, Floats]:
        """The records, and for each how many it stands for."""
        parts = [part for day in self.days.values() for part in day.values()]
        weights = [part.seen / len(part.records) for part in parts]
        sizes = [len(part.records) for part in parts]
        return Records.concat([part.records for part in parts]), np.repeat(weights, sizes)

    def usual_if_stale(self, now: float, is_last: bool) -> dict[str, UsualValues] | None:
        """By feature, among the quiet records, unless the last answer is good enough."""
        quiet = [day[_QUIET] for day in self.days.values() if _QUIET in day]
        seen, (seen_then, then) = sum(part.seen for part in quiet), self.usual_at
        is_due = is_last or seen >= 2 * seen_then or now >= then + _USUAL_LIFE_S
        if not seen or seen == seen_then or not is_due:
            return None
        self.usual_at = seen, now
        table = to_table(Records.concat([part.records for part in quiet]))
        columns = ((column, table[column.name].drop_null()) for column in INPUTS)
        return {column.name: _usual(column, v) for column, v in columns if len(v)}


def _usual(column: Column, values: pa.ChunkedArray) -> UsualValues:
    if column.kind == "category":
        distinct, counts = np.unique(values.to_numpy(), return_counts=True)
        commonest, count = str(distinct[counts.argmax()]), counts.max()
        text = f"most often {commonest} ({count / len(values):.0%})"
        return UsualValues(text=text, commonest=commonest)
    ranks = np.rint(np.array([0.05, 0.5, 0.95]) * (len(values) - 1)).astype(int)
    low, median, high = np.sort(values.to_numpy())[ranks].tolist()
    ends = dict.fromkeys(f"{round(end, 2):,.12g}" for end in (low, high))
    return UsualValues(text=f"usually {' to '.join(ends)}", low=low, median=median, high=high)
