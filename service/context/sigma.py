"""Sigma rules, as pySigma parses them, turned into the detector's own."""

import math
import re
import uuid
from collections.abc import Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from sigma.collection import SigmaCollection
from sigma.correlations import SigmaCorrelationCondition, SigmaCorrelationRule
from sigma.exceptions import SigmaError
from sigma.rule import SigmaRule

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.text.label_names import LONGEST_NAME
from flowgauge.service.context.sigma_values import Translator, UnsupportedError, any_of
from flowgauge.service.detector.detections.sources import CATEGORIES, SOURCES
from flowgauge.service.state.detections import (
    ACTIVITY_PREFIX,
    MOST_RULES,
    Condition,
    Correlation,
    Detection,
    RuleProblem,
)

LARGEST_FILE = 1 << 20
LONGEST_SPAN_S = 31 * 86_400
_LONGEST_TITLE = 200
# They are for people, so a slip in one must not cost the rule.
_UNREAD = (
    *("date", "modified", "status", "author", "description", "license", "related"),
    *("references", "falsepositives", "fields"),
)

Rule = SigmaRule | SigmaCorrelationRule


class Translated(NamedTuple):
    """The rules that can be used, and what is wrong with any."""

    rules: list[Detection]
    problems: list[RuleProblem]


class _Loader(yaml.CSafeLoader):
    """YAML libraries keep the last of two equal keys, which would drop a test in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                problem = f"`{key.value}` stands twice; give its values as one list"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_documents(path: Path) -> list[Any]:
    """The YAML documents of a file. Raises `InputError`, naming the line."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(path, f"a file of rules has at most {LARGEST_FILE >> 20} MB")
        documents = [d for d in yaml.load_all(path.read_bytes(), _Loader) if d is not None]
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from None
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(path, f"{line}it is not YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(path, f"it is not YAML: {str(error).splitlines()[0]}") from None
    if not documents or not all(isinstance(document, dict) for document in documents):
        raise InputError(path, "it holds no Sigma rule")
    return documents


def translate(files: Mapping[Path, list[Any]]) -> Translated:
    """All together, since a correlation or a filter may name a rule in another file."""
    problems: list[RuleProblem] = []
    parsed = list(_parsed(files, problems))
    sound = [rule for _, rule in parsed if not rule.errors]
    collection = SigmaCollection(sound, resolve_references=False)  # which applies the filters
    rules: dict[str, Detection] = {}
    only_counted = _only_counted(collection)
    for path, rule in parsed:
        about = {"path": str(path), "title": str(rule.title or "untitled")[:_LONGEST_TITLE]}
        try:
            if rule.errors:
                raise UnsupportedError(str(rule.errors[0]))
            if not isinstance(rule, Rule) or id(rule) in only_counted:
                continue
            detection, doubts = _detection(rule, about["title"], collection)
            if rules.get(detection.activity, detection) != detection:
                raise UnsupportedError("another rule has the same name or title")
            if len(rules) == MOST_RULES:
                raise UnsupportedError(f"there are over {MOST_RULES:,} rules")
            rules[detection.activity] = detection
            problems += [RuleProblem(**about, text=doubt, is_used=True) for doubt in doubts[:1]]
        except (UnsupportedError, SigmaError, RecursionError) as error:
            problems.append(RuleProblem(**about, text=str(error), is_used=False))
    return Translated(list(rules.values()), problems)


def _parsed(files: Mapping[Path, list[Any]], problems: list[RuleProblem]) -> Iterator[Any]:
    """Each rule or filter, after its path."""
    for path, documents in files.items():
        # A document with an `action` changes those after it. Any other stands or falls alone.
        is_linked = any("action" in document for document in documents)
        for some in [documents] if is_linked else [[document] for document in documents]:
            try:
                found = SigmaCollection.from_dicts(
                    [*map(_essentials, some)], True, collect_filters=True, resolve_references=False
                )
                if found.errors and not (found.rules or found.filters):
                    raise found.errors[0]
                yield from ((path, rule) for rule in [*found.rules, *found.filters])
            # pySigma does not check the type of every value before it uses it.
            except (ValueError, TypeError, AttributeError, KeyError, RecursionError) as error:
                title = str(some[0].get("title", "untitled"))[:_LONGEST_TITLE]
                text = f"it is not valid Sigma: {error}"
                problems.append(RuleProblem(path=str(path), title=title, text=text, is_used=False))


def _essentials(document: dict[str, Any]) -> dict[str, Any]:
    """A copy, since pySigma changes what it is given. It takes only a UUID for an id."""
    kept = {key: deepcopy(value) for key, value in document.items() if key not in _UNREAD}
    try:
        uuid.UUID(str(kept.get("id")))
    except ValueError:
        kept.pop("id", None)
    return kept


def _only_counted(collection: SigmaCollection) -> set[int]:
    """A rule that a correlation counts has no findings of its own, unless that says `generate`."""
    counted: dict[bool, set[int]] = {False: set(), True: set()}
    for rule in collection.rules:
        if isinstance(rule, SigmaCorrelationRule):
            found = (_named(each.reference, collection) for each in rule.rules or [])
            counted[rule.generate] |= {id(each) for each in found if isinstance(each, SigmaRule)}
    return counted[False] - counted[True]


def _named(reference: str, collection: SigmaCollection) -> Rule | None:
    try:
        return collection[reference]
    except SigmaError:
        return None


def _detection(rule: Rule, title: str, collection: SigmaCollection) -> tuple[Detection, list[str]]:
    plain = [rule] if isinstance(rule, SigmaRule) else list(_counted(rule, collection))
    if len(sources := {_source(each) for each in plain}) != 1:
        raise UnsupportedError("a correlation must count rules of one log source")
    translator = Translator(sources.pop())
    trees = [condition.parsed for each in plain for condition in each.detection.parsed_condition]
    slug = re.sub(r"\W+", "_", (rule.name or title).lower()).strip("_")
    fields = {
        "activity": (ACTIVITY_PREFIX + slug)[:LONGEST_NAME],
        "title": title,
        "level": str(rule.level or "medium"),
        "tags": [str(tag).lower() for tag in rule.tags],
        "source": translator.source,
        "condition": Condition(join="all", parts=(any_of([*map(translator.condition, trees)]),)),
        "correlation": None if isinstance(rule, SigmaRule) else _correlation(rule, translator),
    }
    return Detection.model_validate(fields), translator.doubts


def _counted(rule: SigmaCorrelationRule, collection: SigmaCollection) -> Iterator[SigmaRule]:
    if str(rule.type) not in ("event_count", "value_count"):
        raise UnsupportedError("of the correlations, only event_count and value_count can be used")
    for reference in (each.reference for each in rule.rules or []):
        if not isinstance(counted := _named(reference, collection), SigmaRule):
            what = "is a correlation itself" if counted else "is missing, or has a fault"
            raise UnsupportedError(f"the rule that it counts, `{reference}`, {what}")
        yield counted


def _source(rule: SigmaRule) -> str:
    given = rule.logsource
    parts = [str(part or "").lower() for part in (given.product, given.service, given.category)]
    product, service, category = parts
    if product in ("", "zeek"):
        if service in SOURCES:
            return service
        if not service and category in CATEGORIES:
            return CATEGORIES[category]
    named = " ".join(filter(None, parts))
    raise UnsupportedError(f"its log source, `{named}`, is not one that flowgauge has")


def _correlation(rule: SigmaCorrelationRule, translator: Translator) -> Correlation:
    condition, group_by = rule.condition, tuple(rule.group_by or ())
    assert isinstance(condition, SigmaCorrelationCondition)  # the other kind is for temporal ones
    if condition.op.name not in ("GT", "GTE"):
        raise UnsupportedError("a count can be compared only by `gt` or `gte`")
    distinct = condition.fieldref if str(rule.type) == "value_count" else None
    if isinstance(distinct, list):
        raise UnsupportedError("a value_count can count only one field")
    for name in filter(None, [*group_by, distinct]):
        if translator.field(name).is_list:
            raise UnsupportedError(f"`{name}` has several values, so a correlation cannot use it")
    if not 0 < rule.timespan.seconds <= LONGEST_SPAN_S:
        raise UnsupportedError("a timespan is from a second to 31 days")
    is_above = condition.op.name == "GT"
    least = math.floor(condition.count) + 1 if is_above else math.ceil(condition.count)
    return Correlation(
        group_by=group_by, distinct=distinct, least=max(least, 1), span_s=rule.timespan.seconds
    )
