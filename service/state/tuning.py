"""A sensor's tuning as a person reads and edits it: the shape of the file and of the API."""

import base64
import binascii
from datetime import UTC, datetime
from typing import Annotated, Any, Final, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError, ValidationError

from flowgauge.eval.metrics.policies import Policy, Probability
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.feature_extractor.text.label_names import given_label
from flowgauge.service.state.codec import Packable, PackedRecords, pack, unpack_versioned
from flowgauge.service.state.documents.learning import Outline
from flowgauge.service.state.documents.thresholds import Scope
from flowgauge.service.state.messages.base import Text
from flowgauge.service.state.names import ANY_SITE, SENSOR_PATTERN
from flowgauge.service.state.soundness import LATEST_TIME
from flowgauge.service.state.suppression import Suppression

VERSION: Final = 1
_LARGEST_CONNECTIONS = 1 << 20  # bytes of one verdict's, unpacked


def _in_utc(moment: datetime) -> datetime:
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if not 0 < moment.timestamp() <= LATEST_TIME:
        raise ValueError("the time is out of range")
    return moment.astimezone(UTC)


def _written(label: str) -> str:
    given_label(label)
    return label


Time = Annotated[datetime, AfterValidator(_in_utc)]
Site = Annotated[str, Field(pattern=rf"{SENSOR_PATTERN}|^\*$")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Entry(_Strict):
    """Who made it, when and why."""

    who: Text = ""
    when: Time | None = None
    why: Text = ""

    def meaning(self) -> dict[str, Any]:
        """All of it that makes a difference when it is applied."""
        return self.model_dump(exclude={"who", "when", "sensor"})


class ThresholdEntry(Entry):
    """With a policy, `value` is where that starts."""

    value: Probability
    policy: Policy | None = None
    until: Time | None = None

    def meaning(self) -> dict[str, Any]:
        """A policy has moved its threshold since, and is not to be set back."""
        return super().meaning() | ({"value": None} if self.policy else {})


class RuleEntry(Entry, Suppression):
    """A suppression rule."""

    until: Time | None = None
    sensor: Site | None = Field(None, description="Where it was made, if not at the file's")

    @property
    def rule(self) -> Suppression:
        """Its conditions alone."""
        return Suppression(**{name: getattr(self, name) for name in Suppression.model_fields})

    @property
    def key(self) -> str:
        """What tells it from the others."""
        return self.rule.model_dump_json()


class FindingEntry(_Strict):
    """What a verdict on a finding teaches from."""

    host: Annotated[str, Field(max_length=300)]
    peer: Annotated[str, Field(max_length=300)] = ""
    pattern: Annotated[str, Field(max_length=100)]
    inputs: Annotated[
        dict[str, Annotated[float, Field(ge=-1e3, le=1e3)]], Field(max_length=200)
    ] = {}


class VerdictEntry(Entry):
    """A standing verdict. The connections that it keeps are in `Tuning.connections`."""

    id: Annotated[str, Field(pattern=r"^[0-9a-z][0-9a-z.-]{0,51}$")]
    label: Annotated[str, AfterValidator(_written)]
    about: Annotated[str, Field(max_length=1000)] = ""
    everywhere: bool = Field(False, description="This software is fine on every host")
    finding: FindingEntry | None = None
    outline: Outline | None = None
    sensor: Site | None = Field(None, description="Where it was given, if not at the file's")

    @property
    def key(self) -> str:
        """What tells it from the others."""
        return self.id

    @model_validator(mode="after")
    def _can_hold_everywhere(self) -> Self:
        if self.everywhere and given_label(self.label) != NORMAL:
            raise ValueError("only a normal verdict takes `everywhere`")
        if self.finding and not self.finding.peer and (self.everywhere or self.finding.host == "*"):
            raise ValueError("a finding without a peer cannot be fine on every host")
        return self


class _Connections(Packable):
    records: PackedRecords


class Tuning(_Strict):
    """All that was decided about a sensor's alerts."""

    version: Literal[1]
    sensor: Site = Field(default=ANY_SITE, description="Whose it is")
    threshold: dict[Scope, ThresholdEntry] = Field(
        default={}, description="One that is absent stays"
    )
    suppress: list[RuleEntry] = []
    verdict: list[VerdictEntry] = []
    connections: dict[str, str] = Field(default={}, description="By verdict, packed and in base64")

    def records_of(self, verdict: str) -> Records:
        """The connections that a verdict keeps."""
        if not (text := self.connections.get(verdict)):
            return Records.blank(0)
        packed = unpack_versioned(base64.b64decode(text, validate=True), _LARGEST_CONNECTIONS)
        return packed.validated(_Connections.model_validate).records

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        findings = self.threshold.get("findings")
        if findings and findings.policy and findings.policy.goal == "fp_rate":
            raise _fault("findings have no false-positive rate to follow", "threshold", "findings")
        for name in ("suppress", "verdict"):
            seen: dict[str, int] = {}
            for at, entry in enumerate(getattr(self, name)):
                if seen.setdefault(entry.key, at) != at:
                    raise _fault("it repeats an earlier one", name, at)
        for at, verdict in enumerate(self.verdict):
            try:
                self.records_of(verdict.id)
            except (ValueError, binascii.Error):
                raise _fault("they are damaged", "connections", verdict.id) from None
            if not verdict.finding and verdict.id not in self.connections:
                raise _fault("it has no finding, and no line under [connections]", "verdict", at)
        return self


def as_text(records: Records) -> str:
    """For `Tuning.connections`."""
    return base64.b64encode(pack(_Connections(records=records))).decode()


def moment(seconds: float | None) -> datetime | None:
    """From seconds since 1970."""
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


def seconds(time: datetime | None) -> float | None:
    """Since 1970."""
    return time.timestamp() if time else None


def _fault(text: str, *place: str | int) -> ValidationError:
    details = InitErrorDetails(type=PydanticCustomError("tuning", text), loc=place, input=None)
    return ValidationError.from_exception_data("Tuning", [details])
