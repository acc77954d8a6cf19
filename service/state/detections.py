"""A Sigma rule as the detector takes it: plain data, which a message can carry."""

from collections.abc import Iterator
from typing import Literal

from pydantic import ConfigDict, Field

from flowgauge.service.state.codec import Packable

Level = Literal["informational", "low", "medium", "high", "critical"]
ACTIVITY_PREFIX = "rule_"
MOST_RULES = 2000


class Test(Packable):
    """Passed by a row in which the field meets any of the values."""

    model_config = ConfigDict(frozen=True)  # so that rules can share its result

    field: str
    # `is` compares text in lower case, `matches` takes RE2's expressions and `within` networks.
    operator: Literal["is", "matches", "within", "eq", "lt", "lte", "gt", "gte", "exists"]
    values: tuple[str, ...] = ()


class Condition(Packable):
    """Tests, and further conditions, joined."""

    join: Literal["all", "any", "none"]
    parts: tuple["Test | Condition", ...]

    def tests(self) -> Iterator[Test]:
        """However deep they lie."""
        for part in self.parts:
            yield from [part] if isinstance(part, Test) else part.tests()


class Correlation(Packable):
    """A row matches only once its group has had so many rows, or distinct values, in the span."""

    group_by: tuple[str, ...]
    distinct: str | None  # a field
    least: int
    span_s: int


class Detection(Packable):
    """One rule."""

    activity: str  # of its findings, and its name everywhere
    title: str
    level: Level
    tags: tuple[str, ...] = ()
    source: str  # a key of `SOURCES`
    condition: Condition
    correlation: Correlation | None = None

    def fields(self) -> set[str]:
        """All that it reads."""
        fields = {test.field for test in self.condition.tests()}
        if self.correlation:
            fields |= {*self.correlation.group_by, *filter(None, [self.correlation.distinct])}
        return fields


class RuleUse(Packable):
    """How a rule has fared in a run."""

    activity: str = Field(description="Of its findings")
    title: str
    level: Level
    matches: int = 0
    lack: str | None = Field(None, description="What it reads that nothing has shown so far")


class RuleProblem(Packable):
    """What is wrong with a rule, or with a whole file."""

    path: str
    title: str  # empty for a file
    text: str
    is_used: bool  # all the same

    def __str__(self) -> str:
        if not self.title:
            return f"{self.path}: {self.text}"
        return (
            f'{self.path}: rule "{self.title}"{"" if self.is_used else " is not used"}: {self.text}'
        )
