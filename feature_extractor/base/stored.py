"""Turns an object's state into plain values and arrays for a snapshot, and back."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, ClassVar, NamedTuple, Self, get_args, get_origin, get_type_hints


class Stored:
    """Its state is the attributes that the class body annotates, without leading underscores.

    They may be plain values, arrays, dataclasses, named tuples, whatever has `state` and
    `restored`, and lists and dicts of these. One that was not stored keeps its first value.
    """

    is_bare: ClassVar[bool] = False  # stored as its only attribute, with no name around it

    def state(self) -> Any:
        """As plain values and arrays."""
        fields = self._ways().items()
        state = {name.lstrip("_"): way.save(getattr(self, name)) for name, way in fields}
        return state.popitem()[1] if self.is_bare else state

    def restore(self, state: Any) -> None:
        """Take back what `state` gave. Extend it to rebuild what follows from that."""
        for name, way in self._ways().items():
            if self.is_bare or name.lstrip("_") in state:
                setattr(self, name, way.load(state if self.is_bare else state[name.lstrip("_")]))

    @classmethod
    def restored(cls, state: Any) -> Self:
        """A new one, for a class that can be made without arguments."""
        (made := cls()).restore(state)
        return made

    def _ways(self) -> dict[str, "_Way"]:
        kind: type = type(self)
        return _fields(kind)


class _Way(NamedTuple):
    save: Callable[[Any], Any]
    load: Callable[[Any], Any]


_AS_IT_IS = _Way(lambda value: value, lambda value: value)


@functools.cache
def _fields(kind: type) -> dict[str, _Way]:
    hints = get_type_hints(kind).items()
    return {name: _way(hint) for name, hint in hints if get_origin(hint) is not ClassVar}


def _way(hint: Any) -> _Way:
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if hasattr(kind, "restored"):
        return _Way(kind.state, kind.restored)
    if dataclasses.is_dataclass(kind) or hasattr(kind, "_asdict"):
        return _by_field(kind)
    if kind is Counter:
        return _Way(dict, Counter)
    if kind is list:
        return _Way(*map(_over_list, _way(parts[0])))
    if kind is dict:
        return _Way(*map(_over_dict, _way(parts[1])))
    if kind is UnionType and parts[1:] == (NoneType,):
        return _Way(*map(_unless_none, _way(parts[0])))
    return _AS_IT_IS


def _by_field(kind: Any) -> _Way:
    ways = _fields(kind)
    return _Way(
        lambda value: {name: way.save(getattr(value, name)) for name, way in ways.items()},
        lambda state: kind(**{name: ways[name].load(value) for name, value in state.items()}),
    )


def _over_list(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return list if convert in _AS_IT_IS else lambda values: list(map(convert, values))


def _over_dict(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda values: {key: convert(value) for key, value in values.items()}


def _unless_none(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None else convert(value)
