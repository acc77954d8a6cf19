"""Each test changes a definition between writing and reading, as a later release would."""

from typing import Annotated

import msgpack
import numpy as np
import pytest

from flowgauge.feature_extractor.base.compiled import I64, Struct
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import ROW
from flowgauge.service.state import arrays
from flowgauge.service.state.codec import (
    ByState,
    Packable,
    UnreadableError,
    pack,
    unpack,
    unpack_as,
)
from flowgauge.service.state.messages.message import read_message
from flowgauge.service.state.messages.traffic import Observed
from flowgauge.service.state.snapshot import digests_of, join, split
from tests.stored.version1 import sensors


def read_as(fields, monkeypatch):
    monkeypatch.setattr(arrays, "_name_of", lambda _: "Flow")
    packed = pack(np.array([(1, 2)], [("start", "<i8"), ("deadline", "<i8")]))
    monkeypatch.setattr(arrays, "_dtype_called", lambda *_: np.dtype([(f, "<i8") for f in fields]))
    return dict(zip(fields, unpack(packed)[0].tolist(), strict=True))


def test_swapped_and_added_fields_keep_their_meaning(monkeypatch):
    found = read_as(["deadline", "vlan", "start"], monkeypatch)
    assert found == {"start": 1, "deadline": 2, "vlan": 0}


def test_a_renamed_field_is_not_reset_in_silence(monkeypatch):
    with pytest.raises(UnreadableError):
        read_as(["start", "deadline_ns"], monkeypatch)


def test_structs_that_share_a_name_each_come_back_as_themselves():
    layouts = ({"one": I64, "other": I64}, {"one": I64}, {"other": I64})
    namesakes = [type("Twin", (Struct,), {"__annotations__": fields}) for fields in layouts]
    for kind in namesakes:
        assert unpack(pack(kind.zeros(1))).dtype == kind.dtype


def test_a_feature_that_a_batch_lacks_is_missing():
    plain = Observed(sensor="s", records=Records.blank(1)).model_dump()
    plain["records"] |= {"feature_names": ["count", "duration"], "features": np.array([[7.0], [3]])}
    features = read_message(pack(plain)).records.features[:, 0]
    assert (features[ROW["count"]], features[ROW["duration"]]) == (7, 3)
    assert np.isnan(features).sum() == len(features) - 2


class Timer:
    def __init__(self, milliseconds):
        self.milliseconds = milliseconds

    def state(self):
        return vars(self)

    @classmethod
    def restored(cls, state):
        return cls(**state)

    @classmethod
    def from_version1(cls, stored):
        return {"milliseconds": stored["seconds"] * 1000}


class Inner(Packable):
    timer: Annotated[Timer, ByState]
    tokens: int = 0

    @classmethod
    def from_version1(cls, stored):
        return stored | {"tokens": stored["credit"]}


class Outer(Packable):
    parts: list[Inner]

    @classmethod
    def from_version1(cls, stored):
        return {"parts": [stored["part"]]}


def test_migrations_run_from_the_outside_in_and_only_once():
    migrated = unpack_as(
        Outer, msgpack.packb([1, {"part": {"credit": 3, "timer": {"seconds": 2}}}])
    )
    for outer in (migrated, unpack_as(Outer, pack(migrated))):
        assert [(part.tokens, part.timer.milliseconds) for part in outer.parts] == [(3, 2000)]
    with pytest.raises(ValueError, match="unsound outer of version 1"):
        unpack_as(Outer, msgpack.packb([1, {}]))


class Delay(Packable):
    milliseconds: int

    @classmethod
    def from_version1(cls, stored):
        return {"seconds": stored["minutes"] * 60}

    @classmethod
    def from_version2(cls, stored):
        return {"milliseconds": stored["seconds"] * 1000}


@pytest.mark.parametrize(
    "stored", [[1, {"minutes": 1}], [2, {"seconds": 60}], [3, {"milliseconds": 60_000}]]
)
def test_migrations_chain_from_the_version_that_was_stored(stored):
    assert unpack_as(Delay, msgpack.packb(stored)).milliseconds == 60_000


def test_a_snapshot_changes_only_in_the_components_that_did():
    sensor = sensors()["replay"]
    before = split("replay", sensor)
    sensor.now += 1
    after = split("replay", sensor)
    assert len(after) > 2
    assert dict(digests_of(after).items() - digests_of(before).items()).keys() == {"replay"}
    joined = join(after)["replay"].validated(type(sensor).model_validate)
    assert pack(joined) == pack(unpack_as(type(sensor), pack(sensor)))
