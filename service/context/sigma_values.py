"""Turns a Sigma rule's tree of conditions into tests of the fields that we have."""

import difflib
import ipaddress
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sigma import conditions, types

from flowgauge.service.detector.detections.columns import Column
from flowgauge.service.detector.detections.fields import Field
from flowgauge.service.detector.detections.matching import passing
from flowgauge.service.detector.detections.sources import SOURCES
from flowgauge.service.state.detections import Condition, Test

_JOINS: dict[type, Any] = {
    conditions.ConditionAND: "all",
    conditions.ConditionOR: "any",
    conditions.ConditionNOT: "none",
}
_WILDCARDS = {types.SpecialChars.WILDCARD_MULTI: ".*", types.SpecialChars.WILDCARD_SINGLE: "."}
_FLAGS = {"true": "1", "t": "1", "1": "1", "false": "0", "f": "0", "0": "0"}
_NOT_IN_AN_ADDRESS = "[^0-9a-fA-F.:*?]", "it holds only addresses"


class UnsupportedError(Exception):
    """The message says why a rule cannot be used."""


class Translator:
    """For one rule. `doubts` gathers the values that no row can ever have."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.doubts: list[str] = []

    def field(self, name: str) -> Field:
        """By the name that a rule gives it."""
        fields = SOURCES[self.source].fields
        if name not in fields:
            close = difflib.get_close_matches(name, fields, 1, 0.8)
            near = f"; did you mean `{close[0]}`?" if close else ""
            raise UnsupportedError(f"`{self.source}` has no field `{name}` here{near}")
        return fields[name]

    def condition(self, node: Any) -> Condition | Test:
        """Of pySigma's tree."""
        if isinstance(node, conditions.ConditionFieldEqualsValueExpression):
            return any_of(list(self._tests(node.field, node.value)))
        if type(node) not in _JOINS:
            raise UnsupportedError("it searches for a keyword, without naming a field")
        parts, join = [self.condition(part) for part in node.args], _JOINS[type(node)]
        return any_of(parts) if join == "any" else Condition(join=join, parts=tuple(parts))

    def _tests(self, name: str, value: Any) -> Iterator[Condition | Test]:
        field, exists = self.field(name), Test(field=name, operator="exists")
        match value:
            case types.SigmaExpansion():
                for each in value.values:
                    yield from self._tests(name, each)
            case types.SigmaExists() if value:
                yield exists
            case types.SigmaExists() | types.SigmaNull():
                yield Condition(join="none", parts=(exists,))
            case types.SigmaString() if str(value) in ("", "-"):  # as logs write what is absent
                yield Condition(join="none", parts=(exists,))
            case _:
                operator, text = _test(name, field, value)
                test = Test.model_validate({"field": name, "operator": operator, "values": [text]})
                if reason := _why_never(field, test, value):
                    self.doubts.append(f"`{name}` can never be `{_written(value)}`: {reason}")
                yield test


def any_of(parts: list[Condition | Test]) -> Condition | Test:
    """Tests that differ only in their values become one."""
    values: dict[tuple[str, Any], list[str]] = {}
    for part in parts:
        if isinstance(part, Test):
            values.setdefault((part.field, part.operator), []).extend(part.values)
    tests = [Test(field=f, operator=o, values=tuple(some)) for (f, o), some in values.items()]
    parts = [*tests, *(part for part in parts if isinstance(part, Condition))]
    return parts[0] if len(parts) == 1 else Condition(join="any", parts=tuple(parts))


def _test(name: str, field: Field, value: Any) -> tuple[str, str]:
    """An operator and its value."""
    match value:
        case types.SigmaString() | types.SigmaRegularExpression() if value.contains_placeholder():
            raise UnsupportedError(f"`{name}` has a placeholder, which nothing fills in")
        case types.SigmaTimestampPart() | types.SigmaCompareExpression(types.SigmaTimestampPart()):
            raise UnsupportedError(f"`{name}` asks for a part of a time")
        case types.SigmaCIDRExpression() if field.kind == "address":
            return "within", str(value.network)
        case types.SigmaCompareExpression() if field.kind == "number":
            return value.op.name.lower(), str(value.number)
        case types.SigmaRegularExpression() if field.kind != "flag":
            flags = "".join(sorted(value.sigma_to_re_flag[flag] for flag in value.flags))
            return "matches", _checked(name, f"(?{flags})" * bool(flags) + str(value.regexp))
        case types.SigmaCasedString() if field.kind == "text":
            return "matches", _checked(name, "(?s)" + _expression(value))
        case types.SigmaString() if value.contains_special() and field.kind != "flag":
            return "matches", _checked(name, "(?is)" + _expression(value))
        case types.SigmaString() | types.SigmaNumber() | types.SigmaBool():
            return _equality(name, field, _written(value).lower())
    raise UnsupportedError(f"`{name}` has a modifier that cannot be used with it")


def _equality(name: str, field: Field, text: str) -> tuple[str, str]:
    try:
        match field.kind:
            case "address":
                return "within", str(ipaddress.ip_network(text, strict=False))
            case "number":
                return "eq", str(float(text))
            case "flag":
                return "eq", _FLAGS[text]
    except (ValueError, KeyError):
        wanted = {"address": "an address", "number": "a number", "flag": "true or false"}
        raise UnsupportedError(f"`{name}` is {wanted[field.kind]}, and `{text}` is not") from None
    return "is", text


def _written(value: Any) -> str:
    if isinstance(value, types.SigmaString) and not value.contains_special():
        return "".join(map(str, value.iter_parts()))  # without its escapes
    return str(getattr(value, "regexp", value))


def _expression(value: types.SigmaString) -> str:
    parts = ["^", *(_WILDCARDS.get(p) or _escaped(p) for p in value.iter_parts()), "$"]  # type: ignore[arg-type]
    parts = parts[2:] if parts[1] == ".*" else parts
    return "".join(parts[:-2] if parts[-2:] == [".*", "$"] else parts)


def _escaped(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def _checked(name: str, expression: str) -> str:
    """In a group, as it will stand among others."""
    try:
        pc.match_substring_regex(pa.array([""]), f"(?:{expression})")
    except pa.ArrowInvalid as error:
        raise UnsupportedError(f"the expression for `{name}` is not RE2's: {error}") from None
    return expression


def _needs_a_capital(test: Test) -> bool:
    """Whether an expression that minds case has a capital, outside escapes and classes."""
    (expression,) = test.values
    if test.operator != "matches" or re.match(r"\(\?\w*i", expression):
        return False
    return bool(re.search("[A-Z]", re.sub(r"\\.|\[.*?\]|\(\?P", "", expression)))


def _why_never(field: Field, test: Test, value: Any) -> str | None:
    words = field.vocabulary
    if words and not passing(test, Column.of_vocabulary(words)).any():
        return f"it is one of {', '.join(dict.fromkeys(words))}"
    if field.is_lower and _needs_a_capital(test):
        return "it is kept in lower case"
    never = _NOT_IN_AN_ADDRESS if field.kind == "address" and test.operator == "matches" else None
    if (never := field.never or never) and isinstance(value, types.SigmaString):
        return never[1] if re.search(never[0], str(value)) else None
    return None
