from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from flowgauge.feature_extractor.base.stored import Stored


class Span(NamedTuple):
    first: float
    last: float = 0


@dataclass
class Visit:
    span: Span | None
    ports: Counter[int]


class Guests(Stored):
    is_bare = True
    _visits: dict[str, list[Visit]]

    def __init__(self):
        self._visits = {}


class House(Stored):
    guests: Guests
    _rooms: int

    def __init__(self):
        self.guests, self._rooms, self.scratch = Guests(), 3, object()


STATE = {
    "guests": {
        "a": [{"span": {"first": 1, "last": 2}, "ports": {80: 1}}, {"span": None, "ports": {}}]
    },
    "rooms": 5,
}


def test_annotated_attributes_come_back_with_their_types():
    house = House.restored(STATE)
    first, second = house.guests._visits["a"]
    assert (first.span.last, first.ports.total(), second.span) == (2, 1, None)
    assert house.state() == STATE


def test_what_was_not_stored_keeps_its_default():
    house = House.restored({"guests": {"a": [{"span": {"first": 1}, "ports": {}}]}})
    assert (house._rooms, house.guests._visits["a"][0].span) == (3, (1, 0))
