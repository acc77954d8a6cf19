"""One connection, picked out and put in words."""

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.models.ours import Ours
from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import IDENTITY, LABEL
from flowgauge.service.outputs.flow_ids import flow_ids


def choose_id(records: Records, wanted: int | None, detector: Ours, near: float) -> int:
    """From an id or an alert's `flow_id`. By default, the one that scores nearest to `near`."""
    ids = records.finished().keys["id"]
    if wanted is None:
        return int(ids[abs(detector.score(records)[0].probabilities - near).argmin()])
    if len(named := ids[flow_ids(records.finished().keys) == wanted]):
        return int(named[0])
    if wanted not in ids:
        raise InputError("--id", f"no connection {wanted}; ids go from {ids.min()} to {ids.max()}")
    return wanted


def fields_of(record: Records) -> Figures:
    """Of one record, by column name."""
    return dict(to_table(record).to_pylist()[0])


def identity_of(record: Records) -> Figures:
    """The fields that say which connection it is, and its label."""
    fields = fields_of(record)
    return {column.name: fields[column.name] for column in (*IDENTITY, LABEL)}
